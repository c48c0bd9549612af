"""The ops directly inside an op that passes can run on, found by indentation: with no scan."""

import heapq
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from compiler.ir.scanner import Ir, Key, Op, identify, is_function

_WORTH_SKIPPING = 32 << 10
_FIRST_INNER_LINE = re.compile(r"\n( ++)[^^\n]")
# Removing one op renumbers every value after it, and a function is indented only in its module.
_INCIDENTAL = re.compile(r"%[\w#:]+|\^bb\d+|^ +", re.MULTILINE)


class Part(NamedTuple):
    key: Key
    start: int
    end: int


def outline(text: str) -> Iterator[Part]:
    """Yield the name and span of each function or op with regions directly inside an op."""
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


def ops_near(ir: Ir, may_matter: Callable[[str], bool]) -> Iterator[Op]:
    """Yield the IR's ops in order, skipping large modules' functions that fail `may_matter`."""
    text = ir.text
    if len(text) < _WORTH_SKIPPING or is_function(identify(text)[0]):
        return iter(ir.ops)
    spans = [(text.rfind("\n", 0, part.start) + 1, part.end) for part in outline(text)]
    edges = [0, *itertools.chain.from_iterable(spans), len(text)]
    around = list(ir.scan(zip(edges[::2], edges[1::2], strict=True)))
    wanted = (span for span in spans if may_matter(text[span[0] : span[1]]))
    inside = (op for span in wanted for op in list(ir.scan([span], next(iter(around), None))))
    return heapq.merge(around, inside, key=lambda op: op.start)


def indented(op: str, indent: int) -> str:
    """Re-indent an op's text, from its second line on, to nest it inside another op."""
    last_line = op[op.rfind("\n") + 1 :]
    own = len(last_line) - len(last_line.lstrip(" "))
    return op if own == indent else op.replace("\n" + " " * own, "\n" + " " * indent)


def plain_lines(text: str) -> list[str]:
    """Split IR into lines without value names and indentation, which differ between dumps."""
    return _INCIDENTAL.sub("", text).split("\n")
