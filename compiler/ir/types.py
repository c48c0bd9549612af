"""The shapes of types."""

import re
from collections.abc import Iterator

from compiler.ir.lexer import OPEN_STRING, closing, split

_LONGEST_SHAPE, _DEEPEST = 1000, 16
_DIMENSIONS = r"(?:(?:\d+|\?|\[\d+\])x)"
_BUILTIN_NAME = re.compile(r"(?:\w*x)?(?:tensor|memref|vector)<")
_BUILTIN = re.compile(rf"(?:tensor|memref|vector)< *+({_DIMENSIONS}*+)(?!\*)")
# A dialect's type is shaped if it begins as the builtin ones do. Asking for an element type
# keeps a hex literal such as `!d.mask<0xFF>` out.
_ELEMENT = r"(?:[su]?i\d+|[bt]?f\d+(?:E\d\w*)?|index|complex|vector)\b|!"
_DIALECT = re.compile(rf"![\w.$]+< *+({_DIMENSIONS}++)(?:{_ELEMENT})")
# As in `!torch.vtensor<[0,8],f32>`. The name keeps other lists, such as a permutation, out.
_LISTED = re.compile(
    r"!?[\w.$]*(?i:tensor|memref|vector|buffer|array)\w*<"
    rf"\[((?:(?:-?\d++|\?)(?:, ?)?)*+)\], ?(?:unk|{_ELEMENT})"
)
# The start of an attribute, which holds no value's shape; or of a type.
_PART = re.compile(
    rf"{OPEN_STRING}|(?P<attribute>#[\w.$]++<|\{{|\bdense<[^<>]*+> : \w++<)|(?<![\w.$])!?[\w.$]++<"
)


def shape(type_text: str) -> list[str] | None:
    """Return the dimensions of a ranked shaped type, such as `["4", "?"]`, or else None."""
    if match := _BUILTIN.match(type_text) or _DIALECT.match(type_text):
        return [dimension.strip("[]") for dimension in match.group(1).split("x")[:-1]]
    listed = _LISTED.match(type_text)
    return re.findall(r"[^, ]+", listed.group(1)) if listed else None


def shapes(type_text: str, depth: int = 0) -> Iterator[list[str]]:
    """Yield the type's own shape, and those of the types inside it."""
    index = 0
    while part := _PART.search(type_text, index):
        index = part.end()
        if part.group("attribute"):
            index = closing(type_text, index - 1) + 1 or len(type_text)
        elif not part.group().startswith('"'):
            inner = type_text[part.start() : index + _LONGEST_SHAPE]
            # A dialect leaves its own prefix off the types inside its types.
            if (found := shape(inner) or shape(f"!{inner}")) is not None:
                yield found
            if _BUILTIN_NAME.fullmatch(part.group()) and depth < _DEEPEST:
                # What follows the element type is an attribute, even if it is spelled as a type.
                end = max(closing(type_text, index - 1), index)
                yield from shapes("".join(split(type_text[index:end])[:1]), depth + 1)
                index = end
