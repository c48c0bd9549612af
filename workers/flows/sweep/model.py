"""What a sweep is asked, what it answers, and what it leaves for the next."""

import statistics
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import force_setattr, replace

from compiler.build.identity import digest
from compiler.build.revision import Revision
from compiler.commands.lit_test import LitTest
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, Skipped, tests_in
from compiler.model.comparison import Compared
from compiler.model.problem import Measured, Occurrence, Problem
from compiler.model.trace import Outcome, Pass, Printed, Trace, Unchecked
from compiler.model.unchecked import exit_status
from compiler.regressions import asked_for, follow_of
from workers.flows.bisect.model import BisectReport
from workers.flows.trace_report import BuiltSide
from workers.flows.unchecked import unchecked_results

SWEEPS_REMEMBERED = 30
STATE_FORMAT = 2
_SWEEPS_FOR_THE_USUAL_TIME = 3
EventKind = Literal["new", "returned", "spread", "moved", "lost", "gone"]


class Tracked(Struct, frozen=True, kw_only=True):
    """One bug, however many reproducers hit it."""

    id: str
    forms: list[Occurrence]  # the cause first; then its effects, and what it has turned into
    showing: list[Problem]  # the forms that the last sweep saw
    reproducers: list[str]
    # `recorded`: it was there before sweeps could see it. `waiting`: new, but over the cap.
    state: Literal["recorded", "waiting", "raised", "flaky", "gone"]
    has_returned: bool = False
    good: str | None = None  # the last sweep without it
    bad: str  # the first with it
    # A count that rose, or a measured regression, has other amounts in each reproducer.
    own_forms: dict[str, Occurrence] = field(default_factory=dict, name="rises")

    @property
    def problem(self) -> Problem:
        return self.forms[0].problem

    def event(self, kind: EventKind, reproducers: list[str]) -> "Event":
        return Event(
            kind=kind,
            id=self.id,
            problem=self.problem,
            showing=self.showing,
            reproducers=reproducers,
        )


class _Format1Measured(Struct, frozen=True, kw_only=True):
    """Format 1 kept slowdowns and changed outputs apart from the other problems."""

    id: str
    problem: Problem
    state: Literal["waiting", "raised", "flaky", "gone"]
    has_returned: bool = False
    good: str
    bad: str
    seconds: dict[str, float] = {}  # by reproducer, the time under which it is quick again
    outputs: dict[str, dict[str, str]] = {}  # by reproducer, the digests of its old output

    def as_tracked(self, records: Mapping[str, "Record"]) -> Tracked:
        def form(name: str, amounts: Mapping[str, float | str]) -> Occurrence:
            trace = (name in records and records[name].trace) or Trace(outcome=Outcome(kind="ok"))
            measured = Measured(self.problem, None, dict(amounts))
            return Occurrence(self.problem, trace, measured=measured)

        times = self.seconds.items()
        own = {name: form(name, {"base": it, "head": it, "ratio": 1}) for name, it in times}
        own |= {name: form(name, digests) for name, digests in self.outputs.items()}
        return Tracked(
            id=self.id,
            forms=list(own.values())[:1] or [form("", {})],
            showing=[self.problem] if own else [],
            reproducers=list(own),
            state=self.state,
            has_returned=self.has_returned,
            good=self.good,
            bad=self.bad,
            own_forms=own,
        )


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
    compiled_at: str | None = None  # while it fails: the last swept commit at which it compiled

    @property
    def usual_seconds(self) -> float | None:
        latest = [each for each in self.times if each][-_SWEEPS_FOR_THE_USUAL_TIME:]
        # The last time counts by itself, or a slowdown that returns at once would look usual.
        return min(statistics.median_low(latest), latest[-1]) if latest else None


class SweepState(Struct, frozen=True, kw_only=True):
    format: int = STATE_FORMAT
    sha: str
    digest: str = ""
    commits: list[str] = []  # of the sweeps that the histories cover
    records: dict[str, Record] = {}
    problems: list[Tracked] = []
    drifts: list[_Format1Measured] = []

    def __post_init__(self) -> None:
        if self.format == 1:
            migrated = [each.as_tracked(self.records) for each in self.drifts]
            force_setattr(self, "problems", [*self.problems, *migrated])
            force_setattr(self, "drifts", [])
            force_setattr(self, "format", STATE_FORMAT)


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
    with_evidence: list[str] | None = None  # problems whose page has diffs; None if none has a page

    @property
    def asked_for(self) -> list[str]:
        return asked_for(self.expects_same, self.compares_times)

    @property
    def tests(self) -> dict[str, LitTest]:
        return tests_in(self.reproducers)

    @property
    def comparing(self) -> TraceOptions:
        """The trace options, set to record hashes of the output."""
        return replace(self.options, output="as-seen")

    def revision(self, sha: str) -> Revision:
        return replace(self.head, sha=sha)

    def base_of(self, reproducer: str) -> str | None:
        """Return the commit to compare a reproducer against: the last one that it ran on."""
        if self.previous is None:
            return None
        record = self.previous.records.get(reproducer)
        return record.sha if record and record.trace else self.previous.sha

    def last_without(self, problem: Problem, reproducer: str) -> str | None:
        """Return the last swept commit at which a reproducer was seen to lack a new problem."""
        record = self.previous.records.get(reproducer) if self.previous else None
        compiled_at = record.compiled_at if record and follow_of(problem) else None
        return compiled_at or self.base_of(reproducer)


class Event(Struct, frozen=True, kw_only=True):
    kind: EventKind
    id: str
    problem: Problem
    showing: list[Problem]
    reproducers: list[str]
    unexplained: list[str] = []  # more reproducers, for which the blame does not hold
    source: str = ""  # the bisected reproducer, when it is short
    bisect: BisectReport | None = None

    @property
    def is_raising(self) -> bool:
        return self.kind in ("new", "returned", "spread")

    @property
    def pass_(self) -> Pass | None:
        """The guilty pass with its position, unless the bisection found a change in another."""
        found = self.bisect
        is_other = found and found.follow and found.problem != self.problem
        return found.pass_ if found and not is_other else None


class SweepResult(Compared, frozen=True, kw_only=True):
    bisect: BisectReport | None = None
    seconds: float | None = None
    is_from_set_up: bool = False  # another recipe or toolchain changed it, so no commit is bisected

    @property
    def is_flaky(self) -> bool:
        return self.doubt is not None and self.doubt.reason in ("flaky", "same-binary")

    @property
    def mark(self) -> str:
        """The result's character in a reproducer's history.

        That is `.` clean, `w` a finding, `x` a failure, `s` a worse output or time, `~` flaky, or
        `?` not run.
        """
        if self.is_flaky or self.head is None:
            return "~" if self.is_flaky else "?"
        if self.head.outcome.failed or self.head.is_red:
            return "x"
        return "s" if self.measured else "w" if self.head.has_problem else "."


class SweepReport(Struct, frozen=True, kw_only=True, tag="sweep", tag_field="command"):
    schema: int = 1
    same_binary: bool = False
    results: list[SweepResult]
    base: str | None
    head: BuiltSide
    events: list[Event] = []
    skipped: list[Skipped] = []
    state: SweepState | None = None  # None if the head does not build, or runs nothing
    evidence: dict[str, Trace] = {}  # for the pages of problems, by their ids
    unchecked: list[Unchecked] = []
    unsupported: list[str] = []  # the tests that lit does not run here

    def __post_init__(self) -> None:
        # A stored report has fewer traces than the list was made from, so a given list stays.
        if not self.unchecked:
            force_setattr(self, "unchecked", unchecked_results(self.results, self.skipped))

    @property
    def exit_status(self) -> int:
        return exit_status(any(result.is_worse for result in self.results), self.unchecked)
