"""Keep files with secrets out of git's commits and Docker's images."""

from collections.abc import Sequence
from pathlib import Path

from compiler.host.git import Repository
from compiler.support.errors import PassblameError


def ignore_everywhere(names: Sequence[str]) -> None:
    """Add these file names to `.gitignore` and `.dockerignore`, since they will hold secrets."""
    here = Path.cwd()
    # Also outside a clone, since the folder may become one.
    _ignore(here / ".gitignore", names)
    try:
        top = Repository.find(".").folder
    except PassblameError:
        top = here
    else:
        for name in names:
            if Repository(here).try_text("check-ignore", "--quiet", name) is None:
                raise PassblameError(
                    f"git would commit {name}, which is to hold secrets. "
                    f"Run `git rm --cached {name}`, or register in another folder."
                )
    for folder in (each for each in (here, *here.parents) if each.is_relative_to(top)):
        if (folder / ".dockerignore").exists() or any(folder.glob("Dockerfile*")):
            _ignore(folder / ".dockerignore", names)


def _ignore(file: Path, names: Sequence[str]) -> None:
    """Add patterns for these names to an ignore file, unless they are in force already."""
    text = file.read_text("utf-8", "replace") if file.exists() else ""
    in_force = f"\n{text}".rpartition("\n!")[2].splitlines()
    if missing := [f"**/{name}" for name in names if f"**/{name}" not in in_force]:
        with file.open("a") as stream:
            stream.write("\n" * bool(text and not text.endswith("\n")) + "\n".join(missing) + "\n")
        print(f"Added {' and '.join(missing)} to {file}.")
