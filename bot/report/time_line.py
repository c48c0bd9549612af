"""A reproducer's compile time in each sweep, as a small line."""

from collections.abc import Sequence
from typing import NamedTuple

from compiler.questions.timing import WORTH_TIMING

_WIDTH, _HEIGHT = 120, 24


class TimeLine(NamedTuple):
    points: str
    x: float  # of the latest
    y: float
    label: str


def time_line(times: Sequence[float | None]) -> TimeLine | None:
    """Compute a sparkline of compile times. Its axis starts at zero, so noise looks small."""
    known = [(at, seconds) for at, seconds in enumerate(times) if seconds is not None]
    if not known:
        return None
    top = max(WORTH_TIMING, *(seconds for _, seconds in known))
    step = _WIDTH / max(len(times) - 1, 1)
    points = [(round(at * step, 1), round(_HEIGHT * (1 - it / top), 1)) for at, it in known]
    latest = known[-1][1]
    label = f"under {WORTH_TIMING} s" if latest < WORTH_TIMING else f"{latest:.2f} s"
    return TimeLine(" ".join(f"{x},{y}" for x, y in points), *points[-1], label)
