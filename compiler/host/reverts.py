"""Find the later commits that revert a commit, by what they say or by what they change."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compiler.host.git import GitError, Repository
from compiler.host.history import first_parents

_SAYS_REVERT = "revert|undo|(back|roll)(s|ed|ing)? ?(out|back)"
_MOST_FILES, _MOST_DIFFS = 200, 100


class _Edit(NamedTuple):
    """The lines that a commit removes from one file, and those that it adds."""

    removed: set[str]
    added: set[str]

    def undoes(self, earlier: "_Edit") -> bool:
        """Whether this edit reverses at least half of the lines of an earlier one."""
        restored, dropped = earlier.removed & self.added, earlier.added & self.removed
        is_both_ways = (bool(restored), bool(dropped)) == tuple(map(bool, earlier))
        return is_both_ways and 2 * (len(restored) + len(dropped)) >= sum(map(len, earlier)) > 0


def reverts(repository: Repository, suspects: Sequence[str], old: str, new: str) -> list[str]:
    """List the commits after `old` that revert a suspect, those that say so first."""
    found = list(_by_message(repository, suspects, old, new))
    with contextlib.suppress(GitError):  # a partial clone may lack the files
        found += _by_content(repository, suspects, old, new)
    return list(dict.fromkeys(found))


def _by_message(
    repository: Repository, suspects: Sequence[str], old: str, new: str
) -> Iterator[str]:
    names = []
    for sha in suspects:
        subject = repository.text("rev-list", "--no-commit-header", "--format=%s", "-1", sha, "--")
        # GitHub puts a pull request's number after its title, and its reverts name either.
        title = re.sub(r" \(#\d+\)$", "", subject)
        numbers = (rf"{number}\b" for number in re.findall(r"#\d+", subject)[-1:])
        names += [rf"\b{sha[:7]}", rf'"{re.escape(title)}(?:"| \(#)', *numbers]
    names_a_suspect = re.compile("|".join(names)).search
    log = repository.text(
        *("rev-list", "--reverse", "--no-commit-header", "--format=%x00%H %B"),
        *("-i", "-E", f"--grep={_SAYS_REVERT}", f"{old}..{new}", "--"),
    )
    on_line = set(repository.text("rev-list", "--first-parent", f"{old}..{new}", "--").split())
    for sha, _, message in (entry.partition(" ") for entry in log.split("\0")[1:]):
        if names_a_suspect(message):
            # A revert on a branch takes effect with the merge of that branch.
            yield sha if sha in on_line else first_parents(repository, sha, new)[1].sha


def _by_content(repository: Repository, suspects: Sequence[str], old: str, new: str) -> list[str]:
    listings = (_diff(repository, sha, "-z", "--name-only") for sha in suspects)
    files = [name for listing in listings for name in listing.split("\0") if name][:_MOST_FILES]
    if not files:
        return []
    originals = [each for sha in suspects for each in _edits(repository, sha, files).items()]
    args = ["rev-list", "--reverse", "--first-parent", f"{old}..{new}", "--", *files]
    found = []
    for sha in repository.text("--literal-pathspecs", *args).split()[:_MOST_DIFFS]:
        edits = _edits(repository, sha, files)
        if any(file in edits and edits[file].undoes(edit) for file, edit in originals):
            found.append(sha)
    return found


def _edits(repository: Repository, sha: str, files: Sequence[str]) -> dict[str, _Edit]:
    """Collect the lines that a commit removes and adds, by file, but none of bare punctuation."""
    edits = {}
    for section in f"\n{_diff(repository, sha, '-U0', '--', *files)}".split("\ndiff --git ")[1:]:
        lines = [it for it in section.partition("\n@@")[2].split("\n") if re.search(r"\w", it)]
        removed, added = ({each[1:] for each in lines if each[0] == sign} for sign in "-+")
        edits[section.partition("\n")[0]] = _Edit(removed - added, added - removed)
    return edits


def _diff(repository: Repository, sha: str, *args: str) -> str:
    command = ["--literal-pathspecs", "diff-tree", "-r", "--ignore-submodules=none"]
    return repository.text(*command, f"{sha}^", sha, *args)
