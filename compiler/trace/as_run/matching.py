"""Which op a dump shows. It tells its own name and symbol, but not where in the module it is."""

import math
from collections.abc import Iterator

from compiler.ir.locations import split_location
from compiler.ir.outline import Part, outline, plain_lines
from compiler.ir.scanner import Key
from compiler.trace.units import Unit

_MOST_COMPARED = 6


def find_unit(root: Unit, key: Key, text: str, latest: Unit | None) -> Unit | None:
    """The unit of that name which is most like `text`, near the `latest` one if possible."""
    found: list[Unit] = []
    for scope in (latest, *latest.ancestors()) if latest else ():
        if scope is not root and scope.running and (found := list(_named(scope, key))):
            break
    found = found or list(_named(root, key))
    if not found and key[1] is not None:
        # A conversion keeps the symbol, as from `func.func` to `llvm.func`.
        found = [unit for unit in root.latest.children if unit.key[1] == key[1]]
    if len(found) < 2:
        return next(iter(found), None)
    line_count = text.count("\n")
    found.sort(key=lambda unit: (unit is not latest, abs(unit.line_count - line_count), unit.ran))
    return max(found[:_MOST_COMPARED], key=lambda unit: likeness(unit, text))


def likeness(unit: Unit, text: str) -> float:
    known, new = set(plain_lines(unit.text_at(math.inf))), set(plain_lines(text))
    return len(known & new) / len(known | new)


def is_namesake(unit: Unit, text: str) -> bool:
    """Whether `text` is another op of the same name. An op keeps its location through passes."""
    old, new = (split_location(each[-4096:])[1] for each in (unit.latest.text(), text))
    if old and new and "unknown" not in (old, new):
        return old != new
    return likeness(unit, text) < 0.5


def parts_named(text: str, keys: set[Key], offset: int = 0, depth: int = 0) -> Iterator[Part]:
    """The outermost ops inside `text` that have one of these names."""
    for key, start, end in outline(text):
        if key in keys:
            yield Part(key, offset + start, offset + end)
        elif not key[0].endswith("func") and depth < 8:
            yield from parts_named(text[start:end], keys, offset + start, depth + 1)


def _named(scope: Unit, key: Key) -> Iterator[Unit]:
    if scope.key == key:
        yield scope
    containers = [] if scope.key[0].endswith("func") else [scope]
    while containers:
        container = containers.pop()
        yield from (child for child in container.latest.by_key.get(key, ()) if child.key == key)
        for name, children in container.latest.by_name.items():
            containers += [] if name.endswith("func") or len(container.path) > 8 else children
