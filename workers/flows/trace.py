"""Trace reproducers on one compiler: a story for each, or for each part of a split test."""

from msgspec import Struct

from compiler.model import Trace
from compiler.project import Skipped
from compiler.reproducer import Reproducer
from compiler.trace.options import TraceOptions
from workers.flows.observations import Observations
from workers.flows.sides import BuiltSide, Side, build_all
from workers.steps import Refused, Traced, TraceStep


class TraceSpec(Struct, frozen=True, kw_only=True, tag="trace"):
    side: Side
    reproducers: list[Reproducer]
    options: TraceOptions
    skipped: list[Skipped] = []


class TraceReport(Struct, frozen=True, kw_only=True, tag="trace", tag_field="command"):
    traces: list[Trace]
    side: BuiltSide | None = None
    skipped: list[Skipped] = []

    @property
    def ranked(self) -> list[Trace]:
        return sorted(self.traces, key=lambda each: (not each.outcome.failed, not each.findings))

    @property
    def exit_status(self) -> int:
        if any(each.has_problem for each in self.traces):
            return 1
        # A log that breaks off is no clean result.
        return 0 if self.traces and self.traces[0].outcome.kind != "stopped" else 2


def trace_all(spec: TraceSpec, seen: Observations) -> TraceReport:
    [built] = build_all([spec.side], seen)
    reproducers = [] if built.build.error else spec.reproducers
    source, key = spec.side.source, built.build.key
    steps = [
        TraceStep(source=source, build_key=key, reproducer=each, options=spec.options)
        for each in reproducers
    ]
    results = list(zip(reproducers, seen.need(steps, Traced), strict=True))
    refused = [Skipped(r.name, found.reason) for r, found in results if isinstance(found, Refused)]
    traces = [found.trace for _, found in results if isinstance(found, Traced)]
    return TraceReport(traces=traces, side=built, skipped=[*refused, *spec.skipped])
