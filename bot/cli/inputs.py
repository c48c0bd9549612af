"""From flags to the configuration, reproducers and options that commands share."""

import sys
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from compiler.config import CONFIG_NAME, Config, parse_config
from compiler.errors import PassblameError
from compiler.reproducer import LARGEST_IN_MEMORY, Reproducer, parse_reproducers, read_reproducers
from compiler.trace.options import TraceOptions, options_of


def read_config(file: Path) -> Config:
    try:
        return parse_config(file.read_bytes(), str(file))
    except OSError as error:
        raise PassblameError(f"cannot read '{file}': {error.strerror}.") from None


def nearest_config(options: Namespace, file: str) -> Config:
    """That of `--config`, or of the project that holds the file or else the current folder."""
    if options.config:
        return read_config(Path(options.config))
    for start in (Path(file).absolute().parent, Path.cwd()):
        for folder in (start, *start.parents):
            if (folder / CONFIG_NAME).is_file():
                return read_config(folder / CONFIG_NAME)
            if (folder / ".git").exists():
                break
    return Config()


def reproducers_in(file: str, options: Namespace, config: Config) -> list[Reproducer]:
    if file == "-":
        data = sys.stdin.buffer.read(LARGEST_IN_MEMORY + 1)
        return parse_reproducers("<stdin>", data, options.args, config)
    return read_reproducers(file, options.args, config)


def trace_options(options: Namespace, config: Config) -> TraceOptions:
    if options.html and (Path(options.html).is_dir() or not Path(options.html).parent.is_dir()):
        raise PassblameError(
            f"cannot write '{options.html}'. Give --html a file in an existing folder."
        )
    config = replace(config, profile=options.profile or config.profile)
    wanted = options_of(config, options.check, diffs=options.html is not None)
    first = getattr(options, "first", False)
    return replace(
        wanted,
        timeout=options.timeout or wanted.timeout,
        first=first,
        patterns=options.patterns,
        dumps=options.dumps,
    )
