"""A trace's report. It stands apart from the flow, so that `passblame trace` starts quickly."""

from msgspec import Struct

from compiler.build.revision import Build
from compiler.commands.reproducer import Skipped
from compiler.model.trace import Trace


class BuiltSide(Struct, frozen=True):
    label: str
    sha: str | None
    build: Build


class TraceReport(Struct, frozen=True, kw_only=True, tag="trace", tag_field="command"):
    traces: list[Trace]
    side: BuiltSide | None = None
    skipped: list[Skipped] = []

    @property
    def ranked(self) -> list[Trace]:
        def rank(it: Trace) -> tuple[bool, bool, bool]:
            return not it.outcome.failed, it.outcome.kind == "rejected", not it.findings

        return sorted(self.traces, key=rank)

    @property
    def exit_status(self) -> int:
        if any(each.has_problem for each in self.traces):
            return 1
        # A log that breaks off is no clean result, and neither are passes that were not seen.
        is_whole = not any(each.outcome.kind == "stopped" or each.partial for each in self.traces)
        return 0 if self.traces and is_whole else 2
