"""A checkout's files after a build. They may be a stranger's, so links are followed by hand."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from compiler.support.errors import PassblameError

_MOST_ENTRIES = 2_000_000
_DEEPEST = 40
_MOST_STEPS = 400


class BadArtifact(PassblameError):
    """A build did not leave what its recipe declares."""


class Stamp(NamedTuple):
    modified: int
    size: int


def list_files(folder: Path) -> dict[str, Stamp]:
    """List every file and link outside `.git`, by its path from `folder`."""
    files: dict[str, Stamp] = {}
    folders = [""]
    for prefix in folders:
        with contextlib.suppress(OSError), os.scandir(folder / prefix) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    status = entry.stat(follow_symlinks=False)
                    files[prefix + entry.name] = Stamp(status.st_mtime_ns, status.st_size)
                elif entry.name != ".git" and prefix.count("/") < _DEEPEST:
                    folders.append(f"{prefix}{entry.name}/")
                if len(files) + len(folders) > _MOST_ENTRIES:
                    raise BadArtifact(f"the build left over {_MOST_ENTRIES:,} files.")
    return files


@dataclass(frozen=True)
class BuiltTree:
    folder: Path
    seen_as: Path  # the same folder, as the build saw it
    files: dict[str, Stamp]
    written: list[str] = field(default_factory=list)  # those that the build made or changed

    @property
    def is_sandboxed(self) -> bool:
        return self.seen_as != self.folder

    def resolve(self, name: str) -> str | None:
        """Resolve the symbolic links in a relative path. None if they lead out of the checkout."""
        left, done = list(PurePosixPath(name).parts), list[str]()
        for _ in range(_MOST_STEPS):
            if not left:
                return "/".join(done)
            part = left.pop(0)
            if part == "..":
                if not done:
                    return None
                done.pop()
            elif os.path.islink(path := self.folder.joinpath(*done, part)):  # noqa: PTH114
                target = path.readlink()
                if target.is_relative_to(self.seen_as):
                    done, target = [], target.relative_to(self.seen_as)
                if target.is_absolute():
                    return None
                left[:0] = target.parts
            else:
                done.append(part)
        return None

    def source_of(self, name: str) -> str | None:
        """Like `resolve`, but a build outside the sandbox may link out of its checkout."""
        real = self.resolve(name)
        return name if real is None and not self.is_sandboxed else real
