"""Trees that were built from an empty folder, and whether another commit can be built in a copy.

Such a tree is never built in again, so nothing passes from one later build to the next.
"""

import contextlib
import enum
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from compiler.build import roles
from compiler.build.built_tree import BuiltTree
from compiler.build.checkout import Checkout, free_checkout
from compiler.build.identity import digest
from compiler.host.disk import has_room
from compiler.host.git import Repository, Tree
from compiler.host.locks import locked
from compiler.host.scratch import remove_tree

_MOST_KEPT = 4
_DEPENDENCY_TRACKERS = {"CMakeCache.txt", ".ninja_deps"}


class Risk(enum.IntEnum):
    """What can go wrong when a commit is built in a copy of another commit's tree."""

    NONE = 0  # only sources, tests and documents differ
    LEFTOVERS = 1  # nothing, if the build writes all of the old build's files again
    STALE = 2  # a cached setting, or something made from a file that is gone, can stay


class Inputs(msgspec.Struct, frozen=True):
    """All that can differ between two builds of one recipe."""

    files: dict[str, str]  # each path's mode and blob, submodules included
    environment: str

    @classmethod
    def of(cls, trees: Sequence[Tree], environment: str) -> "Inputs":
        files = {
            posixpath.normpath(f"{tree.path}/{entry.path}"): f"{entry.mode} {entry.sha}"
            for tree in trees
            for entry in Repository(tree.git_dir).listing(tree.sha)
            if entry.mode != "160000"
        }
        return cls(files, environment)


class CleanTree(msgspec.Struct, frozen=True):
    inputs: Inputs
    slot: int | None  # the checkout whose path it holds; in the sandbox, all have one path
    made: list[str]  # the files that its build wrote
    format: int = 1

    def distance(self, wanted: Inputs, command: str) -> tuple[Risk, int]:
        """Rate building `wanted` on top of this tree: the risk, and how many files differ."""
        old, new = self.inputs.files, wanted.files
        changed = {name for name, _ in old.items() ^ new.items()}
        patched = old.keys() & self.made  # a checkout undoes what the build did to these
        made_names = set(map(posixpath.basename, self.made))
        is_tracked = not made_names.isdisjoint(_DEPENDENCY_TRACKERS)
        objects = {_stem(name) for name in made_names if name.endswith(".o")}

        def risk(name: str) -> Risk:
            if roles.is_rule(name, command):
                return Risk.STALE
            is_copied = posixpath.basename(name) in made_names
            if roles.is_test_or_document(name) and not is_copied:
                return Risk.NONE
            is_edit = name in old and name in new and name not in patched
            # Without a tracker, only a source with an object of its own is sure to be compiled.
            has_object = not roles.is_header(name) and _stem(name) in objects
            if is_edit and roles.is_source(name) and (is_tracked or has_object):
                return Risk.NONE
            # CMake and ninja always leave files as they are, so there is no need to try.
            return Risk.STALE if is_tracked or name not in new else Risk.LEFTOVERS

        if wanted.environment != self.inputs.environment:
            return Risk.STALE, len(old)
        return max(map(risk, changed | patched), default=Risk.NONE), len(changed)

    def has_leftovers_in(self, tree: BuiltTree) -> bool:
        """Whether an incremental build in `tree` did not rewrite a file that this one built."""
        return not set(self.made).difference(tree.written).isdisjoint(tree.files)


class Start(NamedTuple):
    """A checkout, and the clean tree of which it holds a copy."""

    checkout: Checkout
    tree: CleanTree | None
    risk: Risk


class CleanTrees:
    """A project's latest trees that were built from an empty folder."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @contextlib.contextmanager
    def copy_of_nearest(self, inputs: Inputs, command: str, bearable: Risk) -> Iterator[Start]:
        """Yield a checkout that starts as the closest kept build, if safe enough, or else empty."""
        with contextlib.ExitStack() as stack:
            start = None
            with locked(self._root / "clean.lock", shared=True):
                kept = self._read()
                distances = ((tree.distance(inputs, command), at) for at, tree in kept.items())
                for (risk, _), folder in sorted(distances):
                    wanted = free_checkout(self._root, kept[folder].slot)
                    if risk <= bearable and (checkout := stack.enter_context(wanted)):
                        folder.with_suffix(".json").touch()
                        is_copied = checkout.copy_from(folder)
                        start = Start(checkout, kept[folder] if is_copied else None, risk)
                        break
            yield start or stack.enter_context(self.empty_checkout())

    @contextlib.contextmanager
    def empty_checkout(self) -> Iterator[Start]:
        with free_checkout(self._root) as checkout:
            assert checkout is not None
            yield Start(checkout, None, Risk.NONE)

    def add(self, built: BuiltTree, inputs: Inputs, slot: int) -> None:
        """Keep a finished build folder for incremental builds, dropping the least used old ones."""
        size = sum(stamp.size for stamp in built.files.values())
        tree = CleanTree(inputs, None if built.is_sandboxed else slot, built.written)
        folder = self._root / f"clean-{digest(tree.inputs, tree.slot)}"
        # Without this tree the next build is slower, but no less right.
        with locked(self._root / "clean.lock"), contextlib.suppress(OSError, UnicodeError):
            self._remove(folder)
            built.folder.rename(folder)
            folder.with_suffix(".json").write_bytes(msgspec.json.encode(tree))
            others = [it for it in self._root.glob("clean-*") if it.is_dir() and it != folder]
            others.sort(key=_last_use)
            while others and (len(others) >= _MOST_KEPT or not has_room(self._root, 2 * size)):
                self._remove(others.pop(0))

    def _read(self) -> dict[Path, CleanTree]:
        found = {}
        for record in self._root.glob("clean-*.json"):
            with contextlib.suppress(OSError, msgspec.DecodeError):
                tree = msgspec.json.decode(record.read_bytes(), type=CleanTree)
                found[record.with_suffix("")] = tree
        return found

    def _remove(self, folder: Path) -> None:
        folder.with_suffix(".json").unlink(missing_ok=True)  # first, so that no half tree is used
        remove_tree(folder)


def _stem(name: str) -> str:
    return posixpath.basename(name).partition(".")[0]


def _last_use(folder: Path) -> float:
    record = folder.with_suffix(".json")
    return record.stat().st_mtime if record.exists() else 0
