"""The geometry of a pipeline drawn as a strip of passes, one lane for each trace."""

from collections.abc import Sequence
from dataclasses import dataclass

from compiler.model.alignment import align
from compiler.model.trace import Trace

WIDTH = 1000.0
CHART_HEIGHT = 44.0
# Below this width a pass's name no longer fits under its cell.
_NARROWEST_NAMED = 22.0
_LETTER_WIDTH = 7.4
_MOST_MARKERS = 4


@dataclass(frozen=True)
class Cell:
    position: int
    name: str
    x: float
    state: str  # origin, failed, changed, unchanged or unreached


@dataclass(frozen=True)
class Curve:
    check: str
    peak: int
    points: str


@dataclass(frozen=True)
class Marker:
    kind: str  # origin or failed
    position: int
    label: str
    x: float
    is_left: bool  # the label stands to the left of its line, to stay inside the picture


@dataclass(frozen=True)
class Lane:
    label: str
    trace: Trace
    cells: list[Cell]
    curves: list[Curve]
    markers: list[Marker]


@dataclass(frozen=True)
class Strip:
    lanes: list[Lane]
    cell_width: float
    names: list[tuple[float, str]]  # empty when there are too many to print


def lay_out(traces: Sequence[tuple[str, Trace]]) -> Strip:
    """The same pass has the same column in every lane, and each check the same scale."""
    columns = _columns([trace.passes for _, trace in traces])
    width = WIDTH / (max(map(max, columns)) + 1)
    peaks: dict[str, int] = {}
    for _, trace in traces:
        for finding in trace.findings:
            counts = [finding.count, *(change.count for change in finding.changes)]
            peaks[finding.check] = max(peaks.get(finding.check, 0), *counts)
    lanes = [
        _lane(label, trace, [round(column * width, 2) for column in own], width, peaks)
        for (label, trace), own in zip(traces, columns, strict=True)
    ]
    names = {cell.x: cell.name for lane in lanes for cell in lane.cells}
    return Strip(lanes, round(width, 2), sorted(names.items()) if width >= _NARROWEST_NAMED else [])


def _columns(pipelines: Sequence[list[str]]) -> list[list[int]]:
    """For each pipeline, the column of each position. The input is position 0."""
    if len(pipelines) == 1:
        return [list(range(len(pipelines[0]) + 1))]
    old, new = pipelines
    matches = align(old, new)
    base: list[int] = []
    head: list[int] = []
    column = 0
    for position in range(len(new) + 1):
        while len(base) < matches.get(position, 0):
            base.append(column)
            column += 1
        base += [column] if position in matches else []
        head.append(column)
        column += 1
    return [base + list(range(column, column + len(old) + 1 - len(base))), head]


def _lane(label: str, trace: Trace, xs: list[float], width: float, peaks: dict[str, int]) -> Lane:
    failing = trace.outcome.pass_
    states = {diff.position: "changed" for diff in trace.diffs}
    states |= {finding.first_seen: "origin" for finding in trace.findings}
    if failing or trace.outcome.kind == "rejected":
        states[failing.position if failing else 0] = "failed"
    names = ["input", *trace.passes]
    cells = [
        Cell(at, name, xs[at], states.get(at, "unchanged" if at <= trace.reached else "unreached"))
        for at, name in enumerate(names)
    ]

    def marker(kind: str, what: str, at: int) -> Marker:
        text, x = f"{what}: {names[at][:60]}" + (f" ({at})" if at else ""), xs[at] + width / 2
        return Marker(kind, at, text, round(x, 2), is_left=x + len(text) * _LETTER_WIDTH > WIDTH)

    markers = [marker("origin", f.check, f.first_seen) for f in trace.findings[:_MOST_MARKERS]]
    markers += [marker("failed", trace.outcome.kind, failing.position)] if failing else []
    curves = [_curve(trace, check, peak, xs, width) for check, peak in peaks.items()]
    return Lane(label, trace, cells, curves, markers)


def _curve(trace: Trace, check: str, scale: int, xs: list[float], width: float) -> Curve:
    counts = [trace.count_at(check, position) for position in range(trace.reached + 1)]
    points, level = [(0.0, CHART_HEIGHT)], CHART_HEIGHT
    for x, count in zip(xs, counts, strict=False):
        # One value among thousands must still rise visibly from the axis.
        height = max(count / scale * (CHART_HEIGHT - 2), 4) if count else 0
        if CHART_HEIGHT - height != level:
            points += [(x, level), (x, level := CHART_HEIGHT - height)]
    end = xs[min(trace.reached, len(xs) - 1)] + width
    points += [(end, level), (end, CHART_HEIGHT)]
    return Curve(check, max(counts), " ".join(f"{x:.1f},{y:.1f}" for x, y in points))
