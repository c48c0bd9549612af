"""Whether two runs of a program gave the same result. Addresses and rounding are no difference."""

import itertools
import re

from msgspec.structs import replace

from compiler.model.trace import ExpectedFrom, Outcome, Pass, Printed, WrongResult
from compiler.support.text import shorten

DEFAULT_TOLERANCE = 1e-4
ADDRESS = "0x..."
NUMBER = r"(?i:[-+]?(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?+|\b(?:nan|inf)\b))"

_ADDRESS = r"(?<=base@ = )0x[0-9a-f]+|\b0x[0-9a-f]{9,12}\b"
# Terms that cancel leave a rest, which no relative tolerance lets pass for zero.
_REST_PER_TOLERANCE = 1e-3
_LARGEST_KEPT = 16 << 10
_LINES_BEFORE, _LINES_SHOWN, _LONGEST_LINE = 3, 40, 400


def masked(text: str) -> str:
    return "\n".join(line.rstrip() for line in re.sub(_ADDRESS, ADDRESS, text).strip().split("\n"))


def kept(result: Printed) -> Printed:
    """As much of it as a trace holds: whole lines, or else whole numbers."""
    if len(result.text) <= _LARGEST_KEPT:
        return result
    start = result.text[:_LARGEST_KEPT]
    return replace(result, text=start[: max(start.rfind("\n"), start.rfind(" "), 0)], is_cut=True)


def is_alike(first: Printed, second: Printed, tolerance: float | None) -> bool:
    """With no `tolerance`, the default one holds for fractions, and whole numbers must be equal."""
    if first.ending != second.ending:
        return False
    is_cut = first.is_cut or second.is_cut
    return first.text == second.text or _difference(first, second, tolerance, is_cut) is None


def are_close(first: list[str], second: list[str], tolerance: float | None) -> list[bool]:
    import numpy as np  # slow to load, and few runs get here

    old, new = np.array(first, dtype=float), np.array(second, dtype=float)
    relative = DEFAULT_TOLERANCE if tolerance is None else tolerance
    rest = np.where((old == 0) | (new == 0), relative * _REST_PER_TOLERANCE, 0)
    with np.errstate(all="ignore"):  # a difference may overflow, and is then large enough
        close = np.isclose(new, old, rtol=relative, atol=rest, equal_nan=True)
    if tolerance:
        return list(close)
    pairs = zip(first, second, close, strict=True)
    return [a == b or _is_zero(a, b) if _is_whole(a, b) else bool(c) for a, b, c in pairs]


def wrong_result(
    expected: Printed, actual: Printed, source: ExpectedFrom, tolerance: float | None
) -> WrongResult:
    if source == "check-lines":
        old, new = (_excerpts(each, each, None)[0] for each in (expected, actual))
        return WrongResult(expected=old, actual=new, expected_from=source)
    old, new, line = _excerpts(expected, actual, tolerance)
    lines = _differing_lines(old, new, tolerance) if old.ending == new.ending else None
    return WrongResult(
        expected=old, actual=new, expected_from=source, first_line=line, first_difference=lines
    )


def outcome_of(wrong: WrongResult, guilty: Pass | None = None) -> Outcome:
    if wrong.first_difference:
        old, new = (each or "nothing" for each in wrong.first_difference)
        deed = f"prints {new}, not {old}"
    elif wrong.actual.ending == wrong.expected.ending:
        deed = "prints what its CHECK lines do not match"
    else:
        endless = {"hang": "does not end", "flood": "takes memory or prints without end"}
        deed = endless.get(
            wrong.actual.ending, f"ends with {wrong.actual.ending or 'exit status 0'}"
        )
    return Outcome(kind="wrong-result", pass_=guilty, message=f"the program {deed}", wrong=wrong)


def _excerpts(
    expected: Printed, actual: Printed, tolerance: float | None
) -> tuple[Printed, Printed, int]:
    """The lines of each around their first difference, and the number of the first of those."""
    offset = _difference(expected, actual, tolerance, is_cut=False) or 0
    line = expected.text.count("\n", 0, offset)
    column = offset - expected.text.rfind("\n", 0, offset) - 1
    is_short = all(each.text.count("\n") < _LINES_SHOWN for each in (expected, actual))
    start = 0 if is_short else max(line - _LINES_BEFORE, 0)
    margin = max(column - _LONGEST_LINE // 4, 0) if column > _LONGEST_LINE // 2 else 0

    def excerpt(result: Printed) -> Printed:
        lines = result.text.split("\n", start + _LINES_SHOWN)[start : start + _LINES_SHOWN]
        text = "\n".join(
            shorten(f"… {each[margin:]}" if margin and each[margin:] else each, _LONGEST_LINE)
            for each in lines
        )
        return replace(result, text=text, is_cut=result.is_cut or text != result.text)

    return excerpt(expected), excerpt(actual), start + 1


def _differing_lines(
    expected: Printed, actual: Printed, tolerance: float | None
) -> tuple[str, str]:
    pairs = itertools.zip_longest(expected.text.split("\n"), actual.text.split("\n"), fillvalue="")
    unlike = ((a, b) for a, b in pairs if not is_alike(Printed(a), Printed(b), tolerance))
    old, new = (shorten(" ".join(each.split()), 60) for each in next(unlike, ("", "")))
    return old, new


def _difference(
    first: Printed, second: Printed, tolerance: float | None, is_cut: bool
) -> int | None:
    """Where in the first text the two part. Of texts that are cut, only the common start counts."""
    old, new = (re.split(f"({NUMBER})", each.text) for each in (first, second))
    length = min(len(old), len(new)) - is_cut
    numbers = [at for at in range(1, length, 2) if old[at] != new[at]]
    close = (
        are_close([old[at] for at in numbers], [new[at] for at in numbers], tolerance)
        if numbers
        else []
    )
    unlike = [
        *itertools.islice(
            (at for at, is_close in zip(numbers, close, strict=True) if not is_close), 1
        ),
        # Numbers of other widths are padded in other ways.
        *itertools.islice(
            (at for at in range(0, length, 2) if old[at].split() != new[at].split()), 1
        ),
        *([length] if len(old) != len(new) and not is_cut else []),
    ]
    return sum(map(len, old[: min(unlike)])) if unlike else None


def _is_whole(*numbers: str) -> bool:
    return all(each.lstrip("+-").isdecimal() for each in numbers)


def _is_zero(*numbers: str) -> bool:
    return not any(each.strip("+-0") for each in numbers)
