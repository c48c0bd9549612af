"""The compilers that a job is about, and what became of building them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from compiler.build.revision import Build, Revision
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.model.results import results_differ
from compiler.model.trace import Trace
from workers.flows.observations import Observations, gather
from workers.flows.trace_report import BuiltSide
from workers.steps import BuildStep, Built, DefaultOptionsStep, Listing, Postponed, Refused, Source


class Side(Struct, frozen=True):
    label: str  # as the user named it
    source: Source


def build_all(
    sides: Sequence[Side], observed: Observations, from_empty: bool = False
) -> list[BuiltSide]:
    """Build each compiler, side by side unless the first one's tree will serve the others."""
    first, others = sides[:1], sides[1:]
    base = next((it.source for it in first if isinstance(it.source, Revision)), None)
    build = partial(build_one, observed=observed, from_empty=from_empty)
    return gather(
        [partial(build, side) for side in first]
        + [partial(build, side, base=base) for side in others]
    )


def build_one(
    side: Side,
    observed: Observations,
    from_empty: bool = False,
    allows_stale: bool = False,
    base: Revision | None = None,
) -> BuiltSide:
    """Build a compiler, after `base` if it can then be built in a copy of that one's tree.

    If a stale build is allowed, check it later with `confirm_builds`.
    """
    step = BuildStep(side.source, from_empty, not from_empty and not allows_stale)
    if base is None or from_empty or not isinstance(side.source, Revision):
        build = observed.one(step, Build)
    else:
        early = replace(step, tree_of=base, may_wait=True)
        build = observed.one(early, cast(Any, Build | Postponed))
        if isinstance(build, Postponed):
            is_built = not build_one(Side(base.sha, base), observed).build.error
            build = observed.one(replace(step, tree_of=base if is_built else None), Build)
    own = Build(error=build.reason.rstrip(".")) if isinstance(build, Refused) else build
    return BuiltSide(
        side.label, side.source.sha if isinstance(side.source, Revision) else None, own
    )


def clean_builds(revisions: Sequence[Revision], observed: Observations) -> list[Built] | None:
    """Build each revision from scratch. Returns None if one of them does not build."""
    built = build_all([Side(each.sha, each) for each in revisions], observed, from_empty=True)
    if any(each.build.error for each in built):
        return None
    return [(revision, each.build.key) for revision, each in zip(revisions, built, strict=True)]


def confirm_builds(
    sides: Sequence[Side], built: Sequence[BuiltSide], observed: Observations
) -> list[BuiltSide]:
    """Rebuild from scratch each compiler that was built incrementally.

    One whose binary comes out the same keeps its cache key, so its runs need no repeat.
    """
    doubted = [side for side, each in zip(sides, built, strict=True) if not each.build.is_clean]
    rebuilt = iter(build_all(doubted, observed, from_empty=True))
    return [each if each.build.is_clean else _confirmed(each, next(rebuilt)) for each in built]


def _confirmed(warm: BuiltSide, clean: BuiltSide) -> BuiltSide:
    if clean.build.error or clean.build.digest != warm.build.digest:
        return clean
    return replace(warm, build=replace(warm.build, is_clean=True, may_be_stale=False))


def with_default_options(
    reproducer: Reproducer,
    builds: Sequence[tuple[Source, str]],
    options: TraceOptions,
    observed: Observations,
) -> Reproducer:
    """Attach both builds' default pass options, so that one which lacks such an option can run."""
    if not any("{" in word for word in reproducer.args or ()):
        return reproducer
    steps = [DefaultOptionsStep(source, key, reproducer, options) for source, key in builds]
    found = [each for each in observed.need(steps, Listing) if isinstance(each, Listing)]
    names = {name for each in found for name in each.names}
    return replace(reproducer, default_options=tuple(sorted(names)))


def with_base_result(
    reproducer: Reproducer, base: Trace, head: Trace, options: TraceOptions
) -> Reproducer | None:
    """If base and head programs print different results, make the base's the expected one."""
    differs = not reproducer.base_result and results_differ(base, head, options.tolerance)
    return replace(reproducer, base_result=base.result) if differs else None
