"""Write a dump's aliases out, as local scope would have: each dump numbers them anew."""

import re

from compiler.ir.lexer import OPEN_STRING
from compiler.support.errors import PassblameError

# A definition goes on over indented lines, and over those that only close its brackets.
_DEFINITION = re.compile(r"^([#!][\w.$-]++) = (.*(?:\n(?: |[}\])]*+>).*)*+)\n?", re.MULTILINE)
_NEXT_USE = re.compile(rf'((?:[^"#!]++|{OPEN_STRING})*+)([#!][\w.$-]*+|\Z)')
_LINE_BREAK = re.compile(r"\n *")
# Aliases that build on each other can double in length at every step.
_LONGEST = 1 << 16
_DEEPEST = 200
_MOST_GROWTH = 256 << 20


def expand_aliases(text: str) -> str:
    definitions: dict[str, str] = {}

    def take(match: re.Match[str]) -> str:
        definitions.setdefault(match.group(1), match.group(2))
        return ""

    if not text.startswith(("#", "!")) and "\n#" not in text and "\n!" not in text:
        return text
    return _Expansion(definitions).of(_DEFINITION.sub(take, text), 0).strip("\n")


class _Expansion:
    def __init__(self, definitions: dict[str, str]) -> None:
        self._definitions = definitions
        self._values: dict[str, str] = {}
        self._growth = 0

    def of(self, text: str, depth: int) -> str:
        def replace(match: re.Match[str]) -> str:
            before, name = match.groups()
            value = self._values.get(name) or self._value(name, depth)
            self._growth += len(value)
            if self._growth > _MOST_GROWTH:
                raise PassblameError("the aliases of one dump stand for more than 256 MiB of text.")
            return before + value

        return _NEXT_USE.sub(replace, text) if "#" in text or "!" in text else text

    def _value(self, name: str, depth: int) -> str:
        definition = self._definitions.get(name)
        if definition is None or depth > _DEEPEST:
            return name
        self._values[name] = name  # ends a cycle
        if "\n" in definition:
            definition = _LINE_BREAK.sub("", definition)
        value = self.of(definition[4:-1] if definition[:4] == "loc(" else definition, depth + 1)
        if len(value) <= _LONGEST:
            self._values[name] = value
        return self._values[name]
