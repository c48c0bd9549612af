"""`--command TEXT` stands for the FILE, the tool and the arguments that were not given."""

import os
import shlex
import shutil
from argparse import Namespace
from pathlib import Path, PurePosixPath

from bot.cli.output import say
from compiler.commands.pasted import read_command
from compiler.commands.stages import is_script
from compiler.support.errors import PassblameError


def take_command(options: Namespace) -> None:
    """Set the input file, `--tool` and the compiler's arguments from `--command`, if given."""
    files = options.files if options.command == "compare" else [*filter(None, [options.file])]
    takes_one_tool = options.command in ("trace", "reduce")
    if options.pasted is not None:
        if options.args is not None or getattr(options, "log", None):
            raise PassblameError("--command has its own arguments: give it no `--` and no --log.")
        file = next(iter(files), None)
        options.args = command = read_command(options.pasted, os.environ, file, is_users=True)
        files = files or [_input(command.input)]
        options.files, options.file = files, files[0]
        program = command.invocations[0][0].program
        if options.pip and not options.tool and not is_script(files[0]):
            name = PurePosixPath(program).name  # it is the package's
            options.tool = [name] if options.command == "bisect" else name
        elif takes_one_tool and options.tool is None:
            options.tool = _tool(program)
    if not options.pip and (
        options.others or options.pip_platform or options.find_links or options.pre
    ):
        raise PassblameError("--with, --pip-platform, --find-links and --pre need --pip NAME.")
    options.is_script = bool(files) and all(map(is_script, files))
    if takes_one_tool and options.is_script and options.tool is None:
        options.tool = "python3"
    if options.command in ("bisect", "reduce") and not files:
        raise PassblameError("give a FILE, or --command TEXT.")
    if options.command == "reduce" and options.tool is None:
        raise PassblameError("give --tool CMD, or --command TEXT.")


def _input(named: str | None) -> str:
    if named is None or named == "%s":
        raise PassblameError("the command names no input file. Give it as FILE.")
    # A report's paths are its author's. The file is often saved here under the same name.
    path = Path(named).expanduser() if named[:2] == "~/" else Path(named)
    name = PurePosixPath(named).name
    if path.exists() or not Path(name).is_file():
        return str(path)
    say(f"there is no '{path}' here, so '{name}' in the current folder is the input.")
    return name


def _tool(program: str) -> str:
    path = str(Path(program).expanduser()) if program[:2] == "~/" else program
    name = PurePosixPath(program).name
    found = next(filter(shutil.which, (path, name, *["python3"] * name.startswith("python"))), None)
    if found is None:
        raise PassblameError(f"the command's '{program}' was not found. Name your own with --tool.")
    return shlex.quote(found)
