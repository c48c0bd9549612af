"""What a comment asks for."""

import re

from markdown_it import MarkdownIt
from msgspec import Struct

from bot.github.events.pasted import Pasted, pasted_in
from compiler.config import nearest

MARKER = "<!-- passblame:"
_MOST_COMMANDS = 5
_NAMES = ("compare", "trace", "bisect", "reduce", "triage", "watch", "known", "wrong", "cancel")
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


def read_comment(body: str) -> Comment:
    """Find a comment's commands and pasted IR. A line in a quote or in code is no command."""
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
    """Whether a line only mentions the bot, as `@passblame is great, thanks` does."""
    name, *rest = (command.group(1) or "help").lower().split()
    return command.group()[0] == "@" and bool(rest) and not nearest(name, _NAMES)
