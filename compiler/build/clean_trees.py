"""This machine's trees that were built from an empty folder.

Such a tree is never built in again, so nothing passes from one later build to the next.
"""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from compiler.build.checkout import Checkout, free_checkout, wait_for_checkout
from compiler.build.eviction import Stored, evict
from compiler.build.risk import CleanTree, Inputs, Risk
from compiler.build.tree_names import TreeNames, surplus
from compiler.host.disk import has_room
from compiler.host.home import UNUSED_SECONDS, cache_folder, folder_in_use
from compiler.host.locks import locked, remove_if_free, try_lock
from compiler.host.scratch import remove_tree

_CAPACITY = 100 << 30


class Candidate(NamedTuple):
    risk: Risk
    files_changed: int
    name: str
    tree: CleanTree


def ranked(records: Mapping[str, bytes], wanted: Inputs, command: str) -> list[Candidate]:
    """Rate the trees with these records as a start for a commit, the nearest first."""
    found = []
    for name, record in records.items():
        with contextlib.suppress(msgspec.DecodeError):
            tree = msgspec.json.decode(record, type=CleanTree)
            found.append(Candidate(*tree.distance(wanted, command), name, tree))
    return sorted(found)


@dataclass(frozen=True)
class CleanTrees:
    names: TreeNames
    paths: int = 1  # a tree serves one path, so this many are needed to build side by side

    def candidates(self, wanted: Inputs, command: str) -> list[Candidate]:
        records = {}
        for file in _root().glob("*.json"):
            if file.name.startswith(self.names.usable):
                with contextlib.suppress(OSError):
                    records[file.stem] = file.read_bytes()
        return ranked(records, wanted, command)

    def mark_nearest_used(self, wanted: Inputs, command: str) -> None:
        for each in self.candidates(wanted, command)[:1]:
            _touch(each.name)

    @contextlib.contextmanager
    def copy_of(self, candidates: list[Candidate]) -> Iterator[tuple[Checkout, Candidate | None]]:
        """Yield a checkout that holds a copy of one of these trees, or else is empty.

        Waiting for a tree's path is far quicker than a build from an empty folder at another.
        """
        safest = [each for each in candidates if each.risk == candidates[0].risk]
        while safest:
            for each in safest:
                with free_checkout(self._checkouts(), each.tree.slot) as checkout:
                    if checkout:
                        with reading(each.name) as folder:
                            is_copied = checkout.copy_from(folder)
                        yield checkout, each if is_copied else None
                        return
            if len({each.tree.slot for each in safest}) < self.paths:
                break
            wait_for_checkout(self._checkouts(), safest[0].tree.slot or 0)
        with self.empty_checkout() as checkout:
            yield checkout, None

    @contextlib.contextmanager
    def empty_checkout(self) -> Iterator[Checkout]:
        with free_checkout(self._checkouts()) as checkout:
            assert checkout is not None
            yield checkout

    def _checkouts(self) -> Path:
        return folder_in_use("checkouts", self.names.project)


@contextlib.contextmanager
def reading(name: str) -> Iterator[Path]:
    """Lock a tree against removal, and yield its folder, which may be gone already."""
    with locked(_root() / f"{name}.use", shared=True):
        yield _root() / name if _touch(name) else _root() / "gone"


def keep(name: str, tree: CleanTree, folder: Path) -> None:
    """Take a finished build's folder, and delete the trees that there is no room for."""
    # Without this tree the next build is slower, but no less right.
    with try_lock(_root() / f"{name}.use") as is_free, contextlib.suppress(OSError, UnicodeError):
        if is_free:
            _delete(name)
            folder.rename(_root() / name)
            _record(name).write_bytes(msgspec.json.encode(tree))
    _make_room(name, tree.size)


def _make_room(added: str, size: int) -> None:
    for lock in _root().glob("*.use"):
        remove_if_free(lock)
    trees = _all()
    old = (each.name for each in trees if each.used < time.time() - UNUSED_SECONDS)
    gone = set(filter(_discard, {*old, *surplus(trees)}))
    trees = [each for each in trees if each.name not in gone]
    evict(trees, _CAPACITY, added, _discard)
    for each in sorted(trees):
        if each.name != added and not has_room(_root(), 2 * size):
            _discard(each.name)


class _Size(msgspec.Struct):
    size: int


def _all() -> list[Stored]:
    """List every project's trees. One with no whole record counts as never used."""
    found = []
    for name in (folder.name for folder in _root().iterdir() if folder.is_dir()):
        try:
            size = msgspec.json.decode(_record(name).read_bytes(), type=_Size).size
            found.append(Stored(_record(name).stat().st_mtime, name, size))
        except (OSError, msgspec.DecodeError):
            found.append(Stored(0, name, 0))
    return found


def _discard(name: str) -> bool:
    with try_lock(_root() / f"{name}.use") as is_unused:
        if is_unused:
            _delete(name)
        return is_unused


def _delete(name: str) -> None:
    _record(name).unlink(missing_ok=True)  # first, so that no half tree is used
    remove_tree(_root() / name)


def _touch(name: str) -> bool:
    try:
        os.utime(_record(name))
    except FileNotFoundError:
        return False
    return True


def _record(name: str) -> Path:
    return _root() / f"{name}.json"


def _root() -> Path:
    return cache_folder("trees")
