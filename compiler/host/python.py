"""Run our own Python where a compiler runs, which may be in the sandbox."""

import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.host.process import Command


def in_python(command: Command, *args: str, needs: Sequence[Path] = ()) -> Command:
    """Return `command`, changed to run this Python with `args` and to read the paths `needs`."""
    argv = [str(Path(sys.executable).resolve()), "-I", "-S", *args]
    readable = [*command.readable, *needs, Path(sys.base_prefix).resolve()]
    return replace(command, argv=argv, readable=readable)


def lit_package() -> Path:
    lit = importlib.util.find_spec("lit")
    assert lit is not None and lit.origin is not None
    return Path(lit.origin).parent
