"""The lines in which two prints of an op differ. Renumbered values are no difference."""

import itertools
import re
from collections.abc import Iterator, Sequence, Set
from typing import Literal, NamedTuple

from compiler.ir.lexer import OPEN_STRING
from compiler.support.text import Span, differing_spans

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
    """Diff two texts into hunks with context. The `wanted` lines of `after` are shown too."""
    uses = _Uses(before.split("\n"), after.split("\n"))
    aligned = list(_aligned(before, after, uses))
    lines = list(_with_changes_at(aligned, uses.renamed))
    shown = {*wanted, *uses.same_but_for_renaming}
    telling = [at for at, it in enumerate(lines) if it.sign != " " or it.new in shown]
    spans: list[list[int]] = []
    for at in telling:
        if spans and at - _CONTEXT <= spans[-1][1]:
            spans[-1][1] = at + _CONTEXT + 1
        else:
            spans.append([max(at - _CONTEXT, 0), at + _CONTEXT + 1])
    return [lines[start:end] for start, end in spans]


def abridged(found: Sequence[list[Line]], room: int) -> list[list[Line]]:
    """Shorten a diff to about `room` lines, keeping removed and added ones in equal parts."""
    if sum(len(hunk) + 1 for hunk in found) <= room:
        return list(found)
    signs = {line.sign for hunk in found for line in hunk} - {" "}
    left = dict.fromkeys(signs, room / max(len(signs), 1))
    stretches = []
    for hunk in found:
        chosen: list[int] = []
        for _, places in itertools.groupby(range(len(hunk)), key=lambda at: hunk[at].sign == " "):
            change = list(places)
            by_sign = ((sign, [at for at in change if hunk[at].sign == sign]) for sign in signs)
            runs = {sign: run for sign, run in by_sign if run}
            if any(left[sign] > 0 for sign in runs):
                for sign, run in runs.items():
                    taken = run[: max(int(left[sign]), 1)]
                    chosen += taken
                    left[sign] -= len(taken) + (2 * _CONTEXT + 1) / len(runs)
        near = {at + step for at in chosen for step in range(-_CONTEXT, _CONTEXT + 1)}
        context = (at for at, line in enumerate(hunk) if line.sign == " " and at in near)
        stretches += stretches_of(hunk, {*chosen, *context})
    return stretches


def stretches_of(hunk: Sequence[Line], chosen: Set[int]) -> list[list[Line]]:
    """Pick a hunk's lines at the `chosen` indices, as runs of consecutive lines."""
    groups = itertools.groupby(range(len(hunk)), key=chosen.__contains__)
    return [[hunk[at] for at in group] for is_chosen, group in groups if is_chosen]


def without_incidentals(text: str) -> str:
    """Remove value names, block names and extra spaces from IR text."""
    return _INCIDENTAL.sub("", text)


def difference(line: str, other: str) -> Span:
    """Return the span of `line` that differs from `other`, ignoring value names if it can."""
    plain, other_plain = without_incidentals(line), without_incidentals(other)
    if plain == other_plain:
        return differing_spans(line, other)[0]
    start, end = differing_spans(plain, other_plain)[0]
    return _with_incidentals(line, start), _with_incidentals(line, end)


def _with_incidentals(line: str, offset: int) -> int:
    """Map an offset in `without_incidentals(line)` back to the offset in `line`."""
    for found in _INCIDENTAL.finditer(line):
        if found.start() > offset:
            break
        offset += len(found[0])
    return offset


def _with_changes_at(lines: Sequence[Line], old_lines: Set[int]) -> Iterator[Line]:
    for line in lines:
        if line.sign == " " and line.old in old_lines:
            yield from _change([line.old], [line.new], line.old + 1, line.new + 1)
        else:
            yield line


def _aligned(before: str, after: str, uses: "_Uses") -> Iterator[Line]:
    from rapidfuzz.distance import Indel, Levenshtein  # only diffs need it

    numbers: dict[str, int] = {}
    sides = (without_incidentals(text).split("\n") if text else [] for text in (before, after))
    old_keys, new_keys = ([numbers.setdefault(it, len(numbers)) for it in side] for side in sides)
    method = Indel if len(old_keys) * len(new_keys) <= _MOST_PAIRS else Levenshtein
    removed: list[int] = []
    added: list[int] = []
    for block in method.opcodes(old_keys, new_keys).as_matching_blocks():
        removed += range(uses.old_at, block.a)
        added += range(uses.new_at, block.b)
        uses.skip_to(block.a, block.b)
        for old, new in ((block.a + step, block.b + step) for step in range(block.size)):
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
    old_line: int | None = None  # of the pair

    def is_same(self, other: "_Value") -> bool:
        return self.place == other.place or (self.text is not None and self.text == other.text)


class _Uses:
    """Tells whether two lines that are alike but for their names also use the same values.

    The user of an op that was rewritten in its place is not news. One that now takes another op is.
    If that user's text is the same, the news is in the lines that gave its names to other ops.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.old_at = self.new_at = 0
        self.renamed: set[int] = set()  # those lines, in the old text
        self.same_but_for_renaming: set[int] = set()  # their users, in the new text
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
                value = _Value((old, new, "changed"), without_incidentals(line))
                values.update(dict.fromkeys(_DEFINED.findall(line), value))
        self.old_at, self.new_at = old, new

    def take_pair(self) -> bool:
        old, new = self._old[self.old_at], self._new[self.new_at]
        defined = zip(_DEFINED.findall(old), _DEFINED.findall(new), strict=False)
        for index, pair in enumerate(defined):
            value = _Value((self.old_at, index), old_line=self.old_at)
            self._old_values[pair[0]] = self._new_values[pair[1]] = value
        self.old_at, self.new_at = self.old_at + 1, self.new_at + 1
        names = zip(_NAME.findall(old), _NAME.findall(new), strict=False)
        values = ((self._old_values.get(a), self._new_values.get(b)) for a, b in names)
        others = [it for a, b in values if a and b and not a.is_same(b) for it in (a, b)]
        if others and old.strip() == new.strip():
            self.renamed.update(each.old_line for each in others if each.old_line is not None)
            self.same_but_for_renaming.add(self.new_at - 1)
            return True
        return not others
