"""Follow a failure or a finding."""

import dataclasses
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from compiler.commands.reproducer import Reproducer
from compiler.model.alignment import Alignment
from compiler.model.problem import Problem, Sighting, match
from compiler.model.trace import Pass, Trace
from compiler.model.verdict import judge
from compiler.trace.options import TraceOptions
from workers.flows.bisect.model import BisectReport, Direction
from workers.flows.bisect.prober import Point, Prober
from workers.flows.bisect.target import Answer, Target
from workers.flows.observations import gather
from workers.flows.result import Result
from workers.steps import Refused

_TRIES_FOR_THE_STORY = 3
_STEADY_RATE = 0.9


@dataclass(frozen=True)
class ProblemTarget(Target):
    reproducer: Reproducer
    sighting: Sighting
    direction: Direction
    sampling: TraceOptions
    # Where the problem only changed form: a run with the form that it has at the other end.
    other_form: Trace | None = None

    @property
    def problem(self) -> Problem:
        return self.sighting.problem

    @property
    def pass_(self) -> Pass | None:
        return self.sighting.pass_

    @property
    def rank(self) -> tuple[int, bool]:
        """The lowest is followed: a new problem, a rise, a fix, a change of form, a fall."""
        is_count = self.problem.is_rise
        if self.direction == "cause":
            return 0, is_count
        return 2 if is_count else 1, self.other_form is not None

    def is_in(self, trace: Trace) -> bool | None:
        verdict = match(self.sighting, trace).is_present
        if verdict is None and self.other_form is not None:
            return False if Alignment(trace, self.other_form).is_same_failure else None
        return verdict

    def ask(self, prober: Prober, point: Point, attempts: range) -> list[Answer]:
        return [
            Answer(None, "refused", each.reason)
            if isinstance(each, Refused)
            else Answer(
                self.is_in(each), "other-failure", each.outcome.message or "the program was not run"
            )
            for each in prober.run(point, self.reproducer, self.sampling, attempts)
        ]

    def confirmed(
        self, prober: Prober, report: BisectReport, before: Point, after: Point
    ) -> BisectReport:
        batch, options = prober.new_batch(), prober.spec.options
        is_cause, was_missed = self.direction == "cause", False
        for attempt in range(batch, batch + _TRIES_FOR_THE_STORY):
            calls = [
                partial(prober.run, point, self.reproducer, options, range(attempt, attempt + 1))
                for point in (before, after)
            ]
            [old], [new] = gather(calls)
            if isinstance(old, Refused) or isinstance(new, Refused):
                continue
            good, bad = (old, new) if is_cause else (new, old)
            found, change = match(self.sighting, bad), compared(self.reproducer.name, old, new)
            if not found.is_present:  # a flaky problem may stay away this time
                was_missed = True
                continue
            assert change is not None
            own = found.own or self.sighting  # with its pass named as it was then
            was_there = dataclasses.replace(self, sighting=own).is_in(good)
            if was_there or not change.differs:
                return replace(report, status="unconfirmed", change=change)
            if (
                was_there is None
            ):  # the other side fails first, so the problem may be only uncovered
                was_missed = True
                continue
            report = replace(report, change=change, counts=self._counts(change))
            return replace(report, problem=own.problem, pass_=own.pass_)
        is_doubtful = was_missed and report.rate > _STEADY_RATE
        return replace(report, status="unconfirmed") if is_doubtful else report

    def _counts(self, change: Result) -> tuple[int, int] | None:
        how = "higher" if self.direction == "cause" else "lower"
        counts = (
            (each.base_count or 0, each.head_count or 0)
            for each in change.differences
            if self.problem.is_rise and (each.how, each.check) == (how, self.problem.kind)
        )
        return next(counts, None)


def compared(name: str, old: Trace | None, new: Trace | None) -> Result | None:
    if old is None or new is None:
        return None
    verdict, differences = judge(old, new)
    return Result(reproducer=name, verdict=verdict, base=old, head=new, differences=differences)
