"""Finished builds on this machine: the tool and the files that it needs, and nothing else."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from compiler.build.eviction import Stored, evict
from compiler.build.relocation import padded, replace_path
from compiler.host.locks import locked, remove_if_free, try_lock
from compiler.host.scratch import scratch_folder

FORMAT = 2
DEFAULT_CAPACITY = 20 << 30
_MANIFEST = "manifest.json"
_LIT_RECORD = "lit.json"
_CLEAN, _STALE = "-clean", "-stale"


def clean_key(key: str) -> str:
    """Return the cache key for the same build when it is made from scratch."""
    return warm_key(key) + _CLEAN


def stale_key(key: str) -> str:
    return warm_key(key) + _STALE


def warm_key(key: str) -> str:
    return key.removesuffix(_CLEAN).removesuffix(_STALE)


def is_clean_key(key: str) -> bool:
    return key.endswith(_CLEAN)


def keys_that_serve(key: str, from_empty: bool, allows_stale: bool = False) -> list[str]:
    """List the cache keys of the builds that may be used in place of `key`, the best first."""
    if from_empty:
        return [clean_key(key)]
    return [clean_key(key), warm_key(key), *([stale_key(key)] if allows_stale else [])]


class Manifest(msgspec.Struct, frozen=True):
    tool: str
    digest: str  # of every file's name and content: equal digests are the same binary
    size: int
    library_folders: list[str]
    links: dict[str, str] = {}  # each to a stored file
    top: str = ""  # the path that the files in `naming_top` have for their own top folder
    naming_top: list[str] = []
    format: int = 1


class BuildCache:
    """A folder for each build, which appears whole or not at all. The least used go first."""

    def __init__(self, root: Path, capacity: int = DEFAULT_CAPACITY) -> None:
        self.root = root
        self._capacity = capacity

    def files(self, key: str) -> Path:
        return self.root / key / "files"

    def lit_record(self, key: str) -> Path:
        """Return the path of the file that holds a cached build's LIT configuration."""
        return self.root / key / _LIT_RECORD

    def manifest(self, key: str) -> Manifest | None:
        """Read a cached build's manifest. None if the build is missing, moved or outdated."""
        manifest = read_manifest(self.root / key)
        if manifest is None or manifest.format < FORMAT:
            return None
        has_moved = manifest.naming_top and Path(manifest.top) != self.files(key)
        return manifest if not has_moved and (self.files(key) / manifest.tool).is_file() else None

    @contextlib.contextmanager
    def using(self, key: str) -> Iterator[Manifest | None]:
        """Lock a cached build against eviction, and yield its manifest, or None if it is gone."""
        with locked(self.root / f"{key}.use", shared=True):
            manifest = self.manifest(key)
            if manifest is not None:
                os.utime(self.root / key)
            yield manifest

    @contextlib.contextmanager
    def adding(self, key: str) -> Iterator[Path]:
        """Yield an empty folder. What the caller puts in it becomes the cached build `key`."""
        with scratch_folder(self.root) as incoming:
            staged = incoming / key
            staged.mkdir()
            yield staged
            self._settle(staged, key)
            if self.manifest(key) is None:
                shutil.rmtree(self.root / key, ignore_errors=True)
                staged.rename(self.root / key)
        self._evict(keep=key)

    def _settle(self, staged: Path, key: str) -> None:
        """Finish a new cache entry: create its links, and patch its paths to its final place."""
        manifest, files = read_manifest(staged), staged / "files"
        if manifest is None:
            return
        for name, target in manifest.links.items():
            (files / name).parent.mkdir(parents=True, exist_ok=True)
            (files / name).symlink_to(os.path.relpath(files / target, (files / name).parent))
        if manifest.naming_top:
            top = padded(self.files(key), like=manifest.top)
            for name in manifest.naming_top:
                replace_path(files / name, manifest.top, top)
            write_manifest(staged, replace(manifest, top=top))

    def discard(self, key: str) -> bool:
        """Delete a build. Returns False if it is in use, and so stays."""
        with try_lock(self.root / f"{key}.use") as is_unused:
            if is_unused:
                shutil.rmtree(self.root / key, ignore_errors=True)
            return is_unused

    def _evict(self, keep: str) -> None:
        builds = []
        for folder in self.root.iterdir():
            with contextlib.suppress(OSError):
                if folder.is_file():
                    remove_if_free(folder)
                elif manifest := read_manifest(folder):
                    builds.append(Stored(folder.stat().st_mtime, folder.name, manifest.size))
        evict(builds, self._capacity, keep, self.discard)


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError):
        return None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / _MANIFEST).write_bytes(msgspec.json.encode(manifest))
