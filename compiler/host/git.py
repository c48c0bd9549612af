"""Read a git repository. Nothing here touches its working tree, index or refs."""

import contextlib
import fnmatch
import hashlib
import os
import posixpath
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from compiler.host.home import cache_folder
from compiler.host.locks import locked
from compiler.support.errors import PassblameError

# A git hook that runs passblame would otherwise aim every command at its own repository.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_TIMEOUT = 3600


class GitError(PassblameError):
    pass


@dataclass(frozen=True)
class Entry:
    mode: str
    sha: str
    size: int
    path: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


@dataclass(frozen=True)
class Tree:
    """A commit to check out, where it goes, and the repository that has its objects."""

    path: str
    sha: str
    git_dir: Path


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    url: str
    sha: str


@dataclass(frozen=True)
class Repository:
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def find(cls, folder: str) -> "Repository":
        """The repository that holds `folder`."""
        try:
            given = cls(Path(folder).resolve())
            is_bare = given.text("rev-parse", "--is-bare-repository") == "true"
            return given if is_bare else cls(Path(given.text("rev-parse", "--show-toplevel")))
        except GitError as error:
            raise PassblameError(
                f"'{folder}' is not a git repository ({error}). Name one with --repo."
            ) from None

    @classmethod
    def mirror(cls, url: str, env: Mapping[str, str] | None = None) -> "Repository":
        """A bare repository in the cache, to fetch from `url` into."""
        folder = cache_folder("mirrors") / hashlib.sha256(url.encode()).hexdigest()[:16]
        with _writing_mirror(folder):
            if not all((folder / name).exists() for name in ("HEAD", "objects", "refs")):
                cls(folder.parent).run("init", "--quiet", "--bare", str(folder))
        return cls(folder, env or {})

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        env = {key: value for key, value in os.environ.items() if key not in REPOSITORY_VARIABLES}
        env |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **self.env}
        try:
            done = subprocess.run(
                ["git", "-C", str(self.folder), *args],
                input=stdin,
                capture_output=True,
                env=env,
                timeout=_TIMEOUT,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise PassblameError(f"cannot run git: {error}.") from None
        if done.returncode:
            lines = done.stderr.decode("utf-8", "replace").strip().splitlines() or ["git failed"]
            said = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
            raise GitError(said.removeprefix("fatal: "))
        return done.stdout

    def text(self, *args: str, stdin: bytes = b"") -> str:
        return self.run(*args, stdin=stdin).decode("utf-8", "replace").rstrip("\n")

    @cached_property
    def git_dir(self) -> Path:
        return (self.folder / self.text("rev-parse", "--git-common-dir")).resolve()

    def resolve(self, revision: str) -> str:
        if sha := self.try_resolve(revision):
            return sha
        raise PassblameError(
            f"there is no revision '{revision}' in {self.folder}. Check its spelling, or fetch it."
        )

    def try_resolve(self, revision: str) -> str | None:
        try:
            return self.text("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return None

    def merge_base(self, first: str, second: str) -> str | None:
        try:
            return self.text("merge-base", first, second)
        except GitError:
            return None

    def fetch(self, url: str, *refspecs: str) -> None:
        """Into a mirror. Its upkeep stays in the foreground, and so under our lock."""
        attached = ("-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")
        with _writing_mirror(self.folder):
            self.run(*attached, "fetch", "--quiet", "--no-tags", "--force", "--", url, *refspecs)

    def entries(self, sha: str, *paths: str) -> list[Entry]:
        listing = self.text("--literal-pathspecs", "ls-tree", "-r", "-l", "-z", sha, "--", *paths)
        entries = []
        for line in filter(None, listing.split("\0")):
            details, _, path = line.partition("\t")
            mode, _, blob, size = details.split()
            entries.append(Entry(mode, blob, int(size) if size.isdecimal() else 0, path))
        return entries

    def matching(self, sha: str, patterns: Sequence[str]) -> list[Entry]:
        """The files that globs name. `**` crosses folders; a folder means its `.mlir` files."""
        patterns = [posixpath.normpath(pattern) for pattern in patterns]
        globs = [glob.split("/") for each in patterns for glob in (each, f"{each}/**/*.mlir")]
        return [
            entry
            for entry in (self.entries(sha) if patterns else ())
            if entry.is_file and any(_matches(entry.path.split("/"), glob) for glob in globs)
        ]

    def read_all(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        request = "".join(f"{entry.sha}\n" for entry in entries).encode()
        data, start = self.run("cat-file", "--batch", stdin=request) if entries else b"", 0
        for entry in entries:
            start = data.index(b"\n", start) + 1
            yield data[start : start + entry.size]
            start += entry.size + 1

    def read(self, sha: str, path: str) -> bytes | None:
        found = [entry for entry in self.entries(sha, path) if entry.path == path and entry.is_file]
        return next(self.read_all(found), None)

    def changed_files(self, old: str, new: str) -> list[str]:
        """The files that `new` adds or changes."""
        names = self.text("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", old, new)
        return [name for name in names.split("\0") if name]

    def submodules(self, sha: str) -> list[Submodule]:
        if not self.entries(sha, ".gitmodules"):
            return []
        listing = self.text("config", "-z", "--blob", f"{sha}:.gitmodules", "--list")
        settings = dict(item.partition("\n")[::2] for item in listing.split("\0") if item)
        names = {
            path: key.removeprefix("submodule.").removesuffix(".path")
            for key, path in settings.items()
            if key.endswith(".path")
        }
        return [
            Submodule(name, entry.path, settings.get(f"submodule.{name}.url", ""), entry.sha)
            for entry in (self.entries(sha, *names) if names else ())
            if entry.mode == "160000" and (name := names.get(entry.path))
        ]

    def trees(self, sha: str, open_submodule: "OpenSubmodule", path: str = ".") -> list[Tree]:
        """The commit and those of its submodules, at any depth, outermost first."""
        trees = [Tree(path, sha, self.git_dir)]
        for submodule in self.submodules(sha):
            inner = open_submodule(self, submodule)
            trees += inner.trees(submodule.sha, open_submodule, f"{path}/{submodule.path}")
        return trees


OpenSubmodule = Callable[[Repository, Submodule], Repository]


@contextlib.contextmanager
def _writing_mirror(folder: Path) -> Iterator[None]:
    """Every writer holds this lock, so any lock of git's own was left by one that was killed."""
    with locked(folder.with_suffix(".lock")):
        for stale in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):
            stale.unlink(missing_ok=True)
        yield


def absolute_url(url: str, parent_url: str) -> str:
    """A submodule's URL may be relative to that of the repository around it."""
    if not url.startswith(("./", "../")):
        return url
    parts = parent_url.rstrip("/").split("/")
    for part in url.split("/"):
        parts = parts[:-1] if part == ".." else parts if part == "." else [*parts, part]
    return "/".join(parts)


def mirror_with(url: str, sha: str, env: Mapping[str, str] | None = None) -> Repository:
    """The mirror of `url`, with the commit fetched into it."""
    mirror = Repository.mirror(url, env)
    if mirror.try_resolve(sha) is None:
        with _writing_mirror(mirror.folder):
            mirror.run("config", "remote.origin.url", url)
        mirror.fetch(url, "+refs/heads/*:refs/heads/*")
    if mirror.try_resolve(sha) is None:
        mirror.fetch(url, f"{sha}:refs/pinned/{sha}")
    return mirror


def open_local_submodule(parent: Repository, submodule: Submodule) -> Repository:
    """The user's own copy of a submodule if it has the commit; otherwise a mirror of its URL."""
    for folder in (parent.folder / submodule.path, parent.git_dir / "modules" / submodule.name):
        is_repository = (folder / ".git").exists() or (folder / "objects").is_dir()
        if is_repository and Repository(folder).try_resolve(submodule.sha):
            return Repository(folder)
    origin = parent.text("config", "--default", str(parent.folder), "remote.origin.url")
    url = absolute_url(submodule.url, origin)
    try:
        return mirror_with(url, submodule.sha)
    except GitError as error:
        raise PassblameError(
            f"cannot get commit {submodule.sha[:12]} of the submodule '{submodule.path}' from "
            f"{url}: {error}. Fetch it into your own copy of the submodule."
        ) from None


def _matches(parts: Sequence[str], glob: Sequence[str]) -> bool:
    if not glob or not parts:
        return not glob and not parts
    if glob[0] == "**":
        return len(glob) == 1 or any(_matches(parts[skip:], glob[1:]) for skip in range(len(parts)))
    return fnmatch.fnmatchcase(parts[0], glob[0]) and _matches(parts[1:], glob[1:])
