"""The geometry of a pipeline drawn as a strip of passes, one lane for each trace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from compiler.model.alignment import align
from compiler.model.trace import Diff, Finding, Trace

WIDTH = 100.0  # places are percentages, so that the picture fits any screen
CHART_HEIGHT = 44.0
_MOST_NAMED = 45
_MOST_MARKERS = 4


@dataclass(frozen=True)
class Cell:
    position: int
    name: str
    x: float
    state: str  # origin, failed, slow, diverges, changed, unchanged, ran or unreached
    diff: Diff | None
    findings: list[tuple[int, Finding]]  # that begin here, each with its index

    @property
    def has_panel(self) -> bool:
        return bool(self.diff or self.findings) or self.state in ("failed", "diverges")


@dataclass(frozen=True)
class Curve:
    check: str
    peak: int | None  # None if the check never ran
    points: str


@dataclass(frozen=True)
class Marker:
    kind: str  # origin, failed or diverges
    check: str | None
    target: str  # the end of the id that it leads to
    label: str
    x: float


@dataclass(frozen=True)
class Lane:
    label: str
    trace: Trace
    cells: list[Cell]
    curves: list[Curve]
    markers: list[Marker]
    more_findings: list[Marker]


@dataclass(frozen=True)
class Strip:
    lanes: list[Lane]
    cell_width: float
    names: list[tuple[float, str]]  # empty when there are too many to print


def lay_out(
    traces: Sequence[tuple[str, Trace]],
    diverges_at: tuple[int, int] | None = None,
    slow_at: int | None = None,
) -> Strip:
    """Compute the picture of some traces: a row of cells for each trace, a cell for each pass.

    `diverges_at` is the row and the pass from which outputs differ. `slow_at` is the last row's
    slow pass.
    """
    columns = _columns([trace.passes for _, trace in traces])
    count = max(map(max, columns)) + 1
    peaks = {check: 0 for _, trace in traces for check in trace.checks}
    for finding in (each for _, trace in traces for each in trace.findings):
        counts = [finding.count, *(change.count for change in finding.changes)]
        peaks[finding.check] = max(peaks.get(finding.check, 0), *counts)
    lanes = []
    for number, ((label, trace), own) in enumerate(zip(traces, columns, strict=True)):
        xs = [round(at * WIDTH / count, 3) for at in own]
        position = diverges_at[1] if diverges_at and diverges_at[0] == number else None
        lanes.append(_lane(label, trace, xs, WIDTH / count, peaks, position))
    if slow_at is not None:
        cell = lanes[-1].cells[slow_at]
        if cell.state not in ("origin", "failed", "diverges"):
            lanes[-1].cells[slow_at] = replace(cell, state="slow")
        label = f"slow: {cell.name[:60]} ({slow_at})"
        lanes[-1].markers.append(Marker("failed", None, "times", label, cell.x + WIDTH / count / 2))
    names = {cell.x: cell.name for lane in lanes for cell in lane.cells}
    shown_names = sorted(names.items()) if count <= _MOST_NAMED else []
    return Strip(lanes, round(WIDTH / count, 3), shown_names)


def _columns(pipelines: Sequence[list[str]]) -> list[list[int]]:
    """Give each pass of one or two pipelines a column, so that matching passes line up."""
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


def _lane(
    label: str,
    trace: Trace,
    xs: list[float],
    width: float,
    peaks: dict[str, int],
    diverges_at: int | None,
) -> Lane:
    outcome, names = trace.outcome, ["input", *trace.passes]
    diffs = {each.position: each for each in (trace.input_ir, *trace.diffs) if each}
    states = {at: "changed" for at in diffs if at}
    states |= {diverges_at: "diverges"} if diverges_at is not None else {}
    states |= {finding.first_seen: "origin" for finding in trace.findings}
    suspects = [outcome.pass_, *(outcome.wrong.candidates if outcome.wrong else ())]
    failing = [each.position for each in suspects if each and each.number]
    failing += [0] * (outcome.kind == "rejected")
    states |= dict.fromkeys(failing, "failed")
    idle = "unchanged" if diffs else "ran"  # without diffs, nothing says which passes changed it
    cells = []
    for at, name in enumerate(names):
        state = states.get(at, idle if at <= trace.reached else "unreached")
        begun = [(index, it) for index, it in enumerate(trace.findings) if it.first_seen == at]
        cells.append(Cell(at, name, xs[at], state, diffs.get(at), begun))

    def marker(kind: str, what: str, at: int, finding: int | None = None) -> Marker:
        text = f"{what}: {names[at][:60]}" + (f" ({at})" if at else "")
        check, target = (None, str(at)) if finding is None else (what, f"f{finding}")
        return Marker(kind, check, target, text, round(xs[at] + width / 2, 3))

    telling = [each for each in trace.ranked if isinstance(each, Finding)]
    origins = [marker("origin", it.check, it.first_seen, trace.index_of(it)) for it in telling]
    markers = origins[:_MOST_MARKERS]
    if diverges_at is not None:
        differs = marker("diverges", "output differs from here", diverges_at)
        markers.append(replace(differs, target="divergence"))
    what = f"{outcome.kind}, here or later" if failing[1:] else outcome.kind
    markers += [marker("failed", what, failing[0])] if failing else []
    curves = [_curve(trace, check, peak, xs, width) for check, peak in peaks.items()]
    return Lane(label, trace, cells, curves, markers, origins[_MOST_MARKERS:])


def _curve(trace: Trace, check: str, scale: int, xs: list[float], width: float) -> Curve:
    has_seen_ir = bool(trace.passes or not trace.outcome.failed)
    has_run = check in trace.checks and check not in trace.unapplied and has_seen_ir
    counts = [trace.count_at(check, position) for position in range(trace.reached + 1)]
    points, level = [(0.0, CHART_HEIGHT)], CHART_HEIGHT
    for x, count in zip(xs, counts, strict=False):
        # One value among thousands must still rise visibly from the axis.
        height = max(count / scale * (CHART_HEIGHT - 2), 4) if count else 0
        if CHART_HEIGHT - height != level:
            points += [(x, level), (x, level := CHART_HEIGHT - height)]
    end = xs[min(trace.reached, len(xs) - 1)] + width
    points += [(end, level), (end, CHART_HEIGHT)]
    peak = max(counts) if has_run or max(counts) else None
    return Curve(check, peak, " ".join(f"{x:.2f},{y:.1f}" for x, y in points))
