"""Listen to an `opt` tool, which prints its pipeline, so that cheaper dumps are enough."""

from msgspec.structs import replace

from compiler.backends.backend import Ended
from compiler.backends.flags import FOR_CHECKS
from compiler.backends.opt_tool import OptTool
from compiler.commands.pipeline import PipelinePass, is_flat
from compiler.dumps.events import Dump, Dumping, LostDumps, UnexpectedDump
from compiler.host.process import Finished
from compiler.ir.scanner import identify
from compiler.watch.listener import RunListener, Tracking
from compiler.watch.tracker.dump_record import DumpRecord
from compiler.watch.tracker.known_pipeline import require_placeable
from compiler.watch.tracker.rewind import rewind

_MOST_HELD = 1 << 20


class PipelineListener(RunListener):
    """Holds dumps of functions back until the input is known, since a tracker starts from that."""

    def __init__(self, tool: OptTool, dumping: Dumping, tracking: Tracking) -> None:
        super().__init__(tool, dumping, tracking)
        self._tool = tool
        self._passes: list[PipelinePass] | None = None
        self._held: list[Dump | bytes] = []
        self._held_size = 0

    @property
    def latest_pass(self) -> str:
        tracker = self.run.tracker
        if tracker and tracker.pipeline and (position := tracker.pipeline.last_position):
            return tracker.passes[position - 1]
        return next((it.pass_name for it in reversed(self._held) if isinstance(it, Dump)), "")

    def on_pipeline(self, pipeline: list[PipelinePass] | None) -> None:
        self._passes = pipeline
        require_placeable(pipeline or [], self.run.dumping)

    def on_text(self, data: bytes) -> None:
        if self._held:
            self._hold(data, len(data))
        else:
            super().on_text(data)

    def on_caught_up(self) -> None:
        if self.run.tracker:
            self.run.tracker.catch_up()

    def close(self, ended: Ended, timeout: float) -> None:
        run, finished = self.run, ended.finished
        if (record := self._ended(ended)) is None:
            return
        if finished.ok and not record.tracker.failure:
            record.close(has_failed=False)
            record.tracker.finish(ended.result)
        elif not run.dumping.shows_every_pass:
            if not finished.timed_out:
                self._place_failure(finished, timeout)
        elif last := record.close(has_failed=True):
            run.fail_in(last, None if run.dumping.in_files else run.messages)
        if run.dumping is Dumping.FILES and not finished.timed_out:
            self._require_failing_pass(finished)

    def _start_at(self, dump: Dump) -> DumpRecord | None:
        if not (passes := self._passes):
            raise UnexpectedDump("the compiler does not tell its pipeline")
        if not self.run.dumping.has_ir_before_passes:
            return self._start_from("")
        is_module = identify(dump.text)[0] == passes[0].anchors[0]
        if not is_module and is_flat(passes) and not self._tracking.options.first:
            self._hold(dump, len(dump.text))
            return None
        shows_input = is_module and (self._held or not passes[0].anchors[1:])
        return self._start_from(dump.text if shows_input else "")

    def _hold(self, event: Dump | bytes, size: int) -> None:
        self._held.append(event)
        self._held_size += size
        if self._held_size > _MOST_HELD:
            self._start_from("")

    def _start_from(self, later_module: str) -> DumpRecord:
        """Create the tracker and feed it the waiting dumps. `later_module` helps find the input."""
        held, self._held = self._held, []
        module = later_module if later_module.startswith('"') else None
        if module and held:
            module = rewind(module, [e for e in held if isinstance(e, Dump) and e.is_before])
            # What a pass did outside its function would seem to be the input's.
            if module and any(check.count_in(module) for check in self._tracking.checks):
                module = None
        if module is None and self.run.dumping.has_ir and not (module := self._tool.read_input()):
            # A wrapper may fail after each compile. Its passes can be counted as they run.
            raise UnexpectedDump("the compiler does not print the input")
        record = self._start(module, self._passes or [])
        for event in held:
            record.on_dump(event) if isinstance(event, Dump) else record.on_text(event)
        return record

    def _ended(self, ended: Ended) -> DumpRecord | None:
        """Record how the run ended. Return its dump record, or None if it reached no pass."""
        run, dumping, finished = self.run, self.run.dumping, ended.finished
        run.finished, run.result = finished, ended.result
        if self._held:
            self._start_from(ended.result)
        elif run.record is None and finished.ok:
            # No dump at all is right only if there was no pass, or no op for one.
            if not dumping.has_ir or (self._passes is None and self._tool.typed_passes()):
                raise LostDumps("the compiler printed no dump")
            self._start_from("")
        elif run.record is None and not finished.timed_out and not dumping.has_ir_before_passes:
            if not (dumping.in_files and self._passes):
                raise LostDumps("the compiler fails before its first pass")
            self._start_from("")  # the first pass may be what failed
        self._note_ending(ended)
        return run.record

    def _place_failure(self, finished: Finished, timeout: float) -> None:
        """Run again as needed to find the failing pass and the IR just before it."""
        run, tool, seen = self.run, self._tool, self.run
        if run.dumping is Dumping.CHANGES:
            options = replace(self._tracking.options, diffs=False)
            tracking = Tracking([], options, self._tracking.progress)
            headers = PipelineListener(tool, Dumping.HEADERS, tracking)
            seen, ended = headers.run, tool.watch(Dumping.HEADERS, headers, timeout)
            if headers._ended(ended) is None or ended.finished.status != finished.status:
                raise LostDumps("a second run fails in another way")
        assert run.tracker and seen.record
        last = None if seen.record.cut_off else seen.record.tracker.last_pass
        # After the last pass comes the printer, which can crash too.
        is_inside = last and finished.signal and last.pass_.position < len(run.pipeline)
        if last is None or not (last.reported or is_inside):
            raise LostDumps("the compiler may have failed between passes")
        if not run.dumping.has_ir:
            earlier = tool.runnable(run.pipeline)[: last.pass_.position - 1]
            # The run has verified these passes, and the replay verifies their result.
            if (module := tool.ir_after(earlier, tool.unverified(FOR_CHECKS))) is None:
                raise LostDumps("the passes before the failing one fail by themselves")
            run.tracker = self._new_tracker(Dumping.CHANGES, module, run.pipeline)
        last = run.tracker.stop_in(last.unit.key, last.pass_.position, last.reported)
        run.tracker.settle_through(last.pass_.position - 1)
        run.fail_in(last, seen.messages)
