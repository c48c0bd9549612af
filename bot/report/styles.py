"""How a report's parts look in each medium.

Templates pass every piece of a user's or a compiler's text through `code` or `block`, which is what
keeps it text.
"""

import html
import itertools
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from compiler.support.text import without_colour

TableCell = Sequence[str]  # its lines

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {"bad": "1;31", "warning": "1;33", "good": "1;32", "plain": "1"}


class Style(Protocol):
    verbose: bool  # whether there is room for what only some readers want

    def code(self, text: object) -> str: ...

    def block(self, text: str, language: str = "") -> str: ...

    def strong(self, text: str, tone: str = "plain") -> str: ...

    def table(self, header: Sequence[str], rows: Sequence[Sequence[TableCell]]) -> str: ...

    def fold(self, title: str, subject: str = "", *, caller: Callable[[], str]) -> str: ...


def printable(text: object) -> str:
    return _CONTROL.sub("\ufffd", without_colour(str(text)))


def one_line(text: object) -> str:
    return " ".join(printable(text).split())


class Markdown:
    def __init__(self, verbose: bool = True) -> None:
        self.verbose = verbose

    def code(self, text: object) -> str:
        text = one_line(text) or " "
        fence = "`" * (_longest_run_of_backticks(text) + 1)
        return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"

    def block(self, text: str, language: str = "") -> str:
        text = printable(text)
        fence = "`" * max(_longest_run_of_backticks(text) + 1, 3)
        return f"\n{fence}{language}\n{text}\n{fence}\n"

    def strong(self, text: str, tone: str = "plain") -> str:
        return f"**{text}**"

    def table(self, header: Sequence[str], rows: Sequence[Sequence[TableCell]]) -> str:
        body = [["<br>".join(cell).replace("|", "\\|") for cell in row] for row in rows]
        lines = [header, ["---"] * len(header), *body]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def fold(self, title: str, subject: str = "", *, caller: Callable[[], str]) -> str:
        if not self.verbose:
            return ""  # the reader has a link to a page with everything
        named = f" <code>{html.escape(one_line(subject))}</code>" if subject else ""
        return f"<details><summary>{title}{named}</summary>\n\n{caller().strip()}\n\n</details>\n"


class PageMarkdown(Markdown):
    """Markdown for our own pages, with coloured verdicts and rows that link to pictures."""

    def __init__(self, anchors: Mapping[str, str]) -> None:
        super().__init__()
        self._anchors = {self.code(name): anchor for name, anchor in anchors.items()}

    def strong(self, text: str, tone: str = "plain") -> str:
        return f'<strong class="{tone}">{text}</strong>'

    def table(self, header: Sequence[str], rows: Sequence[Sequence[TableCell]]) -> str:
        def linked(line: str) -> str:
            return f'<a href="#{self._anchors[line]}">{line}</a>' if line in self._anchors else line

        def labelled(title: str, cell: TableCell) -> TableCell:
            """Put a column's title into a cell, for narrow screens that show no header."""
            return [f'<span class="label">{html.escape(title)}</span>{"<br>".join(cell)}']

        body = [[list(map(linked, row[0])), *map(labelled, header[1:], row[1:])] for row in rows]
        return super().table(header, body)


class Terminal:
    def __init__(self, colour: bool = False, verbose: bool = False, columns: int = 100) -> None:
        self._columns = columns
        self._colour = colour
        self.verbose = verbose

    def code(self, text: object) -> str:
        text = one_line(text)
        # With no colour, quotes show where several words end.
        return self._paint("36", text) if self._colour or " " not in text else f'"{text}"'

    def block(self, text: str, language: str = "") -> str:
        return "\n" + textwrap.indent(printable(text), "    ") + "\n"

    def strong(self, text: str, tone: str = "plain") -> str:
        return self._paint(_COLOURS[tone], text)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[TableCell]]) -> str:
        grid = self._grid([[[self._paint("2", title)] for title in header], *rows])
        if max(map(_width, grid)) <= self._columns:
            return "\n".join(grid)
        # Too wide: each row becomes a heading, with its cells one below the other.
        lines = []
        for row in rows:
            cells = zip(header[1:], row[1:], strict=True)
            stacked = self._grid([[[self._paint("2", title)], cell] for title, cell in cells])
            lines += ["  " + "  ".join(row[0]), *(f"  {line}" for line in stacked)]
        return "\n".join(lines)

    def _grid(self, rows: Sequence[Sequence[TableCell]]) -> list[str]:
        lines = [line for row in rows for line in itertools.zip_longest(*row, fillvalue="")]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        padded = (
            [text + " " * (width - _width(text)) for text, width in zip(line, widths, strict=True)]
            for line in lines
        )
        return ["  " + "   ".join(line).rstrip() for line in padded]

    def fold(self, title: str, subject: str = "", *, caller: Callable[[], str]) -> str:
        heading = self._paint("1", f"── {title} {one_line(subject)}".rstrip())
        return f"{heading}\n\n{caller().strip(chr(10))}\n"

    def _paint(self, code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._colour else text


def _width(text: str) -> int:
    return len(without_colour(text))


def _longest_run_of_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
