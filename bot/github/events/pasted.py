"""The IR that a comment brings, and what it brings that the bot does not read."""

import re
from collections.abc import Sequence

from markdown_it.token import Token
from msgspec import Struct

from bot.store.requests import Ignored, WhyIgnored
from compiler.support.text import shorten

_MOST_IGNORED = 10
_COMMENT_LINE = re.compile(r"^[ \t]*+//.*", re.MULTILINE)
_RUN_LINE = re.compile(r"^[ \t]*+//+ *RUN:", re.MULTILINE)
# A log quotes IR too, so only the first line of code counts.
_START_OF_IR = re.compile(
    r'\s*+(?:module\b|"\w++\.[\w.]++"\(|\w++\.[\w.]++ ++(?:[@"{]|private|public|attributes)'
    r"|[#!%][\w.:$-]++ ++=)"
)
_LOOSE_IR = re.compile(r"^[ \t]*+(?:module [@{]|\w++\.func |%\w++ = |// RUN:).*", re.MULTILINE)
_LINK = re.compile(r"https?://[^\s<>()\[\]\"'`]+")


class Pasted(Struct, frozen=True):
    blocks: list[str] = []  # fenced as `mlir`
    untagged: list[str] = []  # other code blocks that read like IR
    ignored: list[Ignored] = []


def pasted_in(tokens: Sequence[Token]) -> Pasted:
    blocks, untagged, ignored, quote_depth = [], [], [], 0
    for token in tokens:
        quote_depth += (token.type == "blockquote_open") - (token.type == "blockquote_close")
        text = token.content
        if token.type in ("fence", "code_block") and text.strip():
            if quote_depth:
                ignored.append(ignore("quoted", text))
            elif token.info.lower().split()[:1] == ["mlir"]:
                blocks.append(text)
            elif _reads_like_ir(text, token.info):
                untagged.append(text)
            else:
                ignored.append(ignore("no-ir", text))
        elif not quote_depth:
            ignored += [ignore("link", link) for link in _LINK.findall(text)]
            if loose := _LOOSE_IR.search(text):
                ignored.append(ignore("unfenced", loose.group()))
    return Pasted(blocks, untagged, list(dict.fromkeys(ignored))[:_MOST_IGNORED])


def ignore(what: WhyIgnored, text: str) -> Ignored:
    return Ignored(what, shorten(text.strip().partition("\n")[0], 120))


def _reads_like_ir(text: str, info: str) -> bool:
    is_diff = info.lower().split()[:1] in (["diff"], ["patch"])
    return not is_diff and bool(
        _RUN_LINE.search(text) or _START_OF_IR.match(_COMMENT_LINE.sub("", text))
    )
