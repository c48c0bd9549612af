"""The shapes of types."""

import re

_DIMENSIONS = r"(?:(?:\d+|\?|\[\d+\])x)"
_BUILTIN = re.compile(rf"(?:tensor|memref|vector)< *+({_DIMENSIONS}*+)(?!\*)")
# A dialect's type is shaped if it begins as the builtin ones do. Asking for an element type
# keeps a hex literal such as `!d.mask<0xFF>` out.
_ELEMENT = r"(?:[su]?i\d+|[bt]?f\d+(?:E\d\w*)?|index|complex|vector)\b|!"
_DIALECT = re.compile(rf"![\w.$]+< *+({_DIMENSIONS}++)(?:{_ELEMENT})")


def shape(type_text: str) -> list[str] | None:
    """The dimensions of a ranked shaped type, such as `["4", "?"]`. None for any other type."""
    match = _BUILTIN.match(type_text) or _DIALECT.match(type_text)
    if match is None:
        return None
    return [dimension.strip("[]") for dimension in match.group(1).split("x")[:-1]]
