"""What a pass did to the IR, as a diff that is built around the offending ops."""

import bisect
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from compiler.checks.base import Check
from compiler.ir.diff import Line, abridged, hunks, stretches_of
from compiler.ir.excerpt import DiffExcerpt
from compiler.ir.outline import outline, plain_lines
from compiler.ir.scanner import Ir, identify, is_function
from compiler.model.trace import Diff, DiffLine, DiffPart
from compiler.watch.tracker.counts import CheckCount
from compiler.watch.tracker.evidence import as_text, offending_words
from compiler.watch.tracker.units import Unit

_LONGEST_LINE = 400
_OFFENDERS_SHOWN, _LINES_AROUND, _LINES_REPLACED = 6, 2, 3
_LINES_OF_THE_INPUT, _LINES_FOR_A_FUNCTION = 40, 80
# A pass gets so many lines while the diffs before it have taken fewer than so many bytes.
_ROOM = ((200, 500_000), (16, 900_000))


@dataclass
class _Function:
    """A function before and after a pass, or any other part of a module that is diffed alone."""

    name: str | None
    old: str
    new: str
    # By line of `new`: the checks that it offends, each with its first offending key.
    marks: dict[int, dict[Check, str]] = field(default_factory=dict)

    @cached_property
    def lines(self) -> tuple[list[str], list[str]]:
        return as_text(self.old).split("\n"), as_text(self.new).split("\n")

    def mark(self, count: CheckCount) -> list[int]:
        """Find and remember the lines of this function that violate a check, and return them."""
        check, breaks = count.check, None
        for key, op in check.marks(Ir(self.new)):
            if check.offends(key, count.tally):
                breaks = breaks or [match.start() for match in re.finditer("\n", self.new)]
                # An op with regions has its types and its location on its last line.
                for line in {bisect.bisect(breaks, op.start), bisect.bisect(breaks, op.end - 1)}:
                    self.marks.setdefault(line, {}).setdefault(check, key)
        return sorted(line for line, checks in self.marks.items() if check in checks)


class _Builder:
    def __init__(self) -> None:
        self.lines: list[DiffLine] = []
        self.parts: list[DiffPart] = []
        self.marks: dict[str, list[int]] = {}

    def add(
        self,
        function: _Function,
        stretches: Iterable[Sequence[Line]],
        offends: bool,
        left_out: int = 0,
    ) -> None:
        start, shown = len(self.lines), list(filter(None, stretches))
        excerpt = DiffExcerpt(*function.lines, shown, _LONGEST_LINE)
        for stretch in shown:
            self.lines.append(DiffLine("@", f"line {stretch[0].new + 1} of the dump"))
            for line in stretch:
                checks = {} if line.sign == "-" else function.marks.get(line.new, {})
                for check in checks:
                    self.marks.setdefault(check.name, []).append(len(self.lines))
                words = (word for each in checks.items() for word in offending_words(*each))
                self.lines.append(DiffLine(line.sign, excerpt.text(line, words), bool(checks)))
        self.parts.append(DiffPart(function.name, start, len(self.lines), offends, left_out))

    def diff(self, position: int, more_functions: int) -> Diff:
        is_cut = bool(more_functions) or any(each.left_out for each in self.parts)
        return Diff(position, self.lines, is_cut, self.parts, self.marks, more_functions)


class DiffKeeper:
    """Keeps each pass's diff: always the ops that begin a finding, and the rest as room allows."""

    def __init__(self, counts: Sequence[CheckCount]) -> None:
        self.diffs: list[Diff] = []
        self.input: Diff | None = None
        self._counts = sorted(counts, key=lambda it: it.check.is_widespread)
        self._bytes = 0

    def add_input(self, module: str) -> None:
        builder, whole = _Builder(), _Function(None, module, module)
        self._add_offenders(builder, list(_functions(module, module)), 0)
        self._mark(whole)
        length = len(whole.lines[1])
        start = [Line(" ", at, at) for at in range(min(length, _LINES_OF_THE_INPUT))]
        builder.add(whole, [start], offends=False, left_out=length - len(start))
        self.input = builder.diff(0, 0)

    def add(self, position: int, units: Sequence[Unit]) -> None:
        pairs = ((unit.text_at(position - 1), unit.text_at(position)) for unit in units)
        functions = [it for old, new in pairs for it in _functions(old, new) if it.old != it.new]
        builder = _Builder()
        self._add_offenders(builder, functions, position)
        room = next((lines for lines, used in _ROOM if self._bytes < used), 0)
        # One op less renumbers all the later functions of a module.
        is_alike = (plain_lines(it.old) == plain_lines(it.new) for it in functions)
        changed = [it for it, alike in zip(functions, is_alike, strict=True) if not alike]
        unseen = 0
        for function in changed or functions:
            if room <= 0:
                unseen += 1
            elif found := hunks(function.old, function.new):
                share = min(room, _LINES_FOR_A_FUNCTION) if changed[1:] else room
                room -= self._add_changes(builder, function, found, share)
        if builder.parts or unseen:
            self.diffs.append(builder.diff(position, unseen))
            self._bytes += sum(len(line.text) + 20 for line in builder.lines)

    def _mark(self, function: _Function) -> None:
        for count in (each for each in self._counts if each.open):
            function.mark(count)

    def _add_offenders(self, builder: _Builder, functions: list[_Function], position: int) -> None:
        for count in self._counts:
            left = _OFFENDERS_SHOWN if count.open and count.open.first_seen == position else 0
            for function in functions:
                if left > 0 and (lines := function.mark(count)[:left]):
                    found = hunks(function.old, function.new, set(lines))
                    builder.add(function, _around(found, lines), offends=True)
                    left -= len(lines)

    def _add_changes(
        self, builder: _Builder, function: _Function, found: list[list[Line]], room: int
    ) -> int:
        """Add as many of a function's changes as fit, and return the number of lines used."""
        self._mark(function)
        shown = abridged(found, room)
        left_out = _changes_in(found) - _changes_in(shown)
        builder.add(function, shown, offends=False, left_out=left_out)
        return sum(len(stretch) + 1 for stretch in shown)


def _functions(old: str, new: str) -> Iterator[_Function]:
    name, symbol = identify(new)
    if is_function(name) or identify(old)[0] != name:
        yield _Function(symbol, old, new)
        return
    (old_parts, old_rest), (new_parts, new_rest) = _split(old), _split(new)
    for key, text in new_parts.items():
        if key in old_parts:
            yield from _functions(old_parts[key], text)
        else:
            yield _Function(key[0], "", text)
    yield from (_Function(key[0], it, "") for key, it in old_parts.items() if key not in new_parts)
    yield _Function(symbol, old_rest, new_rest)


def _split(text: str) -> tuple[dict[tuple[str, int], str], str]:
    """Split an op's text into its named inner ops, such as functions, and the text around them."""
    parts: dict[tuple[str, int], str] = {}
    rest, index = [], 0
    for part in outline(text):
        if (symbol := part.key[1]) is not None:
            number = next(n for n in range(len(parts) + 1) if (symbol, n) not in parts)
            start = text.rfind("\n", 0, part.start)
            parts[symbol, number] = text[start + 1 : part.end]
            rest.append(text[index:start])
            index = part.end
    return parts, "".join([*rest, text[index:]])


def _around(found: list[list[Line]], offending: list[int]) -> Iterator[list[Line]]:
    """Cut a diff down to the offending lines, a little context, and the lines they replace."""
    for hunk in found:
        hits = [at for at, line in enumerate(hunk) if line.sign != "-" and line.new in offending]
        around = (range(max(hit - _LINES_AROUND, 0), hit + _LINES_AROUND + 1) for hit in hits)
        # A removed line that merely stands nearby would read as what the op was made from.
        near = {at for each in around for at in each if at < len(hunk) and hunk[at].sign != "-"}
        for hit in hits:
            added = next((at for at in range(hit, -1, -1) if hunk[at].sign != "+"), -1)
            removed = next((at for at in range(added, -1, -1) if hunk[at].sign != "-"), -1)
            if added - removed <= _LINES_REPLACED and hit - added <= 2 * _LINES_REPLACED:
                near.update(range(removed + 1, hit))
        yield from stretches_of(hunk, near)


def _changes_in(found: Iterable[Iterable[Line]]) -> int:
    return sum(line.sign != " " for hunk in found for line in hunk)
