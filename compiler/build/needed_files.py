"""Find the files of a checkout that a tool loads, by the names that it holds.

A library, a plugin, a data file or a wrapped program is named somewhere in the file that loads it.
Storing a file too many does no harm, so every word that could be such a name counts.
"""

import operator
import os
import posixpath
import re
import struct
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path, PurePosixPath

from compiler.build import roles
from compiler.build.built_tree import BadArtifact, BuiltTree
from compiler.build.relocation import blocks_of

MOST_FILES = 20_000
_LARGEST_BUILD = 16 << 30
_SECONDS = 1200  # the files may be a stranger's, and are read outside the sandbox
_TOP = "/checkout"
# It passes over `$ORIGIN`, a shell's variables and printf's fields, which stand for a folder.
_WORD = re.compile(rb"[$%]\w+|([\w.+@/-]{2,})")
_IMPORT = re.compile(rb"(?m)^[ \t]*(?:from|import) +\.*(\w+)")
_LIBRARY = re.compile(r"\.so(?:\.[\w.]+)?$|\.dylib$")
_INTERMEDIATE = re.compile(r"\.(?:o|a|d|dwo|pch|gch|pyc|md)$|(?:^|/)(?:CMakeFiles/|\.ninja_)")
_LARGEST_TEXT = 1 << 20
_MOST_IN_A_FOLDER = 2000


def is_library(name: str) -> bool:
    return _LIBRARY.search(name) is not None


def needed_files(tree: BuiltTree, declared: Iterable[str]) -> dict[str, int]:
    """Find the declared files and every built file that they refer to, each with its size."""
    index, found, pending, size = _Index(tree), dict[str, int](), list(declared), 0
    while pending:
        name = pending.pop()
        source = None if name in found else tree.source_of(name)
        if source is None or not os.path.isfile(tree.folder / source):  # noqa: PTH113
            continue
        found[name] = (tree.folder / name).stat().st_size if source == name else 0
        size += found[name]
        if size > _LARGEST_BUILD or len(found) > MOST_FILES:
            raise BadArtifact(f"the artifacts are over the limit of 16 GiB or {MOST_FILES} files.")
        pending += index.named_by(name) if source == name else [source]
    return found


class _Index:
    def __init__(self, tree: BuiltTree) -> None:
        self._tree = tree
        self._deadline = time.monotonic() + _SECONDS
        self._by_name = defaultdict[str, list[str]](list)
        self._by_folder = defaultdict[str, list[str]](list)  # at any depth
        for name in tree.files:
            if roles.is_source(name) or roles.is_rule(name):  # assertions name these
                continue
            path = PurePosixPath(name)
            is_package = path.name == "__init__.py"
            self._by_name[f"{path.parent.name}.py" if is_package else path.name].append(name)
            for folder in () if _INTERMEDIATE.search(name) else path.parents:
                self._by_folder[str(folder)].append(name)

    def named_by(self, name: str) -> set[str]:
        file, above = self._tree.folder / name, list(map(str, PurePosixPath(name).parents))
        loaded = _loaded_size(file)
        is_text = file.stat().st_size <= _LARGEST_TEXT and not roles.is_test_or_document(name)
        with file.open("rb") as stream:
            is_script = stream.read(2) == b"#!" or roles.is_script(name)
        if loaded is None and not is_text and not is_script:
            return set()
        found: set[str] = set()
        # A program may look for plugins beside itself, and a package is imported whole.
        folders = {above[0]}
        for word in self._words(file, loaded or _LARGEST_TEXT, is_script):
            if time.monotonic() > self._deadline:
                raise BadArtifact("it took too long to find the files that the tool needs.")
            if others := self._by_name.get(posixpath.basename(word)):
                # A binary is full of plain words. Only those count that name a file beside it.
                if not is_script and "/" not in word and "." not in word:
                    others = [it for it in others if str(PurePosixPath(it).parent) == above[0]]
                found.update(_likeliest(others, word, name))
            if f"{word}/".startswith(f"{_TOP}/"):
                folders.add(posixpath.normpath(f".{word.removeprefix(_TOP)}"))
            elif "/" in word:
                bases = above if is_script else above[:2]
                paths = (posixpath.normpath(f"{base}/{word}") for base in bases)
                folders.update(path for path in paths if path in self._by_folder)
        for folder in folders:
            is_own_package = folder == above[0] and name.endswith("/__init__.py")
            found.update(self._inside(folder, is_whole=folder not in above or is_own_package))
        return found

    def _words(self, file: Path, size: int, is_script: bool) -> Iterator[str]:
        for block in blocks_of(file):
            text = block[:size].replace(os.fsencode(self._tree.seen_as), f" {_TOP}".encode())
            yield from map(os.fsdecode, set(_WORD.findall(text)))
            if is_script:
                yield from (f"{os.fsdecode(module)}.py" for module in _IMPORT.findall(text))
            if (size := size - len(block)) <= 0:
                return

    def _inside(self, folder: str, is_whole: bool) -> list[str]:
        """List a folder's files if `is_whole` and they are few, or else only its libraries."""
        names = self._by_folder.get(folder, [])
        if is_whole and len(names) <= _MOST_IN_A_FOLDER:
            return [] if roles.is_test_or_document(f"{folder}/") else names
        return [n for n in filter(is_library, names) if str(PurePosixPath(n).parent) == folder]


def _likeliest(names: list[str], word: str, user: str) -> list[str]:
    """Pick which of `names` the file `user` means by `word`: best path suffix, then nearest."""

    def likeness(name: str) -> tuple[int, int]:
        parts = name.split("/")
        return _in_common(parts[::-1], word.split("/")[::-1]), _in_common(parts, user.split("/"))

    best = max(map(likeness, names), default=None)
    return [name for name in names if likeness(name) == best]


def _in_common(first: list[str], second: list[str]) -> int:
    return len(list(takewhile(bool, map(operator.eq, first, second))))


def _loaded_size(file: Path) -> int | None:
    """Return the size of a binary without its debug information, or None for another file."""
    with file.open("rb") as stream:
        header = stream.read(1 << 16)
    if not header.startswith((b"\x7fELF", b"\xcf\xfa\xed\xfe")):  # the second is macOS's
        return None
    try:
        bits, table, entry_size, count = struct.unpack_from("<4xH26xQ14xHH", header)
        offsets = (table + number * entry_size for number in range(count))
        segments = [struct.unpack_from("<8xQ16xQ", header, offset) for offset in offsets]
    except (struct.error, OverflowError):
        bits, segments = 0, []
    is_64_bit_elf = bits == 0x0102 and segments
    return max(map(sum, segments)) if is_64_bit_elf else file.stat().st_size
