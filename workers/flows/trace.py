"""Trace reproducers on one compiler: a story for each, or for each part of a split test."""

from collections.abc import Sequence

from msgspec import Struct

from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, Skipped, tests_in
from compiler.model.trace import Trace
from workers.flows.observations import Observations
from workers.flows.sides import Side, build_all
from workers.flows.suite import run_suite
from workers.flows.trace_report import TraceReport
from workers.steps import Refused, TraceStep


class TraceSpec(Struct, frozen=True, kw_only=True, tag="trace"):
    side: Side
    reproducers: list[Reproducer]
    options: TraceOptions
    skipped: list[Skipped] = []


def trace_all(spec: TraceSpec, observed: Observations) -> TraceReport:
    [built] = build_all([spec.side], observed)
    reproducers = [] if built.build.error else spec.reproducers
    build, tests = (spec.side.source, built.build.key), tests_in(reproducers)
    suite = run_suite(
        build, tests, reproducers, spec.options, observed, traces=not spec.options.diffs
    )
    reproducers = [each for each in reproducers if not suite.left_out(each)]

    def in_full(parts: Sequence[Reproducer]) -> list[Trace | Refused]:
        return observed.traces([TraceStep(*build, each, spec.options) for each in parts])

    results = list(zip(reproducers, suite.traces(reproducers, in_full), strict=True))
    refused = [Skipped(r.name, found.reason) for r, found in results if isinstance(found, Refused)]
    traces = [found for _, found in results if isinstance(found, Trace)]
    return TraceReport(traces=traces, side=built, skipped=[*refused, *spec.skipped])
