"""The commits of the project that a report speaks of, so that a page can link to them."""

import msgspec

from workers.flows.bisect.model import BisectReport
from workers.flows.sweep.model import SweepReport
from workers.flows.trace_report import BuiltSide
from workers.flows.triage import TriageReport


def commits_in(report: msgspec.Struct) -> set[str]:
    """Collect them from the report's fields, since a submodule's commit or a digest looks alike."""
    parts = msgspec.structs.astuple(report)
    found = {each.sha for each in parts if isinstance(each, BuiltSide)}
    inner: list[msgspec.Struct | None] = []
    if isinstance(report, BisectReport) and report.is_commits:
        found |= {report.old, report.new, report.parent, *report.candidates, *report.undone}
        found |= {each.revision for each in report.history}
        found |= {each.revision for each in report.changes}
    elif isinstance(report, TriageReport):
        inner = [report.trace, report.bisection]
    elif isinstance(report, SweepReport):
        found.add(report.base)
        inner = [event.bisect for event in report.events]
    return set(filter(None, found)).union(*map(commits_in, filter(None, inner)))
