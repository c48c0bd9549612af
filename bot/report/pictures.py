"""Which pipelines a report's page draws, the worst first, and how much of their diffs it holds."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from bot.report import choices
from bot.report.strip import Strip, lay_out
from compiler.model.comparison import Compared
from compiler.model.trace import Pass, Trace
from workers.flows.bisect.model import BisectReport
from workers.flows.compare import CompareReport
from workers.flows.reduce import ReduceReport
from workers.flows.sweep.model import SweepReport
from workers.flows.trace_report import TraceReport
from workers.flows.triage import TriageReport

_MOST_STRIPS = 30
_BYTES_OF_DIFFS = 2_200_000  # as HTML they take about half as much again

_Subject = tuple[Trace, None] | tuple[Compared, tuple[str, str]]


@dataclass(frozen=True)
class Picture:
    id: str
    reproducer: str
    strip: Strip
    result: Compared | None
    is_brief: bool  # the page has room only for its offending ops


@dataclass(frozen=True)
class Gallery:
    pictures: list[Picture]
    total: int
    worse_drawn: int
    worse: int


def gallery(report: msgspec.Struct) -> Gallery:
    subjects = [each for each in _subjects(report) if _lanes(each)]
    pictures, size = list[Picture](), 0
    for number, subject in enumerate(subjects[:_MOST_STRIPS]):
        lanes, result = _lanes(subject), subject[0] if isinstance(subject[0], Compared) else None
        lines = (line for _, trace in lanes for diff in trace.diffs for line in diff.lines)
        size += sum(len(line.text) + 20 for line in lines)
        strip = lay_out(lanes, _diverges_at(result), _slow_at(result))
        is_brief = number > 0 and size > _BYTES_OF_DIFFS
        pictures.append(Picture(f"p{number}", subject[0].reproducer, strip, result, is_brief))
    is_worse = [isinstance(each, Compared) and each.is_worse for each, _ in subjects]
    return Gallery(pictures, len(subjects), sum(is_worse[:_MOST_STRIPS]), sum(is_worse))


def bisections(report: msgspec.Struct) -> list[BisectReport]:
    found: list[BisectReport | None] = [report] if isinstance(report, BisectReport) else []
    if isinstance(report, TriageReport):
        found = [] if report.met_only_old_syntax else [report.bisection]
    elif isinstance(report, SweepReport):
        found = [event.bisect for event in report.events]
    return [each for each in found if each and each.problem]


def _subjects(report: msgspec.Struct) -> Iterator[_Subject]:
    if isinstance(report, TriageReport):
        report = report.trace
    if isinstance(report, TraceReport):
        yield from ((trace, None) for trace in report.ranked)
    elif isinstance(report, CompareReport):
        yield from ((result, ("base", "head")) for result in report.ranked)
    elif isinstance(report, BisectReport) and report.change:
        is_backwards = report.follow and report.direction == "fix"
        yield report.change, ("after", "before") if is_backwards else ("before", "after")
    elif isinstance(report, SweepReport):
        yield from ((each, ("base", "head")) for each in choices.worst_first(report.results))
    elif isinstance(report, ReduceReport) and report.reduction and report.reduction.trace:
        yield report.reduction.trace, None


def _lanes(subject: _Subject) -> list[tuple[str, Trace]]:
    it, labels = subject
    if isinstance(it, Trace):
        return [("", it)]
    sides = zip(labels or (), (it.base, it.head), strict=True)
    return [(label, trace) for label, trace in sides if trace and not trace.is_only_lit]


def _diverges_at(result: Compared | None) -> tuple[int, int] | None:
    if result is None or result.divergence is None or not result.base or not result.head:
        return None
    divergence = result.divergence
    lane, trace = (0, result.base) if divergence.removed else (1, result.head)
    if (guilty := divergence.guilty) is None:
        return (1, 0) if divergence.absent == "input" else None
    position = _position_in(trace, guilty)
    return None if position is None else (lane, position)


def _slow_at(result: Compared | None) -> int | None:
    slow = result.slower.pass_ if result and result.slower else None
    return _position_in(result.head, slow) if result and result.head and slow else None


def _position_in(trace: Trace, pass_: Pass) -> int | None:
    """Find the position in `trace` of the same-named pass that is nearest to `pass_`."""
    positions = (at for at, name in enumerate(trace.passes, 1) if name == pass_.name)
    return min(positions, key=lambda at: abs(at - pass_.position), default=None)
