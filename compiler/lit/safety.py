"""Decide whether lit may run a stranger's RUN lines outside a sandbox."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from lit.ShUtil import ShParser

from compiler.backends.private_files import files_named_in
from compiler.commands.lit_inputs import below_top
from compiler.commands.lit_test import LitTest
from compiler.commands.run_lines import FOLDER, SCRATCH, RunLine
from compiler.trace.programs import LOADS_CODE

# These run no other program, and write only where their arguments say.
HELPERS = frozenset(
    {
        *("FileCheck", "cat", "cmp", "count", "cp", "diff", "echo", "false", "grep", "head"),
        *("mkdir", "rm", "split-file", "tail", "tee", "test", "touch", "true", "wc"),
    }
)
_PREFIXES = ("not", "--crash", "!", "env", "export")
# lit runs a test among copies, so these lead to nothing of the user's.
_HARMLESS = re.compile(rf"(?<![\w./])(?:{FOLDER}|{SCRATCH})[\w./-]*+|(?:^|=)/dev/null$|// ")
_IN_FOLDER = re.compile(rf"(?<![\w./]){FOLDER}/([\w./-]*+)")
# lit expands `%{readfile:...}` last of all, so even one that is written with `%%`.
_LEADS_OUT = re.compile(r"/|^@|\{readfile")


def programs_in(lines: Sequence[RunLine]) -> list[str]:
    """List the programs that RUN lines call, in their order, as lit's shell finds them."""
    return list(dict.fromkeys(words[0] for _, words in _commands(lines) if words))


def why_unsafe(lines: Sequence[RunLine], test: LitTest, tools: Collection[str]) -> str | None:
    """Say what in a test could touch the user's files, or run anything but `tools` and helpers."""

    def own_file(named: re.Match[str]) -> str:
        return FOLDER if below_top(test.folder_in_suite, named[1]) else named[0]

    if re.search(rb"(?m)^.{0,4}--- .*\.\.", test.content) and "split-file" in programs_in(lines):
        return "it splits off a file outside its folder"
    for variables, words in _commands(lines):
        if name := next((it for it in variables if LOADS_CODE.fullmatch(it.split("=")[0])), None):
            return f"it sets {name.partition('=')[0]}"
        if words and words[0] not in HELPERS and words[0] not in tools:
            return f"it runs {words[0]}"
        for written in [*variables, *words[1:]]:
            word = _IN_FOLDER.sub(own_file, written)
            rest = _HARMLESS.sub("", word)
            if ".." in word or _LEADS_OUT.search(rest) or files_named_in(rest):
                return "it names a file that is not its own"
    return None


def _commands(lines: Sequence[RunLine]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each command's variables, and its words with the files of its redirections."""
    waiting: list[Any] = []
    for line in reversed(lines):
        try:
            waiting += [ShParser(line.command).parse()] if line.command else []
        except (ValueError, AssertionError, IndexError):
            yield [], ["a command that lit cannot parse"]
    while waiting:
        node = waiting.pop()
        if hasattr(node, "lhs"):
            waiting += [node.rhs, node.lhs]
            continue
        for command in node.commands:
            given = [*command.args, *(target for _, target in command.redirects)]
            words, variables = [getattr(each, "pattern", each) for each in given], list[str]()
            while words and (words[0] in _PREFIXES or re.match(r"\w+=", words[0])):
                word = words.pop(0)
                variables += [] if word in _PREFIXES else [word]
            yield variables, words
