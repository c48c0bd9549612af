"""IR in generic form as a tree that can be edited and printed, in any dialect."""

import itertools
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field

from compiler.ir.lexer import closing, outermost, split
from compiler.ir.locations import split_location

_OP = re.compile(r'(?:(%[^="]*) = )?("[^"]+")\(([^)]*)\)(.*)', re.DOTALL)
# Without a location, the parser would give each value that of our scratch file.
_UNKNOWN = " loc(unknown)"
# A dialect may print an attribute over several lines.
_INSIDE_AN_OP = re.compile(r'\n[ \t]*+(?![%^}\n]|//|"[^"\n]++"\(|\Z)')
_LABEL = re.compile(r"(\^[\w$.-]+)(.*)")


class NotUnderstood(Exception):
    pass


@dataclass(eq=False)
class Value:
    type: str
    location: str = ""  # of a block argument


@dataclass(eq=False)
class Block:
    label: str = "^bb0"
    arguments: list[Value] = field(default_factory=list)
    ops: list["Node"] = field(default_factory=list)


@dataclass(eq=False)
class Node:
    name: str  # with its quotes
    operands: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    head: str = ""  # successors and properties; without regions, the attributes too
    regions: list[list[Block]] = field(default_factory=list)
    tail: str = ""  # the attributes after the regions
    location: str = ""
    parent: "Node | None" = None

    @property
    def blocks(self) -> list[Block]:
        return [block for region in self.regions for block in region]

    def walk(self) -> Iterator["Node"]:
        yield self
        for block in self.blocks:
            for op in block.ops:
                yield from op.walk()

    def edit_attributes(self, old: str, new: str) -> None:
        self.head, self.tail = self.head.replace(old, new, 1), self.tail.replace(old, new, 1)


def parse(text: str) -> Node:
    lines = (line.strip() for line in _INSIDE_AN_OP.sub(" ", text).split("\n"))
    parser = _Parser(line for line in lines if line and not line.startswith("//"))
    try:
        root = parser.op(next(parser.lines), ChainMap(), None)
        for node, names, scope in parser.uses:
            node.operands = [scope[name if "#" in name else f"{name}#0"] for name in names]
    except (KeyError, StopIteration, ValueError, RecursionError) as error:
        raise NotUnderstood(repr(error)) from None
    return root


class _Parser:
    def __init__(self, lines: Iterator[str]) -> None:
        self.lines = lines
        # A value can be used before it is defined, so names are looked up at the end.
        self.uses: list[tuple[Node, list[str], ChainMap[str, Value]]] = []

    def op(self, line: str, scope: ChainMap[str, Value], parent: Node | None) -> Node:
        match = _OP.fullmatch(line)
        if match is None:
            raise NotUnderstood(line[:80])
        results, name, operands, rest = match.groups()
        node = Node(name, parent=parent)
        self.uses.append((node, split(operands), scope))
        if rest.endswith("({"):
            node.head, rest = rest[:-2].rstrip(), "}, {"
            while rest == "}, {":
                rest = self._region(node, scope.new_child())
            rest = rest.removeprefix("})")
        rest, location = split_location(rest)
        node.location = f" loc({location})" if location else ""
        marks = {token: at for at, token in reversed(list(outermost(rest))) if token in (":", "->")}
        attributes, types = rest[: marks[":"]].rstrip(), rest[marks["->"] + 2 :].strip()
        node.head, node.tail = (node.head, attributes) if node.regions else (attributes, "")
        node.results = list(map(Value, split(types[1:-1]) if types[0] == "(" else [types]))
        groups = (group.partition(":") for group in split(results or ""))
        names = [f"{group}#{n}" for group, _, count in groups for n in range(int(count or 1))]
        scope.update(zip(names, node.results, strict=True))
        return node

    def _region(self, node: Node, scope: ChainMap[str, Value]) -> str:
        """Parse one region of an op, and return the line that closes it."""
        blocks: list[Block] = []
        node.regions.append(blocks)
        while not (line := next(self.lines)).startswith("}"):
            if label := _LABEL.fullmatch(line):
                blocks.append(Block(label.group(1)))
                rest = label.group(2)
                for argument in split(rest[1 : closing(rest, 0)]) if rest[:1] == "(" else ():
                    name, _, typed = argument.partition(": ")
                    type_, location = split_location(typed)
                    scope[f"{name}#0"] = Value(type_, f" loc({location})" if location else "")
                    blocks[-1].arguments.append(scope[f"{name}#0"])
            else:
                blocks += [] if blocks else [Block()]
                blocks[-1].ops.append(self.op(line, scope, node))
        return line


def render(root: Node) -> str:
    numbers = itertools.count()
    names: dict[Value, str] = {}

    def name(value: Value) -> str:
        return names.get(value) or names.setdefault(value, f"%{next(numbers)}")

    def block(it: Block) -> str:
        arguments = ", ".join(f"{name(a)}: {a.type}{a.location or _UNKNOWN}" for a in it.arguments)
        return f"{it.label}{f'({arguments})' if arguments else ''}:\n{''.join(map(op, it.ops))}"

    def op(node: Node) -> str:
        results = f"{', '.join(map(name, node.results))} = " if node.results else ""
        regions = ", ".join(f"{{\n{''.join(map(block, region))}}}" for region in node.regions)
        return (
            f"{results}{node.name}({', '.join(map(name, node.operands))}){node.head}"
            f"{f' ({regions})' if regions else ''}{node.tail} : "
            f"{signature(node.operands, node.results)}{node.location or _UNKNOWN}\n"
        )

    return op(root)


def signature(inputs: list[Value], results: list[Value]) -> str:
    return " -> ".join(f"({', '.join(each.type for each in side)})" for side in (inputs, results))
