"""Finished builds on this machine: their declared files, and nothing else."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from compiler.build.checkout import has_lost_files
from compiler.build.eviction import Stored, evict
from compiler.build.identity import digest, file_digest
from compiler.config import Recipe
from compiler.host.locks import locked, try_lock
from compiler.host.scratch import scratch_folder
from compiler.support.errors import PassblameError

DEFAULT_CAPACITY = 20 << 30
_LARGEST_BUILD = 16 << 30
_MOST_FILES = 20_000
_MANIFEST = "manifest.json"
_LIT_RECORD = "lit.json"
_CLEAN = "-clean"


def clean_key(key: str) -> str:
    """A build from an empty folder has a key of its own, so no copy of a warm one passes for it."""
    return warm_key(key) + _CLEAN


def warm_key(key: str) -> str:
    return key.removesuffix(_CLEAN)


def is_clean_key(key: str) -> bool:
    return key.endswith(_CLEAN)


def keys_that_serve(key: str, from_empty: bool) -> list[str]:
    """The better first."""
    return [clean_key(key)] if from_empty else [clean_key(key), warm_key(key)]


class BadArtifact(PassblameError):
    """A build did not leave what its recipe declares."""


class Manifest(msgspec.Struct, frozen=True):
    tool: str
    digest: str  # of every file's name and content: equal digests are the same binary
    size: int
    library_folders: list[str]
    after_deletion: bool = True  # made in a checkout that had lost source files, or not known
    format: int = 1


class BuildCache:
    """A folder for each build, which appears whole or not at all. The least used go first."""

    def __init__(self, root: Path, capacity: int = DEFAULT_CAPACITY) -> None:
        self.root = root
        self._capacity = capacity

    def files(self, key: str) -> Path:
        return self.root / key / "files"

    def lit_record(self, key: str) -> Path:
        """The project's LIT configuration, if it has one. It is no part of the digest."""
        return self.root / key / _LIT_RECORD

    def manifest(self, key: str) -> Manifest | None:
        try:
            manifest = msgspec.json.decode(
                (self.root / key / _MANIFEST).read_bytes(), type=Manifest
            )
        except (OSError, msgspec.DecodeError):
            return None
        return manifest if (self.files(key) / manifest.tool).is_file() else None

    @contextlib.contextmanager
    def using(self, key: str) -> Iterator[Manifest | None]:
        """Keeps the build from being evicted."""
        with locked(self.root / f"{key}.use", shared=True):
            manifest = self.manifest(key)
            if manifest is not None:
                os.utime(self.root / key)
            yield manifest

    @contextlib.contextmanager
    def adding(self, key: str) -> Iterator[Path]:
        """A folder to fill, which then becomes the build."""
        with scratch_folder(self.root) as incoming:
            staged = incoming / key
            staged.mkdir()
            yield staged
            if self.manifest(key) is None:
                shutil.rmtree(self.root / key, ignore_errors=True)
                staged.rename(self.root / key)
        self._evict(keep=key)

    def collect(
        self,
        key: str,
        checkout: Path,
        recipe: Recipe,
        follow_links: bool,
        record_lit: Callable[[Path], None] = lambda _: None,
    ) -> None:
        """Copy the declared files out of a checkout in which nothing is running any more."""
        names = _declared(checkout, recipe, follow_links)
        size = sum((checkout / name).stat().st_size for name in names)
        if size > _LARGEST_BUILD or len(names) > _MOST_FILES:
            raise BadArtifact(f"the artifacts are over the limit of 16 GiB or {_MOST_FILES} files.")
        with self.adding(key) as staged:
            contents = []
            for name in names:
                copy = staged / "files" / name
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(checkout / name, copy)
                copy.chmod(0o755 if (checkout / name).stat().st_mode & 0o100 else 0o644)
                contents.append((str(name), file_digest(copy)))
            libraries = {str(name.parent) for name in names if re.search(r"\.so\b", name.name)}
            manifest = Manifest(
                recipe.tool, digest(contents), size, sorted(libraries), has_lost_files(checkout)
            )
            (staged / _MANIFEST).write_bytes(msgspec.json.encode(manifest))
            # Last, because it runs the project's code, which could change the files.
            record_lit(staged / _LIT_RECORD)

    def discard(self, key: str) -> bool:
        """False if the build is in use, and so stays."""
        with try_lock(self.root / f"{key}.use") as is_unused:
            if is_unused:
                shutil.rmtree(self.root / key, ignore_errors=True)
            return is_unused

    def _evict(self, keep: str) -> None:
        builds = []
        for folder in self.root.iterdir():
            with contextlib.suppress(OSError):
                if manifest := self.manifest(folder.name):
                    builds.append(Stored(folder.stat().st_mtime, folder.name, manifest.size))
        evict(builds, self._capacity, keep, self.discard)


def _declared(checkout: Path, recipe: Recipe, follow_links: bool) -> list[Path]:
    checkout = checkout.resolve()
    pending = [checkout / recipe.tool]
    pending += [path for pattern in recipe.artifacts for path in checkout.glob(pattern)]
    if not os.path.lexists(pending[0]):
        raise BadArtifact(f"the build left no '{recipe.tool}'. Check [build] tool.")
    names: set[Path] = set()
    while pending and len(names) <= _MOST_FILES:
        path = pending.pop()
        name = path.relative_to(checkout)
        if not follow_links and Path(os.path.realpath(path)) != path:
            raise BadArtifact(f"the artifact '{name}' is a symbolic link, or behind one.")
        if path.is_file():
            names.add(name)
        elif path.is_dir() and not path.is_symlink():
            pending += path.iterdir()
        elif not path.is_dir():
            raise BadArtifact(f"the artifact '{name}' is not a regular file.")
    if not os.access(checkout / recipe.tool, os.X_OK) or Path(recipe.tool) not in names:
        raise BadArtifact(f"'{recipe.tool}' is not an executable file. Check [build] tool.")
    return sorted(names)
