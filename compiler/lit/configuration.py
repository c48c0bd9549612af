"""The project's own LIT configuration, as it was recorded with a build."""

import os
import re
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from compiler.backends.program import Compiler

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

    @property
    def names(self) -> list[str]:
        """The names of the `%` substitutions that this configuration defines."""
        plain = " ".join(re.sub(r"\\[a-zA-Z]|\\", "", old) for old, _ in self.substitutions)
        return re.findall(r"%\w+%?", plain)


class _Record(msgspec.Struct):
    root: str  # where the checkout was
    folders: dict[str, Configuration | None]


def restore(compiler: Compiler, test: str, root: Path) -> Configuration | None:
    """Load the LIT settings stored with a build for one test, with paths moved to `root`.

    The build's files are linked into `root` too.
    """
    file = next((path for path in compiler.readable if path.name == _RECORD), None)
    if file is None:
        return None
    try:
        record = msgspec.json.decode(file.read_bytes(), type=_Record)
    except (OSError, msgspec.DecodeError):
        return None
    folders = (name for name in map(str, PurePosixPath(test).parents) if name in record.folders)
    found = record.folders.get(next(folders, ""))
    if found is None:
        return None
    _link(file.with_name(_ARTIFACTS), root)
    checkout = re.compile(rf"(?:(?<![\w./])|(?<=-[IL])){re.escape(record.root)}(?![\w.-])")

    def moved(text: str) -> str:
        return checkout.sub(lambda _: str(root), text)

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
