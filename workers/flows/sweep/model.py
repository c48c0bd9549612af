"""What a sweep is asked, what it answers, and what it leaves for the next."""

from typing import Literal

from msgspec import Struct

from compiler.build.identity import digest
from compiler.build.revision import Revision
from compiler.commands.reproducer import Reproducer, Skipped
from compiler.model.problem import Problem, Sighting
from compiler.model.trace import Trace
from compiler.model.verdict import Difference, Verdict
from compiler.trace.options import TraceOptions
from workers.flows.bisect.model import BisectReport
from workers.flows.compare import Doubt
from workers.flows.trace_report import BuiltSide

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


def problem_id(problem: Problem) -> str:
    rise = ["rise"] if problem.is_rise else []
    return digest(problem.kind, problem.pass_name, problem.message, *rise)[:12]


class Record(Struct, frozen=True, kw_only=True):
    inputs: str  # a digest of the reproducer and the options
    sha: str  # of the trace
    trace: Trace | None
    history: str  # a letter for each sweep, the latest last: see `mark`


class SweepState(Struct, frozen=True, kw_only=True):
    format: int = 1
    sha: str
    digest: str = ""
    commits: list[str] = []  # of the sweeps that the histories cover
    records: dict[str, Record] = {}
    problems: list[Tracked] = []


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


class SweepResult(Struct, frozen=True, kw_only=True):
    reproducer: str
    verdict: Verdict | None  # None where there is no base
    base: Trace | None = None
    head: Trace | None = None
    differences: list[Difference] = []
    doubt: Doubt | None = None
    intended: bool = False
    bisect: BisectReport | None = None

    @property
    def is_flaky(self) -> bool:
        return self.doubt is not None and self.doubt.reason in ("flaky", "same-binary")

    @property
    def is_worse(self) -> bool:
        return self.verdict in ("regressed", "newly-rejected") and not self.intended

    @property
    def has_changed(self) -> bool:
        return self.verdict not in (None, "clean", "unchanged")

    @property
    def mark(self) -> str:
        """`.` clean, `w` a finding, `x` a failure, `~` flaky, `?` not run."""
        if self.is_flaky or self.head is None:
            return "~" if self.is_flaky else "?"
        return "x" if self.head.outcome.failed else "w" if self.head.findings else "."


class SweepReport(Struct, frozen=True, kw_only=True, tag="sweep", tag_field="command"):
    schema: int = 1
    same_binary: bool = False
    results: list[SweepResult]
    base: str | None
    head: BuiltSide
    events: list[Event] = []
    skipped: list[Skipped] = []
    state: SweepState | None = None  # None if the head does not build, or runs nothing

    @property
    def exit_status(self) -> int:
        if any(result.is_worse for result in self.results):
            return 1
        return 2 if any(result.verdict == "inconclusive" for result in self.results) else 0
