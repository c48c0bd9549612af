"""Kept checkouts. A build folder that outlives its revision makes the next build incremental."""

import contextlib
import itertools
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler.host.git import REPOSITORY_VARIABLES, Tree
from compiler.host.locks import try_lock
from compiler.host.pin import Pin

_LOST_FILES = ".git/lost-files"
# What an old rule made stays, and so does a value that CMake has cached.
_BUILD_RULES = "'*CMakeLists.txt' '*.cmake' '*Makefile' '*.mk' '*.ninja' '*meson.build'"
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
    git diff-index --cached --quiet --diff-filter=A "$2" -- . ':!*.mlir' ':!*.md' &&
        git diff-index --cached --quiet --diff-filter=M "$2" -- {_BUILD_RULES} ||
        : > "$top/{_LOST_FILES}"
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
    """Also deletes `tool`, so that a build which makes none cannot pass off the last one."""
    triples = (word for tree in trees for word in (tree.path, tree.sha, str(tree.git_dir)))
    return ["sh", "-c", _SCRIPT, "checkout", tool, *triples]


def pin_command(pin: Pin) -> list[str]:
    """Records the pin in the index, or a build's own `git submodule update` would undo it."""
    unset = (f"--unset={name}" for name in REPOSITORY_VARIABLES)
    return ["env", *unset, "git", "update-index", "--cacheinfo", f"160000,{pin.sha},{pin.path}"]


def has_lost_files(folder: Path) -> bool:
    """Whether a source file or a build rule has gone since the folder was empty."""
    return os.path.lexists(folder / _LOST_FILES)


@contextlib.contextmanager
def free_slot(root: Path) -> Iterator[Path]:
    """The first of a project's checkouts that no other build is using."""
    root.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        with try_lock(root / f"{number}.lock") as is_held:
            if is_held:
                slot = root / str(number)
                slot.mkdir(exist_ok=True)
                yield slot
                return


@contextlib.contextmanager
def throwaway(root: Path, is_copy: bool) -> Iterator[Path]:
    """For a build that must leave nothing for the next: a copy of a kept checkout, or empty."""
    with free_slot(root / "throwaway") as folder:
        empty(folder)  # a killed worker may have left one
        if is_copy:
            with free_slot(root) as slot:
                copy = ["cp", "-aT", "--reflink=auto", str(slot), str(folder)]
                if subprocess.run(copy, capture_output=True).returncode:
                    empty(folder)
        try:
            yield folder
        finally:
            remove_tree(folder)


def empty(folder: Path) -> None:
    remove_tree(folder)
    folder.mkdir()


def remove_tree(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except (PermissionError, RecursionError):
        # A build can leave folders that their owner may not enter.
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], check=True, capture_output=True)
