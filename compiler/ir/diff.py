"""The lines in which two prints of an op differ. Renumbered values are no difference."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import Literal, NamedTuple

from compiler.ir.lexer import OPEN_STRING

Sign = Literal["+", "-", " "]

_CONTEXT = 2
_NAME = re.compile(rf"{OPEN_STRING}|([%^][\w$.-]++)")
_DEFINED = re.compile(r"(%[\w$.-]++)(?=(?::\d++)?+(?:, %[\w$.-]++){0,32}+ = |: )")
_INCIDENTAL = re.compile(r"[%^][\w$.-]++|^ ++|  // (?:pred: |\d++ preds: ).*+| (?= )", re.MULTILINE)
# The longest common subsequence takes a bit of memory for each pair of lines.
_MOST_PAIRS = 400_000_000


class Line(NamedTuple):
    sign: Sign
    old: int  # its index in each text; in the one that lacks it, that of the next line
    new: int


def hunks(before: str, after: str, wanted: Set[int] = frozenset()) -> list[list[Line]]:
    """The changes with the lines around them, and so too the `wanted` lines of `after`."""
    lines = list(_aligned(before, after))
    telling = [at for at, it in enumerate(lines) if it.sign != " " or it.new in wanted]
    spans: list[list[int]] = []
    for at in telling:
        if spans and at - _CONTEXT <= spans[-1][1]:
            spans[-1][1] = at + _CONTEXT + 1
        else:
            spans.append([max(at - _CONTEXT, 0), at + _CONTEXT + 1])
    return [lines[start:end] for start, end in spans]


def _aligned(before: str, after: str) -> Iterator[Line]:
    from rapidfuzz.distance import Indel, Levenshtein  # only diffs need it

    numbers: dict[str, int] = {}
    old_keys, new_keys = (
        [
            numbers.setdefault(line, len(numbers))
            for line in _INCIDENTAL.sub("", text).split("\n")
            if text
        ]
        for text in (before, after)
    )
    method = Indel if len(old_keys) * len(new_keys) <= _MOST_PAIRS else Levenshtein
    uses = _Uses(before.split("\n"), after.split("\n"))
    removed: list[int] = []
    added: list[int] = []
    for block in method.opcodes(old_keys, new_keys).as_matching_blocks():
        removed += range(uses.old_at, block.a)
        added += range(uses.new_at, block.b)
        uses.skip_to(block.a, block.b)
        for old, new in zip(
            range(block.a, block.a + block.size), range(block.b, len(new_keys)), strict=False
        ):
            if not uses.take_pair():
                removed.append(old)
                added.append(new)
                continue
            yield from _change(removed, added, old, new)
            yield Line(" ", old, new)
            removed, added = [], []
    yield from _change(removed, added, len(old_keys), len(new_keys))


def _change(removed: list[int], added: list[int], old: int, new: int) -> Iterator[Line]:
    yield from (Line("-", at, added[0] if added else new) for at in removed)
    yield from (Line("+", old, at) for at in added)


class _Value(NamedTuple):
    place: object  # the pair of lines that defines it, or the stretch of changed lines
    text: str | None = None  # of a changed line, which may only have moved

    def is_same(self, other: "_Value") -> bool:
        return self.place == other.place or (self.text is not None and self.text == other.text)


class _Uses:
    """Tells whether two lines that are alike but for their names also use the same values.

    The user of an op that was rewritten in its place is not news. One that now takes another op is.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.old_at = self.new_at = 0
        self._old, self._new = old, new
        self._old_values: dict[str, _Value] = {}
        self._new_values: dict[str, _Value] = {}

    def skip_to(self, old: int, new: int) -> None:
        sides = (
            (self._old[self.old_at : old], self._old_values),
            (self._new[self.new_at : new], self._new_values),
        )
        for lines, values in sides:
            for line in lines:
                value = _Value((old, new, "changed"), _INCIDENTAL.sub("", line))
                values.update(dict.fromkeys(_DEFINED.findall(line), value))
        self.old_at, self.new_at = old, new

    def take_pair(self) -> bool:
        old, new = self._old[self.old_at], self._new[self.new_at]
        for index, pair in enumerate(
            zip(_DEFINED.findall(old), _DEFINED.findall(new), strict=False)
        ):
            self._old_values[pair[0]] = self._new_values[pair[1]] = _Value((self.old_at, index))
        self.old_at, self.new_at = self.old_at + 1, self.new_at + 1
        names = zip(_NAME.findall(old), _NAME.findall(new), strict=False)
        values = ((self._old_values.get(a), self._new_values.get(b)) for a, b in names)
        return all(was is None or now is None or was.is_same(now) for was, now in values)
