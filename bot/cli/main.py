"""The `passblame` command."""

import importlib
import os
import signal
import sys
from collections.abc import Sequence

from bot.cli.parser import make_parser
from bot.report.styles import printable
from compiler.errors import PassblameError


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    cut = words.index("--") if "--" in words else len(words)
    parser = make_parser()
    options, unknown = parser.parse_known_args(words[:cut])
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)} (a compiler's go after `--`)")
    options.args = words[cut + 1 :] or None
    # Being told to end must clean up just as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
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
        return _fail(f"{error.strerror or error}: {error.filename or 'the scratch folder'}.", 2)


def _fail(message: str, status: int) -> int:
    print(f"passblame: {printable(message)}", file=sys.stderr)
    return status
