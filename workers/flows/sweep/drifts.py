"""Follow slow compiles, and outputs that were to stay the same, from sweep to sweep."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from compiler.model.drift import SLOWDOWN
from compiler.trace.questions.duration import WORTH_TIMING
from workers.flows.observations import Observations, gather
from workers.flows.sweep.blame import compare_between, with_blame
from workers.flows.sweep.model import Drift, Event, SweepResult, SweepSpec, problem_id

_MOST_GONE_REMEMBERED = 100


def track_drifts(
    spec: SweepSpec, results: Sequence[SweepResult], observed: Observations
) -> tuple[list[Drift], list[Event], list[SweepResult]]:
    """Also the results: an output that comes back to what it was has not got worse."""
    by_name = {each.reproducer: each for each in results}
    earlier = spec.previous.drifts if spec.previous else []
    followed = gather([partial(_follow, spec, each, by_name, observed) for each in earlier])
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
    raised = gather([partial(_raise, spec, each, observed) for each in waiting[: spec.most_new]])
    for event in raised:
        # The bisection has measured it anew, and more than once.
        holds = event.bisect is not None and bool(event.bisect.candidates)
        drifts[event.id] = replace(drifts[event.id], state="raised" if holds else "flaky")
        events += [event] * holds
    gone = [each for each in drifts.values() if each.state == "gone"][-_MOST_GONE_REMEMBERED:]
    kept = [each for each in drifts.values() if each.state in ("waiting", "raised")]
    return [*gone, *kept], events, list(by_name.values())


def _add(spec: SweepSpec, result: SweepResult, drifts: dict[str, Drift]) -> None:
    name, good = result.reproducer, spec.base_of(result.reproducer)
    for problem in result.drifts if good and result.base and not result.doubt else ():
        assert good and result.base
        known = drifts.get(key := problem_id(problem))
        drift = Drift(id=key, problem=problem, state="waiting", good=good, bad=spec.head.sha)
        if known and known.state == "gone":
            drift = replace(drift, has_returned=True)
        elif known and known.state == "waiting":
            drift = known
        elif known:  # it has grown, and the issue is told
            drift = replace(drift, seconds=known.seconds, outputs=known.outputs)
        if problem.kind == SLOWDOWN and result.timing:
            halfway = round(math.sqrt(math.prod(result.timing.seconds)), 3)
            drifts[key] = replace(drift, seconds={name: halfway, **drift.seconds})
        else:
            drifts[key] = replace(
                drift, outputs={name: result.base.output_digests, **drift.outputs}
            )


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
    spec: SweepSpec, drift: Drift, results: Mapping[str, SweepResult], observed: Observations
) -> tuple[Drift, Event | None]:
    if drift.state == "gone":
        return drift, None
    names = {*results, *(each.name for each in spec.skipped)}
    event = Event(
        kind="lost", id=drift.id, problem=drift.problem, showing=[], reproducers=drift.reproducers
    )
    drift = replace(
        drift,
        seconds={name: it for name, it in drift.seconds.items() if name in names},
        outputs={name: it for name, it in drift.outputs.items() if name in names},
    )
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
