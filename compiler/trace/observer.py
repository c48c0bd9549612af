"""What all ways of watching a run share: feeding the timeline, and what they hand back."""

from msgspec import Struct

from compiler.dumps.header import LostDumps
from compiler.errors import LimitExceeded, OutOfTime
from compiler.host.process import TIMED_OUT, Finished
from compiler.model import Note, Pass
from compiler.pipeline import Leaf
from compiler.trace.schedule import Schedule
from compiler.trace.session import OBSERVED, Session, read_ir
from compiler.trace.timeline import Checkpoint, Timeline
from compiler.trace.units import Unit


class FoundFirst(Exception):
    """Ends a run that was asked for its first finding only."""


class Stop(Struct, frozen=True):
    """The pass that failed first, or that was running when the compiler died."""

    pass_: Pass
    function: str | None
    reported: bool  # the pass manager said `Failed`
    checkpoint: Checkpoint
    seconds: float  # how long it had been running
    ordinal: int | None = None  # among all the runs of outermost passes
    inner: str | None = None
    output: str | None = None  # what it said; None where the dumps don't tell that apart


class Observer:
    """Follows one run of the compiler."""

    way: str  # for the JSON
    # A cheap way's blame stands only if the pass, run alone, shows the same.
    is_tentative = False

    def __init__(self, session: Session, first_only: bool) -> None:
        self.session = session
        self.first_only = first_only
        self.timeline: Timeline | None = None  # None if the input was never seen
        self.schedule: Schedule | None = None  # None where the pipeline is not known
        self.passes: list[str] = []
        self.finished: Finished | None = None  # None if the run ended at its first finding
        self.nearly_plain: Finished | None = None  # a run that dumps did not slow down
        self.output = ""  # all that the compiler said
        self.output_since_last_pass = ""
        self.stop: Stop | None = None
        self.last_position = 0
        self.notes: list[Note] = []

    def observe(self, timeout: float) -> None:
        try:
            self._run(timeout)
        except FoundFirst:
            self.finished = None
        except OutOfTime:
            self.finished, self.stop = TIMED_OUT, None
        except LimitExceeded as error:
            raise LimitExceeded(error.deed, error.setting, self._whereabouts()) from None

    def _whereabouts(self) -> str:
        return f" after {self.passes[self.last_position - 1]} had run" if self.last_position else ""

    @property
    def leaves(self) -> list[Leaf]:
        return list(self.schedule.leaves) if self.schedule else []

    def behind(self) -> dict[str, int]:
        """The functions that had not reached the failing pass, and how far they had come."""
        if self.schedule is None or self.stop is None:
            return {}
        waiting = ((unit.key[1], position) for unit, position in self.schedule.pending())
        return {name: at - 1 for name, at in waiting if name and at < self.stop.pass_.position}

    def _run(self, timeout: float) -> None:
        raise NotImplementedError

    def _begin(self, module: str, leaves: list[Leaf]) -> Timeline:
        folder = self.session.new_folder()
        self.timeline = Timeline(self.session.checks, module, folder, self.session.keeps_diffs)
        self.schedule = Schedule(leaves, self.timeline.root)
        self.passes = [leaf.name for leaf in leaves]
        self._stop_at_finding()
        return self.timeline

    def _record(self, position: int, unit: Unit, text: str, inner: dict[str, str]) -> None:
        assert self.timeline is not None and self.schedule is not None
        self.session.require_time_for_dumps()
        if unit.parent is None:
            self._settle_through(position - 1)
        self.timeline.record(position, unit, text, inner)
        self.last_position = position
        self.session.progress(f"pass {position} of {len(self.passes)}: {self.passes[position - 1]}")
        self._settle_complete(position)

    def _settle_complete(self, position: int) -> None:
        assert self.timeline is not None and self.schedule is not None
        while self.timeline.settled < position and self.schedule.is_complete(
            self.timeline.settled + 1
        ):
            self._settle_next()

    def _settle_through(self, position: int) -> None:
        """The run has moved on past `position`, so every dump up to there must have come."""
        assert self.timeline is not None
        while (settled := self.timeline.settled) < position:
            if self.schedule and self.schedule.is_complete(settled + 1) is False:
                raise LostDumps(f"no dump shows pass {settled + 1}, {self.passes[settled]}")
            self._settle_next()

    def _settle_next(self) -> None:
        assert self.timeline is not None
        self.timeline.settle(self.passes[self.timeline.settled])
        self._stop_at_finding()

    def _checkpoint_at_failure(self, position: int, unit: Unit) -> Checkpoint:
        assert self.timeline is not None
        # The checks see what the failing pass saw, even if later functions never came that far.
        while self.timeline.settled < position - 1:
            self._settle_next()
        return self.timeline.checkpoint(position, unit)

    def _stop_at_finding(self) -> None:
        if self.first_only and self.timeline and self.timeline.findings:
            raise FoundFirst

    def _read_input(self) -> str | None:
        """The input as the compiler sees it, or None if the compiler refuses it."""
        finished, file = self.session.compile_to_file([], OBSERVED)
        text = read_ir(file)
        return text if finished.ok and text.startswith('"') else None
