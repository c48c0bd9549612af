"""Releases from a package index, each installed in a cache folder of its own."""

import contextlib
import dataclasses
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator
from importlib.metadata import Distribution
from pathlib import Path

import msgspec
from msgspec import Struct

from compiler.backends.program import Compiler
from compiler.build import pip
from compiler.build.eviction import Stored, evict
from compiler.build.identity import digest
from compiler.build.revision import Build
from compiler.config import did_you_mean
from compiler.host.disk import files_below
from compiler.host.home import cache_folder
from compiler.host.locks import locked, try_lock
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress

_CAPACITY, _USUAL_GB = "PASSBLAME_RELEASES_MAX_GB", 20


class Release(Struct, frozen=True, kw_only=True, tag="release"):
    wheels: pip.Wheels
    version: str
    tool: str  # the Python for a script, and otherwise a program of the package
    is_python: bool

    @property
    def label(self) -> str:
        return f"{self.wheels.packages[0]}=={self.version}"


class _Installed(Struct):
    size: int
    repository: str | None
    format: int = 1


class ReleaseCache:
    def __init__(self) -> None:
        self._root = cache_folder("releases")

    def install(self, release: Release, progress: Progress) -> Build:
        key, started = _key(release), time.monotonic()
        with locked(self._root / f"{key}.installing"):
            known = self._installed(key)
            if known is None and (error := self._install(release, key, progress)):
                return Build(key=key, error=error, seconds=time.monotonic() - started)
            installed = known or self._installed(key)
        return Build(
            key=key,
            digest=key,
            cached=known is not None,
            is_clean=True,
            seconds=time.monotonic() - started,
            repository=installed.repository if installed else None,
        )

    @contextlib.contextmanager
    def using(self, release: Release, progress: Progress) -> Iterator[Compiler]:
        """Yield a release's compiler, which is installed if need be, and is kept meanwhile."""
        with locked(self._root / f"{_key(release)}.used", shared=True):
            if (build := self.install(release, progress)).error:
                pip.among(release.version, pip.versions(release.wheels), release.wheels)
                raise PassblameError(f"{release.label} cannot be installed: {build.error}")
            (self._root / build.key / "release.json").touch()
            yield _compiler(release, self._root / build.key / "site")

    def _installed(self, key: str) -> _Installed | None:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            record = (self._root / key / "release.json").read_bytes()
            return msgspec.json.decode(record, type=_Installed)
        return None

    def _install(self, release: Release, key: str, progress: Progress) -> str | None:
        """Install a release, and return pip's complaint if it fails."""
        folder, capacity = self._root / key, _capacity()
        shutil.rmtree(folder, ignore_errors=True)  # what a killed install has left
        progress("installing")
        try:
            finished = pip.install(release.wheels, release.version, folder / "site", progress)
            if not finished.ok:
                return pip.complaint(finished)
            _tie_programs_to(folder / "site")
            size = sum(it.stat(follow_symlinks=False).st_size for _, it in files_below(folder))
            record = _Installed(size, _repository_of(release, folder / "site"))
            (folder / "release.json").write_bytes(msgspec.json.encode(record))
        finally:
            if not self._installed(key):
                shutil.rmtree(folder, ignore_errors=True)
        evict(self._stored(), capacity, key, self._discard)
        return None

    def _stored(self) -> Iterator[Stored]:
        for record in self._root.glob("*/release.json"):
            with contextlib.suppress(OSError):
                if installed := self._installed(record.parent.name):
                    yield Stored(record.stat().st_mtime, record.parent.name, installed.size)

    def _discard(self, key: str) -> bool:
        with try_lock(self._root / f"{key}.used") as is_idle:
            if is_idle:
                (self._root / key / "release.json").unlink(missing_ok=True)
                shutil.rmtree(self._root / key, ignore_errors=True)
            return is_idle


def _key(release: Release) -> str:
    return digest(msgspec.json.encode(release.wheels), release.version)[:16]


def _capacity() -> int:
    try:
        return int(float(os.environ.get(_CAPACITY) or _USUAL_GB) * (1 << 30))
    except (ValueError, OverflowError):
        raise PassblameError(f"{_CAPACITY} is not a number of gigabytes, such as 20.") from None


def _compiler(release: Release, site: Path) -> Compiler:
    if release.is_python:
        python = Compiler.from_command(release.tool)
        return dataclasses.replace(python, label=release.label, release=site)
    name, _, args = release.tool.strip().partition(" ")
    programs = sorted(each.name for each in site.glob("bin/*"))
    if name not in programs:
        hint = did_you_mean(name, programs) or f" It has {', '.join(programs[:10]) or 'none'}."
        raise PassblameError(f"{release.label} has no program '{name}'.{hint}")
    program = Compiler.from_command(f"{shlex.quote(str(site / 'bin' / name))} {args}")
    return dataclasses.replace(program, label=f"{name} of {release.label}")


def _tie_programs_to(site: Path) -> None:
    """Have a package's launchers find it, so that a report's commands run as they are printed."""
    finding = f"import sys; sys.path.insert(0, {str(site)!r})\n".encode()
    for program in (each for each in site.glob("bin/*") if each.stat().st_size < 1 << 12):
        text = program.read_bytes()
        if text.startswith(b"#!") and (start := text.find(b"\nimport ") + 1):
            program.write_bytes(text[:start] + finding + text[start:])


def _repository_of(release: Release, site: Path) -> str | None:
    for package in Distribution.discover(name=release.wheels.packages[0], path=[str(site)]):
        fields = (package.metadata.get_all(each) or () for each in ("Project-URL", "Home-page"))
        links = " ".join(link for each in fields for link in each)
        if found := re.search(r"https://github\.com/[\w.-]+/[\w.-]+", links, re.ASCII):
            return found.group().removesuffix(".git")
    return None
