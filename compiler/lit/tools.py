"""Which program each name in a test's RUN lines stands for, when lit runs it."""

import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from compiler.backends.companions import companion
from compiler.backends.program import Compiler
from compiler.commands.lit_test import LitTest
from compiler.commands.stages import is_called_opt, without_version
from compiler.config import LitSettings
from compiler.lit.safety import HELPERS
from compiler.trace.programs import replaced_by


def tools_of(
    compiler: Compiler, test: LitTest, programs: Sequence[str], is_given: Callable[[str], bool]
) -> dict[str, str]:
    """Map the names by which a test calls the compiler and its companions to their commands.

    A name that `is_given` by the project is a program of its own, and nothing stands in for it.
    """
    names = [it for it in programs if re.fullmatch(r"\w[\w.+-]*", it) and it not in HELPERS]
    first = (
        names[0] if names and not is_given(names[0]) and _stands_in(compiler, names, test) else ""
    )
    own = {without_version(each) for each in (test.tool or first, compiler.name)}
    found = {
        it: compiler if without_version(it) in own else companion(compiler, it)
        for it in [*names, compiler.name]
    }
    return {
        name: shlex.join([str(it.path.absolute()), *it.own_args])
        for name, it in found.items()
        if it
    }


def tool_folders(compiler: Compiler, settings: LitSettings) -> list[str]:
    """List the folders that come first on a test's PATH."""
    program = compiler.path.absolute()
    # Debian's `mlir-opt-16` is a link into the folder that has the other tools of its version.
    return [str(program.resolve().parent), str(program.parent), *settings.path]


def write_wrappers(folder: Path, tools: Mapping[str, str], beside: Sequence[str]) -> None:
    """Fill a new folder with a script for each tool that a test would not find in `beside`."""
    folder.mkdir()
    for name, command in tools.items():
        if not _is_on_path(name, command, ":".join(beside)):
            # A tool that is itself a wrapper must not find this one again.
            (folder / name).write_text(f'#!/bin/sh\nPATH=${{PATH#*:}}\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)


def _stands_in(compiler: Compiler, names: Sequence[str], test: LitTest) -> bool:
    """Whether the first of a test's programs should be the compiler under test."""
    name, bare = names[0], list(map(without_version, names))
    if not is_called_opt(name) and test.role != "named":
        return False
    if replaced_by(compiler, bare) != bare[0]:
        return False
    if not is_called_opt(name) or compiler.features.may_be_opt_tool:
        return True
    # A driver stands in for an `opt` tool only where there is none.
    return shutil.which(name, path=":".join(tool_folders(compiler, test.lit))) is None


def _is_on_path(name: str, command: str, path: str) -> bool:
    """Whether a test finds this very binary by its name, so that no shell need stand in between."""
    (program, *args), found = shlex.split(command), shutil.which(name, path=path)
    if args or found is None or not Path(found).samefile(program):
        return False
    with Path(program).open("rb") as stream:
        return stream.read(2) != b"#!"
