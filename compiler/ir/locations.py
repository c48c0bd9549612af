"""Locations: finding one at the end of an op, and reading the names in it."""

import re

from compiler.ir.lexer import OPEN_STRING, STRING, closing, split, unquote

_FLAT = re.compile(rf' loc\((?:{STRING}|[^"()]++)*+\)')
_FILE = rf"{STRING}:\d+(?::\d+)?(?: to \d*:\d+)?"
_ANONYMOUS = re.compile(rf"unknown|{_FILE}")
_PART = re.compile(rf"{_FILE}|{OPEN_STRING}|fused<")
_NAMED = re.compile(rf" loc\((?!unknown\)|{STRING}:\d)")
_NAME = re.compile(STRING)
_METADATA_TYPE = re.compile(rf"\btype = ({STRING})")
_CALLSITE_TOKEN = re.compile(rf"{OPEN_STRING}|[()\[\]]| at ")


def split_location(text: str) -> tuple[str, str | None]:
    """Split an op's text from what its trailing `loc(...)` holds, if it has one."""
    start = text.rfind(" loc(") if text.endswith(")") else -1
    if start >= 0 and _FLAT.fullmatch(text, start):
        return text[:start], text[start + 5 : -1]
    if start >= 0:
        start = _last_opening(text) - 4
    if start >= 0 and text.startswith(" loc(", start):
        return text[:start], text[start + 5 : -1]
    return text, None


def _last_opening(text: str) -> int:
    """Find the parenthesis that the text's last character closes."""
    opened, last = [], -1
    for match in _CALLSITE_TOKEN.finditer(text):
        if match.group() == "(":
            opened.append(match.start())
        elif match.group() == ")":
            last = opened.pop() if opened else -1
    return last


def is_anonymous(location: str) -> bool:
    """Whether the location is unknown, or a bare position in a file."""
    return _ANONYMOUS.fullmatch(location) is not None


def has_named_location(ir: str) -> bool:
    """Whether any location in this IR is more than a file position."""
    return _NAMED.search(ir) is not None


def trail(location: str) -> list[str]:
    """List the names and file positions in a location, in order, without fused metadata."""
    parts, index = [], 0
    while match := _PART.search(location, index):
        if match.group() == "fused<":
            index = closing(location, match.end() - 1) + 1 or len(location)
            continue
        name, _, position = match.group().rpartition('"')
        parts.append(unquote(name + '"') + position)
        index = match.end()
    return parts


def flat_name(location: str) -> str:
    """Flatten a location to one name, `first?t_Type/second`, as Intel's NPU compiler does."""
    parts, kind = _flatten(location, depth=0)
    rest = ([f"t_{kind}"] if kind else []) + parts[1:]
    return "".join(parts[:1]) + ("?" + "/".join(rest) if rest else "")


def _flatten(location: str, depth: int) -> tuple[list[str], str | None]:
    """Return the names in a location, and the `type` in its `fused<...>` metadata, if any."""
    if depth > 200:
        return [location], None
    if location.startswith("callsite("):
        callee, caller = (_flatten(side, depth + 1) for side in _call_sides(location[9:-1]))
        return caller[0] + callee[0], callee[1]
    if location.startswith("fused"):
        return _flatten_fused(location, depth)
    name = _NAME.match(location)
    if name is None or is_anonymous(location):
        return [""], None
    return [unquote(name.group())], None


def _flatten_fused(location: str, depth: int) -> tuple[list[str], str | None]:
    start, kind = 5, None
    if location.startswith("fused<"):
        start = closing(location, 5) + 1
        if location[5:start] != "<{}>":
            found = _METADATA_TYPE.search(location, 0, start)
            kind = unquote(found.group(1)) if found else ""
    parts: list[str] = []
    seen_fused = False
    for child in split(location[start + 1 : -1]):
        if child.startswith("fused"):
            if seen_fused:
                continue
            seen_fused = True
        child_parts, child_kind = _flatten(child, depth + 1)
        parts += child_parts
        kind = child_kind if kind is None else kind
    return parts, kind


def _call_sides(inside: str) -> tuple[str, str]:
    depth = 0
    for match in _CALLSITE_TOKEN.finditer(inside):
        token = match.group()
        if token == " at " and depth == 0:
            return inside[: match.start()], inside[match.end() :]
        depth += (token in ("(", "[")) - (token in (")", "]"))
    return inside, "unknown"
