"""Follow a kind of regression that shows only when two revisions are compared."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from msgspec.structs import replace

from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, parts_with
from compiler.model.comparison import Result
from compiler.model.problem import Occurrence
from compiler.regressions import MEASURED
from compiler.regressions.kind import MeasuredKind, Runs
from workers.flows.bisect.model import BisectReport, Direction, Status
from workers.flows.bisect.prober import Point, Prober
from workers.flows.bisect.target import NoTarget, ProbeAnswer, Target
from workers.flows.observations import gather
from workers.flows.pair import Pair, compare_all
from workers.flows.suite import run_suite
from workers.steps import LocateStep


@dataclass(frozen=True, kw_only=True)
class MeasuredTarget(Target):
    is_steady: ClassVar[bool] = True
    kind: MeasuredKind
    overall: Result  # for a fix, with the new end as its base
    ends: tuple[Point, Point]  # the base of that, and its head

    def ask(self, prober: Prober, point: Point, attempt: int) -> ProbeAnswer:
        if point.name in (each.name for each in self.ends):  # that is how the target was found
            return ProbeAnswer(point.name == self.ends[1].name)
        return super().ask(prober, point, attempt)

    def confirmed(
        self, prober: Prober, report: BisectReport, before: Point, after: Point
    ) -> BisectReport:
        sides = (before, after) if self.direction == "cause" else (after, before)
        parts = [self.reproducer]
        if self.kind.is_of_whole_test:  # it may fail in another part here than at the end
            parts = parts_with(self.reproducer, prober.spec.reproducers)
        changes = _compared(prober, self.kind, *sides, parts)
        change = min(changes, key=lambda each: not self.kind.regression_in(each))
        report = replace(report, change=change, overall=self.overall)
        if (found := self.kind.regression_in(change)) is None:
            return replace(report, status="unconfirmed")
        is_earlier = self.kind.changed_earlier(self.overall, change)
        report = replace(report, problem=found.problem, pass_=found.pass_)
        return replace(report, changes_earlier_too=is_earlier)

    def _runs(self, prober: Prober, point: Point, attempt: int) -> Runs:
        (source, key) = prober.built(point)
        good = prober.built(self.ends[0])
        options = _options(prober, self.kind)
        step = LocateStep(
            source, key, good, self.reproducer, options, None, attempt, self.kind.name
        )
        locate = partial(prober.observed.locate, step)
        return super()._runs(prober, point, attempt)._replace(locate=locate)


def measure_ends(prober: Prober, kind: MeasuredKind, old: Point, new: Point) -> Target | NoTarget:
    """Compare two revisions' output or time, and choose the reproducer to bisect, if any."""

    def target(reproducer: Reproducer, result: Result, direction: Direction) -> Target | None:
        if (found := kind.regression_in(result)) is None or result.head is None:
            return None
        known = Occurrence(found.problem, result.head, measured=found)
        sampling = replace(_options(prober, kind).quick(), plain_runs=0)
        ends = (old, new) if direction == "cause" else (new, old)
        # An output or a time is measured against the old end, so that end always decides.
        is_first = kind.is_of_whole_test and direction == "cause" and not result.head.has_problem
        given = reproducer, known, direction, sampling
        return MeasuredTarget(
            *given, is_first_choice=is_first, kind=kind, overall=result, ends=ends
        )

    reproducers = prober.spec.reproducers
    results = list(zip(reproducers, _compared(prober, kind, old, new, reproducers), strict=True))
    by_size = sorted(results, key=lambda it: -it[1].slower.ratio if it[1].slower else 0)
    causes = (target(reproducer, result, "cause") for reproducer, result in by_size)
    fixes = (
        target(it, _compared(prober, kind, new, old, [it])[0], "fix")
        for it, result in results
        if kind.may_be_fixed(result)
    )
    if found := next(filter(None, itertools.chain(causes, fixes)), None):
        return found
    reproducer, result = min(results, key=lambda r: (not kind.is_ruled_out(r[1]), not r[1].varies))
    for point, trace in ((old, result.base), (new, result.head)):
        if trace is None or (trace.outcome.is_cut_short and not kind.is_of_whole_test):
            record, refusal = prober.record(point), result.doubt.detail if result.doubt else ""
            record.no_answer = "other-failure" if trace else "refused"
            record.detail = trace.outcome.message if trace else refusal
            return NoTarget("no-ends", reproducer, result)
    status: Status = "neither" if kind.is_ruled_out(result) else "not-reproducible"
    return NoTarget(status, reproducer, result)


def red_test_between(prober: Prober, old: Point, new: Point) -> Target | None:
    """Choose a test to bisect that fails at one of the ends and gets further at the other."""
    tests = {name: it for name, it in prober.tests.items() if it.has_expectations}
    given = tests, prober.spec.reproducers, prober.spec.options, prober.observed
    was, now = gather(
        [partial(run_suite, prober.built(it), *given, traces=False) for it in (old, new)]
    )
    both = [(was.runs[name].result, now.runs[name].result) for name in tests]
    both += [(second, first) for first, second in both]
    if not any(bad.status == "red" and good.gets_further_than(bad) for good, bad in both):
        return None
    kinds = (kind for kind in MEASURED.values() if kind.is_of_whole_test)
    found = (measure_ends(prober, kind, old, new) for kind in kinds)
    return next((each for each in found if isinstance(each, Target)), None)


def _options(prober: Prober, kind: MeasuredKind) -> TraceOptions:
    # Findings and results are other kinds of regression.
    return replace(prober.spec.options, checks=(), patterns=False, run=None, output=kind.digests)


def _compared(
    prober: Prober, kind: MeasuredKind, base: Point, head: Point, reproducers: list[Reproducer]
) -> list[Result]:
    pair = Pair(prober.built(base), prober.built(head), _options(prober, kind), [kind.name])
    return compare_all(pair._replace(tests=prober.tests), reproducers, prober.observed)
