"""Give reproducers their verdicts, on two compilers that are built."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, tests_in, with_test
from compiler.lit.expectations import LitRun
from compiler.model.alignment import agree
from compiler.model.comparison import Doubt, Result
from compiler.model.measured import WHOLE_FILE, Located, output_of, which
from compiler.model.trace import Trace
from compiler.questions.output import PRINTED
from compiler.regressions import MEASURED, judge
from compiler.regressions.kind import MeasuredKind, Runs
from compiler.support.errors import PassblameError
from compiler.trace.whole_file import is_same_run, with_digest_of
from workers.flows.expected import FirstTraces, Sides, Suites, as_tests_expect, new_feature
from workers.flows.observations import Observations, Pending, gather
from workers.flows.sides import with_base_result, with_default_options
from workers.flows.suite import SuiteRun, Tests, by_test, run_suite
from workers.steps import Built, LocateStep, Refused, TraceStep

_RERUNS = 2
_MOST_CHANGED_TRACED = 300
_MOST_OLD_FINDINGS_PROVEN = 3  # a report of several reproducers only counts those
_PLAIN_RUNS_IN_A_RERUN = 3


class Pair(NamedTuple):
    base: Built
    head: Built
    options: TraceOptions
    asked_for: Collection[str] = ()  # the measured kinds that the user has named
    tests: Tests | None = None  # by default, those that the reproducers hold


def compare_all(
    pair: Pair, reproducers: Sequence[Reproducer], observed: Observations
) -> list[Result]:
    results = gather(comparisons(pair, reproducers, observed))
    by_name = {result.reproducer: result for group in results for result in group}
    return [by_name[each.name] for each in reproducers]


def comparisons(
    pair: Pair, reproducers: Sequence[Reproducer], observed: Observations, so_far: bool = False
) -> list[Callable[[], list[Result]]]:
    """Run the LIT tests on both sides. Return a call for each file, which gives its results.

    With `so_far`, a test that has not been run on both sides yet is left out.
    """
    suites = run_both(pair, reproducers, observed, so_far)
    suites = _with_printed_output(pair, reproducers, suites, observed, so_far)
    traced = _traced_in_full(pair, reproducers, suites)
    located = {name: itertools.count() for name in MEASURED}
    groups = list(by_test(reproducers).values())
    if so_far:
        groups = [it for it in groups if not it[0].part or all(run.of(it[0]) for run in suites)]
    given = suites, traced, _glanced_at(pair, reproducers, suites), located, observed
    return [partial(_compare_file, pair, each, *given) for each in groups]


def run_both(
    pair: Pair, reproducers: Sequence[Reproducer], observed: Observations, so_far: bool = False
) -> Suites:
    """Run under lit, on the base and on the head, the tests that the reproducers come from."""
    tests = tests_in(reproducers) if pair.tests is None else pair.tests
    given, builds = (tests, reproducers, pair.options, observed), (pair.base, pair.head)
    try:
        base, head = gather([partial(run_suite, it, *given, so_far=so_far) for it in builds])
    except Pending as pending:
        # Both sides of a batch run together, so that an interrupt leaves whole results.
        steps = sorted(pending.steps, key=lambda it: list(getattr(it, "tests", ())))
        raise Pending(steps) from None
    return base, head


def _differing(reproducers: Sequence[Reproducer], suites: Suites) -> list[Reproducer]:
    """List the parts that are healthy on both sides, and are not known to end in the same IR."""
    olds, news = (each.healthy for each in suites)
    healthy = (each for each in reproducers if each.name in olds and each.name in news)
    return [each for each in healthy if output_of(olds[each.name], news[each.name]) == "changed"]


def _with_printed_output(
    pair: Pair,
    reproducers: Sequence[Reproducer],
    suites: Suites,
    observed: Observations,
    so_far: bool,
) -> Suites:
    """Run again, with their output as it is printed, the files in which several parts differ.

    A new release changes the generic form or the locations of most parts, and little else.
    """
    files = by_test(_differing(reproducers, suites)).values()
    parts = [each for own in files if own[1:] for each in own]
    tests = {name: run.test for name, run in suites[1].runs.items()}
    printing = pair._replace(options=replace(pair.options, output="as-printed"), tests=tests)
    again = run_both(printing, parts, observed, so_far)
    old, new = (SuiteRun(a.runs, a.healthy | b.healthy) for a, b in zip(suites, again, strict=True))
    return old, new


def _traced_in_full(pair: Pair, reproducers: Sequence[Reproducer], suites: Suites) -> set[str]:
    """Name the reproducers for which the runs of their whole file will not do."""
    olds, news = (each.healthy for each in suites)
    # A change of thousands of outputs is told as a count, for which the printed ones are enough.
    only_counted = {each.name for each in _differing(reproducers, suites)[_MOST_CHANGED_TRACED:]}

    def will_do(part: Reproducer) -> bool:
        was, now, run = olds.get(part.name), news.get(part.name), suites[1].of(part)
        if not was or not now or not run or _is_drawn(pair, run):
            return False
        is_printed = all(PRINTED in each.output_digests for each in (was, now))
        is_counted = part.name in only_counted and is_printed and not run.bare_trace(part).is_red
        return is_counted or is_same_run(was, now)

    return {each.name for each in reproducers if not will_do(each)}


def _is_drawn(pair: Pair, run: LitRun) -> bool:
    """Whether a page shows each pass of this test, even if nothing about it changes."""
    return pair.options.diffs and run.test.role == "named"


def _glanced_at(pair: Pair, reproducers: Sequence[Reproducer], suites: Suites) -> set[str]:
    """Name the parts to trace in one run first: lit passes them, and both sides need a trace."""

    def is_troubled_on(suite: SuiteRun, part: Reproducer) -> bool:
        run = suite.of(part)
        is_green = run is not None and run.result.status == "green" and not _is_drawn(pair, run)
        return is_green and part.name not in suite.healthy

    troubled = [it.name for it in reproducers if all(is_troubled_on(each, it) for each in suites)]
    return set(troubled[_MOST_OLD_FINDINGS_PROVEN:])


def _alike_at_a_glance(pair: Pair, part: Reproducer, observed: Observations) -> FirstTraces | None:
    """Trace a part without proofs or plain runs. Return the traces only if nothing differs."""
    options = replace(pair.options.quick(), plain_runs=0, output="as-seen")
    old, new = _run(pair, part, options, range(1), observed)
    if isinstance(old, Refused) or isinstance(new, Refused):
        return None
    result = judge(old, new)
    is_whole = all(it.outcome.kind == "ok" and not it.partial for it in (old, new))
    is_alike = result.output == "same" and not result.differs and old.result == new.result
    return FirstTraces(part, old, new) if is_whole and is_alike else None


def _compare_file(
    pair: Pair,
    parts: list[Reproducer],
    suites: Suites,
    traced: Collection[str],
    glanced_at: Collection[str],
    located: Mapping[str, Iterator[int]],
    observed: Observations,
) -> list[Result]:
    was, now = (each.of(parts[0]) for each in suites)
    if was and now and (why := now.why_not_compared(was)):
        doubt = Doubt("refused", "head", why)
        return [Result(reproducer=it.name, verdict="inconclusive", doubt=doubt) for it in parts]

    def first_traces(part: Reproducer) -> FirstTraces:
        if part.name in glanced_at and (alike := _alike_at_a_glance(pair, part, observed)):
            return alike
        if part.name in traced:
            return _full_traces(pair, part, suites, observed)
        return FirstTraces(part, *(each.healthy[part.name] for each in suites))

    firsts = gather([partial(first_traces, each) for each in parts])
    is_followed = any(MEASURED[name].is_of_whole_test for name in pair.asked_for)
    sides = as_tests_expect(firsts, suites, is_followed)
    both = list(zip(firsts, sides, strict=True))
    results = gather([partial(_judged, pair, *each, suites, observed) for each in both])
    if any(each.turns_red for each in results) and _is_flaky(pair, parts, suites, observed):
        flaky = Doubt("flaky", "both")
        results = [each.in_doubt(flaky) if each.turns_red else each for each in results]
    for name, kind in MEASURED.items():
        detect = partial(_detect, kind, located[name], pair, observed)
        given = [each.reproducer for each in firsts]
        given = (
            [with_test(it, now.test) for it in given] if now and kind.is_of_whole_test else given
        )
        results = gather([partial(detect, *each) for each in zip(given, results, strict=True)])
    return [
        replace(it, verdict="regressed") if it.measured and not it.doubt and not it.is_worse else it
        for it in results
    ]


def _is_flaky(pair: Pair, parts: list[Reproducer], suites: Suites, observed: Observations) -> bool:
    """Whether a test that has turned red gives another result on either side when it is rerun."""

    def differs(build: Built, first: SuiteRun, attempt: int) -> bool:
        run = first.of(parts[0])
        assert run is not None and parts[0].part is not None
        given = {parts[0].part.test: run.test}, parts[:1], pair.options, observed
        again = run_suite(build, *given, traces=False, attempt=attempt).of(parts[0])
        endings = {(it.result.status, it.result.run_line) for it in (run, again) if it}
        return again is None or len(endings) > 1

    sides = list(zip((pair.base, pair.head), suites, strict=True))
    return any(gather([partial(differs, *it, n + 1) for n in range(_RERUNS) for it in sides]))


def _detect(
    kind: MeasuredKind,
    located: Iterator[int],
    pair: Pair,
    observed: Observations,
    reproducer: Reproducer,
    result: Result,
) -> Result:
    # A run of the whole file has had its repeats already.
    is_steady = all(it and WHOLE_FILE in it.output_digests for it in (result.base, result.head))
    doubts = pair.options.output_runs > 1 and result.output == "same" and not is_steady

    def locate() -> Located:
        is_counted = not result.turns_red and not doubts
        if is_counted and next(located) >= kind.most_located:
            raise PassblameError("too many reproducers differ for a closer look at each.")
        step = LocateStep(*pair.head, pair.base, reproducer, pair.options, kind=kind.name)
        return observed.locate(step)

    runs = Runs(locate=locate, is_asked_for=kind.name in pair.asked_for, doubts_same_output=doubts)
    try:
        return kind.detect(result, runs)
    except PassblameError as error:
        return result if result.is_worse else result.in_doubt(Doubt("refused", "both", str(error)))


def _full_traces(
    pair: Pair, reproducer: Reproducer, suites: Suites, observed: Observations
) -> FirstTraces:
    was, now = (each.healthy.get(reproducer.name) for each in suites)
    old, new = _run(pair, reproducer, pair.options, range(1), observed)
    if isinstance(old, Refused) or isinstance(new, Refused):
        builds = [pair.base, pair.head]
        reproducer = with_default_options(reproducer, builds, pair.options, observed)
        old, new = _run(pair, reproducer, pair.options, range(1), observed)
    if isinstance(old, Refused) or isinstance(new, Refused):
        return FirstTraces(reproducer, old, new)
    if expecting := with_base_result(reproducer, old, new, pair.options):
        again, then = _run(pair, expecting, pair.options, range(1), observed)
        # A base that does not give its own result again is no measure.
        is_steady = isinstance(again, Trace) and again.result and not again.outcome.failed
        if is_steady and isinstance(then, Trace):
            return FirstTraces(expecting, again, then)
    return FirstTraces(reproducer, with_digest_of(was, old), with_digest_of(now, new))


def _judged(
    pair: Pair,
    first: FirstTraces,
    sides: Sides,
    suites: Suites,
    observed: Observations,
) -> Result:
    reproducer = first.reproducer
    if feature := new_feature(first, sides, suites):
        return feature
    old, new = (each if isinstance(each, Trace) else None for each in sides)
    if old is None or new is None:
        reason = next(each.reason for each in reversed(sides) if isinstance(each, Refused))
        result = Result(reproducer=reproducer.name, verdict="inconclusive", base=old, head=new)
        return result.in_doubt(Doubt("refused", which(not old, not new), reason))
    result = judge(old, new, reproducer.name)
    doubt = _doubt(old, new)
    was, now = first.old, first.new
    if not doubt and result.has_changed and isinstance(was, Trace) and isinstance(now, Trace):
        is_traced = judge(was, now).has_changed  # otherwise it is lit that shows the change
        doubt = _doubt_from_reruns(pair, reproducer, was, now, observed) if is_traced else None
    if doubt:
        return replace(result, differences=[], intended=False).in_doubt(doubt)
    is_expected = result.verdict == "newly-rejected" and reproducer.expects(new.outcome.message)
    return replace(result, intended=result.intended or is_expected)


def _doubt(old: Trace, new: Trace) -> Doubt | None:
    if old.flaky or new.flaky:
        return Doubt("flaky", which(old.flaky, new.flaky))
    is_placed = old.outcome.pass_ and new.outcome.pass_
    if old.outcome.kind == new.outcome.kind == "timeout" and not is_placed:
        return Doubt("slow", "both")
    was_not_run = [it.outcome.kind == "ok" and it.why_not_run is not None for it in (old, new)]
    if any(was_not_run) and any(each.partial or each.outcome.wrong for each in (old, new)):
        return Doubt("not-run", which(*was_not_run))
    return Doubt("partial", which(old.partial, new.partial)) if old.partial or new.partial else None


def _doubt_from_reruns(
    pair: Pair, reproducer: Reproducer, old: Trace, new: Trace, observed: Observations
) -> Doubt | None:
    quick = replace(pair.options.quick(), output=None, plain_runs=_PLAIN_RUNS_IN_A_RERUN)
    reruns = _run(pair, reproducer, quick, range(1, _RERUNS + 1), observed)
    disagree = [
        not all(isinstance(it, Trace) and not it.flaky and agree(first, it) for it in again)
        for first, again in ((old, reruns[0::2]), (new, reruns[1::2]))
    ]
    if any(disagree):
        return Doubt("flaky", which(*disagree))
    return Doubt("same-binary", "both") if pair.base[0] == pair.head[0] else None


def _run(
    pair: Pair,
    reproducer: Reproducer,
    options: TraceOptions,
    attempts: range,
    observed: Observations,
) -> list[Trace | Refused]:
    builds = pair.base, pair.head
    steps = [TraceStep(*build, reproducer, options, n) for n in attempts for build in builds]
    return observed.traces(steps)
