"""What a comment asks for."""

import re
import shlex
from typing import Literal

from markdown_it import MarkdownIt
from msgspec import Struct

from bot.github.events.pasted import Pasted, pasted_in
from compiler.commands.pasted import TYPOGRAPHY
from compiler.config import nearest
from compiler.support.errors import PassblameError

MARKER = "<!-- passblame:"
_MOST_COMMANDS = 5
_NAMES = ("compare", "trace", "bisect", "reduce", "triage", "watch", "known", "wrong", "cancel")
_HELP, _SWITCHES = {"--help", "-h"}, ("--verify-revert", "--descend", "--expect-same", "--time")
_WITH_VALUE = ("--check", "--old", "--new", "--follow")
_KINDS = {"compare": ("same", "time"), "bisect": ("output", "time")}
_BLOCKS = MarkdownIt().disable("inline")
_BLOCKS.parse("")  # compiles its rules, which several threads must not do at once
_COMMAND = re.compile(r"[/@]passblame(?:\[bot\])?(?:\s+(.*))?", re.IGNORECASE)
# With no blank line between, Markdown takes a fence or a command for part of the HTML above it.
_FOLD_ABOVE_FENCE = re.compile(
    r"(</?details(?: open)?>|</summary>)[ \t]*+\r?\n(?= {0,3}(?:```|~~~|[/@]passblame))",
    re.IGNORECASE,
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
    descend: bool = False
    expects_same: bool = False
    compares_times: bool = False
    follow: Literal["output", "time"] | None = None

    @property
    def files(self) -> list[str]:
        """The operands that name reproducers of the repository."""
        return [word for word in self.operands if ".." not in word and re.search(r"[./]", word)]

    @property
    def is_full_comparison(self) -> bool:
        """Every reproducer with its own pipeline, and every check. Pasted IR only adds to that."""
        is_plain = self.args is None and not self.checks + self.files
        return (
            self.name == "compare"
            and is_plain
            and not self.expects_same
            and not self.compares_times
        )


def read_comment(body: str) -> Comment:
    """Only a line that its author began at the margin is a command: not one in a quote or code."""
    if "passblame" not in body.lower() or body.startswith(MARKER):
        return Comment([])
    text = _unfolded(body)
    tokens, lines, commands = _BLOCKS.parse(text), text.split("\n"), []
    for token in tokens:
        if token.type == "inline" and token.map and token.level == 1:
            commands += _commands_in(token.content) if lines[token.map[0]][:1] != "#" else []
        elif token.type == "inline" and token.map:
            # Markdown counts a line right below a list or a quote as a part of it.
            own = lines[token.map[0] : token.map[1]]
            commands += _commands_in(re.sub(r"(?<!\\)\n ", "\n.", "\n".join(own)))
    return Comment(commands[:_MOST_COMMANDS], pasted_in(tokens))


def read_issue(body: str) -> Pasted:
    return pasted_in(_BLOCKS.parse(_unfolded(body)))


def _unfolded(body: str) -> str:
    return _FOLD_ABOVE_FENCE.sub(r"\1\n\n", re.sub(r"\r\n?", "\n", body))


def _commands_in(paragraph: str) -> list[str]:
    # A code span or an HTML comment can run over several lines.
    hidden = re.compile(r"(?<!`)(`{1,8})(?!`).*?(?<!`)\1(?!`)|<!--.*?(?:-->|\Z)", re.DOTALL)
    visible = hidden.sub(lambda span: "`" if "\n" in span.group() else span.group(), paragraph)
    visible = re.sub(r"\\[ \t]*+\n", " ", visible)
    matches = (_COMMAND.fullmatch(line.strip()) for line in visible.split("\n"))
    return [match.group(1) or "" for match in matches if match and not _is_chat(match)]


def _is_chat(command: re.Match[str]) -> bool:
    """`@passblame is great, thanks` mentions the bot, and asks for nothing."""
    name, *rest = (command.group(1) or "help").lower().split()
    return command.group()[0] == "@" and bool(rest) and not nearest(name, _NAMES)


def parse_command(line: str) -> Command:
    try:
        words = shlex.split(line.translate(TYPOGRAPHY))
    except ValueError as error:
        raise PassblameError(f"{str(error).lower()} in the command.") from None
    name, *rest = words or ["help"]
    operands, checks, ends = list[str](), [], {}
    if name in _HELP or set(rest[:1]) & _HELP:
        return Command("help")
    cut = rest.index("--") if "--" in rest else len(rest)
    rest, after_dashes, args = rest[:cut], rest[cut + 1 :], list[str]()
    switches = [each in rest for each in _SWITCHES]
    rest = [word for word in rest if word not in _SWITCHES]
    while rest:
        flag, equals, value = (word := rest.pop(0)).partition("=")
        if flag not in _WITH_VALUE:
            # A word after one of the compiler's flags may be that flag's value.
            (args if args or word.startswith("-") else operands).append(word)
            continue
        value = value if equals or not rest else rest.pop(0)
        if flag == "--check":
            checks.append(value)
        elif flag == "--follow":
            operands.append(value)
        else:
            ends[flag] = value
    if ends:  # as on the command line
        operands.append(f"{ends.get('--old', '')}..{ends.get('--new', '')}")
    name = name.lower()
    words = [each for each in operands if each in _KINDS.get(name, ())]
    verify_revert, descend, expects_same, compares_times = switches
    return Command(
        name,
        [each for each in operands if each not in words],
        checks,
        [*args, *after_dashes] or None,
        verify_revert,
        descend,
        expects_same or "same" in words,
        compares_times or "time" in words,
        "time" if "time" in words else "output" if "output" in words else None,
    )
