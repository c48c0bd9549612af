"""Follow slow compiles, and outputs that were to stay the same, from sweep to sweep."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from compiler.model.drift import SLOWDOWN
from compiler.trace.questions.duration import WORTH_TIMING
from workers.flows.observations import Observations, gather
from workers.flows.result import Compared
from workers.flows.sweep.blame import compare_between, with_blame
from workers.flows.sweep.model import Drift, Event, SweepResult, SweepSpec, problem_id
from workers.flows.sweep.tracking import edited_reproducers

_MOST_GONE_REMEMBERED = 100


def track_drifts(
    spec: SweepSpec, results: Sequence[SweepResult], room: int, observed: Observations
) -> tuple[list[Drift], list[Event], list[SweepResult]]:
    """Raise up to `room` new drifts, and follow the old ones.

    The results are returned too, since an output that comes back to what it was has not got worse.
    """
    by_name = {each.reproducer: each for each in results}
    earlier = spec.previous.drifts if spec.previous else []
    edited = edited_reproducers(spec)
    followed = gather([partial(_follow, spec, each, by_name, edited, observed) for each in earlier])
    drifts = {
        drift.id: drift for drift, _ in followed if drift.reproducers or drift.state == "gone"
    }
    events = [event for _, event in followed if event]
    for drift in earlier:
        for name in (each for each in drift.outputs if _is_back(drift, by_name.get(each))):
            if (result := by_name[name]).drifts == result.new_problems and not result.slower:
                by_name[name] = replace(
                    result,
                    verdict="improved" if result.is_worse else result.verdict,
                    expects_same=False,
                )
    for result in by_name.values():
        _add(spec, result, drifts)
    waiting = [it for it in drifts.values() if it.state == "waiting" and it.id not in spec.known]
    # One that has only grown has its issue already, so it takes no room.
    has_issue = {each.id for each in earlier if each.state == "raised"}
    put_off = [each for each in waiting if each.id not in has_issue][room:]
    raised = gather([partial(_raise, spec, it, observed) for it in waiting if it not in put_off])
    for event in raised:
        # The bisection has measured it anew, and more than once.
        holds = event.bisect is not None and bool(event.bisect.candidates)
        drifts[event.id] = replace(drifts[event.id], state="raised" if holds else "flaky")
        events += [event] * holds
    gone = [each for each in drifts.values() if each.state == "gone"][-_MOST_GONE_REMEMBERED:]
    kept = [each for each in drifts.values() if each.state in ("waiting", "raised")]
    return [*gone, *kept], events, list(by_name.values())


def _add(spec: SweepSpec, result: SweepResult, drifts: dict[str, Drift]) -> None:
    good = spec.base_of(result.reproducer)
    for problem in result.drifts if good and result.base and not result.doubt else ():
        assert good
        known = drifts.get(key := problem_id(problem))
        drift = Drift(id=key, problem=problem, state="waiting", good=good, bad=spec.head.sha)
        if known and known.state == "gone":
            drift = replace(drift, has_returned=True)
        elif known and known.state == "waiting":
            drift = known
        elif known:  # it has grown, and the issue is told
            drift = replace(drift, seconds=known.seconds, outputs=known.outputs)
        drifts[key] = _with_reproducer(drift, result)


def _with_reproducer(drift: Drift, result: Compared) -> Drift:
    """Note what the reproducer must come back to, unless that is known already."""
    assert result.base
    name = result.reproducer
    if drift.problem.kind == SLOWDOWN and result.timing:
        halfway = round(math.sqrt(math.prod(result.timing.seconds)), 3)
        return replace(drift, seconds={name: halfway, **drift.seconds})
    return replace(drift, outputs={name: result.base.output_digests, **drift.outputs})


def _raise(spec: SweepSpec, drift: Drift, observed: Observations) -> Event:
    earlier = {each.id: each for each in spec.previous.drifts} if spec.previous else {}
    was = earlier[drift.id] if drift.id in earlier and earlier[drift.id].state == "raised" else None
    names = [each for each in drift.reproducers if not was or each not in was.reproducers]
    event = Event(
        kind="spread" if was else "returned" if drift.has_returned else "new",
        id=drift.id,
        problem=drift.problem,
        showing=[drift.problem],
        reproducers=names or drift.reproducers,
    )
    return with_blame(spec, event, (drift.good, drift.bad), observed)


def _follow(
    spec: SweepSpec,
    drift: Drift,
    results: Mapping[str, SweepResult],
    edited: set[str],
    observed: Observations,
) -> tuple[Drift, Event | None]:
    if drift.state == "gone":
        return drift, None
    names = {*results, *(each.name for each in spec.skipped)} - edited
    changed = [it for it in spec.reproducers if it.name in edited and it.name in drift.reproducers]
    event = Event(
        kind="lost", id=drift.id, problem=drift.problem, showing=[], reproducers=drift.reproducers
    )
    drift = replace(
        drift,
        seconds={name: it for name, it in drift.seconds.items() if name in names},
        outputs={name: it for name, it in drift.outputs.items() if name in names},
    )
    if changed:  # their old times and outputs no longer apply, so the drift is measured anew
        ends = replace(spec.head, sha=drift.good), replace(spec.head, sha=drift.bad)
        for result in compare_between(spec, drift.problem, ends, changed, observed):
            if drift.problem in result.drifts:
                drift = _with_reproducer(drift, result)
    if not drift.reproducers:
        return drift, event if drift.state == "raised" else None
    if not all(_is_back(drift, results.get(name)) for name in drift.reproducers):
        return drift, None
    if drift.seconds:  # one run of each is too little to close an issue on
        own = [each for each in spec.reproducers if each.name in drift.seconds]
        ends = replace(spec.head, sha=drift.good), spec.head
        again = compare_between(spec, drift.problem, ends, own, observed)
        if not again or not all(
            it.timing and it.timing.verdict in ("same", "faster") for it in again
        ):
            return drift, None
    event = replace(event, kind="gone", reproducers=drift.reproducers)
    span = spec.base_of(drift.reproducers[0]), spec.head.sha
    return replace(drift, state="gone", seconds={}, outputs={}), with_blame(
        spec, event, span, observed
    )


def _is_back(drift: Drift, result: SweepResult | None) -> bool:
    if result is None or result.head is None:
        return False
    if result.reproducer in drift.outputs:
        return bool(drift.outputs[result.reproducer].items() & result.head.output_digests.items())
    # A time too short for a run of its own includes the dumps, and may be well above the true one.
    quick = max(drift.seconds[result.reproducer], WORTH_TIMING)
    return result.seconds is not None and result.seconds < quick
