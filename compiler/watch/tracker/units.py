"""The module as a tree of the ops that passes run on, each with its recent versions on disk.

Nested passes run function by function, so no dump shows the whole module between two of them.
This tree can put that module together.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from compiler.checks.base import Tally
from compiler.dumps.tree import folder_name
from compiler.ir.outline import indented, outline
from compiler.ir.scanner import Key, identify
from compiler.support.text import Span

_serial = itertools.count()
Name = TypeVar("Name")


class Version:
    """A unit's text after the pass at `position`: a file, or a span of its parent's."""

    def __init__(self, unit: "Unit", position: int, file: Path, span: Span, owned: bool) -> None:
        self.unit = unit
        self.position = position
        self._file = file
        self._span = span
        self._owned = owned

    def text(self) -> str:
        with self._file.open("rb") as stream:
            stream.seek(self._span[0])
            return stream.read(self._span[1] - self._span[0]).decode("latin-1")

    @cached_property
    def children(self) -> list["Unit"]:
        text, children = self.text(), []
        for key, start, end in outline(text):
            child = Unit(key, self.unit, (start, end))
            span = (self._span[0] + start, self._span[0] + end)
            child.versions.append(Version(child, -1, self._file, span, owned=False))
            child.line_count = text.count("\n", start, end)
            children.append(child)
        return children

    @cached_property
    def by_key(self) -> dict[Key, list["Unit"]]:
        return _grouped(self.children, lambda key: key)

    @cached_property
    def by_folder(self) -> dict[str, list["Unit"]]:
        return _grouped(self.children, lambda key: folder_name(*key))

    @cached_property
    def by_name(self) -> dict[str, list["Unit"]]:
        return _grouped(self.children, lambda key: key[0])

    @property
    def known_children(self) -> list["Unit"]:
        """The inner ops, if they were ever looked at. If not, none of them can have changed."""
        return self.children if "children" in self.__dict__ else []

    def add_child(self, child: "Unit") -> None:
        self.by_key.setdefault(child.key, []).append(child)
        self.by_name.setdefault(child.key[0], []).append(child)
        self.by_folder.setdefault(folder_name(*child.key), []).append(child)
        self.children.append(child)

    def discard(self) -> None:
        for child in self.known_children:
            for version in child.versions:
                version.discard()
        if self._owned:
            self._file.unlink()
        # Units and versions point at each other; don't wait for the garbage collector.
        self.__dict__.clear()


class Unit:
    """An op that passes run on: the module, a function, a nested module."""

    def __init__(self, key: Key, parent: "Unit | None", span: Span | None) -> None:
        self.key = key
        self.parent = parent
        self.span = span  # in the parent's text; None for an op that no dump of the parent shows
        self.path: tuple[str, ...] = (*parent.path, key[0]) if parent else ()
        self.versions: list[Version] = []
        self.ran = 0  # the last position that ran on this very unit
        self.ran_inside = 0  # the last that ran on a unit inside it
        self.running: list[int] = []  # where no pipeline is known: those that have not ended
        self.line_count = 0
        self.digest: int | None = None  # of the latest text, until a descendant changes
        self.tallies: list[Tally] | None = None

    @property
    def latest(self) -> Version:
        return self.versions[-1]

    @property
    def cursor(self) -> int:
        """The position of the last pass that ran on this op, or on an op around it."""
        return max(self.ran, self.parent.cursor) if self.parent else self.ran

    @property
    def floor(self) -> int:
        """The position of the last pass that ran on this op, around it, or inside it."""
        return max(self.cursor, self.ran_inside)

    def begin(self, position: int) -> None:
        self.ran = position
        for ancestor in self.ancestors():
            ancestor.ran_inside = max(ancestor.ran_inside, position)

    def in_folders(self, folders: Sequence[str]) -> tuple[list["Unit"], bool]:
        """Find the ops that dump to this path, and whether ops share any folder on the way."""
        found, is_shared = [self], False
        for folder in folders:
            found = [child for unit in found for child in unit.latest.by_folder.get(folder, ())]
            is_shared |= len(found) > 1
        return found, is_shared

    def is_within(self, other: "Unit") -> bool:
        return other is self or other in self.ancestors()

    @property
    def execution_order(self) -> tuple[float, ...]:
        """Return a key that sorts ops as a pass manager visits them, the inner ones first."""
        outer = self.parent.execution_order[:-1] if self.parent else ()
        return (*outer, self.span[0] if self.span else math.inf, math.inf)

    def ancestors(self) -> Iterator["Unit"]:
        unit = self.parent
        while unit is not None:
            yield unit
            unit = unit.parent

    def add_version(self, position: int, text: str, folder: Path) -> None:
        file = folder / f"{next(_serial)}.mlir"
        file.write_bytes(text.encode("latin-1"))
        self.versions.append(Version(self, position, file, (0, len(text)), owned=True))
        growth = text.count("\n") - self.line_count
        self.line_count += growth
        self.digest = hash(text)
        for ancestor in self.ancestors():
            ancestor.digest = ancestor.tallies = None
            ancestor.line_count += growth
        key = identify(text) if text else self.key
        if key != self.key and self.parent is not None:
            self.parent.latest.by_key.setdefault(key, []).append(self)
        self.key = key

    def forget_before(self, position: int) -> None:
        while len(self.versions) > 1 and self.versions[1].position <= position:
            self.versions.pop(0).discard()

    def text_at(self, position: float) -> str:
        """Rebuild the op's IR as it was after the pass at `position`, from its inner ops' dumps."""
        shown = [each for each in self.versions if each.position <= position] or self.versions[:1]
        text, pieces, start = shown[-1].text(), [], 0
        for child in shown[-1].known_children:
            if child.span is not None and child.has_changed():
                indent = child.span[0] - text.rfind("\n", 0, child.span[0]) - 1
                pieces += [text[start : child.span[0]], indented(child.text_at(position), indent)]
                start = child.span[1]
        pieces.append(text[start:])
        if adopted := [child for child in shown[-1].known_children if child.span is None]:
            body, _, last_line = pieces.pop().rpartition("\n")
            texts = filter(None, (child.text_at(position) for child in adopted))
            pieces += [body, *(f"\n  {indented(each, 2)}" for each in texts), f"\n{last_line}"]
        return "".join(pieces)

    def has_changed(self) -> bool:
        latest = self.latest
        return latest.position >= 0 or any(each.has_changed() for each in latest.known_children)


def _grouped(units: list[Unit], name_of: Callable[[Key], Name]) -> dict[Name, list[Unit]]:
    groups = defaultdict(list)
    for unit in units:
        groups[name_of(unit.key)].append(unit)
    return groups
