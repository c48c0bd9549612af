"""The report of a trace: one story for each reproducer, or each part of a split test."""

from msgspec import Struct

from compiler.model import Trace


class TraceReport(Struct, frozen=True, kw_only=True, tag="trace", tag_field="command"):
    traces: list[Trace]

    @property
    def ranked(self) -> list[Trace]:
        return sorted(self.traces, key=lambda each: (not each.outcome.failed, not each.findings))

    @property
    def exit_status(self) -> int:
        return int(any(each.has_problem for each in self.traces))
