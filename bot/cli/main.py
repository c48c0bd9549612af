"""The `passblame` command."""

import errno
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from bot.cli.output import say
from bot.cli.parser import make_parser
from bot.cli.pasted import take_command
from compiler.commands.arguments import refuse_long_dashes
from compiler.commands.local_files import with_response_files
from compiler.host.home import fullest_place
from compiler.support.errors import PassblameError

_TAKE_A_COMMAND = ("trace", "compare", "bisect", "reduce")
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(argv: Sequence[str] | None = None) -> int:
    gc.freeze()
    gc.set_threshold(50_000)  # scanning makes many objects, and few cycles
    words = list(sys.argv[1:] if argv is None else argv)
    cut = words.index("--") if "--" in words else len(words)
    try:
        refuse_long_dashes(words[:cut])
    except PassblameError as error:
        return _fail(str(error), 2)
    parser = make_parser()
    options, unknown = parser.parse_known_args(words[:cut])
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)} (a compiler's go after `--`)")
    options.args = words[cut + 1 :] if cut < len(words) else None
    # Being told to end must clean up just as Ctrl-C does.
    for number in _ENDINGS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt_once)
    try:
        options.args = options.args and with_response_files(options.args)
        if options.command in _TAKE_A_COMMAND:
            take_command(options)
        # Only the command in use is imported: the service's libraries take long to load.
        status: int = importlib.import_module(f"bot.cli.{options.command}").run(options)
        return status
    except PassblameError as error:
        return _fail(str(error), 2)
    except KeyboardInterrupt:
        return _fail("interrupted.", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _fail(fullest_place(), 2)
        where = f": {error.filename}" if error.filename else ""
        return _fail(f"{error.strerror or error}{where}.", 2)


def _interrupt_once(*_: object) -> None:
    """Raise KeyboardInterrupt, and ignore further signals so that the clean-up can finish."""
    for number in _ENDINGS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _fail(message: str, status: int) -> int:
    say(message)
    return status
