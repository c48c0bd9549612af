"""The `// -----` parts of a file, and the errors that each expects."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from compiler.commands import arguments

_EXPECTED_ERROR = r"expected-error(-re)?[^{\n]{0,40}\{\{(.{0,1000})\}\}"


class Piece(NamedTuple):
    number: int  # among all pieces, the empty ones too
    line: int
    text: str


def parts_of(text: str, args: Sequence[str]) -> tuple[list[Piece], int]:
    """Split a file as `--split-input-file` does. Return the pieces with IR, and a count."""
    if (marker := arguments.split_marker(args)) is None:
        return [Piece(0, 1, text)], 1
    # MLIR also splits at a marker that follows other text, as in `// // -----`.
    *ended, last = re.split(rf"{re.escape(marker)}.*\n?", text)
    pieces, parts, line = [*(each.rstrip(" \t") for each in ended), last], [], 1
    for number, piece in enumerate(pieces):
        if re.search(r"(?m)^[ \t]*+(?!//)\S", piece):
            parts.append(Piece(number, line, piece))
        line += piece.count("\n") + 1
    return (parts, len(pieces)) if parts else ([Piece(0, 1, text)], 1)


def expected_errors(text: str) -> tuple[str, ...]:
    """List each `expected-error` as its literal pieces, joined by NUL, without its regexes."""
    found = re.findall(_EXPECTED_ERROR, text)
    return tuple(re.sub(r"\{\{.*?\}\}", "\0", it) if is_regex else it for is_regex, it in found)
