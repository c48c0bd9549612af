"""Verdicts against the last sweep: one cheap run each, and a closer look where it differs."""

import statistics
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from compiler.build.identity import digest
from compiler.build.revision import Build, Revision
from compiler.commands.reproducer import Reproducer
from compiler.drift.timing import NOTICEABLE
from compiler.model.drift import output_of
from compiler.model.trace import Trace
from compiler.model.verdict import agree, judge
from compiler.trace.questions.duration import WORTH_TIMING
from workers.flows.observations import Observations, gather
from workers.flows.pair import MOST_PARTINGS, Pair, compare_all
from workers.flows.result import Doubt
from workers.flows.sides import Side, build_all, with_base_result
from workers.flows.sweep.model import SweepResult, SweepSpec
from workers.flows.trace_report import BuiltSide
from workers.keys import stable_bytes
from workers.steps import BatchStep, Refused, Traced, TracedBatch

# Enough to make a step's own cost vanish, few enough to spread over the workers.
_BATCH = 25
_SWEEPS_FOR_THE_USUAL, _SUSPICIOUS = 3, 1.15

Found = dict[str, Trace | Refused]


def inputs_of(spec: SweepSpec, reproducer: Reproducer) -> str:
    options = spec.options
    running = (
        [options.run, options.tolerance] if options.run or options.tolerance is not None else []
    )
    # Earlier releases kept no name for a command's only program.
    program = reproducer.program if reproducer.stages else ""
    given = [
        replace(reproducer, base_result=None, program=program),
        options.checks,
        options.settings,
        *running,
    ]
    return digest(stable_bytes(given))


def with_base_results(spec: SweepSpec) -> SweepSpec:
    """A result that only an earlier sweep showed to be wrong must not pass for right now."""
    records = spec.previous.records if spec.previous else {}

    def expecting(reproducer: Reproducer) -> Reproducer:
        record = records.get(reproducer.name)
        if record and record.base_result and record.inputs == inputs_of(spec, reproducer):
            return replace(reproducer, base_result=record.base_result)
        return reproducer

    return replace(spec, reproducers=list(map(expecting, spec.reproducers)))


def screen(spec: SweepSpec, observed: Observations) -> tuple[BuiltSide, list[SweepResult]]:
    previous = spec.previous
    olds: Found = {}
    for reproducer in spec.reproducers:
        record = previous.records.get(reproducer.name) if previous else None
        if record and record.trace and record.inputs == inputs_of(spec, reproducer):
            olds[reproducer.name] = record.trace
    unseen = [each for each in spec.reproducers if each.name not in olds]
    behind = [r for r in spec.reproducers if previous and spec.base_of(r.name) != previous.sha]
    has_moved = previous is None or previous.sha != spec.head.sha
    if previous and not has_moved and not unseen and not behind:
        head = BuiltSide(spec.head.sha, spec.head.sha, Build(digest=previous.digest, cached=True))
    else:
        # A stale file could hide a change, from this sweep and from the next.
        [head] = build_all([Side(spec.head.sha, spec.head)], observed, from_empty=True)
    if head.build.error:
        doubt = Doubt("build", "head")
        names = (each.name for each in spec.reproducers)
        return head, [SweepResult(reproducer=n, verdict="inconclusive", doubt=doubt) for n in names]

    # Another commit is run even if it builds the same bytes: they may be only a launcher.
    is_same = not has_moved and previous is not None and previous.digest == head.build.digest
    news = dict(olds) if is_same else {}
    news |= run_all(
        spec, spec.head, head.build, unseen + behind if is_same else spec.reproducers, observed
    )
    if previous is None:
        return head, [
            _timed(_first_result(each.name, news[each.name]), news) for each in spec.reproducers
        ]
    # A reproducer that the last sweep did not have may be new together with its bug.
    troubled = [each for each in unseen if _has_problem(news[each.name])]
    troubled = [each for each in troubled if not is_same or each in behind]
    results = {
        each.name: _unchanged(each.name, olds.get(each.name, news[each.name]), news[each.name])
        for each in spec.reproducers
    }
    # So may an edited one's fix.
    edited = [
        r
        for r in unseen
        if r.name in previous.records and not is_same and isinstance(news[r.name], Trace)
    ]
    suspects = [each for each in spec.reproducers if results[each.name] is None]
    by_name = {each.name: each for each in (*suspects, *troubled, *edited)}
    slowed = {name for name in olds if not is_same and _has_slowed(spec, name, news[name])}
    drifting = [
        each
        for each in spec.reproducers
        if each.name not in by_name
        and (result := results[each.name])
        and (each.name in slowed or _may_differ(spec, each, result))
    ]
    drifting = sorted(drifting, key=lambda it: it.name not in slowed)[:MOST_PARTINGS]
    closer = [
        partial(_look_closer, spec, each, head, each.name in slowed, observed)
        for each in (*by_name.values(), *drifting)
    ]
    for result in gather(closer):
        name = result.reproducer
        # The screen saw a change that closer runs of the two commits do not.
        if name in by_name and name in olds and not result.has_changed:
            result = _with_other_cause(spec, result, olds[name], news[name], observed)
        if name in by_name or result.head:
            results[name] = result
    return head, [_timed(result, news) for result in results.values() if result is not None]


def _with_other_cause(
    spec: SweepSpec,
    result: SweepResult,
    old: Trace | Refused,
    new: Trace | Refused,
    observed: Observations,
) -> SweepResult:
    """The reproducer is flaky, unless the last sweep's commit now builds another compiler."""
    assert spec.previous is not None and isinstance(old, Trace)
    flaky = replace(result, verdict="inconclusive", doubt=Doubt("flaky", "both"))
    if not isinstance(new, Trace) or not result.head or not agree(new, result.head):
        return flaky
    last = Side(spec.previous.sha, replace(spec.head, sha=spec.previous.sha))
    [rebuilt] = build_all([last], observed, from_empty=True)
    if rebuilt.build.digest == spec.previous.digest:
        return flaky
    verdict, differences = judge(old, result.head)
    return replace(result, verdict=verdict, base=old, differences=differences, is_from_set_up=True)


def _has_slowed(spec: SweepSpec, name: str, found: Trace | Refused) -> bool:
    """One run is too noisy to tell. It only says where the two builds are worth timing."""
    assert spec.previous is not None
    earlier = [each for each in spec.previous.records[name].times if each][-_SWEEPS_FOR_THE_USUAL:]
    if not spec.compares_times or not earlier or not isinstance(found, Trace) or not found.seconds:
        return False
    usual = statistics.median_low(earlier)
    return found.seconds > max(usual * _SUSPICIOUS, usual + NOTICEABLE, WORTH_TIMING)


def _may_differ(spec: SweepSpec, reproducer: Reproducer, result: SweepResult) -> bool:
    if result.output == "changed" or not result.base or not result.head:
        return result.output == "changed"
    return with_base_result(reproducer, result.base, result.head, spec.options) is not None


def _timed(result: SweepResult, news: Found) -> SweepResult:
    found = news[result.reproducer]
    return replace(result, seconds=found.seconds) if isinstance(found, Trace) else result


def _look_closer(
    spec: SweepSpec, reproducer: Reproducer, head: BuiltSide, is_slow: bool, observed: Observations
) -> SweepResult:
    sha = spec.base_of(reproducer.name) or spec.head.sha
    base = Side(sha, replace(spec.head, sha=sha))
    [built] = build_all([base], observed, from_empty=True)
    if built.build.error:
        return SweepResult(
            reproducer=reproducer.name, verdict="inconclusive", doubt=Doubt("build", "base")
        )
    options = replace(spec.options, output="as-seen")
    pair = Pair(
        (base.source, built.build.key),
        (spec.head, head.build.key),
        options,
        spec.expects_same,
        is_slow,
    )
    [result] = compare_all(pair, [reproducer], observed)
    return SweepResult(**msgspec.structs.asdict(result))


def run_all(
    spec: SweepSpec,
    revision: Revision,
    build: Build,
    reproducers: Sequence[Reproducer],
    observed: Observations,
) -> Found:
    options = replace(spec.options, evidence=False, diffs=False, patterns=False)
    options = replace(options, output="as-seen", is_timed=spec.compares_times)
    batches = [list(reproducers[at : at + _BATCH]) for at in range(0, len(reproducers), _BATCH)]
    steps = [BatchStep(revision, build.key, batch, options) for batch in batches]
    found: Found = {}
    for batch, done in zip(batches, observed.need(steps, TracedBatch), strict=True):
        results = [done] * len(batch) if isinstance(done, Refused) else done.results
        for reproducer, result in zip(batch, results, strict=True):
            found[reproducer.name] = result.trace if isinstance(result, Traced) else result
    return found


def _has_problem(found: Trace | Refused) -> bool:
    return isinstance(found, Trace) and found.has_problem


def _first_result(name: str, found: Trace | Refused) -> SweepResult:
    if isinstance(found, Refused):
        doubt = Doubt("refused", "head", found.reason)
        return SweepResult(reproducer=name, verdict="inconclusive", doubt=doubt)
    return SweepResult(reproducer=name, verdict=None, head=found)


def _unchanged(name: str, old: Trace | Refused, new: Trace | Refused) -> SweepResult | None:
    """The result, unless there seems to be a change."""
    if isinstance(old, Refused) or isinstance(new, Refused):
        return _first_result(name, new)
    verdict, differences = judge(old, new)
    result = SweepResult(
        reproducer=name,
        verdict=verdict,
        base=old,
        head=new,
        differences=differences,
        output=output_of(old, new),
    )
    return None if result.has_changed else result
