"""From flags to the configuration, reproducers and options that commands share."""

import os
import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from bot.cli.outputs import check_outputs, require_unread
from bot.cli.secrets import without_secrets
from compiler.commands.options import RunSettings, TraceOptions
from compiler.commands.reading import (
    LARGEST_IN_MEMORY,
    parse_reproducers,
    read_reproducers,
    refuse_empty,
)
from compiler.commands.reproducer import Reproducer
from compiler.config import CONFIG_NAME, Config, parse_config
from compiler.host.lfs import refuse_pointer
from compiler.project.options import options_of
from compiler.support.errors import PassblameError


def read_config(file: Path) -> Config:
    try:
        return parse_config(file.read_bytes(), str(file))
    except OSError as error:
        raise PassblameError(f"cannot read '{file}': {error.strerror}.") from None


def nearest_config(options: Namespace, file: str) -> Config:
    """Read the configuration of `--config`, of the file's project, or of the current folder."""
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
        refuse_empty("<stdin>", data)
        found = parse_reproducers("<stdin>", data, options.args, config)
    else:
        refuse_pointer(Path(file))
        data, found = b"", read_reproducers(file, options.args, config)
    return made_safe(found, options, data)


def made_safe(found: list[Reproducer], options: Namespace, piped: bytes = b"") -> list[Reproducer]:
    """Hide secrets in the reproducers' commands, and refuse an `-o` or `--html` that they read."""
    require_unread(options, found, piped)
    return without_secrets(found)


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
    """Make the paths in the configured `run` command absolute, taking them from `folder`."""
    if options.run is None:
        return options
    words = (
        str(folder.absolute() / w) if (folder / w).is_file() else w for w in options.run.command
    )
    return replace(options, run=RunSettings(command=tuple(words)))
