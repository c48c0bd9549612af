"""Bisect a bug once, and share the blame only with the reproducers that it holds for."""

from functools import partial

from msgspec.structs import replace

from compiler.commands.reproducer import Reproducer
from compiler.model.comparison import rises
from compiler.model.problem import Measured, Problem, may_be, occurrences_in
from compiler.model.trace import Trace
from compiler.regressions import follow_of, judge, kind_of, match
from workers.flows.bisect.flow import bisect
from workers.flows.bisect.model import BisectReport, BisectSpec, Commits
from workers.flows.bisect.subjects import to_follow
from workers.flows.observations import Observations, gather
from workers.flows.pair import Pair, compare_all
from workers.flows.sides import clean_builds
from workers.flows.sweep.model import Event, SweepSpec
from workers.flows.sweep.screen import Found, run_all
from workers.steps import Refused

_LONGEST_QUOTED = 16 << 10
_MOST_EARLIER_CHANGES = 3


def with_blame(
    spec: SweepSpec, event: Event, span: tuple[str | None, str], observed: Observations
) -> Event:
    """Bisect a new or fixed bug within `span`, and list the reproducers that this explains."""
    names = set(event.reproducers)
    reproducers = [each for each in spec.reproducers if each.name in names]
    if span[0] is None or not reproducers:
        return event
    chosen = min(reproducers, key=lambda each: len(each.content))
    line = Commits(new=spec.revision(span[1]), old=span[0], descend=spec.descend)
    one = BisectSpec(
        line=line,
        reproducers=to_follow(chosen, event.problem, spec.reproducers),
        options=spec.options,
        problem=event.problem,
        follow=follow_of(event.problem),
        workers=spec.workers,
        max_builds=spec.max_builds,
    )
    found = bisect(one, observed)
    if one.follow and event.is_raising:
        found = _bisected_to(event.problem, one, found, observed)
        event = (
            replace(event, problem=found.problem or event.problem) if found.candidates else event
        )
    is_quotable = len(chosen.content) <= _LONGEST_QUOTED and b"\0" not in chosen.content
    source = chosen.content.decode("utf-8", "replace").strip() if is_quotable else ""
    others = [each for each in reproducers if each is not chosen]
    if not others or not found.candidates or found.parent is None:
        return replace(event, bisect=found, source=source)

    ends = found.parent, found.candidates[-1]
    good, bad = ends[::-1] if event.kind == "gone" else ends
    holds = _having(spec, found.problem or event.problem, good, bad, others, observed)
    unexplained = [each.name for each in others if each.name not in holds]
    explained = sorted(names.difference(unexplained))
    event = replace(event, reproducers=explained, unexplained=unexplained)
    return replace(event, bisect=found, source=source)


def _bisected_to(
    problem: Problem, spec: BisectSpec, last: BisectReport, observed: Observations
) -> BisectReport:
    """Go on from the `last` change in a range to the earlier one with this problem, if any."""
    assert isinstance(spec.line, Commits)
    found = last
    for _ in range(_MOST_EARLIER_CHANGES):
        if found.problem == problem or not found.changes_earlier_too or not found.parent:
            break
        line = replace(spec.line, new=replace(spec.line.new, sha=found.parent))
        found = bisect(replace(spec, line=line), observed)
    return found if found.candidates and found.problem == problem else last


def _having(
    spec: SweepSpec,
    problem: Problem,
    good: str,
    bad: str,
    reproducers: list[Reproducer],
    observed: Observations,
) -> set[str]:
    """Return the names of the reproducers that have the problem at `bad`, and not at `good`."""
    if follow_of(problem):
        return set(measure_between(spec, problem, good, bad, reproducers, observed))

    def run_at(sha: str) -> Found:
        builds = clean_builds([spec.revision(sha)], observed)
        return run_all(spec, builds[0], reproducers, observed) if builds else {}

    old, new = gather([partial(run_at, good), partial(run_at, bad)])
    return {it.name for it in reproducers if _differ(problem, old.get(it.name), new.get(it.name))}


def measure_between(
    spec: SweepSpec,
    problem: Problem,
    good: str,
    bad: str,
    reproducers: list[Reproducer],
    observed: Observations,
) -> dict[str, Measured]:
    """Compare output or time between two commits. Map reproducers to this problem's amounts."""
    if not (builds := clean_builds([spec.revision(good), spec.revision(bad)], observed)):
        return {}
    pair = Pair(builds[0], builds[1], spec.comparing, [kind_of(problem).name], spec.tests)
    results = compare_all(pair, reproducers, observed)
    return {r.reproducer: it for r in results for it in r.measured if it.problem == problem}


def _differ(problem: Problem, good: Trace | Refused | None, bad: Trace | Refused | None) -> bool:
    """Whether the trace `bad` has the problem and the trace `good` does not."""
    if not isinstance(good, Trace) or not isinstance(bad, Trace):
        return False
    found = (*occurrences_in(bad), *rises(bad, judge(good, bad).differences))
    return any(may_be(problem, it.problem, bad) and not match(it, good).is_present for it in found)
