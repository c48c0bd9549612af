"""The ops directly inside an op that passes can run on, found by indentation: with no scan."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from compiler.ir.scanner import Key, identify, is_function

_FIRST_INNER_LINE = re.compile(r"\n( ++)[^^\n]")
# Removing one op renumbers every value after it, and a function is indented only in its module.
_INCIDENTAL = re.compile(r"%[\w#:]+|\^bb\d+|^ +", re.MULTILINE)


class Part(NamedTuple):
    key: Key
    start: int
    end: int


def outline(text: str) -> Iterator[Part]:
    """The ops with regions, and the declarations of functions."""
    inner = _FIRST_INNER_LINE.search(text)
    if inner is None:
        return
    indent = len(inner.group(1))
    # Any line that is indented less ends an op too; one that closes a bracket goes on with it.
    boundary = re.compile(rf"\n(?: {{{indent}}}(?=[^ \n^}}\])>])| {{0,{indent - 1}}}(?=[^ \n]))")
    start = None
    for match in boundary.finditer(text, inner.start()):
        if start is not None:
            end = match.start()
            key = identify(text, start, end)
            if is_function(key[0]) or (key[0] and text.find("{\n", start, end) >= 0):
                yield Part(key, start, end)
        start = match.end() if len(match.group()) > indent else None


def plain_lines(text: str) -> list[str]:
    """The lines, without what differs between two dumps of the same op."""
    return _INCIDENTAL.sub("", text).split("\n")
