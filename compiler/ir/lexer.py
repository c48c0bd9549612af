"""Strings, comments and brackets: the part of MLIR's grammar that every dialect obeys."""

import re
from collections.abc import Iterator

STRING = r'"(?:[^"\\\n]++|\\.)*+"'

# An unclosed string runs to the end of its line, so that no quote is looked at twice.
OPEN_STRING = rf"{STRING}?"
_OPAQUE = rf"{OPEN_STRING}|//[^\n]*"
# `->`, and the comparisons of an affine set, hold angle brackets that open and close nothing.
_STRUCTURE = re.compile(_OPAQUE + r"|->|(?<= )[<>]=|[(\[{<>}\]),:]")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_OPEN = frozenset("([{<")
_CLOSE = frozenset(")]}>")


def outermost(text: str, start: int = 0) -> Iterator[tuple[int, str]]:
    """Yield the place and text of each bracket, `,`, `:` and `->` that no bracket encloses."""
    depth = 0
    for match in _STRUCTURE.finditer(text, start):
        token = match.group()
        if token in _CLOSE:
            depth = max(depth - 1, 0)
        if depth == 0 and token[0] not in '"/':
            yield match.start(), token
        if token in _OPEN:
            depth += 1


def closing(text: str, opening: int) -> int:
    """Return the index of the bracket that closes the one at `opening`, or -1."""
    return next((index for index, token in outermost(text, opening) if token in _CLOSE), -1)


def split(text: str, separator: str = ",") -> list[str]:
    """Cut at the separators that no string or bracket encloses, dropping empty parts."""
    parts, start = [], 0
    for index, token in outermost(text):
        if token == separator:
            parts.append(text[start:index].strip())
            start = index + len(separator)
    parts.append(text[start:].strip())
    return [part for part in parts if part]


def unquote(literal: str) -> str:
    """Return the value of an MLIR string literal, without its quotes and escapes."""

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match.group(1)
        if len(code) == 2:
            return bytes.fromhex(code.decode())
        return {b"n": b"\n", b"t": b"\t"}.get(code, code)

    raw = literal[1:-1].encode("latin-1", "replace")
    return _ESCAPE.sub(unescape, raw).decode("utf-8", "replace")
