"""Every flow, by its spec."""

from workers.flows.compare import CompareReport, CompareSpec, compare
from workers.flows.observations import Observations
from workers.flows.trace import TraceReport, TraceSpec, trace_all

Spec = CompareSpec | TraceSpec
Report = CompareReport | TraceReport


def decide(spec: Spec, seen: Observations) -> Report:
    """The report; or, by raising `Pending`, the steps that it still needs."""
    if isinstance(spec, CompareSpec):
        return compare(spec, seen)
    return trace_all(spec, seen)
