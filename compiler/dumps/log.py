"""Pick the dumps out of a log: any print flags, other lines between, a CI's prefix on each."""

import re
from collections.abc import Callable
from enum import Enum, auto

from compiler.commands.recognize import LinePrefix
from compiler.dumps.events import Dump, parse_header
from compiler.ir.aliases import expand_aliases
from compiler.support.errors import PassblameError
from compiler.support.text import without_colour

LARGEST_DUMP = 256 << 20
LONGEST_LINE = 64 << 20

_HEADER = re.compile(r"// (?:-----//|\*\*\*) IR Dump ")
_WEIGHTS = re.compile(r'("0x[0-9A-Fa-f]{512})[0-9A-Fa-f]++')
_UNDEFINED = re.compile(r" loc\(#loc\d*+\)$", re.MULTILINE)
_ENDS_A_DUMP = re.compile(r"[})]$")
# A line at the margin, with the indented ones after it; or a run of aliases.
_BLOCK = re.compile(r"(?:[#!][\w.$-]++ = .*+\n)++(?: .*+\n)*+|.*+\n(?: .*+\n)*+")
_ALIAS = re.compile(r"[#!][\w.$-]++ = |[}\])]*+>")
_OP = re.compile(
    r'(?:%[^=\n]*+= )?(?:"[\w$.]++"\(|module\b|\w++\.[\w$.]++(?: .*)?(?: @|\{$))', re.M
)
_UNINDENTED_IR = re.compile(r"%[\w$.-]++(?::\d++)? = \S|return\b.* : |func\.func ")


class _Place(Enum):
    OUTSIDE = auto()
    BEFORE_OP = auto()
    IN_OP = auto()
    AFTER_OP = auto()


class LogReader:
    """Takes Latin-1 text in pieces of any size. A dump that was cut off comes with no text."""

    def __init__(self, on_dump: Callable[[Dump], None], on_text: Callable[[bytes], None]) -> None:
        self._on_dump = on_dump
        self._on_text: Callable[[str], None] = lambda text: on_text(text.encode("latin-1"))
        self._partial_line = ""
        self._header: Dump | None = None
        self._header_prefix: str | None = None  # until the next line shows what of it repeats
        self._prefix: LinePrefix | None = None
        self._place = _Place.OUTSIDE
        self._pieces: list[str] = []
        self._size = 0

    def feed(self, text: str) -> None:
        text = self._partial_line + text
        if '"0x' in text:
            text = _WEIGHTS.sub(r"\1", text)
        cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        text, self._partial_line = text[:cut], text[cut:]
        if len(self._partial_line) > LONGEST_LINE:
            raise PassblameError(
                "the dumps have a line of over 64 MiB. If it is a constant, "
                "print them with --mlir-elide-elementsattrs-if-larger=256."
            )
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        text = without_colour(text)
        start = 0
        while found := _HEADER.search(text, start):
            line_start = max(text.rfind("\n", start, found.start()) + 1, start)
            line_end = text.index("\n", found.end()) + 1
            line = text[found.start() : line_end].encode("latin-1").decode("utf-8", "replace")
            header = parse_header(line)
            self._read(text[start : line_start if header else line_end])
            if header:
                self._deliver()
                self._header, self._place = header, _Place.BEFORE_OP
                self._header_prefix = text[line_start : found.start()]
            start = line_end
        self._read(text[start:])

    def flush(self, is_cut: bool = False) -> None:
        """Pass on the last dump and text, once the log has ended. `is_cut` if it ended early."""
        last_line, was_in_op = self._partial_line.rstrip(), self._place is _Place.IN_OP
        if self._partial_line:
            self.feed("\n")
        is_whole = _ENDS_A_DUMP.search(last_line[-200:]) and (was_in_op or " = loc(" in last_line)
        if self._place is _Place.AFTER_OP and last_line and not is_whole:
            self._place = _Place.IN_OP
        is_cut |= "// --" in last_line or last_line.endswith(("/", "// -"))
        is_cut &= self._place in (_Place.OUTSIDE, _Place.AFTER_OP)
        self._deliver()
        if is_cut:
            self._on_dump(Dump(is_before=True, pass_name="", failed=False))

    def _read(self, lines: str) -> None:
        if lines and self._header_prefix is not None:
            self._prefix = LinePrefix.of(self._header_prefix, lines)
            self._header_prefix = None
        if self._prefix:
            lines = self._prefix.removed_from(lines)
        index = 0
        while index < len(lines) and self._place is not _Place.OUTSIDE:
            block = _BLOCK.match(lines, index)
            assert block is not None
            index = block.end()
            self._take(block.group())
        if index < len(lines):
            self._on_text(lines[index:])

    def _take(self, block: str) -> None:
        first, _, rest = block.partition("\n")
        if self._place is _Place.IN_OP:
            self._take_in_op(first.rstrip(), rest)
        elif _ALIAS.match(first) or (first[:1] == " " and self._pieces and first.strip()):
            self._keep(block)
        elif self._place is _Place.BEFORE_OP and _OP.match(block):
            self._keep(block)
            is_open = bool(rest) or first.rstrip().endswith("{")
            self._place = _Place.IN_OP if is_open else _Place.AFTER_OP
        else:
            if self._place is _Place.AFTER_OP and (not first.strip() or _OP.match(block)):
                self._deliver()
            self._on_text(block)

    def _take_in_op(self, first: str, rest: str) -> None:
        if first.startswith("}") and not first.endswith("{"):
            self._keep(first + "\n")
            self._place = _Place.AFTER_OP
            if rest:
                self._on_text(rest)
        elif _UNINDENTED_IR.match(first) and len(self._pieces[-1].partition("\n")[2]) == 0:
            raise PassblameError(
                "the log has lost its indentation. Use it as the compiler wrote it."
            )
        elif first.startswith((" ", "^", "}", ")", "]")):
            self._keep(f"{first}\n{rest}")
        else:
            # Something else wrote to the same stream.
            self._on_text(first + "\n")
            if rest:
                self._keep(rest)

    def _keep(self, text: str) -> None:
        self._pieces.append(text)
        self._size += len(text)
        if self._size > LARGEST_DUMP:
            raise PassblameError("one dump in the log is larger than 256 MiB, without its weights.")

    def _deliver(self) -> None:
        header, is_whole, text = self._header, self._place is _Place.AFTER_OP, "".join(self._pieces)
        self._header, self._place, self._pieces, self._size = None, _Place.OUTSIDE, [], 0
        if header is None:
            return
        if not is_whole:
            self._on_dump(header)
            self._on_text(text[-4096:])  # a crash may have written into it
            return
        if " \n" in text:
            text = "\n".join(line.rstrip(" ") for line in text.split("\n"))
        text = expand_aliases(text).strip("\n")
        # The aliases of locations follow the op, so they are the first to be lost.
        self._on_dump(header if _UNDEFINED.search(text) else header._replace(text=text))
