"""The values of an op in custom form, as far as its text tells without knowing the dialect.

A type that is taken for a result's may be an operand's. Some value has it either way, so a count
can be too high, but is never above zero without cause.
"""

import re
from collections.abc import Iterator

from compiler.ir.lexer import OPEN_STRING, closing, outermost, split

_RESULTS = re.compile(r'(%[^="]*+)= [\w$.]++ ?')
_TYPE_NAME = re.compile(r" *+([!\w][\w.$]*+)")
_ARGUMENT = re.compile(rf"{OPEN_STRING}|(%[\w$.-]++: )")
_SHAPED = ("tensor<", "memref<", "vector<")
# These name only their operand's type.
_READERS = (".dim", ".load", ".extract", ".rank")


def result_types(name: str, text: str) -> list[str]:
    """Guess the result types of an op in custom form, from its text without the location."""
    head = _RESULTS.match(text)
    if head is None:
        return []
    if text.startswith(_SHAPED, head.end()):
        return [_type_at(text, head.end())]
    # As in `: !d.buffer = dense<...> : vector<4xi8>`, where the last type is an attribute's.
    typed, equals, _ = text.partition(" = dense")
    if equals and any(token == ":" for _, token in outermost(typed, head.end())):
        text = typed
    last = {token: index for index, token in outermost(text, head.end())}
    if "->" in last:
        rest = text[last["->"] + 2 :].lstrip()
        listed = rest[1 : closing(rest, 0)] if rest.startswith("(") else rest
        return [_type_at(part, 0) for part in split(listed)]
    if ":" not in last:
        return []
    section = text[last[":"] + 1 :]
    for word in (" to ", " into "):
        section = section.rpartition(word)[2]
    if name.endswith(_READERS) and " from " not in section:
        return []
    return [_type_at(part, 0) for part in split(section)[-_count(head.group(1)) :]]


def argument_types(text: str) -> Iterator[str]:
    """Yield the types of the block arguments in an op's own line, such as a function's."""
    index = 0
    while match := _ARGUMENT.search(text, index):
        index = match.end()
        if match.group(1):
            yield (type_ := _type_at(text, index))
            index += len(type_)


def _count(results: str) -> int:
    sizes = (result.partition(":")[2].strip() for result in results.split(","))
    return sum(int(size) if size.isdecimal() and len(size) < 6 else 1 for size in sizes)


def _type_at(text: str, start: int) -> str:
    name = _TYPE_NAME.match(text, start)
    if name is None:
        return ""
    end = name.end()
    if text.startswith("<", end):
        end = closing(text, end) + 1 or len(text)
    return text[name.start(1) : end]
