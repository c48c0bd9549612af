"""Text as it is copied out of a CI log, a console or a Markdown page."""

import re
from typing import NamedTuple

from compiler.ir.lexer import STRING
from compiler.support.text import without_colour

SIGN_OF_MLIR = (
    r'(?://+ *RUN:|module\b(?= *[{@]| attributes)|"builtin\.module"|\w++\.func |%\w++ = '
    r"|[#!]\w++ = |\w++\.module |[a-z]\w*+\.[a-z_.]++ (?:private |public )?@)"
)

_LONGEST_PREFIX = 300
_PREFIX_PIECE = re.compile(r" *+\d++|[A-Za-z]++|.")
_STARTS_A_LINE = re.compile(rf"(?m)^[ \t]*+{SIGN_OF_MLIR}")
_AFTER_A_PREFIX = re.compile(
    rf"(?m)^(?![ \t]*+//)(.{{1,{_LONGEST_PREFIX}}}?[ \t:|>\]])(?<! = ){SIGN_OF_MLIR}"
)
_FENCED = re.compile(r"(?ms)^ {0,3}(`{3,}+|~{3,}+)([^\n]*+)(?:\n|\Z)(.*?)(?:^ {0,3}\1|\Z)")
# No line of MLIR starts like these.
_CONSOLE = re.compile(
    r"(?m)^(?:\$ |[\w.-]++@\S*+ ?[$#] |\S++:\d++:\d++: (?:error|note|warning|remark): "
    r"|<unknown>:0: "
    r"|loc\(.*\): error: |PLEASE submit a bug|Stack dump|Traceback \(most|[\w.-]++: \S++:\d++: )"
)
_LOOKED_AT = 1 << 16
_MOST_BLOCKS = 20


class LinePrefix(NamedTuple):
    """A timestamp, or a worker's name, before every line. The numbers in it may change."""

    pattern: re.Pattern[str]

    @classmethod
    def of(cls, prefix: str, next_lines: str) -> "LinePrefix | None":
        """What stands before one line, as far as the next has the like."""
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


class Copied(NamedTuple):
    ir: str  # every line keeps its number
    around: str  # what stood before and after it


def has_mlir(text: str) -> bool:
    return "```mlir" in text or bool(
        _STARTS_A_LINE.search(text) or _without_prefix(text[:_LOOKED_AT])
    )


def take_ir(text: str) -> list[Copied]:
    """The IR in a text, or in each of its fences. A file of nothing but IR comes back as it is."""
    text = without_colour(text)
    text = _without_prefix(text) or text
    if "\u00a0" in text:  # a web page's spaces
        text = re.sub(rf"({STRING})|\u00a0", lambda it: it.group(1) or " ", text)
    blocks = list(_FENCED.finditer(text)) if "```" in text or "~~~" in text else []
    if not blocks:
        return [_ir_between(text, 0, len(text))]
    if not blocks[1:] and not blocks[0].group(3).strip():  # only the closing fence was copied
        return [_ir_between(text, 0, blocks[0].start())]
    best = max(map(_likeness_to_ir, blocks))
    if not any(best[:2]) and _STARTS_A_LINE.search(text, 0, blocks[0].start()):
        return [_ir_between(text, 0, blocks[0].start())]
    found = [each for each in blocks if _likeness_to_ir(each) == best][:_MOST_BLOCKS]
    return [_ir_between(text, *each.span(3)) for each in (found if any(best[:2]) else found[:1])]


def _ir_between(text: str, start: int, end: int) -> Copied:
    if (first := _STARTS_A_LINE.search(text, start, end)) is None:
        return _cut(text, start, end)
    has_resources = text.rfind("\n#-}", first.start(), end) >= 0 and "mlir_reproducer" in text
    is_after_console = _CONSOLE.search(text, start, first.start())
    is_after_prose = has_resources and re.search(r"(?m)^[A-Z]\w*+[ :]", text[start : first.start()])
    if is_after_console or is_after_prose:
        # A diagnostic quotes a line of the IR, indented.
        at_margin = re.compile(rf"(?m)^{SIGN_OF_MLIR}").search(text, start, end)
        start = (at_margin or first).start()
    if has_resources:
        end = text.rfind("\n#-}", start, end) + 4
    elif console := _CONSOLE.search(text, start, end):
        end = console.start()
    return _cut(text, start, end)


def _cut(text: str, start: int, end: int) -> Copied:
    if not text[:start].strip() and not text[end:].strip():
        return Copied(text, "")
    ir = "\n" * text.count("\n", 0, start) + text[start:end].rstrip("\n") + "\n"
    return Copied(ir, f"{text[:start]}\n{text[end:]}")


def _likeness_to_ir(block: re.Match[str]) -> tuple[bool, bool, bool]:
    tag, text = block.group(2).strip().lower(), block.group(3)
    is_ir = tag == "mlir" or bool(re.search(rf"(?m)^{SIGN_OF_MLIR}", text))
    return "mlir_reproducer" in text, is_ir, not _CONSOLE.search(text)


def _without_prefix(text: str) -> str | None:
    if _STARTS_A_LINE.search(text) or not (first := _AFTER_A_PREFIX.search(text, 0, _LOOKED_AT)):
        return None
    prefix = LinePrefix.of(first.group(1), text[first.end() :].partition("\n")[2])
    bare = prefix.removed_from(text) if prefix else ""
    return bare if _STARTS_A_LINE.search(bare) else None
