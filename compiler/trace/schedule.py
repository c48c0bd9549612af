"""Where in the pipeline a dump belongs. Headers carry a pass's name, never its position."""

from collections.abc import Iterator, Sequence

from compiler.dumps.header import LostDumps
from compiler.ir.scanner import Key
from compiler.pipeline import ANY_OP, Leaf
from compiler.trace.units import Unit


class Schedule:
    """Mirrors the pass manager: every unit takes the leaves nested on it, one after another."""

    def __init__(self, leaves: Sequence[Leaf], root: Unit) -> None:
        self.leaves = leaves
        self._root = root
        self._paths = [leaf.anchors[1:] for leaf in leaves]
        self._distinct_paths = set(self._paths)

    def place_by_key(self, key: Key, pass_name: str) -> tuple[Unit, int] | None:
        """The unit and position of a pass that starts on an op with this name and symbol."""
        for unit in sorted(self._find(self._root, key), key=lambda each: each.execution_order):
            if position := self.next_position(unit, pass_name):
                return unit, position
        return None

    def place_by_folders(self, folders: Sequence[str], pass_name: str) -> tuple[Unit, int] | None:
        """The same for a file in a tree. None for a pass that ran inside another."""
        units, is_shared = self._root.in_folders(folders)
        position = self.next_position(units[0], pass_name) if units else None
        if position and is_shared:
            raise LostDumps("ops of the same name overwrite each other's dumps")
        return (units[0], position) if position else None

    def place_change(self, folders: Sequence[str], pass_name: str) -> tuple[Unit, int]:
        """The same where passes that change nothing leave no file."""
        units, is_shared = self._root.in_folders(folders)
        for unit in () if is_shared else units:
            for index in range(unit.floor, len(self.leaves)):
                if self._paths[index] == unit.path and _is_named(self.leaves[index], pass_name):
                    unit.begin(index + 1)
                    return unit, index + 1
        raise LostDumps(f"the pipeline has no sure place for a run of {pass_name}")

    def skip_to(self, unit: Unit, position: int) -> None:
        """The unit has come to this pass, so all that the pass manager runs before it has run."""
        root, path = self._root, [unit, *unit.ancestors()]
        root.ran = max(root.ran, self.group_start(position) - 1)
        last = position
        while last < len(self.leaves) and self._paths[last]:
            last += 1
        for sibling in root.latest.children if path[1:] else ():
            if sibling is path[-2]:
                break
            sibling.ran = max(sibling.ran, last)

    def stop_at(self, key: Key, position: int) -> Unit:
        """The run has ended in this pass, on the op of this name."""
        units = list(self._find(self._root, key)) if self._paths[position - 1] else [self._root]
        if len(units) != 1:
            raise LostDumps("the name of the op that a pass failed on does not tell which it is")
        self.skip_to(units[0], position)
        units[0].ran = position - 1
        return units[0]

    @property
    def has_work(self) -> bool:
        """Whether the module has any op that a pass is meant for."""
        return any(any(_units_at(self._root, path)) for path in self._distinct_paths)

    def next_position(self, unit: Unit, pass_name: str | None = None) -> int | None:
        """The position of the unit's next pass, unless an op around it has its turn first."""
        for index in range(unit.cursor, len(self.leaves)):
            path = self._paths[index]
            if not _covers(path, unit.path):
                continue
            is_own = len(path) == len(unit.path)
            # A pipeline on `any` passes over the ops that one of its passes cannot take.
            is_optional = ANY_OP in path
            if is_own and (
                _is_named(self.leaves[index], pass_name) if pass_name else not is_optional
            ):
                return index + 1
            if not is_optional:
                return None
        return None

    def pending(self) -> Iterator[tuple[Unit, int]]:
        """The units that wait for a pass, in the order in which they would get it."""
        for unit in self._visit(self._root):
            if position := self.next_position(unit):
                yield unit, position

    def is_complete(self, position: int) -> bool | None:
        """Whether the pass has run on all its units. None where nothing says which those are."""
        path = self._paths[position - 1]
        if ANY_OP in path:
            return None
        return all(unit.cursor >= position for unit in _units_at(self._root, path))

    def group_start(self, position: int) -> int:
        """The first position of the stretch of nested passes that holds `position`."""
        while position > 1 and self._paths[position - 1] and self._paths[position - 2]:
            position -= 1
        return position

    def _has_nested_leaves(self, unit: Unit) -> bool:
        depth = len(unit.path)
        return any(len(p) > depth and _covers(p[:depth], unit.path) for p in self._distinct_paths)

    def _visit(self, unit: Unit) -> Iterator[Unit]:
        if self._has_nested_leaves(unit):
            for child in unit.latest.children:
                yield from self._visit(child)
        yield unit

    def _find(self, unit: Unit, key: Key) -> Iterator[Unit]:
        if unit is self._root and unit.key == key:
            yield unit
        if not self._has_nested_leaves(unit):
            return
        yield from (child for child in unit.latest.by_key.get(key, ()) if child.key == key)
        for children in unit.latest.by_name.values():
            if self._has_nested_leaves(children[0]):
                for child in children:
                    yield from self._find(child, key)


def _units_at(unit: Unit, path: Sequence[str]) -> Iterator[Unit]:
    """The last unit comes first: it is the likeliest to lag."""
    if not path:
        yield unit
        return
    for child in reversed(unit.latest.by_name.get(path[0], ())):
        yield from _units_at(child, path[1:])


def _covers(anchors: Sequence[str], path: Sequence[str]) -> bool:
    """Whether a pass on `anchors` runs on the unit at `path`, or on one around it."""
    pairs = zip(anchors, path, strict=False)
    return len(anchors) <= len(path) and all(anchor in (ANY_OP, name) for anchor, name in pairs)


def _is_named(leaf: Leaf, pass_name: str) -> bool:
    return leaf.name in (pass_name, f"unknown<{pass_name}>")
