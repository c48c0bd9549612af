"""Whether two runs of a program gave the same result. Addresses and rounding are no difference."""

import itertools
import re

from msgspec.structs import replace

from compiler.model.trace import ExpectedFrom, Outcome, Pass, Printed, Trace, WrongResult
from compiler.support.text import Span, differing_spans, shorten

DEFAULT_TOLERANCE = 1e-4
ADDRESS = "0x..."
NUMBER = r"(?i:[-+]?(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?+|\b(?:nan|inf)\b))"

_ADDRESS = r"(?<=base@ = )0x[0-9a-f]+|\b0x[0-9a-f]{9,12}\b"
# Terms that cancel leave a rest, which no relative tolerance lets pass for zero.
_REST_PER_TOLERANCE = 1e-3
_LARGEST_KEPT = 16 << 10
_LINES_BEFORE, _LINES_SHOWN, _LONGEST_LINE, _LONGEST_QUOTE = 3, 40, 400, 60


def masked(text: str) -> str:
    return "\n".join(line.rstrip() for line in re.sub(_ADDRESS, ADDRESS, text).strip().split("\n"))


def kept(result: Printed) -> Printed:
    """Cut a program's output to 16 KiB, at the end of a line or a word."""
    if len(result.text) <= _LARGEST_KEPT:
        return result
    start = result.text[:_LARGEST_KEPT]
    return replace(result, text=start[: max(start.rfind("\n"), start.rfind(" "), 0)], is_cut=True)


def is_alike(first: Printed, second: Printed, tolerance: float | None) -> bool:
    """Whether two programs printed the same, with numbers equal within a relative tolerance."""
    if first.ending != second.ending:
        return False
    is_cut = first.is_cut or second.is_cut
    return first.text == second.text or _difference(first, second, tolerance, is_cut) is None


def results_differ(base: Trace, head: Trace, tolerance: float | None) -> bool:
    """Whether both compiles succeed, but the programs that they make print different results."""
    if base.outcome.failed or head.outcome.failed or not base.result or not head.result:
        return False
    return not is_alike(base.result, head.result, tolerance)


def are_close(first: list[str], second: list[str], tolerance: float | None) -> list[bool]:
    import numpy as np  # slow to load, and few runs get here

    old, new = np.array(first, dtype=float), np.array(second, dtype=float)
    relative = DEFAULT_TOLERANCE if tolerance is None else tolerance
    rest = np.where((old == 0) | (new == 0), relative * _REST_PER_TOLERANCE, 0)
    with np.errstate(all="ignore"):  # a difference may overflow, and is then large enough
        close = np.isclose(new, old, rtol=relative, atol=rest, equal_nan=True)
    if tolerance == 0:
        close &= np.isnan(old) | (np.signbit(old) == np.signbit(new))
    if tolerance:
        return list(close)
    pairs = zip(first, second, close, strict=True)
    return [bool(c) and (not _is_whole(a, b) or a == b or _is_zero(a, b)) for a, b, c in pairs]


def wrong_result(
    expected: Printed, actual: Printed, source: ExpectedFrom, tolerance: float | None
) -> WrongResult:
    if source == "check-lines":
        old, new = (_excerpts(each, each, 0, None)[0] for each in (expected, actual))
        return WrongResult(expected=old, actual=new, expected_from=source)
    spans = _difference(expected, actual, tolerance, is_cut=False)
    line = expected.text.count("\n", 0, spans[0][0] if spans else 0)
    is_short = all(each.text.count("\n") < _LINES_SHOWN for each in (expected, actual))
    start = 0 if is_short else max(line - _LINES_BEFORE, 0)
    old, new = _excerpts(expected, actual, start, tolerance)
    ends_alike = old.ending == new.ending
    lines = _differing_lines(expected, actual, start, tolerance) if ends_alike else None
    wrong = WrongResult(expected=old, actual=new, expected_from=source)
    return replace(wrong, first_line=start + 1, first_difference=lines)


def outcome_of(wrong: WrongResult, guilty: Pass | None = None) -> Outcome:
    if wrong.first_difference:
        old, new = (each or "nothing" for each in wrong.first_difference)
        reason = f"prints {new}, not {old}"
    elif wrong.actual.ending == wrong.expected.ending:
        reason = "prints what its CHECK lines do not match"
    else:
        endless = {"hang": "does not end", "flood": "takes memory or prints without end"}
        ending = wrong.actual.ending
        reason = endless.get(ending, f"ends with {ending or 'exit status 0'}")
        reason += f", not {wrong.expected.ending}" if wrong.expected.ending else ""
    return Outcome(kind="wrong-result", pass_=guilty, message=f"the program {reason}", wrong=wrong)


def _excerpts(
    expected: Printed, actual: Printed, start: int, tolerance: float | None
) -> tuple[Printed, Printed]:
    """Return short excerpts of two programs' outputs, from line `start`, that show the change."""
    sides = _lines(expected, start), _lines(actual, start)
    pairs = itertools.zip_longest(*sides, fillvalue="")
    shortened = [_shortened(old, new, _LONGEST_LINE, tolerance) for old, new in pairs]

    def excerpt(result: Printed, side: int) -> Printed:
        text = "\n".join(pair[side] for pair in shortened[: len(sides[side])])
        return replace(result, text=text, is_cut=result.is_cut or text != result.text)

    return excerpt(expected, 0), excerpt(actual, 1)


def _differing_lines(
    expected: Printed, actual: Printed, start: int, tolerance: float | None
) -> tuple[str, str]:
    pairs = itertools.zip_longest(_lines(expected, start), _lines(actual, start), fillvalue="")
    unlike = ((a, b) for a, b in pairs if not is_alike(Printed(a), Printed(b), tolerance))
    old, new = (" ".join(each.split()) for each in next(unlike, ("", "")))
    return _shortened(old, new, _LONGEST_QUOTE, tolerance)


def _lines(result: Printed, start: int) -> list[str]:
    return result.text.split("\n", start + _LINES_SHOWN)[start : start + _LINES_SHOWN]


def _shortened(old: str, new: str, limit: int, tolerance: float | None) -> tuple[str, str]:
    is_long = max(len(old), len(new)) > limit and old != new
    spans = _difference(Printed(old), Printed(new), tolerance, is_cut=False) if is_long else None
    keep = spans or ()
    return shorten(old, limit, keep[:1]), shorten(new, limit, keep[1:])


def _difference(
    first: Printed, second: Printed, tolerance: float | None, is_cut: bool
) -> tuple[Span, Span] | None:
    """Find the first number or word that differs, as a span in each text."""
    old, new = (re.split(f"({NUMBER})", each.text) for each in (first, second))
    length = min(len(old), len(new)) - is_cut
    numbers = [at for at in range(1, length, 2) if old[at] != new[at]]
    olds, news = [old[at] for at in numbers], [new[at] for at in numbers]
    close = are_close(olds, news, tolerance) if numbers else []
    unlike = [at for at, is_close in zip(numbers, close, strict=True) if not is_close]
    # Numbers of other widths are padded in other ways.
    unlike += [at for at in range(0, length, 2) if old[at].split() != new[at].split()]
    unlike += [length] if len(old) != len(new) and not is_cut else []
    if not unlike:
        return None
    at = min(unlike)
    return _first_unlike_word(old, new, at), _first_unlike_word(new, old, at)


def _first_unlike_word(pieces: list[str], others: list[str], at: int) -> Span:
    """Return the span of the first word of `pieces[at]` that `others[at]` does not share."""
    start, own = sum(map(len, pieces[:at])), "".join(pieces[at : at + 1])
    theirs = itertools.chain("".join(others[at : at + 1]).split(), itertools.repeat(""))
    for word, other in zip(re.finditer(r"\S+", own), theirs, strict=False):
        if word[0] != other:
            first, last = (0, len(own)) if at % 2 else differing_spans(word[0], other)[0]
            return start + word.start() + first, start + word.start() + last
    return start + len(own), start + len(own)


def _is_whole(*numbers: str) -> bool:
    return all(each.lstrip("+-").isdecimal() for each in numbers)


def _is_zero(*numbers: str) -> bool:
    return not any(each.strip("+-0") for each in numbers)
