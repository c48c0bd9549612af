"""What a sweep is asked, what it answers, and what it leaves for the next."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from compiler.build.identity import digest
from compiler.build.revision import Revision
from compiler.commands.reproducer import Reproducer, Skipped
from compiler.model.problem import Problem, Sighting
from compiler.model.trace import Printed, Trace, Unchecked
from compiler.model.unchecked import exit_status
from compiler.trace.options import TraceOptions
from workers.flows.bisect.model import BisectReport
from workers.flows.result import Compared
from workers.flows.trace_report import BuiltSide
from workers.flows.unchecked import unchecked_results

SWEEPS_REMEMBERED = 30


class Tracked(Struct, frozen=True, kw_only=True):
    """One bug, however many reproducers hit it."""

    id: str
    forms: list[Sighting]  # the cause first; then its effects, and what it has turned into
    showing: list[Problem]  # the forms that the last sweep saw
    reproducers: list[str]
    # `recorded`: it was there before sweeps could see it. `waiting`: new, but over the cap.
    state: Literal["recorded", "waiting", "raised", "flaky", "gone"]
    has_returned: bool = False
    good: str | None = None  # the last sweep without it
    bad: str  # the first with it
    rises: dict[str, Sighting] = {}  # for a count that rose: each reproducer has its own

    @property
    def problem(self) -> Problem:
        return self.forms[0].problem


class Drift(Struct, frozen=True, kw_only=True):
    """A compile that has become slower, or an output that was to stay the same."""

    id: str
    problem: Problem
    state: Literal["waiting", "raised", "flaky", "gone"]
    has_returned: bool = False
    good: str  # the last sweep without it
    bad: str  # the first with it
    # By reproducer: the time under which it is quick again, or the digests of its old output.
    seconds: dict[str, float] = {}
    outputs: dict[str, dict[str, str]] = {}

    @property
    def reproducers(self) -> list[str]:
        return [*self.seconds, *self.outputs]


def problem_id(problem: Problem) -> str:
    rise = ["rise"] if problem.is_rise else []
    return digest(problem.kind, problem.pass_name, problem.message, *rise)[:12]


class Record(Struct, frozen=True, kw_only=True):
    inputs: str  # a digest of the reproducer and the options
    sha: str  # of the trace
    trace: Trace | None
    history: str  # a letter for each sweep, the latest last: see `mark`
    times: list[float | None] = []  # in seconds, for the last of those sweeps
    # The traces from before each change or edit, by how many sweeps ago each last held.
    earlier: dict[int, Trace | None] = {}
    base_result: Printed | None = None  # what its program printed before it went wrong


class SweepState(Struct, frozen=True, kw_only=True):
    format: int = 1
    sha: str
    digest: str = ""
    commits: list[str] = []  # of the sweeps that the histories cover
    records: dict[str, Record] = {}
    problems: list[Tracked] = []
    drifts: list[Drift] = []

    @property
    def tracked(self) -> list[Tracked | Drift]:
        return [*self.problems, *self.drifts]


class SweepSpec(Struct, frozen=True, kw_only=True, tag="sweep"):
    head: Revision
    previous: SweepState | None
    reproducers: list[Reproducer]
    options: TraceOptions
    skipped: list[Skipped] = []
    known: list[str] = []  # problems that are not to be raised
    most_new: int = 5
    max_builds: int | None = None  # for each bisection
    workers: int = 1
    descend: bool = False
    expects_same: bool = False
    compares_times: bool = False

    def base_of(self, reproducer: str) -> str | None:
        """The last commit at which a sweep ran the reproducer; for a new one, the last swept."""
        if self.previous is None:
            return None
        record = self.previous.records.get(reproducer)
        return record.sha if record and record.trace else self.previous.sha


class Event(Struct, frozen=True, kw_only=True):
    kind: Literal["new", "returned", "spread", "moved", "lost", "gone"]
    id: str
    problem: Problem
    showing: list[Problem]
    reproducers: list[str]
    unexplained: list[str] = []  # more reproducers, for which the blame does not hold
    source: str = ""  # the bisected reproducer, when it is short
    bisect: BisectReport | None = None


class SweepResult(Compared, frozen=True, kw_only=True):
    bisect: BisectReport | None = None
    seconds: float | None = None
    is_from_set_up: bool = False  # another recipe or toolchain changed it, so no commit is bisected

    @property
    def is_flaky(self) -> bool:
        return self.doubt is not None and self.doubt.reason in ("flaky", "same-binary")

    @property
    def mark(self) -> str:
        """`.` clean, `w` a finding, `x` a failure, `s` a drift, `~` flaky, `?` not run."""
        if self.is_flaky or self.head is None:
            return "~" if self.is_flaky else "?"
        return (
            "x"
            if self.head.outcome.failed
            else "s"
            if self.drifts
            else "w"
            if self.head.has_problem
            else "."
        )


class SweepReport(Struct, frozen=True, kw_only=True, tag="sweep", tag_field="command"):
    schema: int = 1
    same_binary: bool = False
    results: list[SweepResult]
    base: str | None
    head: BuiltSide
    events: list[Event] = []
    skipped: list[Skipped] = []
    state: SweepState | None = None  # None if the head does not build, or runs nothing
    unchecked: list[Unchecked] = []

    def __post_init__(self) -> None:
        """A stored report has fewer traces than the list was made from, so a given list stays."""
        if not self.unchecked:
            force_setattr(self, "unchecked", unchecked_results(self.results, self.skipped))

    @property
    def exit_status(self) -> int:
        return exit_status(any(result.is_worse for result in self.results), self.unchecked)
