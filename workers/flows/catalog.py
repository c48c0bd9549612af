"""Every flow, by its spec."""

from workers.flows.base_runs import RunCache, compare_reusing_base
from workers.flows.bisect.flow import bisect
from workers.flows.bisect.model import BisectReport, BisectSpec
from workers.flows.compare import CompareReport, CompareSpec
from workers.flows.observations import Observations
from workers.flows.reduce import ReduceReport, ReduceSpec, reduce
from workers.flows.sweep.flow import sweep
from workers.flows.sweep.model import SweepReport, SweepSpec
from workers.flows.trace import TraceSpec, trace_all
from workers.flows.trace_report import TraceReport
from workers.flows.triage import TriageReport, TriageSpec, triage

Spec = CompareSpec | TraceSpec | BisectSpec | SweepSpec | ReduceSpec | TriageSpec
Report = CompareReport | TraceReport | BisectReport | SweepReport | ReduceReport | TriageReport


def decide(spec: Spec, observed: Observations, cache: RunCache) -> Report:
    """Return a job's report, or raise `Pending` with the builds and runs that it still needs."""
    if isinstance(spec, CompareSpec):
        return compare_reusing_base(spec, observed, cache)
    if isinstance(spec, BisectSpec):
        return bisect(spec, observed)
    if isinstance(spec, SweepSpec):
        return sweep(spec, observed)
    if isinstance(spec, ReduceSpec):
        return reduce(spec, observed)
    if isinstance(spec, TriageSpec):
        return triage(spec, observed)
    return trace_all(spec, observed)
