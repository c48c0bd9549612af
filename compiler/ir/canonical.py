"""IR without what makes no difference to it: locations, and the names of values and blocks."""

import itertools
import re

from compiler.ir.lexer import STRING, closing

_TOKEN = re.compile(rf'{STRING}|(%|\^)[\w$.-]++| loc\((?:(?:{STRING}|[^"()]++)*+(\)))?| (?= )')
# What follows a name where it is given to a result, a loop's variable or a block's argument.
_DEFINES = re.compile(r"(?::\d++)?+(?:, %[\w$.-]++(?::\d++)?+){0,32}+ = |: ")
_UNSEEN = re.compile(r"^ ++|^#loc\d*+ = .*+\n?| *+// (?:pred: |\d++ preds: ).*+", re.MULTILINE)


def canonical(text: str, keeps_locations: bool = False) -> str:
    """Names are numbered in order, so a value that takes another's place is still a change."""
    text = _UNSEEN.sub(lambda it: it[0] * (keeps_locations and it[0][0] == "#"), text)
    numbers: dict[str, int] = {}
    used_early: set[str] = set()
    serial, pieces, index = itertools.count(), [], 0
    while token := _TOKEN.search(text, index):
        name, end = token.group(), token.end()
        pieces.append(text[index : token.start()])
        if token.group(1):
            defines = _DEFINES.match(text, end) is not None
            # Regions side by side use the same names for other values.
            if name not in numbers or (defines and name not in used_early):
                numbers[name] = next(serial)
                used_early |= set() if defines else {name}
            elif defines:
                used_early.remove(name)
            pieces.append(f"{name[0]}{numbers[name]}")
        elif name == " ":  # releases differ in how many they print
            pass
        elif name[0] == '"' or keeps_locations:
            pieces.append(name)
        elif not token.group(2):
            end = closing(text, end - 1) + 1 or len(text)
        index = end
    return "".join([*pieces, text[index:]]).strip()


def without_locations(line: str) -> str:
    pieces, index = [], 0
    while " loc(" in line and (token := _TOKEN.search(line, index)):
        is_location = token.group().startswith(" loc(")
        pieces.append(line[index : token.start() if is_location else token.end()])
        is_open = is_location and not token.group(2)
        index = closing(line, token.end() - 1) + 1 or len(line) if is_open else token.end()
    return "".join([*pieces, line[index:]])
