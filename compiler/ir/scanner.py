"""Find the ops in IR that a compiler printed, with no aliases.

The printer starts every op and block on a line of its own, ends a line with `{` to open a region,
and escapes line breaks in strings. So lines give the structure, and only the ops that a check asks
about are lexed any further.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from compiler.ir import custom
from compiler.ir.lexer import STRING, closing, outermost, split, unquote
from compiler.ir.locations import split_location

Key = tuple[str, str | None]  # an op's name and symbol

_RESULTS = r'(?:%[^="\n]*+= )'
_QUOTED_NAME = rf'{_RESULTS}?"([^"\n]++)"\('
# A bare word begins an op only if it can't be the rest of one, such as `inputs(` or `mode = `.
_BARE_NAME = rf"{_RESULTS}?+([A-Za-z_][\w$]*+(?:\.[\w$.]++|(?![^ \n])(?! [=:])))"
_GENERIC_LINE = re.compile(rf"^ *+({_QUOTED_NAME}())?([^\n]*)", re.MULTILINE)
_ANY_LINE = re.compile(rf"^ *+({_QUOTED_NAME}|{_BARE_NAME})?([^\n]*)", re.MULTILINE)
_IS_GENERIC = re.compile(rf" *+{_QUOTED_NAME}")
_GENERIC_SYMBOL = re.compile(rf"[{{ ]sym_name = ({STRING})")
_CUSTOM_SYMBOL = re.compile(rf"[\w$.]++(?: [a-z_]++)*+ @({STRING}|[\w$.-]++)")
_BUILTIN = ("module", "unrealized_conversion_cast")


class Op:
    """One operation: where it stands in the text, and what can be read from its own lines."""

    __slots__ = ("end", "labels", "lines", "name", "parent", "source", "start")

    def __init__(self, source: str, name: str, start: int, end: int, parent: "Op | None") -> None:
        self.source = source
        self.name = name
        self.start = start
        self.end = end
        self.parent = parent
        self.lines: list[str] | None = None  # for an op of several lines: all but its regions
        self.labels: list[str] | None = None  # for an op with regions: its blocks' first lines

    @property
    def text(self) -> str:
        """Return the op on one line, with its regions left empty."""
        return " ".join(self.lines) if self.lines else self.source[self.start : self.end]

    @property
    def location(self) -> str | None:
        """Return what stands inside the op's `loc(...)`."""
        return split_location(self.text)[1]

    @property
    def symbol(self) -> str | None:
        return symbol_in(self.text)

    @property
    def function(self) -> str | None:
        """The symbol name of the function or module that holds this op, or that this op is."""
        op: Op | None = self
        while op is not None:
            if op.labels is not None and (symbol := op.symbol):
                return symbol
            op = op.parent
        return None

    def value_types(self) -> list[str]:
        """List the types of the op's results, and then those of its blocks' arguments."""
        text = split_location(self.text)[0]
        if is_generic(text):
            types = _result_types(text)
        else:
            types = custom.result_types(self.name, text)
            types += custom.argument_types(text) if self.labels is not None else ()
        for label in self.labels or ():
            if (opening := label.find("(", 0, label.find(":"))) >= 0:
                for argument in split(label[opening + 1 : closing(label, opening)]):
                    types.append(split_location(argument.partition(": ")[2])[0])
        return types


class Ir:
    """The text of one dump, read as Latin-1 so that an index is also a byte offset."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def ops(self) -> list[Op]:
        """List every op, each before the ops in its regions."""
        return list(self.scan([(0, len(self.text))]))

    def scan(self, spans: Iterable[tuple[int, int]], enclosing: Op | None = None) -> Iterator[Op]:
        """Yield the ops in these spans of the text. An op's `end` is set once its regions close."""
        text = self.text
        latest: Op | None = None
        pattern = _GENERIC_LINE if is_generic(text) else _ANY_LINE
        for match in itertools.chain.from_iterable(pattern.finditer(text, *span) for span in spans):
            quoted, bare, rest = match.group(2, 3, 4)
            if quoted or bare:
                name = quoted or _qualified(bare)
                latest = Op(text, name, match.start(1), match.end(), enclosing)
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


def is_generic(text: str) -> bool:
    return _IS_GENERIC.match(text) is not None


def is_function(op_name: str) -> bool:
    return op_name.endswith("func")


def symbol_in(text: str) -> str | None:
    """Return the symbol name in an op's own text."""
    match = _CUSTOM_SYMBOL.match(text) or _GENERIC_SYMBOL.search(text)
    if match is None:
        return None
    return unquote(match.group(1)) if match.group(1)[0] == '"' else match.group(1)


def identify(text: str, start: int = 0, end: int | None = None) -> Key:
    """Return the name and the symbol of the op that a text, or a span of it, holds."""
    end = len(text) if end is None else end
    first = _ANY_LINE.match(text[start : _line_end(text, start, end)])
    assert first is not None
    symbol = symbol_in(first.group().lstrip())
    if symbol is None and first.group(2):  # before MLIR 17, it follows the regions
        symbol = symbol_in(text[max(text.rfind("\n", start, end), start) : end])
    return first.group(2) or _qualified(first.group(3) or ""), symbol


def _line_end(text: str, start: int, end: int) -> int:
    found = text.find("\n", start, end)
    return end if found < 0 else found


def _qualified(name: str) -> str:
    """Add the dialect that the printer left off an op's name, which is nearly always `func`."""
    if "." in name or not name:
        return name
    return f"builtin.{name}" if name in _BUILTIN else f"func.{name}"


def _result_types(text: str) -> list[str]:
    if not text.startswith("%"):
        return []
    arrow = next((index for index, token in outermost(text) if token == "->"), None)
    if arrow is None:
        return []
    results = text[arrow + 2 :].strip()
    return split(results[1:-1]) if results.startswith("(") else [results]


def _extend(op: Op, line: str, end: int) -> None:
    op.lines = op.lines or [op.text]
    op.lines.append(line)
    op.end = end


def _is_finished(op: Op) -> bool:
    """Whether the op's text already ends in its location, so that no later line is part of it."""
    last = op.lines[-1] if op.lines else op.text
    return last.endswith(")") and split_location(last)[1] is not None
