"""Verdicts against the last sweep: one cheap run each, and a closer look where it differs."""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from compiler.build.identity import digest
from compiler.build.revision import Build, Revision
from compiler.commands.reproducer import Reproducer
from compiler.model.trace import Trace
from compiler.model.verdict import judge
from workers.flows.compare import CompareSpec, Doubt, compare_one
from workers.flows.observations import Observations, gather
from workers.flows.sides import Side, build_all
from workers.flows.sweep.model import SweepResult, SweepSpec
from workers.flows.trace_report import BuiltSide
from workers.keys import stable_bytes
from workers.steps import BatchStep, Refused, Traced, TracedBatch

# Enough to make a step's own cost vanish, few enough to spread over the workers.
_BATCH = 25

Found = dict[str, Trace | Refused]


def inputs_of(spec: SweepSpec, reproducer: Reproducer) -> str:
    options = spec.options
    return digest(stable_bytes([reproducer, options.checks, options.settings]))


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
        return head, [_first_result(each.name, news[each.name]) for each in spec.reproducers]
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
    for result in gather(
        [partial(_look_closer, spec, each, head, observed) for each in by_name.values()]
    ):
        # The screen saw a change that closer runs of the same two builds do not.
        is_flaky = not result.has_changed and result.reproducer in olds
        flaky = replace(result, verdict="inconclusive", doubt=Doubt("flaky", "both"))
        results[result.reproducer] = flaky if is_flaky else result
    return head, [result for result in results.values() if result is not None]


def _look_closer(
    spec: SweepSpec, reproducer: Reproducer, head: BuiltSide, observed: Observations
) -> SweepResult:
    sha = spec.base_of(reproducer.name) or spec.head.sha
    base = Side(sha, replace(spec.head, sha=sha))
    [built] = build_all([base], observed, from_empty=True)
    pair = CompareSpec(
        base=base, head=Side(head.label, spec.head), reproducers=[], options=spec.options
    )
    return SweepResult(
        **msgspec.structs.asdict(compare_one(pair, reproducer, built, head, observed))
    )


def run_all(
    spec: SweepSpec,
    revision: Revision,
    build: Build,
    reproducers: Sequence[Reproducer],
    observed: Observations,
) -> Found:
    options = replace(spec.options, evidence=False, plain_runs=0, diffs=False, patterns=False)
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
        reproducer=name, verdict=verdict, base=old, head=new, differences=differences
    )
    return None if result.has_changed else result
