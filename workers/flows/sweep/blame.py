"""Bisect a bug once, and share the blame only with the reproducers that it holds for."""

from msgspec.structs import replace

from compiler.model.problem import Problem, match, may_be, rises, sightings_in
from compiler.model.trace import Trace
from compiler.model.verdict import judge
from workers.flows.bisect.flow import bisect
from workers.flows.bisect.model import BisectSpec, Commits
from workers.flows.observations import Observations, gather
from workers.flows.sides import Side, build_all
from workers.flows.sweep.model import Event, SweepSpec
from workers.flows.sweep.screen import Found, run_all
from workers.steps import Refused

_LONGEST_QUOTED = 16 << 10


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
        workers=spec.workers,
        max_builds=spec.max_builds,
    )
    found = bisect(one, observed)
    is_quotable = len(chosen.content) <= _LONGEST_QUOTED and b"\0" not in chosen.content
    source = chosen.content.decode("utf-8", "replace").strip() if is_quotable else ""
    others = [each for each in reproducers if each is not chosen]
    if not others or not found.candidates or found.parent is None:
        return replace(event, bisect=found, source=source)

    def run_at(sha: str) -> Found:
        revision = replace(spec.head, sha=sha)
        [built] = build_all([Side(sha, revision)], observed, from_empty=True)
        return {} if built.build.error else run_all(spec, revision, built.build, others, observed)

    ends = found.parent, found.candidates[-1]
    before, after = gather([lambda: run_at(ends[0]), lambda: run_at(ends[1])])
    good, bad = (after, before) if event.kind == "gone" else (before, after)
    problem = found.problem or event.problem
    unexplained = [
        r.name for r in others if not _differ(problem, good.get(r.name), bad.get(r.name))
    ]
    explained = sorted(names.difference(unexplained))
    return replace(
        event, bisect=found, source=source, reproducers=explained, unexplained=unexplained
    )


def _differ(problem: Problem, good: Trace | Refused | None, bad: Trace | Refused | None) -> bool:
    """Whether only `bad` has the problem."""
    if not isinstance(good, Trace) or not isinstance(bad, Trace):
        return False
    return any(
        may_be(problem, each.problem, bad) and not match(each, good).is_present
        for each in (*sightings_in(bad), *rises(bad, judge(good, bad)[1]))
    )
