"""The folders in which builds run, and how a commit gets into one."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from compiler.host.git import REPOSITORY_VARIABLES, Tree
from compiler.host.locks import locked, try_lock
from compiler.host.orphans import without_orphans
from compiler.host.pin import Pin
from compiler.host.process import Command, run_directly
from compiler.host.scratch import remove_tree

_SECONDS_TO_COPY = 7200
# Borrows the objects, and rewrites only the files that differ, so that the rest keep their times.
# It runs wherever the build does: a build can leave hooks and settings in `.git`.
_SCRIPT = f"""
set -e
unset {" ".join(REPOSITORY_VARIABLES)}
export GIT_LFS_SKIP_SMUDGE=1
top=$PWD tool=$1
shift
rm -f -- "./$tool"
while [ $# -gt 0 ]; do
    mkdir -p -- "$top/$1" && cd -- "$top/$1"
    [ -d .git ] || git init --quiet --template=
    mkdir -p .git/objects/info
    printf '%s/objects\\n' "$3" > .git/objects/info/alternates
    rm -f .git/index.lock .git/shallow
    [ ! -f "$3/shallow" ] || cp -- "$3/shallow" .git/shallow
    printf '%s\\n' "$2" > .git/HEAD
    git update-index -q --refresh > /dev/null || true
    git read-tree --reset -u --no-recurse-submodules "$2"
    # git-lfs finds its objects beside the borrowed ones, and downloads nothing here.
    if [ -d "$3/lfs/objects" ] && git grep --cached -q filter=lfs -- '*.gitattributes'; then
        git lfs install --local --force --skip-repo > /dev/null
        git -c lfs.storage=lfs lfs checkout
        rm -rf .git/lfs
    fi
    shift 3
done
"""


def checkout_command(trees: Sequence[Tree], tool: str) -> list[str]:
    """Return a command that checks out these commits, and deletes the old binary at `tool`."""
    triples = (word for tree in trees for word in (tree.path, tree.sha, str(tree.git_dir)))
    return ["sh", "-c", _SCRIPT, "checkout", tool, *triples]


def pin_command(pin: Pin) -> list[str]:
    """Return a git command that sets a submodule's commit in the index."""
    unset = (f"--unset={name}" for name in REPOSITORY_VARIABLES)
    return ["env", *unset, "git", "update-index", "--cacheinfo", f"160000,{pin.sha},{pin.path}"]


@dataclass(frozen=True)
class Checkout:
    """A folder that one build has to itself."""

    slot: int
    folder: Path
    mark: dict[str, str]  # the variable that every process which writes there must have

    def empty(self) -> None:
        remove_tree(self.folder)
        self.folder.mkdir(parents=True)

    def copy_from(self, tree: Path) -> bool:
        argv = ["cp", "-aT", "--reflink=auto", str(tree), str(self.folder)]
        return run_directly(Command(argv, _SECONDS_TO_COPY, self.mark)).ok


def wait_for_checkout(root: Path, slot: int) -> None:
    with locked(root / f"{slot}.lock"):
        pass


@contextlib.contextmanager
def free_checkout(root: Path, slot: int | None = None) -> Iterator[Checkout | None]:
    """Lock a build folder, yield it empty, and delete it afterwards. None if `slot` is busy."""
    slots: Iterable[int] = itertools.count() if slot is None else [slot]
    for number in slots:
        with try_lock(root / f"{number}.lock") as is_held:
            if not is_held:
                continue
            # `relocation` needs a path that is longer than a stored build's, and ends like it.
            folder = root.resolve() / f"slot-for-building-{number}" / "files"
            with without_orphans(root / f"{number}.mark") as mark:
                checkout = Checkout(number, folder, mark)
                checkout.empty()  # a killed build may have left files
                try:
                    yield checkout
                finally:
                    remove_tree(folder)
            return
    yield None
