"""The problem that a bisection follows from revision to revision."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.model.alignment import Alignment
from compiler.model.comparison import Result
from compiler.model.problem import Occurrence, Problem
from compiler.model.trace import Trace
from compiler.regressions import judge, kind_of, match
from compiler.regressions.kind import Runs
from compiler.support.errors import PassblameError
from workers.flows.bisect.model import BisectReport, Direction, Status, WhyNoAnswer
from workers.flows.bisect.prober import Point, Prober
from workers.flows.observations import gather, required
from workers.steps import Refused

_TRIES_TO_CONFIRM = 3
_STEADY_RATE = 0.9


class ProbeAnswer(NamedTuple):
    is_present: bool | None
    no_answer: WhyNoAnswer | None = None  # why it is None
    detail: str = ""


@dataclass(frozen=True)
class NoTarget:
    """Why the ends give nothing to follow, with their comparison if there is one."""

    status: Status
    reproducer: Reproducer
    compared: Result | None = None


@dataclass(frozen=True)
class Target:
    is_steady: ClassVar[bool] = False  # one answer settles a revision
    reproducer: Reproducer
    known: Occurrence
    direction: Direction
    sampling: TraceOptions
    # Where the problem only changed form: a run with the form that it has at the other end.
    other_form: Trace | None = None
    is_first_choice: bool = False  # nothing else that the new end shows would be followed before it

    @property
    def problem(self) -> Problem:
        return self.known.problem

    @property
    def may_hide_a_cause(self) -> bool:
        """Whether this is a fixed failure, so that a later range may show a new problem instead."""
        return self.direction == "fix" and not self.is_steady

    @property
    def rank(self) -> tuple[int, bool]:
        """A sort key for what to bisect first: new problems, higher counts, and then fixes."""
        is_count = self.problem.is_rise
        if self.direction == "cause":
            return 0, is_count
        return 2 if is_count else 1, self.other_form is not None

    def ask(self, prober: Prober, point: Point, attempt: int) -> ProbeAnswer:
        """Find out in one run whether a revision has the problem."""
        runs = self._runs(prober, point, attempt)
        try:
            if (is_present := self._is_in(self.known, runs)) is not None:
                return ProbeAnswer(is_present)
            detail = runs.trace().outcome.message or "the program was not run"
            return ProbeAnswer(None, "other-failure", detail)
        except PassblameError as error:
            return ProbeAnswer(None, "refused", str(error))

    def confirmed(
        self, prober: Prober, report: BisectReport, before: Point, after: Point
    ) -> BisectReport:
        """Trace the culprit and its parent in full. If they do not differ, mark it unconfirmed."""
        batch, was_missed = prober.new_batch(), False
        for attempt in range(batch, batch + _TRIES_TO_CONFIRM):
            given = self.reproducer, prober.spec.options, [attempt]
            [old], [new] = gather([partial(prober.run, end, *given) for end in (before, after)])
            if isinstance(old, Refused) or isinstance(new, Refused):
                continue
            good, bad = (old, new) if self.direction == "cause" else (new, old)
            found, change = match(self.known, bad), judge(old, new, self.reproducer.name)
            own = found.own or self.known  # with its pass named as it was then
            was_there = self._is_in(own, Runs.of(good)) if found.is_present else None
            if found.is_present and (was_there or not change.differs):
                return replace(report, status="unconfirmed", change=change)
            # A flaky problem may stay away this time, or the good side may fail before it.
            if was_there is None:
                was_missed = True
                continue
            report = replace(report, change=change, counts=self._counts(change))
            return replace(report, problem=own.problem, pass_=own.pass_)
        is_doubtful = was_missed and report.rate > _STEADY_RATE
        return replace(report, status="unconfirmed") if is_doubtful else report

    def _runs(self, prober: Prober, point: Point, attempt: int) -> Runs:
        run = partial(prober.run, point, self.reproducer, self.sampling, [attempt])
        return Runs(lambda: required(run()[0]))

    def _is_in(self, known: Occurrence, runs: Runs) -> bool | None:
        is_present = kind_of(known.problem).match(known, runs).is_present
        if is_present is None and self.other_form is not None:
            return False if Alignment(runs.trace(), self.other_form).is_same_failure else None
        return is_present

    def _counts(self, change: Result) -> tuple[int, int] | None:
        how = "higher" if self.direction == "cause" else "lower"
        own = (it for it in change.differences if (it.how, it.check) == (how, self.problem.kind))
        counts = ((it.base_count or 0, it.head_count or 0) for it in own if self.problem.is_rise)
        return next(counts, None)
