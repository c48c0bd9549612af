"""Check both ends, and choose the one problem to follow between them."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import partial

from msgspec.structs import replace

from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.model.comparison import rises
from compiler.model.problem import Problem, may_be, occurrences_in
from compiler.model.trace import Trace
from compiler.regressions import MEASURED, judge, match
from workers.flows.bisect.measured import measure_ends, red_test_between
from workers.flows.bisect.model import Direction, Status
from workers.flows.bisect.prober import Point, Prober
from workers.flows.bisect.target import NoTarget, Target
from workers.flows.observations import gather
from workers.flows.sides import with_base_result, with_default_options
from workers.steps import Refused

# A failure that comes in one run of five stays hidden for 30 runs once in a thousand times.
_WAVES_WITHOUT_FAILURE = (3, 9, 18)
_WAVES_WITH_FAILURE = (2,)
_NEEDS_PLAIN_RUNS = {"only-with-threads", "changed-by-observing", "only-when-observed"}


class _Look(Enum):
    """How hard to look for a difference. Each is tried only if those before it found none."""

    ONCE = auto()
    FOR_FLAKY_FAILURES = auto()  # this takes many runs
    FOR_REMARKS = auto()


_FOR_PROBLEMS = (_Look.ONCE, _Look.FOR_FLAKY_FAILURES)


def compare_ends(
    prober: Prober, old: Point, new: Point, is_last_try: bool = True, looks: Iterable[_Look] = _Look
) -> Target | NoTarget:
    reproducers = prober.spec.reproducers
    if any(build.error for build in prober.build_ends(old, new)):
        return NoTarget("no-ends", reproducers[0])
    if prober.spec.follow:
        return measure_ends(prober, MEASURED[prober.spec.follow], old, new)
    misses: list[NoTarget] = []
    for look in looks:
        calls = [partial(_examine, prober, old, new, r, look, is_last_try) for r in reproducers]
        results = gather(calls)
        targets = [each for each in results if isinstance(each, Target)]
        is_worse = any(each.direction == "cause" for each in targets)
        if look is _Look.ONCE and not is_worse and prober.spec.problem is None:
            red = red_test_between(prober, old, new)
            targets += [red] if red else []
        if targets:
            return min(targets, key=lambda it: it.rank)
        # Only the many runs of this look show whether a failure comes and goes at both ends.
        if look is _Look.FOR_FLAKY_FAILURES or not misses:
            misses = [each for each in results if isinstance(each, NoTarget)]
    return min(misses, key=lambda it: (it.status == "no-ends", it.status == "neither"))


def step_back(
    prober: Prober, line: Sequence[Point], first: int | None
) -> tuple[int, Target | NoTarget]:
    """Go back from the newest commit in doubling strides, to one that behaves differently.

    Returns its index, and the problem to bisect or the reason that there is none.
    """
    index, found = _stride_back(prober, line, first, _FOR_PROBLEMS)
    if isinstance(found, NoTarget):
        remark_index, remark = _stride_back(prober, line, first, [_Look.FOR_REMARKS])
        if not isinstance(remark, NoTarget):
            return remark_index, remark
    return index, found


def _stride_back(
    prober: Prober, line: Sequence[Point], first: int | None, looks: Sequence[_Look]
) -> tuple[int, Target | NoTarget]:
    last = len(line) - 1
    start = last if first is None else first
    strides = [start - 2**power for power in range(start.bit_length())]
    fix: tuple[int, Target] | None = None
    miss: tuple[int, NoTarget] | None = None
    for index in dict.fromkeys([*([] if first is None else [first]), *strides, 0]):
        found = compare_ends(prober, line[index], line[last], index == 0, looks)
        if isinstance(found, NoTarget):
            miss = miss if miss and found.status == "no-ends" else (index, found)
            if prober.builds[line[last].name].error:
                break
        elif not found.may_hide_a_cause or index == first or not _has_problem(prober, line, found):
            return index, found
        else:
            fix = fix or (index, found)
    return fix or miss or (0, found)


def past_old_failures(
    prober: Prober, line: list[Point], found: Target | NoTarget
) -> tuple[list[Point], Target | NoTarget]:
    """Start the range later if its oldest compilers fail for an unrelated reason of their own."""
    if isinstance(found, NoTarget) or prober.spec.problem or not found.may_hide_a_cause:
        return line, found
    is_rejection = found.problem.kind == "rejected"
    if is_rejection or (found.problem.is_failure and _has_problem(prober, line, found)):
        for start in range(1, len(line) - 1):
            later = compare_ends(prober, line[start], line[-1], False, _FOR_PROBLEMS)
            if isinstance(later, NoTarget) or later.problem.kind == "rejected":
                continue
            if is_rejection or later.direction == "cause":
                return line[start:], later
    return line, found


def _has_problem(prober: Prober, line: Sequence[Point], target: Target) -> bool:
    options = replace(prober.spec.options, diffs=False, patterns=False)
    [trace] = prober.run(line[-1], target.reproducer, options, range(1))
    return isinstance(trace, Trace) and trace.has_problem


def _examine(
    prober: Prober, old: Point, new: Point, reproducer: Reproducer, look: _Look, is_last_try: bool
) -> Target | NoTarget:
    options = replace(prober.spec.options, diffs=False, patterns=False)
    first_runs = [partial(prober.run, end, reproducer, options, range(1)) for end in (old, new)]
    [was], [now] = gather(first_runs)
    if isinstance(was, Refused) or isinstance(now, Refused):
        builds = [prober.built(old), prober.built(new)]
        lenient = with_default_options(reproducer, builds, options, prober.observed)
        if lenient != reproducer and not reproducer.default_options:
            return _examine(prober, old, new, lenient, look, is_last_try)
        for point, result in ((old, was), (new, now)):
            if isinstance(result, Refused):
                prober.record(point).no_answer = "refused"
                prober.record(point).detail = result.reason
        return NoTarget("no-ends", reproducer)
    if expecting := with_base_result(reproducer, was, now, options):
        found = _examine(prober, old, new, expecting, look, is_last_try)
        if isinstance(found, Target):
            return found
    # One run of the compiler is one sample of a flaky failure, unless observing it matters.
    needs_plain = any(note.code in _NEEDS_PLAIN_RUNS for end in (was, now) for note in end.notes)
    sampling = replace(options, evidence=False, plain_runs=int(needs_plain))
    olds, news = [was], [now]
    has_failure = was.outcome.failed or now.outcome.failed
    waves = _WAVES_WITH_FAILURE if has_failure or was.result else _WAVES_WITHOUT_FAILURE
    if reproducer.is_script or (now.test and reproducer.part and reproducer.part.count > 1):
        waves = _WAVES_WITH_FAILURE  # thirty runs of a script, or of each part, would take minutes
    choose = partial(_choose, prober.spec.problem, reproducer, sampling, olds, news)
    target = choose(with_remarks=look is _Look.FOR_REMARKS)
    done = 1
    for size in waves if look is _Look.FOR_FLAKY_FAILURES else ():
        if target is not None:
            break
        attempts = range(done, done := done + size)
        # While stepping back, a flaky failure that one old end hides, the next can show.
        ends = [(new, news), (old, olds)] if is_last_try or has_failure else [(new, news)]
        calls = [partial(prober.run, end, reproducer, sampling, attempts) for end, _ in ends]
        for (_, traces), more in zip(ends, gather(calls), strict=True):
            traces += [each for each in more if isinstance(each, Trace)]
        target = choose()
    if target is not None:
        return target
    was, now = (max(traces, key=lambda each: each.outcome.failed) for traces in (olds, news))
    has_it = [_has(end, prober.spec.problem) for end in (was, now)]
    status: Status = "both" if all(has_it) else "not-reproducible" if any(has_it) else "neither"
    return NoTarget(status, reproducer, judge(was, now, reproducer.name))


def _choose(
    wanted: Problem | None,
    reproducer: Reproducer,
    sampling: TraceOptions,
    olds: list[Trace],
    news: list[Trace],
    with_remarks: bool = False,
) -> Target | None:
    """Pick the problem to bisect from the two ends' traces: a new one, or else a fixed one."""
    directions: list[tuple[Direction, list[Trace], list[Trace]]] = [
        ("cause", news, olds),
        ("fix", olds, news),
    ]
    # Inputs go stale as ops are renamed. What became of the old failure matters more than that.
    if wanted is None and news[0].outcome.kind == "rejected" and olds[0].outcome.pass_:
        del directions[0]
    # A stale build makes the old end like the new one, and so can hide the new end's main problem.
    leading = [each.problem for each in occurrences_in(news[0], with_remarks)[:1]]
    targets = []
    for direction, having, others in directions:
        for reference in having:
            # A count has risen once it is as high as at the new end, and fallen once as low.
            differences = judge(others[0], reference).differences
            higher = rises(reference, differences, direction == "cause", with_remarks)
            for occurrence in (*occurrences_in(reference, with_remarks), *higher):
                is_first = wanted is not None or leading in ([], [occurrence.problem])
                verdicts = {match(occurrence, other).is_present for other in others}
                if True in verdicts:
                    continue
                target = Target(
                    reproducer, occurrence, direction, sampling, is_first_choice=is_first
                )
                if False in verdicts:
                    targets.append(target)
                elif direction == "fix" and occurrence.problem.is_failure:
                    targets.append(Target(reproducer, occurrence, direction, sampling, news[0]))
    if wanted is not None:
        targets = [it for it in targets if may_be(wanted, it.problem, it.known.reference)]
    return min(targets, key=lambda it: it.rank, default=None)


def _has(trace: Trace, wanted: Problem | None) -> bool:
    if wanted is None:
        return trace.has_problem or trace.is_red
    if wanted.is_rise:
        return any(each.check == wanted.kind for each in trace.findings)
    found = occurrences_in(trace, with_remarks=True)
    return any(may_be(wanted, each.problem, trace) for each in found)
