"""The tree of wall times that `--mlir-timing` prints. It names passes by their classes."""

import re
from collections.abc import Container

_ROW = re.compile(
    r"^ *+(?:[\d.]++ \( *+[\d.]++%\) ++)?(\d{1,12}+(?:\.\d++)?+) \( *+[\d.]++%\)  ( *+)(\S.*)",
    re.MULTILINE,
)


def pass_times(
    report: str, classes: Container[str], has_inner_passes: bool
) -> list[tuple[str, float]]:
    """Parse `--mlir-timing` output into each pass's class name and seconds, in order.

    Passes that run inside another count as its time, unless `has_inner_passes`.
    """
    names: list[str] = []
    seconds: list[float] = []
    around: list[tuple[int, int | None]] = []  # each row's indent, and the pass it counts for
    for time, indent, name in _ROW.findall(report.rpartition("Execution time report")[2]):
        around = [each for each in around if each[0] < len(indent)]
        owner = around[-1][1] if around else None
        name = name.strip().rpartition("::")[2]
        if name in classes and (owner is None or has_inner_passes):
            if owner is not None:
                seconds[owner] -= float(time)
            owner = len(names)
            names.append(name)
            seconds.append(float(time))
        around.append((len(indent), owner))
    return [(name, max(each, 0)) for name, each in zip(names, seconds, strict=True)]
