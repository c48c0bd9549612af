"""Bisect a bug once, and share the blame only with the reproducers that it holds for."""

from functools import partial

from msgspec.structs import replace

from compiler.build.revision import Revision
from compiler.commands.reproducer import Reproducer
from compiler.model.problem import Problem, match, may_be, rises, sightings_in
from compiler.model.trace import Trace
from compiler.model.verdict import judge
from workers.flows.bisect.flow import bisect
from workers.flows.bisect.model import BisectSpec, Commits, follow_of
from workers.flows.observations import Observations, gather
from workers.flows.pair import Pair, compare_all
from workers.flows.result import Result
from workers.flows.sides import Side, build_all
from workers.flows.sweep.model import Event, SweepSpec
from workers.flows.sweep.screen import Found, run_all
from workers.steps import Refused

_LONGEST_QUOTED = 16 << 10

Ends = tuple[Revision, Revision]  # the good one first


def with_blame(
    spec: SweepSpec, event: Event, span: tuple[str | None, str], observed: Observations
) -> Event:
    """`span` is the last sweep before the event, and the first after it."""
    names = set(event.reproducers)
    reproducers = [each for each in spec.reproducers if each.name in names]
    if span[0] is None or not reproducers:
        return event
    chosen = min(reproducers, key=lambda each: len(each.content))
    line = Commits(new=replace(spec.head, sha=span[1]), old=span[0], descend=spec.descend)
    one = BisectSpec(
        line=line,
        reproducers=[chosen],
        options=spec.options,
        problem=event.problem,
        follow=follow_of(event.problem),
        workers=spec.workers,
        max_builds=spec.max_builds,
    )
    found = bisect(one, observed)
    is_quotable = len(chosen.content) <= _LONGEST_QUOTED and b"\0" not in chosen.content
    source = chosen.content.decode("utf-8", "replace").strip() if is_quotable else ""
    others = [each for each in reproducers if each is not chosen]
    if not others or not found.candidates or found.parent is None:
        return replace(event, bisect=found, source=source)

    ends = found.parent, found.candidates[-1]
    good, bad = (
        replace(spec.head, sha=sha) for sha in (ends[::-1] if event.kind == "gone" else ends)
    )
    problem = found.problem or event.problem
    is_explained = _drift_holds if one.follow else _problem_holds
    holds = is_explained(spec, problem, (good, bad), others, observed)
    unexplained = [each.name for each in others if each.name not in holds]
    explained = sorted(names.difference(unexplained))
    return replace(
        event, bisect=found, source=source, reproducers=explained, unexplained=unexplained
    )


def _problem_holds(
    spec: SweepSpec,
    problem: Problem,
    ends: Ends,
    reproducers: list[Reproducer],
    observed: Observations,
) -> set[str]:
    def run_at(revision: Revision) -> Found:
        [built] = build_all([Side(revision.sha, revision)], observed, from_empty=True)
        return (
            {} if built.build.error else run_all(spec, revision, built.build, reproducers, observed)
        )

    good, bad = gather([partial(run_at, each) for each in ends])
    return {r.name for r in reproducers if _differ(problem, good.get(r.name), bad.get(r.name))}


def _drift_holds(
    spec: SweepSpec,
    problem: Problem,
    ends: Ends,
    reproducers: list[Reproducer],
    observed: Observations,
) -> set[str]:
    results = compare_between(spec, problem, ends, reproducers, observed)
    return {each.reproducer for each in results if problem in each.drifts}


def compare_between(
    spec: SweepSpec,
    problem: Problem,
    ends: Ends,
    reproducers: list[Reproducer],
    observed: Observations,
) -> list[Result]:
    """For that kind of drift. Nothing if a side does not build."""
    old, new = build_all([Side(each.sha, each) for each in ends], observed, from_empty=True)
    follow, options = follow_of(problem), replace(spec.options, output="as-seen")
    pair = Pair(
        (ends[0], old.build.key),
        (ends[1], new.build.key),
        options,
        follow == "output",
        follow == "time",
    )
    return [] if old.build.error or new.build.error else compare_all(pair, reproducers, observed)


def _differ(problem: Problem, good: Trace | Refused | None, bad: Trace | Refused | None) -> bool:
    """Whether only `bad` has the problem."""
    if not isinstance(good, Trace) or not isinstance(bad, Trace):
        return False
    return any(
        may_be(problem, each.problem, bad) and not match(each, good).is_present
        for each in (*sightings_in(bad), *rises(bad, judge(good, bad)[1]))
    )
