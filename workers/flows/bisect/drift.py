"""Follow a change of output, or of time."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from msgspec.structs import replace

from compiler.commands.reproducer import Reproducer
from compiler.model.drift import Timing, output_of
from compiler.model.problem import Problem
from compiler.model.trace import Pass, Trace
from compiler.trace.options import TraceOptions
from workers.flows.bisect.model import BisectReport, Direction
from workers.flows.bisect.prober import Point, Prober
from workers.flows.bisect.target import Answer, NoTarget, Target
from workers.flows.pair import Pair, compare_all
from workers.flows.result import Result
from workers.steps import Refused, TimeStep


@dataclass(frozen=True)
class DriftTarget(Target):
    is_steady: ClassVar[bool] = True
    reproducer: Reproducer
    direction: Direction
    overall: Result  # for a fix, with the new end as its base
    ends: tuple[Point, Point]  # the base of that, and its head

    @property
    def problem(self) -> Problem:
        return self.overall.drifts[0]

    @property
    def pass_(self) -> Pass | None:
        return _pass_of(self.overall)

    def ask(self, prober: Prober, point: Point, attempts: range) -> list[Answer]:
        names = [each.name for each in self.ends]
        if point.name in names:  # that is how the target was found
            return [Answer(point.name == names[1])]
        return [self._ask(prober, point, each) for each in attempts]

    @abstractmethod
    def _ask(self, prober: Prober, point: Point, attempt: int) -> Answer: ...

    def confirmed(
        self, prober: Prober, report: BisectReport, before: Point, after: Point
    ) -> BisectReport:
        sides = (before, after) if self.direction == "cause" else (after, before)
        [change] = _compared(prober, *sides, [self.reproducer])
        report = replace(report, change=change, overall=self.overall)
        if not change.drifts:
            return replace(report, status="unconfirmed")
        old, was = self.overall.base, change.base
        is_earlier = report.follow == "output" and old and was and output_of(old, was) == "changed"
        return replace(
            report,
            problem=change.drifts[0],
            pass_=_pass_of(change),
            changes_earlier_too=bool(is_earlier),
        )


class _Output(DriftTarget):
    def _ask(self, prober: Prober, point: Point, attempt: int) -> Answer:
        options = replace(_options(prober), evidence=False, diffs=False, plain_runs=0)
        [found] = prober.run(point, self.reproducer, options, range(attempt, attempt + 1))
        if isinstance(found, Refused):
            return Answer(None, "refused", found.reason)
        assert isinstance(self.overall.head, Trace)
        output = output_of(found, self.overall.head)
        return Answer(
            None if output is None else output == "same", "other-failure", found.outcome.message
        )


class _Time(DriftTarget):
    def _ask(self, prober: Prober, point: Point, attempt: int) -> Answer:
        """Whether it is nearer to the slow end's time than to the quick end's."""
        assert self.overall.timing is not None
        halfway, quick = round(math.sqrt(self.overall.timing.ratio), 3), prober.built(self.ends[0])
        step = TimeStep(
            *prober.built(point), quick, self.reproducer, _options(prober), halfway, attempt
        )
        [found] = prober.observed.need([step], Timing)
        if isinstance(found, Refused):
            return Answer(None, "refused", found.reason)
        if found.verdict == "unsettled":
            return Answer(
                None, "refused", f"its time, {found.ratio:g}x, is not clearly that of one end"
            )
        return Answer(found.verdict == "slower")


def drift_between(prober: Prober, old: Point, new: Point) -> Target | NoTarget:
    reproducers = prober.spec.reproducers
    results = list(zip(reproducers, _compared(prober, old, new, reproducers), strict=True))
    kind = _Time if prober.spec.follow == "time" else _Output
    if drifting := [each for each in results if each[1].drifts]:
        reproducer, result = max(drifting, key=lambda it: it[1].slower.ratio if it[1].slower else 0)
        return kind(reproducer, "cause", result, (old, new))
    for reproducer, result in results:
        if result.timing and result.timing.verdict == "faster":
            [backwards] = _compared(prober, new, old, [reproducer])
            if backwards.drifts:
                return kind(reproducer, "fix", backwards, (new, old))
    reproducer, result = min(results, key=lambda it: (not _is_settled(it[1]), it[1].varies is None))
    for point, trace in ((old, result.base), (new, result.head)):
        if trace is None or not trace.outcome.compiles:
            record = prober.record(point)
            record.silence = "other-failure" if trace else "refused"
            record.detail = (
                trace.outcome.message if trace else result.doubt.detail if result.doubt else ""
            )
            return NoTarget("no-ends", reproducer, compared=result)
    return NoTarget(
        "neither" if _is_settled(result) else "not-reproducible", reproducer, compared=result
    )


def _is_settled(result: Result) -> bool:
    return result.timing.verdict == "same" if result.timing else result.output == "same"


def _options(prober: Prober) -> TraceOptions:
    """Findings and results are another question."""
    output = "as-printed" if prober.spec.follow == "output" else "as-seen"
    return replace(prober.spec.options, checks=(), patterns=False, run=None, output=output)


def _compared(
    prober: Prober, base: Point, head: Point, reproducers: list[Reproducer]
) -> list[Result]:
    follow = prober.spec.follow
    pair = Pair(
        prober.built(base),
        prober.built(head),
        _options(prober),
        follow == "output",
        follow == "time",
    )
    return compare_all(pair, reproducers, prober.observed)


def _pass_of(result: Result) -> Pass | None:
    return result.slower.fed_by or result.slower.pass_ if result.slower else result.diverges
