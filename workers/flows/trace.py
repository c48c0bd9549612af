"""Trace reproducers on one compiler: a story for each, or for each part of a split test."""

from msgspec import Struct

from compiler.commands.reproducer import Reproducer, Skipped
from compiler.trace.options import TraceOptions
from workers.flows.observations import Observations
from workers.flows.sides import Side, build_all
from workers.flows.trace_report import TraceReport
from workers.steps import Refused, Traced, TraceStep


class TraceSpec(Struct, frozen=True, kw_only=True, tag="trace"):
    side: Side
    reproducers: list[Reproducer]
    options: TraceOptions
    skipped: list[Skipped] = []


def trace_all(spec: TraceSpec, observed: Observations) -> TraceReport:
    [built] = build_all([spec.side], observed)
    reproducers = [] if built.build.error else spec.reproducers
    source, key = spec.side.source, built.build.key
    steps = [
        TraceStep(source=source, build_key=key, reproducer=each, options=spec.options)
        for each in reproducers
    ]
    results = list(zip(reproducers, observed.need(steps, Traced), strict=True))
    refused = [Skipped(r.name, found.reason) for r, found in results if isinstance(found, Refused)]
    traces = [found.trace for _, found in results if isinstance(found, Traced)]
    return TraceReport(traces=traces, side=built, skipped=[*refused, *spec.skipped])
