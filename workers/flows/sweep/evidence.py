"""Trace problems in full for their pages, since a sweep's own runs keep no diffs."""

from collections.abc import Iterable

from compiler.model.trace import Trace
from compiler.regressions import match
from workers.flows.observations import Observations
from workers.flows.sweep.model import SweepSpec, Tracked
from workers.steps import Built, TraceStep

_MOST_TRACED = 50  # later sweeps trace the rest


def missing_evidence(
    spec: SweepSpec, build: Built, bugs: Iterable[Tracked], observed: Observations
) -> dict[str, Trace]:
    """Trace the smallest reproducer of each open bug that has no such trace, by the bug's id."""
    if spec.with_evidence is None:
        return {}
    by_name = {each.name: each for each in spec.reproducers}
    steady = (bug for bug in bugs if bug.state not in ("gone", "flaky"))
    # One trace cannot show what was measured between two compilers.
    showing = (bug for bug in steady if bug.showing and not bug.forms[0].measured)
    wanted = [
        (bug, min(own, key=lambda it: len(it.content)))
        for bug in showing
        if bug.id not in spec.with_evidence
        and (own := [by_name[name] for name in bug.reproducers if name in by_name])
    ][:_MOST_TRACED]
    traces = observed.traces([TraceStep(*build, each, spec.options) for _, each in wanted])
    return {
        bug.id: trace
        for (bug, _), trace in zip(wanted, traces, strict=True)
        if isinstance(trace, Trace) and any(match(form, trace).is_present for form in bug.forms)
    }
