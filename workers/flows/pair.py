"""Give reproducers their verdicts, on two compilers that are built."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.model.alignment import agree
from compiler.model.comparison import Doubt, Result
from compiler.model.measured import Located, which
from compiler.model.trace import Trace
from compiler.regressions import MEASURED, judge
from compiler.regressions.kind import MeasuredKind, Runs
from compiler.support.errors import PassblameError
from workers.flows.observations import Observations, gather
from workers.flows.sides import with_base_result, with_default_options
from workers.steps import Built, LocateStep, Refused, TraceStep

_RERUNS = 2
_PLAIN_RUNS_IN_A_RERUN = 3


class Pair(NamedTuple):
    base: Built
    head: Built
    options: TraceOptions
    asked_for: Collection[str] = ()  # the measured kinds that the user has named


def compare_all(
    pair: Pair, reproducers: Sequence[Reproducer], observed: Observations
) -> list[Result]:
    judged = gather([partial(_judged, pair, each, observed) for each in reproducers])
    results = [result for _, result in judged]
    for kind in MEASURED.values():
        detect = partial(_detect, kind, itertools.count(), pair, observed)
        both = zip(judged, results, strict=True)
        results = gather([partial(detect, own, result) for (own, _), result in both])
    return [
        replace(it, verdict="regressed") if it.measured and not it.doubt and not it.is_worse else it
        for it in results
    ]


def _detect(
    kind: MeasuredKind,
    located: Iterator[int],
    pair: Pair,
    observed: Observations,
    reproducer: Reproducer,
    result: Result,
) -> Result:
    def locate() -> Located:
        if next(located) >= kind.most_located:
            raise PassblameError("too many reproducers differ for a closer look at each.")
        step = LocateStep(*pair.head, pair.base, reproducer, pair.options, kind=kind.name)
        return observed.locate(step)

    try:
        return kind.detect(result, Runs(locate=locate, is_asked_for=kind.name in pair.asked_for))
    except PassblameError as error:
        return result if result.is_worse else result.in_doubt(Doubt("refused", "both", str(error)))


def _judged(
    pair: Pair, reproducer: Reproducer, observed: Observations
) -> tuple[Reproducer, Result]:
    """Trace a reproducer on base and head. Return it, as adapted to run on both, and the result."""
    first = _run(pair, reproducer, pair.options, range(1), observed)
    if any(isinstance(each, Refused) for each in first):
        builds = [pair.base, pair.head]
        reproducer = with_default_options(reproducer, builds, pair.options, observed)
        first = _run(pair, reproducer, pair.options, range(1), observed)
    old, new = (each if isinstance(each, Trace) else None for each in first)
    if old is None or new is None:
        reason = next(each.reason for each in reversed(first) if isinstance(each, Refused))
        result = Result(reproducer=reproducer.name, verdict="inconclusive", base=old, head=new)
        return reproducer, result.in_doubt(Doubt("refused", which(not old, not new), reason))
    if expecting := with_base_result(reproducer, old, new, pair.options):
        was, now = _run(pair, expecting, pair.options, range(1), observed)
        # A base that does not give its own result again is no measure.
        if (
            isinstance(was, Trace)
            and was.result
            and not was.outcome.failed
            and isinstance(now, Trace)
        ):
            reproducer, old, new = expecting, was, now
    result = judge(old, new, reproducer.name)
    if doubt := _doubt(old, new) or (
        result.has_changed and _doubt_from_reruns(pair, reproducer, old, new, observed)
    ):
        return reproducer, replace(result, differences=[]).in_doubt(doubt)
    is_intended = result.verdict == "newly-rejected" and reproducer.expects(new.outcome.message)
    return reproducer, replace(result, intended=is_intended)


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
