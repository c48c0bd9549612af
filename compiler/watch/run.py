"""What was seen of one run of a compiler."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from compiler.backends.backend import Backend
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.events import Dumping
from compiler.host.process import Finished
from compiler.model.trace import Note, Pass
from compiler.watch.tracker.dump_record import DumpRecord
from compiler.watch.tracker.messages import Messages
from compiler.watch.tracker.positions import LastPass
from compiler.watch.tracker.timeline import Checkpoint
from compiler.watch.tracker.tracker import Tracker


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
    backend: Backend
    dumping: Dumping
    pipeline: Sequence[PipelinePass] = ()  # empty where the compiler does not print it
    finished: Finished | None = None  # None if the run was ended at its first finding
    tracker: Tracker | None = None  # None if the input was never seen
    record: DumpRecord | None = None
    failing: FailingPass | None = None
    behind: dict[str, int] = field(default_factory=dict)
    messages: Messages = field(default_factory=Messages)
    notes: list[Note] = field(default_factory=list)
    result: str = ""  # the IR that it printed, where it is a tool that does

    @property
    def timed_out(self) -> bool:
        return self.finished is not None and self.finished.timed_out

    def fail_in(self, last: LastPass, messages: Messages | None) -> None:
        """Record the pass that failed, the IR before it, and its messages if they are given."""
        assert self.tracker is not None
        self.behind = self.tracker.positions.behind(last)
        self.failing = FailingPass(
            pass_=last.pass_,
            function=last.function,
            inner=last.inner,
            reported=last.reported,
            before=self.tracker.timeline.checkpoint(last.pass_.position, last.unit),
            seconds=time.time() - self.messages.last_dump_time,
            words=(messages.at_failure or str(messages.last)) if messages else None,
        )
