"""A command from a bug report: which file it compiles, and which programs that goes through."""

import contextlib
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from msgspec import Struct

from compiler.commands import arguments
from compiler.commands.console import command_lines
from compiler.commands.local_files import INPUT_SUFFIXES, resolve_files
from compiler.commands.shell import Call, calls
from compiler.commands.stages import InputFlow, Invocation, Stage, is_helper, is_script
from compiler.support.errors import PassblameError
from compiler.support.text import shorten

_COMPILER = re.compile(r"(?:\b|_)(?:opt|compile|translate)(?:-\d++)?(?![\w.-])")
_LONGEST_REPORT, _MOST_LINES = 1 << 16, 200
_MOST_COMMANDS = 5
# Reading a pipe takes time in the square of its stages, and a report is read inside a webhook.
_MOST_PIPES = 32


class PastedCommand(Struct, frozen=True):
    invocations: list[Invocation]
    input: str | None  # the file that it compiles, as it names it
    unreached: list[str]  # its programs that never get the input


def read_command(
    text: str, variables: Mapping[str, str], file: str | None, is_users: bool = False
) -> PastedCommand:
    """Parse a pasted shell command into the programs that its input file goes through.

    `file` is the user's copy of that input. Only with `is_users` are `cd` and `@FILE` followed.
    """
    found = list(calls(command_lines(text, is_users=is_users), variables))
    for call in found:
        call.words = _requoted(call.words)
    if is_users:
        resolve_files(found)
    programs = [each for each in found if not is_helper(each)]
    if not programs:
        raise PassblameError("the command names no compiler.")
    if flag := next((it.words[0] for it in programs if it.words[0].startswith("-")), None):
        raise PassblameError(f"the command has no program before '{shorten(flag, 60)}'.")
    named = _input_of(found, programs[0], file)
    if named is None:
        programs[0].is_piped_into, programs[0].stdin = False, "\0"
    flow = InputFlow(is_input=lambda word: word == (named or "\0"), follows_any_use=True)
    for call in found:
        flow.add(call)
    if not (invocations := flow.invocations()):
        raise PassblameError(f"no compiler in the command reads {named}.")
    return PastedCommand(invocations, named, flow.unreached)


def compile_commands_in(text: str) -> list[str]:
    """Find the compiler commands in the text of a bug report, such as `mlir-opt a.mlir --cse`."""
    lines = command_lines(text[:_LONGEST_REPORT]).split("\n")[:_MOST_LINES]
    lines = [line if line.count("|") <= _MOST_PIPES else "" for line in lines]
    found = []
    for at, line in enumerate(lines):
        if _compiles(line):
            # The next lines may go on with what this one wrote.
            found.append("\n".join(itertools.takewhile(_COMPILER.search, lines[at:])))
    return found[:_MOST_COMMANDS]


def _compiles(line: str) -> bool:
    """Whether a line is a command that compiles something, unlike `mlir-opt --version`."""
    if not _COMPILER.search(line):
        return False
    try:
        first = read_command(line, {}, None).invocations[0][0]
    except PassblameError:
        return False
    names = [flag.name for flag in arguments.flags(first.args)]
    has_work = any(name and not name.startswith(("version", "help")) for name in names)
    return bool(_COMPILER.search(first.name)) and has_work and any(names[:2])


def distinct_commands(commands: Sequence[str]) -> list[str]:
    """Drop each command that repeats another, or only one program of another's pipe."""
    stages = {}
    for each in commands:
        with contextlib.suppress(PassblameError):
            found = read_command(each, {}, None).invocations
            stages[each] = {_comparable_args(stage) for path in found for stage in path}
    kept: list[str] = []
    for each, own in stages.items():
        if not any(own < other for other in stages.values()) and own not in map(stages.get, kept):
            kept.append(each)
    return kept[:_MOST_COMMANDS]


def _comparable_args(stage: Stage) -> tuple[str, ...]:
    return tuple(word.lstrip("-") for word in arguments.without_side_effects(stage.args))


def _requoted(words: list[str]) -> list[str]:
    """Join the words of an option that a stack dump printed without its quotes."""
    joined: list[str] = []
    for word in words:
        last = joined[-1] if joined and joined[-1][:1] == "-" and "=" in joined[-1] else ""
        is_open = sum(map(last.count, "({")) > sum(map(last.count, ")}"))
        if is_open or (last and re.match(r"\w[\w-]*=", word)):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def _input_of(found: list[Call], first: Call, file: str | None) -> str | None:
    is_fed = first.is_piped_into and first is not found[0]
    feeding = found[found.index(first) - 1] if is_fed else first
    if feeding is not first and feeding.words[0] != "cat":
        return None
    named = [flag.value or "" for flag in arguments.flags(feeding.words[1:]) if not flag.name]
    own = PurePosixPath(file).name if file else None
    choices = [
        *(word for word in named[:1] if is_script(word) and not own),
        *filter(None, [feeding.stdin]),
        *(word for word in named if PurePosixPath(word).name == own or word == "%s"),
        *(word for word in named if word.endswith(INPUT_SUFFIXES)),
        # Unlike `Path.is_file`, this does not raise for a name that is too long.
        *(word for word in reversed(named) if os.path.isfile(word)),  # noqa: PTH113
    ]
    return next(iter(choices), None)
