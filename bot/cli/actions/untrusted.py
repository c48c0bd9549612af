"""Read a report that a pull request's own code could have written."""

import re
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bot.report.styles import Markdown, printable
from bot.report.truncate import LONGEST, truncate

_DEEPEST = 10  # the parser does not look into what is nested much deeper
# All the markup that `Markdown` makes.
_OUR_HTML = re.compile(
    r"<br>|</details>|<details><summary>(?P<title>[^<>&\n]+)(?:<code>[^<>\n]*</code>)?</summary>"
)
_OUR_LANGUAGES = ("", "diff", "mlir", "sh")  # GitHub draws some others, with links
# What GitHub makes a mention or a link of, and what other bots take for a command.
_ACTIVE = re.compile(r"@|#\d|\bGH-\d|://|www\.|^\s*/\w", re.IGNORECASE)


def read_report(file: Path) -> str | None:
    """Read an untrusted Markdown report. If it has a link, image or mention, fence all of it."""
    if file.is_symlink() or not file.is_file():
        return None
    with file.open("rb") as stream:
        text = truncate(printable(stream.read(2 * LONGEST).decode("utf-8", "replace")))
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    # Without tables too: a line that only one parser takes for a row must be safe either way.
    if all(map(_is_inert, [*tokens, *MarkdownIt("commonmark").parse(text)])):
        return text.strip() or None
    # The fence outgrows any run of backticks, and must leave room for the text.
    return truncate(Markdown().block(re.sub("`{20,}", "`" * 20, text))).strip()


def _is_inert(token: Token) -> bool:
    if token.level > _DEEPEST:
        return False
    if token.type in ("html_block", "html_inline"):
        ours = _OUR_HTML.fullmatch(token.content.strip())
        return ours is not None and not _ACTIVE.search(ours["title"] or "")
    if token.type == "fence":
        return token.info in _OUR_LANGUAGES
    if token.type == "text":
        return not _ACTIVE.search(token.content)
    return token.type not in ("link_open", "image") and all(map(_is_inert, token.children or ()))
