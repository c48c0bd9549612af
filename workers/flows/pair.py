"""Give reproducers their verdicts, on two compilers that are built."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from compiler.commands.reproducer import Reproducer
from compiler.model.drift import Parting, Timing, output_of, which
from compiler.model.trace import Trace
from compiler.model.verdict import agree, judge
from compiler.trace.options import TraceOptions
from workers.flows.observations import Observations, gather
from workers.flows.result import Doubt, Result
from workers.flows.sides import with_base_result, with_default_options
from workers.steps import Built, PartingStep, Refused, TimeStep, Traced, TraceStep

MOST_PARTINGS = 300  # of a change that touches more, the others only have a changed output

_RERUNS = 2
_PLAIN_RUNS_IN_A_RERUN = 3


class Pair(NamedTuple):
    base: Built
    head: Built
    options: TraceOptions
    expects_same: bool = False
    compares_times: bool = False


def compare_all(
    pair: Pair, reproducers: Sequence[Reproducer], observed: Observations
) -> list[Result]:
    """Times are taken last, when nothing else of this job is running."""
    judged = gather([partial(_judged, pair, each, observed) for each in reproducers])
    differing = [at for at, (_, result) in enumerate(judged) if result.output == "changed"]
    results = [result for _, result in judged]
    closer = gather(
        [partial(_with_parting, pair, *judged[at], observed) for at in differing[:MOST_PARTINGS]]
    )
    for at, result in zip(differing, closer, strict=False):
        results[at] = result
    if pair.compares_times:
        each = zip(judged, results, strict=True)
        results = gather([partial(_with_timing, pair, own, it, observed) for (own, _), it in each])
    return [_with_drifts_judged(replace(each, expects_same=pair.expects_same)) for each in results]


def _with_parting(
    pair: Pair, reproducer: Reproducer, result: Result, observed: Observations
) -> Result:
    [found] = observed.need([PartingStep(*pair.head, pair.base, reproducer, pair.options)], Parting)
    if isinstance(found, Refused):
        return result
    parting = found if found.output == "changed" else None
    return replace(
        result, output=found.output, diverges=found.pass_, varies=found.varies, parting=parting
    )


def _with_timing(
    pair: Pair, reproducer: Reproducer, result: Result, observed: Observations
) -> Result:
    if result.doubt or not _both_compile(result):
        return result
    [found] = observed.need([TimeStep(*pair.head, pair.base, reproducer, pair.options)], Timing)
    if isinstance(found, Refused):
        return (
            result if result.is_worse else _in_doubt(result, Doubt("refused", "both", found.reason))
        )
    return replace(result, timing=found, slower=found.slower)


def _with_drifts_judged(result: Result) -> Result:
    if result.doubt or result.is_worse:
        return result
    if result.drifts:
        return replace(result, verdict="regressed")
    if result.expects_same and result.output is None and _both_compile(result):
        return _in_doubt(result, Doubt("output", result.varies.side if result.varies else "both"))
    return result


def _in_doubt(result: Result, doubt: Doubt) -> Result:
    return replace(result, verdict="inconclusive", doubt=doubt)


def _both_compile(result: Result) -> bool:
    return all(each and each.outcome.compiles for each in (result.base, result.head))


def _judged(
    pair: Pair, reproducer: Reproducer, observed: Observations
) -> tuple[Reproducer, Result]:
    """Also the reproducer as both sides can run it."""
    first = _run(pair, reproducer, pair.options, range(1), observed)
    if any(isinstance(each, Refused) for each in first):
        reproducer = with_default_options(
            reproducer, [pair.base, pair.head], pair.options, observed
        )
        first = _run(pair, reproducer, pair.options, range(1), observed)
    old, new = (each.trace if isinstance(each, Traced) else None for each in first)
    if old is None or new is None:
        reason = next(each.reason for each in reversed(first) if isinstance(each, Refused))
        doubt = Doubt("refused", which(not old, not new), reason)
        return reproducer, Result(
            reproducer=reproducer.name, verdict="inconclusive", base=old, head=new, doubt=doubt
        )
    if expecting := with_base_result(reproducer, old, new, pair.options):
        was, now = _run(pair, expecting, pair.options, range(1), observed)
        # A base that does not give its own result again is no measure.
        if (
            isinstance(was, Traced)
            and isinstance(now, Traced)
            and was.trace.outcome.kind == "ok"
            and was.trace.result
        ):
            reproducer, old, new = expecting, was.trace, now.trace
    return reproducer, _verdict(pair, reproducer, old, new, observed)


def _verdict(
    pair: Pair, reproducer: Reproducer, old: Trace, new: Trace, observed: Observations
) -> Result:
    verdict, differences = judge(old, new)
    output = output_of(old, new)
    bare = Result(reproducer=reproducer.name, verdict=verdict, base=old, head=new, output=output)
    if doubt := _doubt(old, new):
        return _in_doubt(bare, doubt)
    result = replace(bare, differences=differences)
    if not result.has_changed:
        return result
    quick = replace(
        pair.options,
        evidence=False,
        diffs=False,
        patterns=False,
        output=None,
        plain_runs=_PLAIN_RUNS_IN_A_RERUN,
    )
    reruns = _run(pair, reproducer, quick, range(1, _RERUNS + 1), observed)
    wavers = _wavers(old, reruns[0::2]), _wavers(new, reruns[1::2])
    if any(wavers):
        return _in_doubt(bare, Doubt("flaky", which(*wavers)))
    if pair.base[0] == pair.head[0]:
        return _in_doubt(bare, Doubt("same-binary", "both"))
    is_intended = verdict == "newly-rejected" and reproducer.expects(new.outcome.message)
    return replace(result, intended=is_intended)


def _doubt(old: Trace, new: Trace) -> Doubt | None:
    if old.flaky or new.flaky:
        return Doubt("flaky", which(old.flaky, new.flaky))
    if old.outcome.kind == new.outcome.kind == "timeout" and not (
        old.outcome.pass_ and new.outcome.pass_
    ):
        return Doubt("slow", "both")
    was_not_run = [
        each.outcome.kind == "ok" and each.why_not_run is not None for each in (old, new)
    ]
    if any(was_not_run) and any(each.partial or each.outcome.wrong for each in (old, new)):
        return Doubt("not-run", which(*was_not_run))
    return Doubt("partial", which(old.partial, new.partial)) if old.partial or new.partial else None


def _run(
    pair: Pair,
    reproducer: Reproducer,
    options: TraceOptions,
    attempts: range,
    observed: Observations,
) -> list[Traced | Refused]:
    steps = [
        TraceStep(
            source=source, build_key=key, reproducer=reproducer, options=options, attempt=attempt
        )
        for attempt in attempts
        for source, key in (pair.base, pair.head)
    ]
    return observed.need(steps, Traced)


def _wavers(first: Trace, reruns: list[Traced | Refused]) -> bool:
    return not all(
        isinstance(each, Traced) and not each.trace.flaky and agree(first, each.trace)
        for each in reruns
    )
