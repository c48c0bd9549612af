"""The other files that a LIT test names through `%S`."""

import contextlib
import itertools
import posixpath
import re
from pathlib import Path

from msgspec.structs import replace

from compiler.commands.lit_test import LitTest
from compiler.commands.run_lines import run_lines
from compiler.support.errors import PassblameError
from compiler.support.text import decode

MOST_INPUTS = 50
# A file of one of these names marks the top folder of a suite's sources.
SUITE_CONFIGURATIONS = frozenset({"lit.cfg.py", "lit.cfg"})


def files_beside(test: LitTest) -> list[str]:
    """List the files and folders that a test names through `%S`, relative to its own folder."""
    if not re.search(rb"%(?:\{?/)?[Sp]|%\{[Sp]:", test.content):
        return []
    with contextlib.suppress(PassblameError):
        lines = run_lines(decode(test.content), test.lit.substitutions, test.lit.features)
        return list(dict.fromkeys(name for line in lines for name in line.files_beside))
    return []


def below_top(folder: str, name: str) -> str | None:
    """Return the path of `%S/name` for a test in `folder`, or None if it leads above the top."""
    path = posixpath.normpath(f"./{folder}/{name}")
    return None if path.partition("/")[0] == ".." else path


def input_paths(test: LitTest, folder: str) -> list[str]:
    """List what a test in `folder` names through `%S`, as paths from the top of its tree."""
    paths = (below_top(folder, name) for name in files_beside(test)[:MOST_INPUTS])
    return list(filter(None, paths))


def with_inputs_on_disk(test: LitTest, folder: Path, largest: int) -> LitTest:
    """Add to a named test the files that it names, from its own folder or else its suite's."""
    goes_up = any(below_top("", name) is None for name in files_beside(test))
    top = _top_of_suite(folder) if goes_up else folder
    inputs, own = {}, "/".join(folder.relative_to(top).parts)
    files = (top / path for path in input_paths(test, own))
    inside = (each for file in files for each in (file.rglob("*") if file.is_dir() else [file]))
    for file in itertools.islice(inside, MOST_INPUTS):
        with contextlib.suppress(OSError):  # lit then says that it needs the file
            if file.is_file() and file.stat().st_size <= largest:
                inputs[str(file.relative_to(top))] = file.read_bytes()
    return replace(test, inputs=inputs, folder_in_suite=own)


def _top_of_suite(folder: Path) -> Path:
    """Find the nearest folder with a LIT configuration. A loose file has only its own."""
    above = (folder, *folder.parents)
    return next(
        (it for it in above for name in SUITE_CONFIGURATIONS if (it / name).is_file()), folder
    )
