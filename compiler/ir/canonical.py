"""IR without what makes no difference to it: locations, and the names of values and blocks."""

import itertools
import re

from compiler.ir.lexer import OPEN_STRING, STRING, closing

_NAME = re.compile(rf"{OPEN_STRING}|([%^])[\w$.-]++")
_LOCATION = re.compile(rf'{OPEN_STRING}| loc\((?:(?:{STRING}|[^"()]++)*+(\)))?')
_LOCATION_ALIAS = re.compile(r"^#loc\d*+ = .*+\n?", re.MULTILINE)
# What follows a name where it is given to a result, a loop's variable or a block's argument.
_DEFINES = re.compile(r"(?::\d++)?+(?:, %[\w$.-]++(?::\d++)?+){0,32}+ = |: ")
# Releases differ in how many spaces they print.
_LAYOUT = re.compile(
    rf"({OPEN_STRING})|^ ++|(?:(?<! ) ++)?// (?:pred: |\d++ preds: ).*+| (?= )", re.MULTILINE
)


def canonical(text: str, keeps_locations: bool = False) -> str:
    """Normalise IR for comparison: renumber values and blocks, and drop layout and locations."""
    if not keeps_locations:  # first, since one can stand between a loop's variable and its `=`
        text = without_locations(_LOCATION_ALIAS.sub("", text))
    text = _LAYOUT.sub(lambda it: it[1] or "", text).strip()
    numbers: dict[str, int] = {}
    used_early: set[str] = set()
    serial = itertools.count()

    def numbered(token: re.Match[str]) -> str:
        name, sigil = token.group(0, 1)
        if not sigil:
            return name
        defines = _DEFINES.match(text, token.end()) is not None
        # Regions side by side use the same names for other values.
        if name not in numbers or (defines and name not in used_early):
            numbers[name] = next(serial)
            if not defines:
                used_early.add(name)
        elif defines:
            used_early.remove(name)
        return f"{sigil}{numbers[name]}"

    return _NAME.sub(numbered, text)


def without_locations(text: str) -> str:
    if " loc(" not in text:
        return text
    pieces, index = [], 0
    while token := _LOCATION.search(text, index):
        is_location = token.group().startswith(" loc(")
        pieces.append(text[index : token.start() if is_location else token.end()])
        is_open = is_location and not token.group(1)
        index = closing(text, token.start() + 4) + 1 or len(text) if is_open else token.end()
    return "".join([*pieces, text[index:]])
