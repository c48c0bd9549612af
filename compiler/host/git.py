"""Read a git repository. Nothing here touches its working tree, index or refs."""

import contextlib
import dataclasses
import fnmatch
import hashlib
import os
import posixpath
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from compiler.host import lfs
from compiler.host.home import folder_in_use
from compiler.host.locks import locked
from compiler.host.pin import Pin
from compiler.support.errors import PassblameError

# A git hook that runs passblame would otherwise aim every command at its own repository.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_TIMEOUT = 3600
_ATTRIBUTES = ".gitattributes"


class GitError(PassblameError):
    pass


@dataclass(frozen=True)
class Entry:
    mode: str
    sha: str
    size: int  # of the content, also where Git LFS keeps it
    path: str
    large: lfs.Pointer | None = field(default=None, compare=False)

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


@dataclass(frozen=True)
class Tree:
    """A commit to check out, where it goes, and the repository that has its objects."""

    path: str
    sha: str
    git_dir: Path
    large_files: tuple[Path, ...] = ()  # its objects of Git LFS, relative to `git_dir`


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
    url: str | None = None  # what a mirror mirrors

    @classmethod
    def find(cls, folder: str) -> "Repository":
        """Open the repository that holds `folder`."""
        try:
            given = cls(Path(folder).resolve())
            is_bare = given.text("rev-parse", "--is-bare-repository") == "true"
            return given if is_bare else cls(Path(given.text("rev-parse", "--show-toplevel")))
        except GitError as error:
            raise PassblameError(
                f"'{folder}' is not a git repository ({error}). Name one with --repo."
            ) from None

    @classmethod
    def mirror(
        cls, url: str, env: Mapping[str, str] | None = None, owner: str = ""
    ) -> "Repository":
        """Open or create the cache's bare clone of `url`. Each `owner` gets a clone of its own."""
        name = hashlib.sha256(f"{url} {owner}".strip().encode()).hexdigest()[:16]
        folder = folder_in_use("mirrors", name)
        with _writing_mirror(folder):
            if not all((folder / name).exists() for name in ("HEAD", "objects", "refs")):
                cls(folder.parent).run("init", "--quiet", "--bare", str(folder))
        return cls(folder, env or {}, url)

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        env = {key: value for key, value in os.environ.items() if key not in REPOSITORY_VARIABLES}
        env |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **self.env}
        try:
            argv = ["git", "-C", str(self.folder), *args]
            done = subprocess.run(argv, input=stdin, capture_output=True, env=env, timeout=_TIMEOUT)
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise PassblameError(f"cannot run git: {error}.") from None
        if done.returncode:
            lines = done.stderr.decode("utf-8", "replace").strip().splitlines() or ["git failed"]
            said = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
            raise GitError(said.removeprefix("fatal: "))
        return done.stdout

    def text(self, *args: str, stdin: bytes = b"") -> str:
        return self.run(*args, stdin=stdin).decode("utf-8", "replace").rstrip("\n")

    def try_text(self, *args: str) -> str | None:
        """Run a git command that fails when it finds nothing, and return None if it does."""
        try:
            return self.text(*args)
        except GitError:
            return None

    @cached_property
    def git_dir(self) -> Path:
        return (self.folder / self.text("rev-parse", "--git-common-dir")).resolve()

    def resolve(self, revision: str) -> str:
        if sha := self.try_resolve(revision):
            return sha
        remote, _, branch = revision.partition("/")
        how = ""
        if branch and remote in self.text("remote").split():  # a clone may follow one branch only
            words = ["fetch", remote, f"{branch}:refs/remotes/{revision}"]
            how = f" ({shlex.join(['git', '-C', str(self.folder), *words])})"
        raise PassblameError(
            f"there is no revision '{revision}' in {self.folder}. Check its spelling, or fetch it"
            + f"{how}."
            + (f" {self.how_to_deepen}" if self.shallow_commits() else "")
        )

    def shallow_commits(self) -> set[str]:
        """Return the commits at which a shallow clone's history is cut off."""
        file = self.git_dir / "shallow"
        return set(file.read_text().split()) if file.exists() else set()

    @property
    def how_to_deepen(self) -> str:
        command = f"git -C {shlex.quote(str(self.folder))} fetch --unshallow"
        return f"The clone is shallow; deepen it with: {command}"

    def try_resolve(self, revision: str) -> str | None:
        return self.try_text("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def merge_base(self, first: str, second: str) -> str | None:
        return self.try_text("merge-base", first, second)

    def is_ancestor(self, sha: str, descendant: str) -> bool:
        return self.merge_base(sha, descendant) == sha

    def fetch(self, url: str, *refspecs: str) -> None:
        """Fetch these refs into a bare clone in the cache, holding its lock."""
        attached = ("-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")
        with _writing_mirror(self.folder):
            self._drop_blocking_refs([each.partition(":")[2] for each in refspecs])
            flags = ("--quiet", "--no-tags", "--force", "--prune")
            self.run(*attached, "fetch", *flags, "--", url, *refspecs)

    def _drop_blocking_refs(self, wanted: Sequence[str]) -> None:
        """Delete a stale branch `a` that would block fetching `a/b`, or the reverse."""
        for ref in self.text("for-each-ref", "--format=%(refname)", "refs/heads").split():
            if any(each.startswith(f"{ref}/") or ref.startswith(f"{each}/") for each in wanted):
                self.run("update-ref", "-d", ref)

    def entries(
        self, sha: str, *paths: str, where: Callable[[Entry], bool] = lambda _: True
    ) -> list[Entry]:
        """List a commit's files under `paths` that `where` accepts, with their sizes."""
        entries = list(filter(where, self.listing(sha, *paths)))
        blobs = list({entry.sha for entry in entries if entry.is_file})
        if not blobs:
            return entries
        self._fetch_missing(sha, set(blobs))
        said = self.text("cat-file", "--batch-check=%(objectsize)", stdin=_lines(blobs))
        if not all(map(str.isdecimal, said.split())):
            raise GitError(f"{self.folder} lacks files of {sha[:10]}. Fetch it again.")
        sizes = dict(zip(blobs, map(int, said.split()), strict=True))
        entries = [dataclasses.replace(each, size=sizes.get(each.sha, 0)) for each in entries]
        small = [each for each in entries if each.size in lfs.POINTER_SIZES]
        large = {
            entry.path: dataclasses.replace(entry, size=pointer.size, large=pointer)
            for entry, data in zip(small, self._blobs(small), strict=True)
            if (pointer := lfs.parse_pointer(data, sha, entry.path))
        }
        return [large.get(entry.path, entry) for entry in entries]

    @cached_property
    def _promisor(self) -> str | None:
        """The name of the remote from which a partial clone fetches missing objects, if any."""
        for line in self.text("config", "--list").splitlines():
            key, _, value = line.partition("=")
            if key == "extensions.partialclone":
                return value
            if key.startswith("remote.") and key.endswith(".promisor") and value == "true":
                return key.removeprefix("remote.").removesuffix(".promisor")
        return None

    def _fetch_missing(self, sha: str, only: set[str] | None = None) -> None:
        """Fetch the files that a partial clone lacks, in one request and not one each."""
        if self._promisor is None:
            return
        self.listing(sha)  # brings the trees, if those were left out too
        listing = self.text("rev-list", "--objects", "--no-walk", "--missing=print", sha)
        missing = {line[1:] for line in listing.split("\n") if line.startswith("?")}
        if wanted := missing if only is None else missing & only:
            flags = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--stdin")
            fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--filter=blob:none", *flags)
            try:
                self.run(*fetch, "--", self._promisor, stdin=_lines(wanted))
            except GitError as error:
                raise GitError(
                    f"this partial clone lacks files of {sha[:10]}, and its remote "
                    f"'{self._promisor}' does not give them: {error}. Check that you can fetch."
                ) from None

    def listing(self, sha: str, *paths: str) -> list[Entry]:
        listing = self.text("--literal-pathspecs", "ls-tree", "-r", "-z", sha, "--", *paths)
        entries = []
        for line in filter(None, listing.split("\0")):
            details, _, path = line.partition("\t")
            mode, _, blob = details.split()
            entries.append(Entry(mode, blob, 0, path))
        return entries

    def matching(self, sha: str, patterns: Sequence[str]) -> list[Entry]:
        """List the files that globs name. A folder stands for its `.mlir` files."""
        fits = path_matcher([glob for each in patterns for glob in (each, f"{each}/**/*.mlir")])

        def is_named(entry: Entry) -> bool:
            return entry.is_file and fits(entry.path)

        return self.entries(sha, where=is_named) if patterns else []

    def read_all(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        self._fetch_large(entries)
        blobs = self._blobs([entry for entry in entries if not entry.large])
        for entry in entries:
            yield (self.git_dir / entry.large.file).read_bytes() if entry.large else next(blobs)

    def _fetch_large(self, entries: Sequence[Entry]) -> None:
        lfs.fetch([each.large for each in entries if each.large], self.git_dir, self.url, self.run)

    def _large_files(self, sha: str) -> tuple[Path, ...]:
        """Fetch what a checkout of the commit needs from Git LFS, and list those objects."""
        attributes = self.entries(sha, where=lambda e: e.is_file and e.path.endswith(_ATTRIBUTES))
        if not any(b"filter=lfs" in text for text in self.read_all(attributes)):
            return ()
        excluded = ""
        if self.listing(sha, ".lfsconfig"):
            blob = f"--blob={sha}:.lfsconfig"
            excluded = self.text("config", blob, "--default=", "lfs.fetchexclude")
        entries = [e for e in self.entries(sha) if e.large and not lfs.is_among(e.path, excluded)]
        self._fetch_large(entries)
        return tuple({entry.large.file for entry in entries if entry.large})

    def _blobs(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        request = _lines(entry.sha for entry in entries)
        data, start = self.run("cat-file", "--batch", stdin=request) if entries else b"", 0
        for entry in entries:
            start = data.index(b"\n", start) + 1
            yield data[start : start + entry.size]
            start += entry.size + 1

    def read(self, sha: str, path: str) -> bytes | None:
        found = self.entries(sha, path, where=lambda entry: entry.path == path and entry.is_file)
        return next(self.read_all(found), None)

    def changed_files(self, old: str, new: str) -> list[str]:
        """List the files that `new` adds or changes."""
        names = self.text("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", old, new)
        return [name for name in names.split("\0") if name]

    def submodules(self, sha: str) -> list[Submodule]:
        if not self.listing(sha, ".gitmodules"):
            return []
        listing = self.text("config", "-z", "--blob", f"{sha}:.gitmodules", "--list")
        settings = dict(item.partition("\n")[::2] for item in listing.split("\0") if item)
        paths = ((key, path) for key, path in settings.items() if key.endswith(".path"))
        names = {path: key.removeprefix("submodule.").removesuffix(".path") for key, path in paths}
        return [
            Submodule(name, entry.path, settings.get(f"submodule.{name}.url", ""), entry.sha)
            for entry in (self.listing(sha, *names) if names else ())
            if entry.mode == "160000" and (name := names.get(entry.path))
        ]

    def trees(
        self, sha: str, open_submodule: "OpenSubmodule", pin: Pin | None = None, path: str = "."
    ) -> list[Tree]:
        """List the commit and all its submodules' commits, each with its path, outermost first."""
        self._fetch_missing(sha)
        trees = [Tree(path, sha, self.git_dir, self._large_files(sha))]
        submodules = {each.path: each for each in self.submodules(sha)}
        if pin:
            submodules[pin.path] = self._pinned(sha, pin)
        for submodule in submodules.values():
            inner = open_submodule(self, submodule)
            trees += inner.trees(submodule.sha, open_submodule, path=f"{path}/{submodule.path}")
        return trees

    def inner(
        self, sha: str, path: str, commits: Sequence[str], open_submodule: "OpenSubmodule"
    ) -> "Repository":
        """Return a clone of the submodule at `path` that contains all of `commits`."""
        for commit in commits:
            inner = open_submodule(self, self._pinned(sha, Pin(path, commit)))
            if all(map(inner.try_resolve, commits)):
                return inner
        raise PassblameError(
            f"no copy of the submodule '{path}' has both {commits[0][:10]} and {commits[-1][:10]}. "
            "Fetch them into one."
        )

    def _pinned(self, sha: str, pin: Pin) -> Submodule:
        for submodule in self.submodules(sha):
            if submodule.path == pin.path:
                return dataclasses.replace(submodule, sha=pin.sha)
        raise PassblameError(f"the .gitmodules of {sha[:10]} does not list '{pin.path}'.")


OpenSubmodule = Callable[[Repository, Submodule], Repository]


@contextlib.contextmanager
def _writing_mirror(folder: Path) -> Iterator[None]:
    """Lock a cached clone for writing, and delete git lock files that a killed writer left."""
    with locked(folder.with_suffix(".lock")):
        for stale in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):
            stale.unlink(missing_ok=True)
        yield


def absolute_url(url: str, parent_url: str) -> str:
    """Resolve a submodule's URL against that of the repository around it."""
    if not url.startswith(("./", "../")):
        return url
    parts = parent_url.rstrip("/").split("/")
    for part in url.split("/"):
        parts = parts[:-1] if part == ".." else parts if part == "." else [*parts, part]
    return "/".join(parts)


def mirror_with(
    url: str, sha: str, env: Mapping[str, str] | None = None, owner: str = ""
) -> Repository:
    """Open the cache's bare clone of `url`, and fetch the commit if it is missing."""
    mirror = Repository.mirror(url, env, owner)
    if mirror.try_resolve(sha) is None:
        with _writing_mirror(mirror.folder):
            mirror.run("config", "remote.origin.url", url)
        mirror.fetch(url, "+refs/heads/*:refs/heads/*")
    if mirror.try_resolve(sha) is None:
        mirror.fetch(url, f"{sha}:refs/pinned/{sha}")
    return mirror


def local_copies(parent: Repository, submodule: Submodule) -> list[Repository]:
    folders = (parent.folder / submodule.path, parent.git_dir / "modules" / submodule.name)
    return [Repository(it) for it in folders if (it / ".git").exists() or (it / "objects").is_dir()]


def url_of(parent: Repository, submodule: Submodule) -> str:
    origin = parent.text("config", "--default", str(parent.folder), "remote.origin.url")
    return absolute_url(submodule.url, origin)


def open_local_submodule(parent: Repository, submodule: Submodule) -> Repository:
    """Open the user's own copy of a submodule if it has the commit, or else a mirror."""
    for copy in local_copies(parent, submodule):
        if copy.try_resolve(submodule.sha):
            return copy
    url = url_of(parent, submodule)
    try:
        return mirror_with(url, submodule.sha)
    except GitError as error:
        raise PassblameError(
            f"cannot get commit {submodule.sha[:12]} of the submodule '{submodule.path}' from "
            f"{url}: {error}. Fetch it into your own copy of the submodule."
        ) from None


def _lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()


def path_matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Return a test of whether a path fits one of the globs, in which `**` crosses folders."""
    parts = [posixpath.normpath(each).split("/") for each in globs]
    return lambda path: any(_matches(path.split("/"), glob) for glob in parts)


def _matches(parts: Sequence[str], glob: Sequence[str]) -> bool:
    if not glob or not parts:
        return not glob and not parts
    if glob[0] == "**":
        return len(glob) == 1 or any(_matches(parts[skip:], glob[1:]) for skip in range(len(parts)))
    return fnmatch.fnmatchcase(parts[0], glob[0]) and _matches(parts[1:], glob[1:])
