"""Tell MLIR from other text. One pattern says what a line of it can begin with."""

import re
from typing import NamedTuple

from compiler.support.text import decode

SIGN_OF_MLIR = (
    r'(?://+ *RUN:|module\b(?= *[{@]| attributes)|"\w++\.[\w.]++"\(|\w++\.(?:func|module) '
    r"|[#!%][\w.:$-]++ = |[a-z]\w*+\.[a-z_.]++ (?:private |public )?(?:[@{]|attributes))"
)
LINE_OF_MLIR = re.compile(rf"(?m)^[ \t]*+{SIGN_OF_MLIR}.*")
_BYTECODE = b"ML\xefR"
_LONGEST_PREFIX = 300
_PREFIX_PIECE = re.compile(r" *+\d++|[A-Za-z]++|.")
_AFTER_A_PREFIX = re.compile(
    rf"(?m)^(?![ \t]*+//)(.{{1,{_LONGEST_PREFIX}}}?[ \t:|>\]])(?<! = ){SIGN_OF_MLIR}"
)
_LOOKED_AT = 1 << 16


class LinePrefix(NamedTuple):
    """A timestamp, or a worker's name, before every line. The numbers in it may change."""

    pattern: re.Pattern[str]

    @classmethod
    def of(cls, prefix: str, next_lines: str) -> "LinePrefix | None":
        """Make a regex for a log's line prefix, from the part that the next line shares with it."""
        pattern, index = "", 0
        for piece in _PREFIX_PIECE.findall(prefix[:_LONGEST_PREFIX]):
            part = r" *\d+" if piece[-1].isdecimal() else re.escape(piece)
            if (match := re.compile(part).match(next_lines, index)) is None:
                break
            pattern, index = pattern + part, match.end()
        # An empty line may have lost the spaces at the end of its prefix.
        bare = re.sub(r"(?:\\[ \t])+$", "", pattern)
        return cls(re.compile(rf"\n(?:{pattern}|{bare}(?=\n))")) if pattern else None

    def removed_from(self, lines: str) -> str:
        return self.pattern.sub("\n", f"\n{lines}")[1:]


def has_mlir(text: str) -> bool:
    return "```mlir" in text or bool(LINE_OF_MLIR.search(text) or without_prefix(text[:_LOOKED_AT]))


def begins_as_mlir(text: str) -> bool:
    """Whether a text has a RUN line or starts with MLIR, unlike a log that only quotes some."""
    code = re.sub(r"(?m)^[ \t]*+//(?!/* *RUN:).*", "", text).lstrip()
    return any(it.start() == 0 or it[0].lstrip()[0] == "/" for it in LINE_OF_MLIR.finditer(code))


def is_mlir_text(data: bytes, suffix: str = "") -> bool:
    """Whether a file is MLIR in text form. Any other goes to the compiler as it is."""
    # MLIR reads a NUL as a space, and no binary format begins with a comment.
    if data.startswith(_BYTECODE) or (not data.startswith(b"//") and "\0" in decode(data)):
        return False
    start = decode(data[: 1 << 20])
    # LLVM's own IR names its values alike.
    return suffix.lower() == ".mlir" or (has_mlir(start) and "\ndefine " not in start)


def without_prefix(text: str) -> str | None:
    if LINE_OF_MLIR.search(text) or not (first := _AFTER_A_PREFIX.search(text, 0, _LOOKED_AT)):
        return None
    prefix = LinePrefix.of(first.group(1), text[first.end() :].partition("\n")[2])
    bare = prefix.removed_from(text) if prefix else ""
    return bare if LINE_OF_MLIR.search(bare) else None
