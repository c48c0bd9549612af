"""A pipeline that the compiler has told, as a constraint on where each dump can belong.

Headers carry a pass's name, never its position. So this mirrors the pass manager: every unit takes
the passes that are nested on it, one after another. A dump that has no place, or a place that gets
no dump, raises `LostDumps`, because a lost dump would be a false clean.
"""

import re
from collections.abc import Iterator, Sequence

from compiler.commands.pipeline import ANY_OP, PipelinePass, is_flat
from compiler.dumps.events import Dump, Dumping, LostDumps, UnexpectedDump
from compiler.ir.scanner import Key, identify
from compiler.watch.tracker.timeline import Timeline
from compiler.watch.tracker.units import Unit

_RUNS_PASSES = re.compile(r"^[^{]*(?:pipeline|adaptor|fixed-point)|pipelines?=(?!\{\})[^\s}]")


def require_placeable(passes: Sequence[PipelinePass], dumping: Dumping) -> None:
    """Raise `LostDumps` if this kind of dump cannot show where in this pipeline each belongs."""
    if not dumping.has_ir and not is_flat(passes):
        raise LostDumps("headers alone do not tell where in the pipeline they are")
    if dumping.in_files and any(ANY_OP in each.anchors[1:] for each in passes):
        raise LostDumps("the pipeline does not say which ops its passes run on")
    if dumping.in_files and any(each.name in each.options for each in passes):
        raise LostDumps("a pass may run itself, which only the stream can tell from its end")
    if dumping is Dumping.CHANGES:
        is_alike = len({(each.name, each.anchors) for each in passes}) == len(set(passes))
        if not is_alike or any(_RUNS_PASSES.search(each.name + each.options) for each in passes):
            raise LostDumps("dumps of changes alone would not tell their positions")


class KnownPipeline:
    def __init__(
        self, passes: Sequence[PipelinePass], timeline: Timeline, dumping: Dumping
    ) -> None:
        self.passes = passes
        self.last_position = 0  # of the last dump
        self._timeline = timeline
        self._root = timeline.root
        self._dumping = dumping
        self._paths = [each.anchors[1:] for each in passes]
        self._distinct_paths = set(self._paths)
        self._saw_inner = False
        self._latest_outer: tuple[tuple[str, ...], str] | None = None  # that ran others

    def unit_of(self, dump: Dump, latest: Unit | None) -> Unit | None:
        """Return the op that a dump shows. None if its pass ran inside another pass."""
        if dump.folders is not None:
            return self._unit_in_folders(dump.folders, dump.pass_name)
        if dump.is_before:
            return self._unit_that_starts(dump)
        if not latest or not latest.running or not self._is_at(latest.running[-1], dump.pass_name):
            raise LostDumps(f"no dump came before {dump.pass_name}")
        return latest

    def place(self, unit: Unit, pass_name: str) -> int:
        position = self.next_position(unit, pass_name)
        if position is None:
            raise UnexpectedDump(f"the pipeline has no place for a run of {pass_name}")
        if unit is self._root:
            self.require_dumps_through(position - 1)
        self.last_position = position
        return position

    def require_dumps_through(self, last: int) -> None:
        """Raise `LostDumps` if any pass up to position `last` is missing a dump."""
        for position in range(self._timeline.settled + 1, last + 1):
            if self._dumping.shows_every_pass and self.is_complete(position) is False:
                raise LostDumps(f"no dump shows pass {position}, {self.passes[position - 1].name}")

    def is_certain(self, position: int) -> bool:
        """Whether the dumps assigned to passes up to this position can no longer be reassigned."""
        return True

    def catch_up(self) -> int:
        """Called when no earlier dump can come. Returns the last pass that may be complete."""
        return 0

    def _unit_that_starts(self, dump: Dump) -> Unit:
        key, root, has_module = identify(dump.text), self._root, self._dumping.has_ir
        if not has_module and key[0] == self.passes[0].anchors[0]:
            return root
        for unit in sorted(self._find(root, key), key=lambda each: each.execution_order):
            if self.next_position(unit, dump.pass_name):
                return unit
        if root.latest.by_key.get(key) or (has_module and not self.last_position):
            raise UnexpectedDump(f"the pipeline has no place for a run of {dump.pass_name}")
        # A function pass is not meant to add a function beside its own, but some do.
        unit = self._timeline.adopt(key, dump.text if has_module else "")
        unit.ran = self.group_start(self.last_position) - 1 if has_module else 0
        return unit

    def _unit_in_folders(self, folders: tuple[str, ...], pass_name: str) -> Unit | None:
        units, is_shared = self._root.in_folders(folders)
        if not units or not self.next_position(units[0], pass_name):
            if self._latest_outer == (folders, pass_name):
                raise LostDumps("a pass has run itself")
            self._saw_inner = True
            return None
        if is_shared:
            raise LostDumps("ops of the same name overwrite each other's dumps")
        self._latest_outer = (folders, pass_name) if self._saw_inner else None
        self._saw_inner = False
        return units[0]

    def _is_at(self, position: int, pass_name: str) -> bool:
        return self.passes[position - 1].name in (pass_name, f"unknown<{pass_name}>")

    def skip_to(self, unit: Unit, position: int) -> None:
        """Mark every pass as run that precedes the pass at `position` on this op."""
        root, path = self._root, [unit, *unit.ancestors()]
        root.ran = max(root.ran, self.group_start(position) - 1)
        last = position
        while last < len(self.passes) and self._paths[last]:
            last += 1
        for sibling in root.latest.children if path[1:] else ():
            if sibling is path[-2]:
                break
            sibling.ran = max(sibling.ran, last)

    def stop_at(self, key: Key, position: int) -> Unit:
        """Record that the run stopped in the pass at `position` on op `key`. Return that op."""
        units = list(self._find(self._root, key)) if self._paths[position - 1] else [self._root]
        if len(units) != 1:
            raise LostDumps("the name of the op that a pass failed on does not tell which it is")
        self.skip_to(units[0], position)
        units[0].ran = position - 1
        return units[0]

    @property
    def is_idle(self) -> bool:
        """Whether no pass has run, because the module has no op that any pass is nested on."""
        units = (unit for path in self._distinct_paths for unit in _units_at(self._root, path))
        return not self.last_position and not any(units)

    def next_position(self, unit: Unit, pass_name: str | None = None) -> int | None:
        """Return the position of the next pass to run on this op. None if its parent's is next."""
        for index in range(unit.cursor, len(self.passes)):
            path = self._paths[index]
            if not _covers(path, unit.path):
                continue
            is_own = len(path) == len(unit.path)
            # A pipeline on `any` passes over the ops that one of its passes cannot take.
            is_optional = ANY_OP in path
            if is_own and (self._is_at(index + 1, pass_name) if pass_name else not is_optional):
                return index + 1
            if not is_optional:
                return None
        return None

    def pending(self) -> Iterator[tuple[Unit, int]]:
        """Yield each op with a pass still to run, and that pass's position, in running order."""
        for unit in self._visit(self._root):
            if position := self.next_position(unit):
                yield unit, position

    def is_complete(self, position: int) -> bool | None:
        """Whether the pass at `position` has run on all its ops. None if those are not known."""
        path = self._paths[position - 1]
        if ANY_OP in path:
            return None
        return all(unit.cursor >= position for unit in _units_at(self._root, path))

    def group_start(self, position: int) -> int:
        """Return the position at which the run of nested passes that includes this one starts."""
        while position > 1 and self._paths[position - 1] and self._paths[position - 2]:
            position -= 1
        return position

    def _has_nested_passes(self, unit: Unit) -> bool:
        depth = len(unit.path)
        return any(len(p) > depth and _covers(p[:depth], unit.path) for p in self._distinct_paths)

    def _visit(self, unit: Unit) -> Iterator[Unit]:
        if self._has_nested_passes(unit):
            for child in unit.latest.children:
                yield from self._visit(child)
        yield unit

    def _find(self, unit: Unit, key: Key) -> Iterator[Unit]:
        if unit is self._root and unit.key == key:
            yield unit
        if not self._has_nested_passes(unit):
            return
        yield from (child for child in unit.latest.by_key.get(key, ()) if child.key == key)
        for children in unit.latest.by_name.values():
            if self._has_nested_passes(children[0]):
                for child in children:
                    yield from self._find(child, key)


def _units_at(unit: Unit, path: Sequence[str]) -> Iterator[Unit]:
    """Yield the ops nested in `unit` along a path of op names, in reverse order."""
    if not path:
        yield unit
        return
    for child in reversed(unit.latest.by_name.get(path[0], ())):
        yield from _units_at(child, path[1:])


def _covers(anchors: Sequence[str], path: Sequence[str]) -> bool:
    """Whether a pass nested on `anchors` runs on the op at `path`, or on an op around it."""
    pairs = zip(anchors, path, strict=False)
    return len(anchors) <= len(path) and all(anchor in (ANY_OP, name) for anchor, name in pairs)
