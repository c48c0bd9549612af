"""Feed a run's dumps to a tracker. Passes are counted as they run, so any compiler will do."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from compiler.backends.backend import Backend, Ended
from compiler.checks.base import Check
from compiler.commands.options import TraceOptions
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.events import Dump, Dumping, Listener, LostDumps
from compiler.dumps.stream import refuse_flood
from compiler.host.process import Finished
from compiler.model.trace import Note
from compiler.support.progress import Progress, silent
from compiler.watch.run import WatchedRun
from compiler.watch.tracker.dump_record import DumpRecord
from compiler.watch.tracker.tracker import Tracker
from compiler.watch.tracker.units import Unit

_SHAPED = re.compile(r"(?:tensor|memref|vector)<|<[\d?]+x")


@dataclass(frozen=True)
class Tracking:
    """What a tracker is to look for and to keep."""

    checks: Sequence[Check]
    options: TraceOptions
    progress: Progress = silent
    keeps_snapshots: bool = False


class RunListener(Listener):
    def __init__(self, backend: Backend, dumping: Dumping, tracking: Tracking) -> None:
        self.run = WatchedRun(backend, dumping)
        self._tracking = tracking
        self._overwritten: set[Unit] = set()

    @property
    def latest_pass(self) -> str:
        return "".join(self.run.tracker.passes[-1:]) if self.run.tracker else ""

    def on_text(self, data: bytes) -> None:
        (self.run.record or self.run.messages).on_text(data)
        if self.run.backend.can_run_again:
            refuse_flood(self.run.messages.all.size)

    def on_dump(self, dump: Dump) -> None:
        run = self.run
        if run.backend.runner.time_for_dumps < 0:
            raise run.backend.runner.out_of_time()
        if record := run.record or self._start_at(dump):
            record.on_dump(dump)
            self._tracking.progress(f"pass {record.tracker.timeline.settled + 1}: {dump.pass_name}")
            if run.dumping is Dumping.FILES_AS_RUN:
                self._refuse_overwritten_shapes(record.tracker)

    def close(self, ended: Ended, timeout: float) -> None:
        """Finish the record of a run that has ended. Raises `LostDumps` if dumps are missing."""
        run, finished, record = self.run, ended.finished, self.run.record
        self._note_ending(ended)
        if record is None:
            if finished.ok and run.dumping.has_ir:
                raise LostDumps("the compiler printed no dump")
            return
        if finished.ok:
            if record.cut_off:
                raise LostDumps("the last dump was cut off")
            record.close(has_failed=False)
            record.tracker.finish(ended.result)
        elif last := record.close(has_failed=True):
            run.fail_in(last, run.messages)
        elif record.is_one_sided and not finished.timed_out:
            run.notes.append(Note("failing-pass-unknown", self.latest_pass))
        run.notes += [*record.withdraw_unproven_origins(), *record.notes(is_log=False)]
        if run.dumping is Dumping.FILES_AS_RUN and not finished.timed_out:
            self._require_failing_pass(finished)
            if any(it.origin == "pass" and not it.pass_ for it in record.tracker.timeline.findings):
                raise LostDumps("the files do not tell where a finding began")

    def _start_at(self, dump: Dump) -> DumpRecord | None:
        """Create the tracker when the first dump comes. None means that the dump must wait."""
        return self._start(self.run.backend.read_input(), None)

    def _start(self, module: str | None, passes: Sequence[PipelinePass] | None) -> DumpRecord:
        run = self.run
        run.tracker = self._new_tracker(run.dumping, module, passes)
        run.record = DumpRecord(run.tracker, run.messages, run.backend.dump_settings)
        run.tracker.stop_at_finding()
        return run.record

    def _new_tracker(
        self, dumping: Dumping, module: str | None, passes: Sequence[PipelinePass] | None
    ) -> Tracker:
        tracking, self.run.pipeline = self._tracking, passes or ()
        return Tracker(
            tracking.checks,
            self.run.backend.runner.new_folder(),
            dumping,
            module=module,
            passes=passes,
            keeps_diffs=tracking.options.diffs,
            keeps_snapshots=tracking.keeps_snapshots,
            first_only=tracking.options.first,
        )

    def _note_ending(self, ended: Ended) -> None:
        self.run.finished, self.run.result = ended.finished, ended.result
        if self.run.dumping.in_files:
            self.run.messages.set_whole_output(ended.finished.output, ended.last_dump_time)

    def _require_failing_pass(self, finished: Finished) -> None:
        if not finished.ok and self.run.failing is None:
            raise LostDumps("the files do not tell which pass failed")

    def _refuse_overwritten_shapes(self, tracker: Tracker) -> None:
        """Raise `LostDumps` if same-named ops overwrite each other's dump files, and hold shapes.

        Without a shaped type, as in IREE's lowered initializers, the lost dumps do not matter.
        """
        if unseen := tracker.locator.overwritten - self._overwritten:
            self._overwritten = set(tracker.locator.overwritten)
            if any(_SHAPED.search(unit.text_at(math.inf)) for unit in unseen):
                raise LostDumps("ops of the same name overwrite each other's dumps")
            self.run.notes.append(Note("overwritten", next(iter(unseen)).key[0]))
