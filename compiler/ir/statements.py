"""The statements of IR in any form, from its lines and brackets, where no tool can read it."""

import re
from typing import NamedTuple

from compiler.ir.lexer import OPEN_STRING

_BRACKET = re.compile(rf"{OPEN_STRING}|//.*|[(\[{{}}\])]")
# A few ops are written without their dialect. A line that goes on with an op begins otherwise.
_START = re.compile(
    r'\s*+(?:%[^=(]*+=\s*+)?(?:"([\w.]++)"\(|([a-z_]\w*+\.[\w.]++|module\b|return\b|call\b))'
    r"|\s*+(?:[#!][\w.$-]++ =|%[^=(]*+=\s*+$)"
)
_ENDS_ONE = re.compile(r"\s*+(?:\^[\w.$-]++[(:]|//|\{-#|$)")


class Statement(NamedTuple):
    """An op with its regions, or an alias."""

    op: str  # empty for an alias
    lines: range
    block_end: int  # the line at which the region around it closes


def statements_in(lines: list[str]) -> list[Statement]:
    """List the statements that begin a line, nested ones too, in the order of the text."""
    ends: dict[int, int] = {}
    block_ends: dict[int, int] = {}
    names: dict[int, str] = {}
    brackets: list[str] = []
    blocks: list[list[int]] = [[]]  # for each open bracket, the statements directly inside it
    for number, line in enumerate(lines):
        start = _START.match(line) if brackets[-1:] in ([], ["{"]) else None
        if (start or _ENDS_ONE.match(line)) and blocks[-1]:
            ends.setdefault(blocks[-1][-1], number)
        if start:
            names[number] = start[1] or start[2] or ""
            blocks[-1].append(number)
        for token in _BRACKET.findall(line):
            if token in ("(", "[", "{"):
                brackets.append(token)
                blocks.append([])
            elif token in (")", "]", "}") and brackets:
                brackets.pop()
                for each in blocks.pop():
                    # One that shares its line with the closing bracket cannot go without it.
                    ends.setdefault(each, number if line.lstrip()[0] == token else each)
                    block_ends[each] = number
    last = len(lines)
    return [
        Statement(op, range(at, ends.get(at, last)), block_ends.get(at, last))
        for at, op in names.items()
    ]


def op_at(lines: list[str], number: int) -> str | None:
    """Name the innermost op that this line belongs to."""
    around = [it.op for it in statements_in(lines) if number in (it.lines.start, *it.lines)]
    return (around[-1] or None) if around else None
