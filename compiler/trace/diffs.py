"""What a pass did to the IR, as the lines of a diff."""

import difflib
import re
from collections.abc import Iterator, Set

from compiler.model import DiffLine
from compiler.text import shorten

# Removing one op renumbers every value after it, and a function is indented only in its module.
_INCIDENTAL = re.compile(r"%[\w#:]+|\^bb\d+|^ +", re.MULTILINE)
_CONTEXT = 2
_MOST_COMPARED = 4000


def diff_lines(before: str, after: str, offending: Set[int]) -> Iterator[DiffLine]:
    """`offending` holds numbers of lines in `after`, from 0."""
    old, new = before.split("\n"), after.split("\n")
    old_keys, new_keys = (_INCIDENTAL.sub("", text).split("\n") for text in (before, after))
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
