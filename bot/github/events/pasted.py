"""The IR that a comment brings, and what it brings that the bot does not read."""

import re
from collections.abc import Sequence

from markdown_it.token import Token
from msgspec import Struct
from msgspec.structs import replace

from bot.store.requests import SCRIPT_FENCE, Ignored, WhyIgnored
from compiler.commands.pasted import compile_commands_in, distinct_commands
from compiler.commands.recognize import LINE_OF_MLIR, begins_as_mlir, has_mlir
from compiler.support.text import shorten

_MOST_IGNORED, _MOST_CANDIDATES = 10, 30
_FAILURE = re.compile(
    r"Stack dump|Assertion|\b(?:crash|seg ?fault|segmentation|hangs)", re.IGNORECASE
)
_PYTHON = ("python", "python3", "py")
_SCRIPT = re.compile(r"(?ms)(?!.*^Traceback \(most).*^(?:import|from) \w")
_CODE_SPAN = re.compile(r"`++([^`]++)`")
_LINK = re.compile(r"https?://[^\s<>()\[\]\"'`]+")


class Pasted(Struct, frozen=True):
    blocks: list[str] = []  # fenced as `mlir`
    untagged: list[str] = []  # other code blocks that read like IR, and scripts
    ignored: list[Ignored] = []
    commands: list[str] = []  # the compiler's, as they stand in a block, a code span or a line
    tells_of_failure: bool = False

    def or_else(self, other: "Pasted") -> "Pasted":
        """Fill in what this text lacks, its IR or its compiler command, from another text."""
        source = self if self.blocks or self.untagged else other
        commands = self.commands or other.commands
        is_failure = self.tells_of_failure or other.tells_of_failure
        return replace(source, commands=commands, tells_of_failure=is_failure)


def pasted_in(tokens: Sequence[Token]) -> Pasted:
    blocks, untagged, ignored, quote_depth = [], [], [], 0
    commands: list[str] = []
    for token in tokens:
        quote_depth += (token.type == "blockquote_open") - (token.type == "blockquote_close")
        text = token.content
        is_code = token.type in ("fence", "code_block")
        places = [text] if is_code else [*_CODE_SPAN.findall(text), text]
        language = "".join(token.info.lower().split()[:1])
        is_ir = is_code and language not in ("diff", "patch") and begins_as_mlir(text)
        # People fence a traceback as `python` too.
        is_script = language in _PYTHON and not is_ir and _SCRIPT.match(text) is not None
        places = [] if quote_depth or is_ir or is_script else places
        found = [command for each in places for command in compile_commands_in(each)]
        commands += found
        if is_code and text.strip():
            if quote_depth:
                ignored.append(ignore("quoted", text))
            elif is_script:
                untagged.append(SCRIPT_FENCE + text)
            elif found and not has_mlir(text):
                continue
            elif language == "mlir":
                blocks.append(text)
            elif is_ir or found:
                untagged.append(text)
            elif "Stack dump" not in text:
                ignored.append(ignore("no-ir", text))
        elif not quote_depth:
            ignored += [ignore("link", link) for link in _LINK.findall(text)]
            if loose := LINE_OF_MLIR.search(text):
                ignored.append(ignore("unfenced", loose.group()))
    ignored = list(dict.fromkeys(ignored))[:_MOST_IGNORED]
    commands = distinct_commands(commands[:_MOST_CANDIDATES])
    tells_of_failure = any(_FAILURE.search(token.content) for token in tokens)
    return Pasted(blocks, untagged, ignored, commands, tells_of_failure)


def ignore(what: WhyIgnored, text: str) -> Ignored:
    return Ignored(what, shorten(text.strip().partition("\n")[0], 120))
