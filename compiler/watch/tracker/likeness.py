"""Which op a dump shows. It tells its own name and symbol, but not where in the module it is."""

import itertools
import math
from collections.abc import Iterator

from compiler.commands.pipeline import MODULE_OP
from compiler.ir.locations import split_location
from compiler.ir.outline import Part, outline, plain_lines
from compiler.ir.scanner import Key, identify, is_function
from compiler.watch.tracker.units import Unit

_MOST_COMPARED = 6


def find_unit(root: Unit, key: Key, text: str, latest: Unit | None) -> Unit | None:
    """Find the known op with this name and symbol whose IR is most like `text`."""
    found: list[Unit] = []
    for scope in (latest, *latest.ancestors()) if latest else ():
        if scope is not root and scope.running and (found := list(_named(scope, key))):
            break
    found = found or list(_named(root, key))
    if len(found) < 2:
        return next(iter(found), None)
    line_count = text.count("\n")
    found.sort(key=lambda unit: (unit is not latest, abs(unit.line_count - line_count), unit.ran))
    return max(found[:_MOST_COMPARED], key=lambda unit: likeness(unit, text))


def find_by_content(root: Unit, key: Key, text: str) -> Unit | None:
    """Find which nested module a dump shows, by a uniquely named function inside it."""
    for inner in itertools.islice(_functions(text), _MOST_COMPARED):
        found = list(_named(root, inner))
        around = [each for each in found[0].ancestors() if each.key == key] if found else []
        if len(found) == 1 and around:
            return around[-1] if any(parts_named(text, {key})) else around[0]
    return None


def is_another_module(root: Unit, text: str) -> bool:
    """Whether a dumped module has functions, and shares none with the module being tracked."""
    own = {key for key in root.latest.by_key if is_function(key[0])}
    symbols = {key[1] for key in _functions(text)}
    return bool(own and symbols) and symbols.isdisjoint(key[1] for key in own)


def starts_over(root: Unit, first: str, text: str) -> bool:
    """Whether a dumped module is a new input, and not a later state of the `first` dump's."""
    if identify(text)[0] != MODULE_OP or identify(first)[0] != MODULE_OP:
        return False
    own, symbols = ({key[1] for key in _functions(each)} for each in (root.latest.text(), text))
    if own and symbols and symbols.isdisjoint(own):
        return symbols.isdisjoint(key[1] for key in _functions(first))
    return likeness(root, text) < 0.5 < _likeness(first, text)


def _functions(text: str, depth: int = 0) -> Iterator[Key]:
    for key, start, end in outline(text):
        if is_function(key[0]):
            yield key
        elif depth < 8:
            yield from _functions(text[start:end], depth + 1)


def likeness(unit: Unit, text: str) -> float:
    return _likeness(unit.text_at(math.inf), text)


def _likeness(one: str, other: str) -> float:
    known, new = set(plain_lines(one)), set(plain_lines(other))
    return len(known & new) / len(known | new)


def is_other_op(unit: Unit, text: str, is_before: bool) -> bool:
    """Whether a dump shows a different op than `unit`, though both have the same name."""
    old, new = (split_location(each[-4096:])[1] for each in (unit.latest.text(), text))
    if old and new and "unknown" not in (old, new):
        return old != new
    # A log that leaves passes out looks the same. Before a pass, that reading blames none.
    return not is_before and likeness(unit, text) < 0.5


def parts_named(text: str, keys: set[Key], offset: int = 0, depth: int = 0) -> Iterator[Part]:
    """Yield the spans of the outermost ops in `text` whose name and symbol are in `keys`."""
    for key, start, end in outline(text):
        if key in keys:
            yield Part(key, offset + start, offset + end)
        elif not is_function(key[0]) and depth < 8:
            yield from parts_named(text[start:end], keys, offset + start, depth + 1)


def _named(scope: Unit, key: Key) -> Iterator[Unit]:
    if scope.key == key:
        yield scope
    containers = [] if is_function(scope.key[0]) else [scope]
    while containers:
        container = containers.pop()
        for name, children in container.latest.by_name.items():
            # A conversion keeps a function's symbol, as from `func.func` to `llvm.func`.
            if name == key[0] or (is_function(name) and is_function(key[0])):
                found = container.latest.by_key.get((name, key[1]), ())
                yield from (child for child in found if child.key == (name, key[1]))
            containers += [] if is_function(name) or len(container.path) > 8 else children
