"""Find the ops in IR that a compiler printed in generic form.

The printer starts every op and block on a line of its own, ends a line with `{` to open a region,
and escapes line breaks in strings. So lines give the structure, and only the ops that a check asks
about are lexed any further.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from compiler.ir.lexer import STRING, closing, outermost, split, unquote
from compiler.ir.locations import split_location

_LINE = re.compile(r'^ *+((?:%[^="\n]*+= )?"([^"\n]++)"\()?([^\n]*)', re.MULTILINE)
_ALIAS_DEFINITION = re.compile(r"^([#!][\w.$-]+) = (.*)$", re.MULTILINE)
_ALIAS_USE = re.compile(rf"{STRING}|#[\w.$-]+")
_SYMBOL = re.compile(rf"[{{ ]sym_name = ({STRING})")
_LONGEST_LOCATION = 1 << 16


class Op:
    """One operation: where it stands in the text, and what can be read from its own lines."""

    __slots__ = ("end", "ir", "labels", "lines", "name", "parent", "start")

    def __init__(self, ir: "Ir", name: str, start: int, end: int, parent: "Op | None") -> None:
        self.ir = ir
        self.name = name
        self.start = start
        self.end = end
        self.parent = parent
        self.lines: list[str] | None = None  # for an op of several lines: all but its regions
        self.labels: list[str] | None = None  # for an op with regions: its blocks' first lines

    @property
    def text(self) -> str:
        """The op on one line, with its regions left empty."""
        return " ".join(self.lines) if self.lines else self.ir.text[self.start : self.end]

    @property
    def location(self) -> str | None:
        """What stands inside the op's `loc(...)`, with aliases resolved."""
        location = split_location(self.text)[1]
        return self.ir.resolve_location(location) if location and "#" in location else location

    @property
    def symbol(self) -> str | None:
        return symbol_in(self.text)

    @property
    def function(self) -> str | None:
        """The name of the innermost named op around this one, itself included."""
        op: Op | None = self
        while op is not None:
            if op.labels is not None and (symbol := op.symbol):
                return symbol
            op = op.parent
        return None

    def value_types(self) -> list[str]:
        """The types of the op's results, then those of its blocks' arguments."""
        types = self._result_types()
        for label in self.labels or ():
            if (opening := label.find("(", 0, label.find(":"))) >= 0:
                for argument in split(label[opening + 1 : closing(label, opening)]):
                    types.append(split_location(argument.partition(": ")[2])[0])
        return [self.ir.aliases.get(type_, type_) if type_[:1] == "!" else type_ for type_ in types]

    def _result_types(self) -> list[str]:
        text = self.text
        if not text.startswith("%"):
            return []
        text = split_location(text)[0]
        arrow = next((index for index, token in outermost(text) if token == "->"), None)
        if arrow is None:
            return []
        results = text[arrow + 2 :].strip()
        return split(results[1:-1]) if results.startswith("(") else [results]


class Ir:
    """The text of one dump, read as Latin-1 so that an index is also a byte offset."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._resolved: dict[str, str] = {}

    @cached_property
    def ops(self) -> list[Op]:
        """Every op, each before the ops in its regions."""
        return list(self._scan())

    @cached_property
    def aliases(self) -> dict[str, str]:
        if not self.text.startswith(("#", "!")) and "\n#" not in self.text:
            return {}
        return dict(_ALIAS_DEFINITION.findall(self.text))

    def resolve_location(self, location: str, depth: int = 0) -> str:
        def expand(match: re.Match[str]) -> str:
            name = match.group()
            definition = self.aliases.get(name, "")
            if not definition.startswith("loc(") or depth > 200:
                return name
            if name not in self._resolved:
                self._resolved[name] = name  # ends a cycle
                expanded = self.resolve_location(definition[4:-1], depth + 1)
                # Aliases that build on each other can double in length at every step.
                if len(expanded) <= _LONGEST_LOCATION:
                    self._resolved[name] = expanded
            return self._resolved[name]

        return _ALIAS_USE.sub(expand, location)

    def forget(self) -> None:
        """Drop the ops, which point back here and would wait for the garbage collector."""
        self.__dict__.pop("ops", None)

    def _scan(self) -> Iterator[Op]:
        enclosing: Op | None = None
        latest: Op | None = None
        for match in _LINE.finditer(self.text):
            name, rest = match.group(2, 3)
            if name:
                latest = Op(self, name, match.start(1), match.end(), enclosing)
                yield latest
            elif rest.startswith("^") and enclosing and enclosing.labels is not None:
                enclosing.labels.append(rest)
                continue
            elif rest.startswith("}") and enclosing:
                latest, enclosing = enclosing, enclosing.parent
                _extend(latest, rest, match.end())
            elif latest and rest and not rest.startswith("//") and not _is_finished(latest):
                _extend(latest, rest, match.end())
            else:
                continue
            if rest.endswith("{"):
                enclosing = latest
                latest.lines = latest.lines or [latest.text]
                latest.labels = latest.labels or []


def _extend(op: Op, line: str, end: int) -> None:
    op.lines = op.lines or [op.text]
    op.lines.append(line)
    op.end = end


def _is_finished(op: Op) -> bool:
    """Whether a line that starts no op is foreign to `op`, not the rest of a wrapped attribute."""
    last = op.lines[-1] if op.lines else op.text
    return last.endswith(")") and split_location(last)[1] is not None


def symbol_in(text: str) -> str | None:
    match = _SYMBOL.search(text)
    return unquote(match.group(1)) if match else None


def identify(text: str) -> tuple[str, str | None]:
    """The name and symbol of the outermost op, from the first and last lines alone."""
    text = text.strip()
    first = _LINE.match(text)
    assert first is not None
    symbol = symbol_in(first.group()) or symbol_in(text[text.rfind("\n") + 1 :])
    return first.group(2) or "", symbol
