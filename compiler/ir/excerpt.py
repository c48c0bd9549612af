"""Choose what must stay of a long line of IR: what offends, what differs, and the result's type."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from compiler.ir.diff import Line, difference, without_incidentals
from compiler.ir.locations import split_location
from compiler.support.text import Span, differing_spans, shorten


def places_of(words: Iterable[str], text: str) -> list[Span]:
    """Return the span of each word's last occurrence in an op, where its result types are."""
    return [(at, at + len(word)) for word in words if word and (at := text.rfind(word)) >= 0]


def shorten_op(text: str, limit: int, keep: Sequence[Span] = (), location_limit: int = 100) -> str:
    """Shorten an op's text and its `loc(...)` separately, keeping the spans in `keep`."""
    if len(text) <= limit:
        return text
    op, location = split_location(text)
    result = op.rfind(" -> ")
    own = [*_within(keep, 0, len(op)), *([(result, len(op))] if result >= 0 else [])]
    short = shorten(op, limit, own)
    if location is None:
        return short
    spans = _within(keep, len(text) - len(location) - 1, len(text) - 1)
    return f"{short} loc({shorten(location, max(limit - len(short), location_limit), spans)})"


def _within(spans: Iterable[Span], start: int, end: int) -> list[Span]:
    """Clip spans to the range from `start` to `end`, as offsets from `start`."""
    overlapping = ((a, b) for a, b in spans if a <= end and b >= start)
    return [(max(a, start) - start, min(b, end) - start) for a, b in overlapping]


class DiffExcerpt:
    """Shortens the lines that a diff shows, so that a changed line keeps its change."""

    def __init__(
        self, old: Sequence[str], new: Sequence[str], shown: Iterable[Iterable[Line]], limit: int
    ) -> None:
        self._old, self._new, self._limit = old, new, limit
        self._changed = [line for stretch in shown for line in stretch if line.sign != " "]

    def text(self, line: Line, words: Iterable[str] = ()) -> str:
        """Return the text of a diff line, shortened so that its change and `words` remain."""
        text = self._whole(line)
        if len(text) <= self._limit:
            return text
        keep = places_of(words, text)
        opposite = {"+": "-", "-": "+"}.get(line.sign)
        if others := [each for each in self._changed if each.sign == opposite]:
            counterpart = min(others, key=lambda other: self._distance(line, other))
            keep.append(difference(text, self._whole(counterpart)))
        return shorten_op(text, self._limit, keep)

    def _distance(self, line: Line, other: Line) -> int:
        start, end = differing_spans(self._plain[line], self._plain[other])[0]
        return end - start

    @cached_property
    def _plain(self) -> dict[Line, str]:
        return {line: without_incidentals(self._whole(line)) for line in self._changed}

    def _whole(self, line: Line) -> str:
        return self._old[line.old] if line.sign == "-" else self._new[line.new]
