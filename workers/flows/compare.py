"""Run every reproducer on two compilers, and give each a verdict."""

from functools import partial
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from compiler.model import Trace
from compiler.project import Skipped
from compiler.reproducer import Reproducer
from compiler.trace.options import TraceOptions
from compiler.verdict import Difference, Verdict, agree, judge
from workers.flows.observations import Observations, gather
from workers.flows.sides import BuiltSide, Side, build_all
from workers.steps import Refused, Traced, TraceStep

_RERUNS = 2
_PLAIN_RUNS_IN_A_RERUN = 4
_RANK = {verdict: rank for rank, verdict in enumerate(get_args(Verdict))}


class CompareSpec(Struct, frozen=True, kw_only=True, tag="compare"):
    base: Side
    head: Side
    reproducers: list[Reproducer]
    options: TraceOptions
    skipped: list[Skipped] = []


class Doubt(Struct, frozen=True):
    """Why a result is inconclusive."""

    reason: Literal["build", "refused", "flaky", "same-binary"]
    side: Literal["base", "head", "both"]
    detail: str = ""


class Result(Struct, frozen=True, kw_only=True):
    reproducer: str
    verdict: Verdict
    intended: bool = False
    base: Trace | None = None
    head: Trace | None = None
    differences: list[Difference] = []
    doubt: Doubt | None = None

    @property
    def is_worse(self) -> bool:
        return self.verdict in ("regressed", "newly-rejected") and not self.intended

    @property
    def has_changed(self) -> bool:
        return self.verdict not in ("clean", "unchanged")


class CompareReport(Struct, frozen=True, kw_only=True, tag="compare", tag_field="command"):
    schema: int = 1
    same_binary: bool
    results: list[Result]
    base: BuiltSide
    head: BuiltSide
    skipped: list[Skipped] = []

    @property
    def ranked(self) -> list[Result]:
        """The results, from the one that most needs a maintainer's eye."""
        intended_rank = _RANK["improved"]
        return sorted(self.results, key=lambda r: intended_rank if r.intended else _RANK[r.verdict])

    @property
    def exit_status(self) -> int:
        if any(result.is_worse for result in self.results):
            return 1
        return 2 if any(result.verdict == "inconclusive" for result in self.results) else 0


def compare(spec: CompareSpec, seen: Observations) -> CompareReport:
    base, head = build_all([spec.base, spec.head], seen)
    results = gather([partial(compare_one, spec, r, base, head, seen) for r in spec.reproducers])
    return CompareReport(
        same_binary=_is_same_binary(base, head),
        results=results,
        base=base,
        head=head,
        skipped=spec.skipped,
    )


def compare_one(
    spec: CompareSpec, reproducer: Reproducer, base: BuiltSide, head: BuiltSide, seen: Observations
) -> Result:
    unsettled = Result(reproducer=reproducer.name, verdict="inconclusive")
    if base.build.error or head.build.error:
        side = _which(bool(base.build.error), bool(head.build.error))
        return replace(unsettled, doubt=Doubt("build", side))

    def run(options: TraceOptions, attempts: range) -> list[Traced | Refused]:
        steps = [
            TraceStep(
                source=side.source,
                build_key=built.build.key,
                reproducer=reproducer,
                options=options,
                attempt=attempt,
            )
            for attempt in attempts
            for side, built in ((spec.base, base), (spec.head, head))
        ]
        return seen.need(steps, Traced)

    first = run(spec.options, range(1))
    old, new = (each.trace if isinstance(each, Traced) else None for each in first)
    unsettled = replace(unsettled, base=old, head=new)
    if old is None or new is None:
        reason = next(each.reason for each in reversed(first) if isinstance(each, Refused))
        return replace(unsettled, doubt=Doubt("refused", _which(not old, not new), reason))
    if old.flaky or new.flaky:
        return replace(unsettled, doubt=Doubt("flaky", _which(old.flaky, new.flaky)))
    verdict, differences = judge(old, new)
    result = replace(unsettled, verdict=verdict, differences=differences)
    if not result.has_changed:
        return result

    quick = replace(spec.options, evidence=False, diffs=False, plain_runs=_PLAIN_RUNS_IN_A_RERUN)
    reruns = run(quick, range(1, _RERUNS + 1))
    wavers = _wavers(old, reruns[0::2]), _wavers(new, reruns[1::2])
    if any(wavers):
        return replace(unsettled, doubt=Doubt("flaky", _which(*wavers)))
    if _is_same_binary(base, head):
        return replace(unsettled, doubt=Doubt("same-binary", "both"))
    is_intended = verdict == "newly-rejected" and reproducer.expects(new.outcome.message)
    return replace(result, intended=is_intended)


def _wavers(first: Trace, reruns: list[Traced | Refused]) -> bool:
    return not all(
        isinstance(each, Traced) and not each.trace.flaky and agree(first, each.trace)
        for each in reruns
    )


def _is_same_binary(base: BuiltSide, head: BuiltSide) -> bool:
    return bool(base.build.digest) and base.build.digest == head.build.digest


def _which(base: bool, head: bool) -> Literal["base", "head", "both"]:
    return "both" if base and head else "base" if base else "head"
