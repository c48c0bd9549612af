"""Files that Git LFS keeps: a commit has only a pointer to each."""

import contextlib
import fnmatch
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from compiler.support.errors import PassblameError

POINTER_SIZES = range(120, 200)
_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d+)\n"
_PATHS_AT_ONCE = 200


@dataclass(frozen=True)
class Pointer:
    oid: str
    size: int
    commit: str
    path: str

    @property
    def file(self) -> Path:
        """The path of the file's real content, relative to the git directory."""
        return Path("lfs/objects", self.oid[:2], self.oid[2:4], self.oid)

    def is_in(self, git_dir: Path) -> bool:
        # A pointer that understates its size must not get a large file past a limit.
        return (git_dir / self.file).is_file() and (git_dir / self.file).stat().st_size == self.size


def parse_pointer(data: bytes, commit: str, path: str) -> Pointer | None:
    found = re.fullmatch(_POINTER, data)
    return Pointer(found[1].decode(), int(found[2]), commit, path) if found else None


def is_pointer(file: Path) -> bool:
    """Whether a file is only a Git LFS pointer, whose content was never downloaded."""
    with contextlib.suppress(OSError):
        if file.stat().st_size in POINTER_SIZES:
            return re.fullmatch(_POINTER, file.read_bytes()) is not None
    return False


def refuse_pointer(file: Path) -> None:
    if is_pointer(file):
        raise PassblameError(f"'{file}' is only a pointer of Git LFS. Run `git lfs pull`.")


def is_among(path: str, patterns: str) -> bool:
    """Whether a list such as `lfs.fetchexclude` names the file, or a folder above it."""
    places = [PurePosixPath(path), *PurePosixPath(path).parents[:-1]]
    return any(
        fnmatch.fnmatchcase(str(place) if "/" in each.rstrip("/") else place.name, each.strip("/"))
        for each in map(str.strip, patterns.split(","))
        for place in places
    )


def fetch(
    pointers: Sequence[Pointer], git_dir: Path, url: str | None, git: Callable[..., bytes]
) -> None:
    """Download the missing Git LFS files, from `url` or else from the repository's remote."""
    missing = [each for each in pointers if not each.is_in(git_dir)]
    if missing and not shutil.which("git-lfs"):
        raise PassblameError(f"'{missing[0].path}' is kept in Git LFS. Install git-lfs.")
    said = "the server does not have it"
    for commit in {each.commit for each in missing}:
        # These are patterns in a list, so a wildcard stands for each special character.
        paths = [re.sub(r"[^\w./-]+", "*", each.path) for each in missing if each.commit == commit]
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            include = ",".join(paths[start : start + _PATHS_AT_ONCE])
            try:
                remote = _remote(url, git)
                chosen = (f"--include={include}", "--exclude=")
                git(*_settings(url), "lfs", "fetch", *chosen, remote, commit)
            except PassblameError as error:
                said = str(error).rstrip(".")
    if lost := next((each for each in missing if not each.is_in(git_dir)), None):
        raise PassblameError(
            f"cannot get '{lost.path}' of {lost.commit[:10]} from Git LFS: {said}. "
            "Check that it was pushed, and that `git lfs fetch` works."
        )


def _remote(url: str | None, git: Callable[..., bytes]) -> str:
    remotes = [] if url else git("remote").decode().split()
    return remotes[0] if remotes and "origin" not in remotes else "origin"


def _settings(url: str | None) -> list[str]:
    settings = ["lfs.storage=lfs", "lfs.fetchrecentalways=false"]
    if url:
        settings.append(f"remote.origin.url={url}")
    if url and url.startswith(("http://", "https://")):
        # It outranks a commit's `.lfsconfig`, which could send the service to any host.
        settings.append(f"lfs.url={url.rstrip('/').removesuffix('.git')}.git/info/lfs")
    return [word for each in settings for word in ("-c", each)]
