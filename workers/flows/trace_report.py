"""A trace's report. It stands apart from the flow, so that `passblame trace` starts quickly."""

from msgspec import Struct

from compiler.build.revision import Build
from compiler.commands.reproducer import Skipped
from compiler.model.trace import Trace, Unchecked
from compiler.model.unchecked import exit_status, unchecked_among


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
        def rank(it: Trace) -> tuple[bool, ...]:
            is_rejected = it.outcome.kind == "rejected"
            is_whole = not any(each.is_asked_for for each in it.unchecked)
            is_fine = not it.has_problem, not it.is_red, is_whole, not it.findings
            return not it.outcome.failed, is_rejected, *is_fine

        return sorted(self.traces, key=rank)

    @property
    def unchecked(self) -> list[Unchecked]:
        found = unchecked_among([(each.reproducer, each.unchecked) for each in self.traces])
        return [*found, *(each.unchecked for each in self.skipped)]

    @property
    def exit_status(self) -> int:
        is_wrong = any(each.has_problem or each.is_red for each in self.traces)
        return exit_status(is_wrong, self.unchecked) if self.traces else 2
