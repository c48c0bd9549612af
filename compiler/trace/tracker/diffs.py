"""What a pass did to the IR, as the lines of a diff."""

import bisect
import difflib
import itertools
import re
from collections.abc import Iterator, Sequence, Set

from compiler.ir.outline import plain_lines
from compiler.ir.scanner import Ir
from compiler.model.trace import Diff, DiffLine
from compiler.support.text import shorten
from compiler.trace.tracker.counts import CheckCount
from compiler.trace.tracker.units import Unit

_CONTEXT = 2
_MOST_COMPARED = 4000
_LINES_FOR_A_PASS, _LINES_IN_ALL = 200, 6000


class DiffKeeper:
    """Keeps the start of each pass's diff while there is room, and always that of an origin."""

    def __init__(self, counts: Sequence[CheckCount]) -> None:
        self.diffs: list[Diff] = []
        self._counts = counts
        self._room = _LINES_IN_ALL

    def add(self, position: int, units: Sequence[Unit]) -> None:
        is_origin = any(each.open and each.open.first_seen == position for each in self._counts)
        room = _LINES_FOR_A_PASS if is_origin else min(_LINES_FOR_A_PASS, self._room)
        pairs = ((unit.text_at(position - 1), unit.text_at(position)) for unit in units)
        diffs = (diff_lines(old, new, self._offending_lines(new)) for old, new in pairs)
        lines = list(itertools.islice(itertools.chain.from_iterable(diffs), room + 1))
        if lines:
            self.diffs.append(Diff(position, lines[:room], is_cut=len(lines) > room))
            self._room = max(self._room - len(lines), 0)

    def _offending_lines(self, text: str) -> set[int]:
        ir = Ir(text)
        starts = {
            op.start
            for count in self._counts
            if count.open
            for key, op in count.check.marks(ir)
            if count.check.offends(key, count.tally)
        }
        breaks = [match.start() for match in re.finditer("\n", text)] if starts else []
        return {bisect.bisect(breaks, start) for start in starts}


def diff_lines(before: str, after: str, offending: Set[int]) -> Iterator[DiffLine]:
    """`offending` holds numbers of lines in `after`, from 0."""
    old, new = before.split("\n"), after.split("\n")
    old_keys, new_keys = plain_lines(before), plain_lines(after)
    pairs = enumerate(zip(old_keys, new_keys, strict=False))
    start = next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))
    start = max(start - _CONTEXT, 0)
    window = slice(start, start + _MOST_COMPARED)
    matcher = difflib.SequenceMatcher(None, old_keys[window], new_keys[window])
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        yield DiffLine("@", f"line {start + group[0][3] + 1}")
        for tag, i, i_end, j, j_end in group:
            for line in () if tag == "equal" else old[start + i : start + i_end]:
                yield DiffLine("-", shorten(line, 400))
            for at in range(start + j, start + j_end):
                yield DiffLine(
                    " " if tag == "equal" else "+", shorten(new[at], 400), at in offending
                )
