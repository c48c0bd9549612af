"""What a comment asks for."""

import re
import shlex

from markdown_it import MarkdownIt
from msgspec import Struct

from bot.github.events.pasted import Pasted, pasted_in
from compiler.commands.pasted import TYPOGRAPHY
from compiler.support.errors import PassblameError

MARKER = "<!-- passblame:"
_MOST_COMMANDS = 5
_BLOCKS = MarkdownIt().disable("inline")
_BLOCKS.parse("")  # compiles its rules, which several threads must not do at once
_COMMAND = re.compile(r"/passblame(?:\s+(.*))?", re.IGNORECASE)
# With no blank line between them, Markdown takes a fence for part of the HTML above it.
_FOLD_ABOVE_FENCE = re.compile(
    r"(</?details(?: open)?>|</summary>)[ \t]*+\r?\n(?= {0,3}(?:```|~~~))", re.IGNORECASE
)


class Comment(Struct, frozen=True):
    commands: list[str]  # what follows `/passblame` on each line
    pasted: Pasted = Pasted()


class Command(Struct, frozen=True):
    name: str
    operands: list[str] = []
    checks: list[str] = []
    args: list[str] | None = None  # for the compiler
    verify_revert: bool = False

    @property
    def is_full_comparison(self) -> bool:
        """Every reproducer with its own pipeline, and every check. Pasted IR only adds to that."""
        return self.name == "compare" and self.args is None and not self.checks


def read_comment(body: str) -> Comment:
    """Only a line of a plain paragraph is a command: not one in a quote, a list or code."""
    if "/passblame" not in body.lower() or body.startswith(MARKER):
        return Comment([])
    tokens = _BLOCKS.parse(_FOLD_ABOVE_FENCE.sub(r"\1\n\n", body))
    commands = []
    for index, token in enumerate(tokens):
        if token.type == "paragraph_open" and token.level == 0:
            commands += _commands_in(tokens[index + 1].content)
    return Comment(commands[:_MOST_COMMANDS], pasted_in(tokens))


def _commands_in(paragraph: str) -> list[str]:
    # A code span or an HTML comment can run over several lines.
    hidden = re.compile(r"(?<!`)(`{1,8})(?!`).*?(?<!`)\1(?!`)|<!--.*?(?:-->|\Z)", re.DOTALL)
    visible = hidden.sub(lambda span: "`" if "\n" in span.group() else span.group(), paragraph)
    matches = (_COMMAND.fullmatch(line.strip()) for line in visible.split("\n"))
    return [match.group(1) or "" for match in matches if match]


def parse_command(line: str) -> Command:
    try:
        words = shlex.split(line.translate(TYPOGRAPHY))
    except ValueError as error:
        raise PassblameError(f"{str(error).lower()} in the command.") from None
    name, *rest = words or ["help"]
    operands, checks = [], []
    verify_revert = "--verify-revert" in rest
    rest = [word for word in rest if word != "--verify-revert"]
    while rest and (not rest[0].startswith("-") or rest[0].partition("=")[0] == "--check"):
        word = rest.pop(0)
        if word == "--check":
            checks.append(rest.pop(0) if rest else "")
        elif word.startswith("--check="):
            checks.append(word.removeprefix("--check="))
        else:
            operands.append(word)
    args = rest[1:] if rest[:1] == ["--"] else rest
    return Command(name.lower(), operands, checks, args or None, verify_revert)
