"""From flags to the configuration, reproducers and options that commands share."""

import contextlib
import os
import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from compiler.commands.reproducer import (
    LARGEST_IN_MEMORY,
    Reproducer,
    parse_reproducers,
    read_reproducers,
)
from compiler.config import CONFIG_NAME, Config, parse_config
from compiler.host.lfs import refuse_pointer
from compiler.project.options import options_of
from compiler.support.errors import PassblameError
from compiler.trace.options import RunSettings, TraceOptions


def read_config(file: Path) -> Config:
    try:
        return parse_config(file.read_bytes(), str(file))
    except OSError as error:
        raise PassblameError(f"cannot read '{file}': {error.strerror}.") from None


def nearest_config(options: Namespace, file: str) -> Config:
    """That of `--config`, or of the project that holds the file or else the current folder."""
    found = Path(options.config) if options.config else _nearest_config_file(file)
    options.config_folder = found and found.parent
    return read_config(found) if found else Config()


def _nearest_config_file(file: str) -> Path | None:
    for start in (Path(file).absolute().parent, Path.cwd()):
        for folder in (start, *start.parents):
            if (folder / CONFIG_NAME).is_file():
                return folder / CONFIG_NAME
            if (folder / ".git").exists():
                break
    return None


def reproducers_in(file: str, options: Namespace, config: Config) -> list[Reproducer]:
    if file == "-":
        data = sys.stdin.buffer.read(LARGEST_IN_MEMORY + 1)
        return parse_reproducers("<stdin>", data, options.args, config)
    refuse_pointer(Path(file))
    return read_reproducers(file, options.args, config)


def trace_options(options: Namespace, config: Config) -> TraceOptions:
    check_outputs(options)
    config = replace(config, profile=options.profile or config.profile)
    wanted = options_of(config, options.check, diffs=options.html is not None)
    first = getattr(options, "first", False)
    if options.run is not None:
        wanted = replace(wanted, run=RunSettings(command=_words_of(options.run), is_asked_for=True))
    elif folder := getattr(options, "config_folder", None):
        wanted = _with_files_in(folder, wanted)
    return replace(
        wanted,
        timeout=options.timeout or wanted.timeout,
        first=first,
        patterns=options.patterns,
        dumps=options.dumps,
        tolerance=wanted.tolerance if options.tolerance is None else options.tolerance,
        opt_tool=options.opt_tool or wanted.opt_tool,
    )


def _words_of(runner: str) -> tuple[str, ...]:
    try:
        words = [runner] if os.path.isfile(runner) else shlex.split(runner)  # noqa: PTH113
    except ValueError as error:
        raise PassblameError(f"cannot read --run '{runner}': {error}.") from None
    if not words:
        raise PassblameError("--run is empty. Give a program, or `upstream`.")
    is_here = "/" not in words[0] and Path(words[0]).is_file() and not shutil.which(words[0])
    return (f"./{words[0]}" if is_here else words[0], *words[1:])


def _with_files_in(folder: Path, options: TraceOptions) -> TraceOptions:
    """A configuration's runner names files from its own folder."""
    if options.run is None:
        return options
    words = (
        str(folder.absolute() / w) if (folder / w).is_file() else w for w in options.run.command
    )
    return replace(options, run=RunSettings(command=tuple(words)))


def check_outputs(options: Namespace) -> None:
    """Before any work: each output can be written, and replaces no input and no other output."""
    given = vars(options)
    named = [given.get(name) for name in ("file", "log", "config", "tool", "good_tool", "run")]
    named += [given.get("base_tool"), given.get("head_tool"), *given.get("files", ())]
    words = [
        word for each in named if each for word in (each if isinstance(each, list) else [each])
    ]
    words += (
        [word.rpartition("=")[2] for word in options.args] if isinstance(options.args, list) else []
    )
    taken = [Path(word) for word in words]
    for flag, name in (("-o", given.get("output")), ("--html", options.html)):
        if name is None:
            continue
        out = Path(name)
        if out.is_dir() or not out.parent.is_dir():
            raise PassblameError(f"cannot write '{out}'. Give {flag} a file in an existing folder.")
        # A project's reproducers and configuration are inputs that no flag names.
        is_projects = out.name == CONFIG_NAME or (flag == "--html" and out.suffix == ".mlir")
        if (is_projects and out.exists()) or any(_holds(each, out) for each in taken):
            raise PassblameError(
                f"{flag} names the input or another output, '{out}'. "
                "Give it another file, so that nothing is lost."
            )
        taken.append(out)


def _holds(given: Path, out: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        if given.resolve() == out.resolve() or given.samefile(out):
            return True
        return given.name != "" and given.resolve() in out.resolve().parents
    return False
