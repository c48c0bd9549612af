"""The files that `-o` and `--html` name must replace nothing that the command reads."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler.backends.private_files import files_named_in
from compiler.commands import arguments
from compiler.commands.pasted import PastedCommand
from compiler.commands.reading import LARGEST_IN_MEMORY
from compiler.commands.reproducer import Reproducer
from compiler.commands.stages import is_script
from compiler.config import CONFIG_NAME
from compiler.support.errors import PassblameError
from compiler.support.text import decode


def check_outputs(options: Namespace) -> None:
    """Raise if `-o` or `--html` names a file that is unwritable, an input, or the other one."""
    given = vars(options)
    tools = ("tool", "good_tool", "opt_tool", "base_tool", "head_tool")
    flags = ("file", "files", "log", "config", "run", *tools)
    named = [given.get(name) for name in flags]
    words = [word for it in named if it for word in (it if isinstance(it, list) else [it])]
    if isinstance(options.args, list):
        words += [word.rpartition("=")[2] for word in options.args]
    elif isinstance(options.args, PastedCommand) and options.args.input:
        words.append(options.args.input)
    taken = [*map(Path, words), *(file for word in words for file in files_named_in(word))]
    for flag, out in _outputs(options):
        if out.is_dir() or not out.parent.is_dir():
            raise PassblameError(f"cannot write '{out}'. Give {flag} a file in an existing folder.")
        # A project's reproducers and configuration are inputs that no flag names.
        is_projects = out.name == CONFIG_NAME or (flag == "--html" and out.suffix == ".mlir")
        is_projects |= is_script(out.name)  # a script may import it
        is_piped_in = "-" in words and _holds(Path("/dev/stdin"), out)
        if (is_projects and out.exists()) or is_piped_in or any(_holds(it, out) for it in taken):
            raise _refusal(flag, out)
        taken.append(out)


def require_unread(options: Namespace, reproducers: Sequence[Reproducer], piped: bytes) -> None:
    """Raise if `-o` or `--html` names a file that a reproducer reads, or that was piped in."""
    if not (outputs := [(flag, out) for flag, out in _outputs(options) if out.is_file()]):
        return
    commands = (args for it in reproducers for args in (it.args, *(s.args for s in it.stages)))
    words = {word for args in commands for word in arguments.without_side_effects(args or ())}
    read = [file for word in words for file in files_named_in(word)]
    for flag, out in outputs:
        if any(_holds(each, out) for each in read) or (piped and _is_source_of(piped, out)):
            raise _refusal(flag, out)


def _is_source_of(piped: bytes, file: Path) -> bool:
    """Whether standard input seems to be this file: at least half of their lines are the same."""
    with file.open("rb") as stream:
        own = decode(stream.read(LARGEST_IN_MEMORY))
    old, new = (set(map(str.strip, it.split("\n"))) - {"", "}"} for it in (own, decode(piped)))
    return 2 * len(old & new) >= min(len(old), len(new)) > 0


def _outputs(options: Namespace) -> Iterator[tuple[str, Path]]:
    for flag, name in (("-o", vars(options).get("output")), ("--html", options.html)):
        if name is not None:
            yield flag, Path(name)


def _refusal(flag: str, out: Path) -> PassblameError:
    return PassblameError(
        f"{flag} names the input or another output, '{out}'. "
        "Give it another file, so that nothing is lost."
    )


def _holds(given: Path, out: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        if given.resolve() == out.resolve() or given.samefile(out):
            return True
        return given.name != "" and given.resolve() in out.resolve().parents
    return False
