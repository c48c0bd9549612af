"""Every command's flags."""

import argparse
import contextlib
import os

from bot import __version__
from compiler.checks import CHECKS, DEFAULT
from compiler.commands.options import DEFAULT_TIMEOUT
from compiler.regressions import MEASURED

_ARGS = "Everything after `--` goes to the compiler. Without it, the file's RUN line is used."
_SETTINGS = "Settings come from PASSBLAME_* variables: see docs/command-line.md."
_ROLES = ("build", "run", "publish", "schedule")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="passblame", description="git blame for compiler passes.")
    parser.add_argument("--version", action="version", version=f"passblame {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = _ARGS) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
        )

    trace = command("trace", "Name the pass that introduces a problem.")
    add = trace.add_argument
    add("file", metavar="FILE", nargs="?", help="the reproducer, or - for standard input")
    add("--tool", metavar="CMD", help="the compiler, or a script's Python (default: python3)")
    add("--repo", metavar="DIR", help="the compiler's source, for leads where no pass is named")
    add("--log", metavar="DUMP", help="or read dumps: a file, gzip, a folder or -")
    add("--first", action="store_true", help="end the run at the first finding")
    _add_common(trace)

    compare = command("compare", "Run reproducers on two revisions, or two binaries.")
    add = compare.add_argument
    add("files", metavar="FILE", nargs="*", help="default: the project's")
    for side in ("base", "head"):
        add(f"--{side}", metavar="REV", help=f"the {side} revision, to be built")
        add(f"--{side}-tool", metavar="CMD", help=f"or a prebuilt {side} compiler")
    add("--tool", metavar="CMD", help="with --pip: a script's Python, or the package's program")
    add("--expect-same", action="store_true", help="count a changed output as worse")
    add("--time", action="store_true", help="also compare compile times")
    _add_building(compare)
    _add_common(compare)

    bisect = command("bisect", "Find the commit and the pass behind a problem, or behind its fix.")
    add = bisect.add_argument
    add("file", metavar="FILE", nargs="?", help="the reproducer")
    add("--old", metavar="REV", help="default: found by stepping back")
    add("--new", metavar="REV", help="default: HEAD")
    add("--tool", metavar="CMD", action="append", help="or prebuilt compilers, oldest first")
    add("--every", action="store_true", help="find each change of outcome, not only one")
    add("--parallel", metavar="N", type=_count, default=1, help="revisions to probe at once")
    add("--max-builds", metavar="N", type=_count, help="besides the two ends")
    add("--verify-revert", action="store_true", help="also undo the culprit at the new end")
    add("--descend", action="store_true", help="go on inside a submodule that the culprit moved")
    _add_building(bisect)
    _add_common(bisect)

    reduce = command("reduce", "Shrink a reproducer to a few passes and ops.")
    add = reduce.add_argument
    add("file", metavar="FILE", nargs="?", help="the reproducer")
    add("--tool", metavar="CMD", help="the compiler")
    add("--output", "-o", metavar="OUT", required=True, help="the best so far")
    add("--lit", action="store_true", help="write OUT as a LIT test")
    add("--good-tool", metavar="CMD", help="a compiler on which it should pass")
    add("--budget", metavar="SECONDS", type=_seconds, default=300, help="of time")
    _add_jobs(reduce)
    _add_common(reduce)

    for each in (bisect, reduce):
        each.add_argument(
            "--follow", choices=sorted(MEASURED), help="follow that change in place of a problem"
        )
    for each in (trace, compare, bisect, reduce):
        each.add_argument(
            "--command", metavar="TEXT", dest="pasted", help="a whole command, as a report has it"
        )
        _add_releases(each)

    sweep = command("sweep", "Run every reproducer against the last sweep, and bisect changes.")
    add = sweep.add_argument
    add("--rev", metavar="REV", default="HEAD", help="the revision to sweep")
    add("--expect-same", action="store_true", help="count a changed output as worse")
    add(
        "--time",
        action=argparse.BooleanOptionalAction,
        help="look for compiles that got slower (default)",
    )
    _add_building(sweep)
    _add_common(sweep)

    init = command("init", "Write a .passblame.toml for a repository.", None)
    add = init.add_argument
    add("--repo", metavar="DIR", default=".", help="the git repository")
    add("--tool", metavar="CMD", help="a built compiler, to see which checks healthy tests break")
    add("--force", action="store_true", help="replace the one that is there")

    serve = command("serve", "Receive GitHub's webhooks.", _SETTINGS)
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", metavar="N", type=int, default=8000)

    worker = command("worker", "Build, run, publish and schedule the bot's jobs.", _SETTINGS)
    worker.add_argument("--role", action="append", choices=_ROLES, help="repeatable; default: all")
    worker.add_argument("--builds", metavar="N", type=_count, default=1, help="builds at once")
    _add_jobs(worker)

    doctor = command("doctor", "Check Redis, credentials, permissions and the sandbox.", _SETTINGS)
    doctor.add_argument("--role", action="append", choices=(*_ROLES, "serve"), help="default: all")

    register = command("register", "Create the GitHub App, and save its credentials.", None)
    register.add_argument("--url", required=True, help="where GitHub can reach `passblame serve`")
    register.add_argument("--org", help="the organization to own the App; default: you")
    register.add_argument("--port", metavar="N", type=int, default=0, help="of the local form")

    completion = command("completion", "Print a script that completes these commands.", None)
    completion.add_argument("shell", metavar="SHELL", choices=("bash", "zsh"), help="bash or zsh")
    return parser


def _add_building(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", metavar="DIR", default=".", help="the git repository")
    _add_jobs(parser)


def _add_releases(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("releases from a package index").add_argument
    add("--pip", metavar="NAME[==V]", action="append", help="a package whose releases to use")
    add("--with", metavar="REQ", dest="others", action="append", help="install this beside it")
    add("--pip-platform", metavar="TAG", help="take that platform's wheels, such as win_amd64")
    add("--find-links", metavar="URL", action="append", help="look for wheels there too")
    add("--pre", action="store_true", help="count pre-releases and nightly builds")


def _add_jobs(parser: argparse.ArgumentParser) -> None:
    cores, text = max(os.cpu_count() or 2, 2), "steps to run at once (default: the number of cores)"
    parser.add_argument("--jobs", metavar="N", type=_count, default=cores, help=text)


def _add_common(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    checks = f"{', '.join(CHECKS)}, a project's own, or none (default: {' and '.join(DEFAULT)})"
    add("--check", metavar="NAME", action="append", help=checks)
    timeout = f"for one run of the compiler (default: {DEFAULT_TIMEOUT:g})"
    add("--timeout", metavar="SECONDS", type=_seconds, help=timeout)
    run = "finishes and runs a module, to check its result; or `upstream`"
    add("--run", metavar="CMD", help=run)
    tolerance = "for the numbers of a result (default: 1e-4, and none for whole numbers)"
    add("--tolerance", metavar="RELATIVE", type=_tolerance, help=tolerance)
    add("--config", metavar="FILE", help="use this in place of the project's .passblame.toml")
    opt_tool = "runs one pass for a driver (default: the *-opt beside it)"
    add("--opt-tool", metavar="CMD", help=opt_tool)
    add("--profile", choices=("npu",), help="built-in settings for a family of compilers")
    dumps = "how to observe the compiler (default: files, but for a small input to an opt tool)"
    add("--dumps", choices=("auto", "files", "stream"), default="auto", help=dumps)
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print one JSON document")
    formats.add_argument("--markdown", action="store_true", help="print GitHub Markdown")
    add("--patterns", action="store_true", help="also name the rewrite pattern at fault")
    add("--html", metavar="FILE", help="also write a page with everything, as one file")
    add("--verbose", "-v", action="store_true", help="print all the evidence, IR included")
    add("--color", choices=("auto", "always", "never"), default="auto")


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")


def _tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a number from 0 up, such as 1e-3")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)
