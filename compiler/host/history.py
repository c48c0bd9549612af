"""Lines of commits to bisect over, and what a commit did."""

import re

from msgspec import Struct

from compiler.host.git import Repository
from compiler.support.errors import PassblameError

LONGEST_LINE = 50_000
ENDS_SWAPPED = "Are the ends swapped?"
_LARGEST_PATCH = 4 << 20
_MOST_FILES = 200
_PULL_REQUEST = re.compile(r"\(#(\d+)\)$|^Merge pull request #(\d+)")


class Commit(Struct, frozen=True, array_like=True):
    sha: str
    parents: list[str]
    subject: str

    @property
    def pull_request(self) -> int | None:
        """The pull request number in a subject such as "Fix a crash (#123)", if there is one."""
        match = _PULL_REQUEST.search(self.subject)
        return int(match.group(1) or match.group(2)) if match else None


class Move(Struct, frozen=True):
    """A change of a submodule from one of its commits to another."""

    path: str
    old: str
    new: str


class Changes(Struct, frozen=True, tag="changes"):
    files: list[str]
    relevant: list[str]  # those that bear on the pass
    patch: bytes = b""  # only on request, and only if it is not too large
    submodules: list[Move] = []
    # Those that the repository's host gives for the commit. None: there is no host to ask.
    pull_requests: list[int] | None = None
    date: str = ""


def first_parents(repository: Repository, old: str | None, new: str) -> list[Commit]:
    """List the first-parent commits up to `new`, oldest first.

    The list starts at `old` if that is an ancestor, and otherwise where the two forked.
    """
    limit = f"--max-count={LONGEST_LINE + 1}"
    line = _log(repository, "--first-parent", limit, new, *([f"^{old}"] if old else []))[::-1]
    is_cut = bool(line) and line[0].sha in repository.shallow_commits()
    if is_cut and (old or len(line) < 2):
        raise PassblameError(f"the history stops at {line[0].sha[:10]}. {repository.how_to_deepen}")
    if old is None:
        return line
    if len(line) > LONGEST_LINE:
        raise PassblameError(f"the range has over {LONGEST_LINE:,} commits. Give a later old end.")
    if not line:
        raise PassblameError(f"{new[:10]} is not newer than {old[:10]}. {ENDS_SWAPPED}")
    if descendants := set(repository.text("rev-list", "--ancestry-path", f"{old}..{new}").split()):
        return _log(repository, "-1", old) + [each for each in line if each.sha in descendants]
    return (_log(repository, "-1", line[0].parents[0]) if line[0].parents else []) + line


def changes(
    repository: Repository, parent: str, sha: str, pass_name: str | None, with_patch: bool
) -> Changes:
    listing = repository.text("diff-tree", "-r", "-z", "--ignore-submodules=none", parent, sha)
    words = listing.split("\0")
    files = words[1::2]
    rows = zip(words[::2], files, strict=False)
    moves = [Move(path, *it.split()[2:4]) for it, path in rows if it.startswith(":160000 160000 ")]
    relevant = _bearing_on(repository, sha, files[:2000], pass_name) if pass_name else []
    patch = repository.run("diff-tree", "-p", "--binary", parent, sha) if with_patch else b""
    patch = patch if len(patch) <= _LARGEST_PATCH else b""
    date = repository.text("rev-list", "--no-commit-header", "--format=%cs", "-1", sha, "--")
    return Changes(files[:_MOST_FILES], relevant, patch, moves, date=date)


def _bearing_on(repository: Repository, sha: str, files: list[str], pass_name: str) -> list[str]:
    """List which of a commit's changed `files` are named after the pass or mention it."""
    words = re.findall(r"[A-Za-z0-9]+", pass_name)
    spelling = "[-_]?".join(words)
    named = [name for name in files if re.search(spelling, name, re.IGNORECASE)]
    args = ["grep", "-l", "-z", "-i", "-I", "-E", "-e", spelling, sha, "--", *files]
    found = (repository.try_text("--literal-pathspecs", *args) or "").split("\0") if files else []
    mentioning = [name.partition(":")[2] for name in found if name]
    ordered = dict.fromkeys([*named, *mentioning])
    return sorted(ordered, key=lambda name: name.endswith((".mlir", ".md")))[:10]


def _log(repository: Repository, *args: str) -> list[Commit]:
    text = repository.text("rev-list", "--no-commit-header", "--format=%H%x00%P%x00%s", *args, "--")
    rows = (row.split("\0", 2) for row in text.split("\n") if row)
    return [Commit(sha, parents.split(), subject[:200]) for sha, parents, subject in rows]
