"""Drive the search over one line of revisions."""

import math
from collections.abc import Sequence
from functools import partial

from compiler.search import Conclusion, Evidence, Search, next_move
from workers.flows.bisect.prober import Point, Prober
from workers.flows.bisect.target import ProbeAnswer, Target
from workers.flows.observations import gather

_RUNS_AT_ONCE = 4


def narrow(
    prober: Prober, target: Target, line: Sequence[Point], builds_left: float, confidence: float
) -> Conclusion:
    evidence: dict[int, Evidence] = {}
    built = {index for index, point in enumerate(line) if point.name in prober.builds}
    free = {0, len(line) - 1, *built, *prober.cached(line)}
    while True:
        spent = len(evidence.keys() - free)
        seeks_fix, workers = target.direction == "fix", prober.spec.workers
        left, is_steady = builds_left - spent, target.is_steady
        search = Search(len(line), seeks_fix, evidence, free, workers, left, is_steady, confidence)
        move = next_move(search)
        prober.narrowing = line, search
        if isinstance(move, Conclusion):
            for point, probability in zip(line, move.probabilities, strict=True):
                if point.name in prober.records and point is not line[0]:
                    prober.record(point).probability = round(probability, 4)
            return move
        builds = prober.build([line[each.revision] for each in move])
        calls = {}
        for number, ((index, runs), build) in enumerate(zip(move, builds, strict=True)):
            if build.error:
                evidence[index] = Evidence()
                continue
            # Also where another revision has the same bytes: they may be only a launcher.
            batch = prober.new_batch()
            calls[number, index] = partial(sample, prober, target, line[index], runs, batch)
        for (_, index), results in zip(calls, gather(list(calls.values())), strict=True):
            evidence[index] = _tally(prober, line[index], evidence.get(index), results)


def probe(
    prober: Prober, target: Target, points: Sequence[Point], runs: int, from_empty: bool
) -> None:
    """Build these revisions, run the reproducer on each, and record the results."""
    builds = prober.build(points, from_empty)
    built = [point for point, build in zip(points, builds, strict=True) if not build.error]
    calls = [partial(sample, prober, target, point, runs, prober.new_batch()) for point in built]
    for point, answers in zip(built, gather(calls), strict=True):
        _tally(prober, point, None, answers)


def sample(
    prober: Prober, target: Target, point: Point, runs: int, batch: int
) -> list[ProbeAnswer]:
    """Run the reproducer on a revision up to `runs` times, stopping once it shows the problem."""
    answers: list[ProbeAnswer] = []
    while len(answers) < max(runs, 2 if {each.is_present for each in answers} == {None} else 0):
        size = min(_RUNS_AT_ONCE, max(runs - len(answers), 1)) if answers else 1
        start = batch + len(answers)
        attempts = range(start, start + size)
        answers += gather([partial(target.ask, prober, point, each) for each in attempts])
        verdicts = [each.is_present for each in answers]
        if True in verdicts or (False not in verdicts and len(answers) > 1):
            break
    return answers


def _tally(
    prober: Prober, point: Point, old: Evidence | None, answers: list[ProbeAnswer]
) -> Evidence:
    verdicts = [each.is_present for each in answers]
    hits, misses = verdicts.count(True), verdicts.count(False)
    record = prober.record(point)
    record.hits += hits
    record.misses += misses
    if hits or misses:
        record.no_answer = None
        return Evidence((old.hits if old else 0) + hits, (old.misses if old else 0) + misses)
    # A revision that has stopped telling is dropped, or the search would ask it for ever.
    record.no_answer, record.detail = answers[-1].no_answer, answers[-1].detail
    return Evidence()


def budget_left(prober: Prober, ends: Sequence[Point]) -> float:
    if prober.spec.max_builds is None:
        return math.inf
    names = prober.builds.keys() - {point.name for point in ends} - prober.confirming
    return prober.spec.max_builds - sum(not prober.builds[name].cached for name in names)
