"""Watch one run: a backend's events go to a tracker, and what it made of them comes back."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from compiler.backends.backend import Backend, Ended
from compiler.backends.flags import FOR_CHECKS
from compiler.backends.no_passes import PLAIN
from compiler.backends.opt_tool import CHANGES, HEADERS, OptTool
from compiler.checks.base import Check
from compiler.commands.pipeline import PipelinePass, is_flat
from compiler.dumps.events import Dump, Dumping, LostDumps, UnexpectedDump
from compiler.dumps.stream import refuse_flood
from compiler.host.process import TIMED_OUT, Finished
from compiler.ir.scanner import identify
from compiler.model.trace import Note, Pass
from compiler.support.errors import LimitExceeded, OutOfTime
from compiler.support.progress import Progress
from compiler.trace.options import TraceOptions
from compiler.trace.tracker.dump_record import DumpRecord
from compiler.trace.tracker.known_pipeline import require_placeable
from compiler.trace.tracker.messages import Messages
from compiler.trace.tracker.positions import LastPass
from compiler.trace.tracker.rewind import rewind
from compiler.trace.tracker.timeline import Checkpoint
from compiler.trace.tracker.tracker import FoundFirst, Tracker
from compiler.trace.tracker.units import Unit

_MOST_HELD = 1 << 20
_SHAPED = re.compile(r"(?:tensor|memref|vector)<|<[\d?]+x")


class FailingPass(Struct, frozen=True):
    """The pass that failed first, or that was running when the compiler died."""

    pass_: Pass
    function: str | None
    inner: str | None
    reported: bool  # the pass manager said `Failed`
    before: Checkpoint
    seconds: float  # how long it had been running
    words: str | None  # what it said; None where the dumps don't tell that apart


@dataclass
class WatchedRun:
    dumping: Dumping
    finished: Finished | None = None  # None if the run ended at its first finding
    tracker: Tracker | None = None  # None if the input was never seen
    failing: FailingPass | None = None
    behind: dict[str, int] = field(default_factory=dict)
    messages: Messages = field(default_factory=Messages)
    notes: list[Note] = field(default_factory=list)
    options: dict[str, dict[str, None]] = field(default_factory=dict)  # from headers, by pass
    names: dict[str, str] = field(default_factory=dict)  # from headers, by class
    result: str = ""  # the IR that it printed, where it is a tool that does

    @property
    def pipeline(self) -> Sequence[PipelinePass]:
        """Empty where the compiler did not tell it."""
        return self.tracker.pipeline.passes if self.tracker and self.tracker.pipeline else []

    @property
    def timed_out(self) -> bool:
        return self.finished is not None and self.finished.timed_out


@dataclass(frozen=True)
class Watcher:
    backend: Backend
    checks: Sequence[Check]
    options: TraceOptions
    progress: Progress
    keeps_snapshots: bool = False

    def watch(self, dumping: Dumping, timeout: float) -> WatchedRun:
        """Raises `LostDumps` where these dumps could give a wrong answer."""
        listener = _Listener(self, dumping)
        run = listener.run
        try:
            listener.close(self.backend.watch(dumping, listener, timeout))
            if listener.unplaced_failure:
                self._place_failure(run, listener.last_pass, timeout)
        except FoundFirst:
            run.finished = None
            listener.stop()
        except OutOfTime:
            run.finished, run.failing = TIMED_OUT, None
        except LimitExceeded as error:
            raise LimitExceeded(error.deed, error.setting, listener.whereabouts) from None
        return run

    def tracker(
        self, dumping: Dumping, module: str | None, passes: Sequence[PipelinePass] | None
    ) -> Tracker:
        return Tracker(
            self.checks,
            self.backend.runner.new_folder(),
            dumping,
            module=module,
            passes=passes,
            keeps_diffs=self.options.diffs,
            keeps_snapshots=self.keeps_snapshots,
            first_only=self.options.first,
        )

    def _place_failure(self, run: WatchedRun, last: LastPass | None, timeout: float) -> None:
        """Dumps of changes show the IR and not the failing pass. Headers show the reverse."""
        tool, messages = self.backend, run.messages
        assert isinstance(tool, OptTool) and run.tracker and run.finished
        if run.dumping.only_changes:
            plainer = Watcher(tool, [], replace(self.options, diffs=False), self.progress)
            headers = _Listener(plainer, HEADERS)
            headers.close(tool.watch(HEADERS, headers, timeout))
            last, messages = headers.last_pass, headers.run.messages
            if headers.run.finished is None or headers.run.finished.status != run.finished.status:
                raise LostDumps("a second run fails in another way")
        # After the last pass comes the printer, which can crash too.
        is_inside = last and run.finished.signal and last.pass_.position < len(run.pipeline)
        if last is None or not (last.reported or is_inside):
            raise LostDumps("the compiler may have failed between passes")
        if not run.dumping.has_ir:
            earlier = (tool.as_typed(run.pipeline) or run.pipeline)[: last.pass_.position - 1]
            # The run has verified these passes, and the replay verifies their result.
            if (module := tool.ir_after(earlier, tool.unverified(FOR_CHECKS))) is None:
                raise LostDumps("the passes before the failing one fail by themselves")
            run.tracker = self.tracker(CHANGES, module, run.pipeline)
        last = run.tracker.stop_in(last.unit.key, last.pass_.position, last.reported)
        run.tracker.settle_through(last.pass_.position - 1)
        _note_failure(run, last, messages)


def _note_failure(run: WatchedRun, last: LastPass, messages: Messages | None) -> None:
    assert run.tracker is not None
    run.behind = run.tracker.positions.behind(last)
    run.failing = FailingPass(
        pass_=last.pass_,
        function=last.function,
        inner=last.inner,
        reported=last.reported,
        before=run.tracker.timeline.checkpoint(last.pass_.position, last.unit),
        seconds=time.time() - run.messages.last_dump_time,
        words=(messages.at_failure or str(messages.last)) if messages else None,
    )


class _Listener:
    """Holds events back until the pipeline and the input are known, which a tracker starts from."""

    def __init__(self, watcher: Watcher, dumping: Dumping) -> None:
        self.run = WatchedRun(dumping)
        self.last_pass: LastPass | None = None
        self.unplaced_failure = False
        self._watcher = watcher
        self._backend = watcher.backend
        self._dumping = dumping
        self._passes: list[PipelinePass] | None = None
        self._record: DumpRecord | None = None
        self._held: list[Dump | bytes] = []
        self._held_size = 0
        self._overwritten: set[Unit] = set()

    @property
    def whereabouts(self) -> str:
        held = [each.pass_name for each in self._held if isinstance(each, Dump)]
        tracker = self.run.tracker
        if tracker and tracker.pipeline and (position := tracker.pipeline.last_position):
            held = [tracker.passes[position - 1]]
        elif tracker and not tracker.pipeline:
            held = tracker.passes[-1:]
        return f" in or after {held[-1]}" if held else ""

    def on_pipeline(self, pipeline: list[PipelinePass] | None) -> None:
        self._passes = pipeline
        require_placeable(pipeline or [], self._dumping)

    def on_text(self, data: bytes) -> None:
        if self._held:
            self._hold(data, len(data))
        else:
            (self._record or self.run.messages).on_text(data)
            refuse_flood(self.run.messages.all.size)

    def on_caught_up(self) -> None:
        if self.run.tracker:
            self.run.tracker.catch_up()

    def on_dump(self, dump: Dump) -> None:
        runner, passes = self._backend.runner, self._passes
        if runner.time_for_dumps < 0:
            raise runner.out_of_time()
        if self._record is None:
            if self._dumping.has_pipeline and not passes:
                raise UnexpectedDump("the compiler does not tell its pipeline")
            if passes and self._dumping.has_befores and self._dumping.has_ir:
                is_module = identify(dump.text)[0] == passes[0].anchors[0]
                if not is_module and is_flat(passes) and not self._watcher.options.first:
                    return self._hold(dump, len(dump.text))
                self._begin(
                    dump.text if is_module and (self._held or not passes[0].anchors[1:]) else ""
                )
            else:
                self._begin("")
        assert self._record is not None
        self._record.on_dump(dump)
        self._watcher.progress(
            f"pass {self._record.tracker.timeline.settled + 1}: {dump.pass_name}"
        )
        return self._refuse_overwritten_shapes()

    def close(self, ended: Ended) -> None:
        run, dumping, finished = self.run, self._dumping, ended.finished
        run.finished, run.result = finished, ended.result
        if dumping is PLAIN:
            return
        if self._held:
            self._begin(ended.result)
        elif self._record is None:
            if finished.ok:
                self._begin_with_no_dump()
            elif (
                dumping.has_pipeline
                and dumping.in_files
                and self._passes
                and not finished.timed_out
            ):
                self._begin("")  # the first pass may be what failed
        if dumping.in_files:
            run.messages.heard_apart(finished.output, ended.last_dump_time)
        if (record := self._record) is None:
            is_cheap = dumping.has_pipeline and (dumping.in_files or not dumping.has_ir)
            if is_cheap and not finished.timed_out:
                raise LostDumps("the compiler fails before its first pass")
            return
        tracker = record.tracker
        if finished.ok and not (tracker.pipeline and tracker.failure):
            if record.cut_off and not tracker.pipeline:
                raise LostDumps("the last dump was cut off")
            record.close(has_failed=False)
            tracker.finish(ended.result)
        elif not dumping.shows_every_pass:
            self.last_pass = None if record.cut_off else tracker.last_pass
            self.unplaced_failure = not finished.timed_out
        elif last := record.close(has_failed=True):
            is_told_apart = not (dumping.in_files and tracker.pipeline)
            _note_failure(run, last, run.messages if is_told_apart else None)
        elif record.is_one_sided and not finished.timed_out:
            run.notes.append(Note("failing-pass-unknown", "".join(tracker.passes[-1:])))
        run.notes += [*record.withdraw_unproven_origins(), *record.notes(is_log=False)]
        if dumping.name == "files" and not finished.timed_out:
            self._require_answer_from_files(tracker, finished)

    def stop(self) -> None:
        """The run was ended at its first finding."""
        self.run.notes += self._record.withdraw_unproven_origins() if self._record else []

    def _hold(self, event: Dump | bytes, size: int) -> None:
        """Dumps of functions wait here until one of the module shows what is around them."""
        self._held.append(event)
        self._held_size += size
        if self._held_size > _MOST_HELD:
            self._begin("")

    def _begin(self, later_module: str) -> None:
        """`later_module` is the module after the held dumps, if one has been seen."""
        held, self._held = self._held, []
        module: str | None = later_module if later_module.startswith('"') else None
        if module and held:
            module = rewind(module, [e for e in held if isinstance(e, Dump) and e.is_before])
            # What a pass did outside its function would seem to be the input's.
            if module and any(check.count_in(module) for check in self._watcher.checks):
                module = None
        if module is None and self._dumping.has_ir:
            module = self._backend.read_input()
            if module is None and self._dumping.has_pipeline:
                # A wrapper may fail after each compile. Its passes can be counted as they run.
                raise UnexpectedDump("the compiler does not print the input")
        self.run.tracker = self._watcher.tracker(self._dumping, module, self._passes)
        self._record = DumpRecord(self.run.tracker, self.run.messages, self._backend.dump_settings)
        self.run.options, self.run.names = self._record.options, self._record.names
        self.run.tracker.stop_at_finding()
        for event in held:
            self._record.on_dump(event) if isinstance(event, Dump) else self._record.on_text(event)

    def _begin_with_no_dump(self) -> None:
        """That is right only if there was no pass, or no op for one."""
        tool = self._backend
        if not self._dumping.has_pipeline or not self._dumping.has_ir:
            raise LostDumps("the compiler printed no dump")
        assert isinstance(tool, OptTool)
        if self._passes is None and tool.typed_passes():
            raise LostDumps("the compiler printed no dump")
        self._passes = self._passes or []
        self._begin("")

    def _refuse_overwritten_shapes(self) -> None:
        """In a tree, ops of one name are seen only before and after their group of passes.

        That is enough for those without a shaped type, such as IREE's lowered initializers.
        """
        tracker = self.run.tracker
        if tracker is None or self._dumping.name != "files":
            return
        if unseen := tracker.locator.overwritten - self._overwritten:
            self._overwritten = set(tracker.locator.overwritten)
            if any(_SHAPED.search(unit.text_at(math.inf)) for unit in unseen):
                raise LostDumps("ops of the same name overwrite each other's dumps")
            self.run.notes.append(Note("overwritten", next(iter(unseen)).key[0]))

    def _require_answer_from_files(self, tracker: Tracker, finished: Finished) -> None:
        if not finished.ok and self.run.failing is None:
            raise LostDumps("the files do not tell which pass failed")
        findings = () if tracker.pipeline else tracker.timeline.findings
        if any(each.origin == "pass" and not each.pass_ for each in findings):
            raise LostDumps("the files do not tell where a finding began")
