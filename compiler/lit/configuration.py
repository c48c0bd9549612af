"""The project's own LIT configuration, as it was recorded with a build."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from compiler.backends.program import Compiler
from compiler.commands.reproducer import Reproducer

# A stored build has this beside its folder of artifacts.
_RECORD, _ARTIFACTS = "lit.json", "files"


class Configuration(msgspec.Struct, frozen=True):
    """The LIT settings that hold for the tests of one folder."""

    substitutions: list[tuple[str, str]] = []  # each a regular expression and its replacement
    features: list[str] = []
    env: dict[str, str] = {}
    unsupported: bool = False
    pipefail: bool = True
    expansions: int | None = None
    suffixes: list[str] = []
    excludes: list[str] = []  # the names of files and folders that are no tests

    @property
    def names(self) -> list[str]:
        """The names of the `%` substitutions that this configuration defines."""
        plain = " ".join(re.sub(r"\\[a-zA-Z]|\\", "", old) for old, _ in self.substitutions)
        return re.findall(r"%\w+%?|%\{[\w:-]+\}", plain)


class _Record(msgspec.Struct):
    root: str  # where the checkout was
    folders: dict[str, Configuration | None]
    programs: list[str] = []  # those that the build made beside the tool, whether kept or not


def in_suites_environment(compiler: Compiler, reproducer: Reproducer) -> Compiler:
    """Return the compiler with the variables that lit would give it in this reproducer's test."""
    if not compiler.is_built or not reproducer.part or not reproducer.part.path:
        return compiler
    suites = RecordedSuites(compiler, compiler.readable[0])
    given = suites.variables_for(reproducer.part.path)
    # A stored build finds its own programs and libraries.
    own = {name: value for name, value in given.items() if name not in ("PATH", "LD_LIBRARY_PATH")}
    return dataclasses.replace(compiler, env={**compiler.env, **own})


class RecordedSuites:
    """The LIT settings that were stored with a build, with their paths moved to `root`."""

    def __init__(self, compiler: Compiler, root: Path) -> None:
        self._root, self._record = root, _Record("", {})
        self._restored: dict[str, Configuration] = {}
        self._file = next((path for path in compiler.readable if path.name == _RECORD), None)
        with contextlib.suppress(OSError, msgspec.DecodeError):
            if self._file:
                self._record = msgspec.json.decode(self._file.read_bytes(), type=_Record)

    def excludes(self, test: str, but: Collection[str]) -> bool:
        """Whether lit would pass over this file, or a folder above it, in looking for tests."""
        path = PurePosixPath(test)
        above = (
            (it.name, self._record.folders.get(self._folder_of(it))) for it in (path, *path.parents)
        )
        return any(found and name in found.excludes for name, found in above if name not in but)

    def settings_for(self, test: str) -> Configuration:
        """Return the settings that hold for one test. The build's files are linked in too."""
        folder = self._folder_of(PurePosixPath(test))
        if (found := self._record.folders.get(folder)) is None or self._file is None:
            return Configuration()
        if not self._restored:
            _link(self._file.with_name(_ARTIFACTS), self._root)
        if folder not in self._restored:
            self._restored[folder] = self._moved(found)
        return self._restored[folder]

    def variables_for(self, test: str) -> dict[str, str]:
        found = self._record.folders.get(self._folder_of(PurePosixPath(test)))
        return self._moved(replace(found, substitutions=[])).env if found else {}

    @property
    def built_programs(self) -> list[str]:
        return self._record.programs

    def covers(self, test: str) -> bool | None:
        """Whether a configuration that loads takes this file. None if the build has no record."""
        path = PurePosixPath(test)
        found = self._record.folders.get(self._folder_of(path))
        is_taken = found is not None and (not found.suffixes or path.suffix in found.suffixes)
        return is_taken if self._file else None

    def _folder_of(self, path: PurePosixPath) -> str:
        return next((name for name in map(str, path.parents) if name in self._record.folders), "")

    def _moved(self, found: Configuration) -> Configuration:
        checkout = re.compile(
            rf"(?:(?<![\w./])|(?<=-[IL])){re.escape(self._record.root)}(?![\w.-])"
        )

        def moved(text: str) -> str:
            return checkout.sub(lambda _: str(self._root), text)

        def is_lost_tool(old: str, new: str) -> bool:
            """Whether a substitution points at a program that the cached build does not have."""
            return "%" not in old and new.startswith("/") and not os.path.lexists(new.split()[0])

        substitutions = [(old, moved(new)) for old, new in found.substitutions]
        kept = [each for each in substitutions if not is_lost_tool(*each)]
        env = {name: moved(value) for name, value in found.env.items()}
        return replace(found, substitutions=kept, env=env)


def _link(artifacts: Path, folder: Path) -> None:
    """Symlink every file of a cached build into a test's folder, but lit's configuration."""
    for path in artifacts.iterdir():
        link = folder / path.name
        if path.is_dir() and not link.is_file():
            link.mkdir(exist_ok=True)
            _link(path, link)
        elif not link.exists() and not path.name.startswith("lit."):
            link.symlink_to(path)
