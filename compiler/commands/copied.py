"""Text as it is copied out of a CI log, a console or a Markdown page."""

import re
from typing import NamedTuple

from compiler.commands.recognize import LINE_OF_MLIR, SIGN_OF_MLIR, without_prefix
from compiler.ir.lexer import STRING
from compiler.support.markdown import Fence, fences_in
from compiler.support.text import without_colour

# No line of MLIR starts like these.
_CONSOLE = re.compile(
    r"(?m)^(?:\$ |[\w.-]++@\S*+ ?[$#] |\S++:\d++:\d++: (?:error|note|warning|remark): "
    r"|<unknown>:0: "
    r"|loc\(.*\): error: |PLEASE submit a bug|Stack dump|Traceback \(most|[\w.-]++: \S++:\d++: )"
)
_END_OF_RESOURCES = re.compile(r"\n#-\}(?:\s*+//.*)*+")
_MOST_BLOCKS = 20


class Copied(NamedTuple):
    ir: str  # every line keeps its number
    around: str  # what stood before and after it


def take_ir(text: str) -> list[Copied]:
    """Split pasted text into its IR and the rest, once for each Markdown fence that holds IR."""
    text = without_colour(text)
    text = without_prefix(text) or text
    if "\u00a0" in text:  # a web page's spaces
        text = re.sub(rf"({STRING})|\u00a0", lambda it: it.group(1) or " ", text)
    if not (blocks := fences_in(text)):
        return [_ir_between(text, 0, len(text))]
    starts = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]
    first, best = starts[blocks[0].lines.start], max(map(_likeness_to_ir, blocks))
    is_only_closing_fence = not blocks[1:] and not blocks[0].content.strip()
    if is_only_closing_fence or (not any(best[:2]) and LINE_OF_MLIR.search(text, 0, first)):
        return [_ir_between(text, 0, first)]
    found = [each.lines for each in blocks if _likeness_to_ir(each) == best]
    shown = found[: _MOST_BLOCKS if any(best[:2]) else 1]
    return [_ir_between(text, starts[lines.start + 1], starts[lines.stop]) for lines in shown]


def _ir_between(text: str, start: int, end: int) -> Copied:
    if (first := LINE_OF_MLIR.search(text, start, end)) is None:
        return _cut(text, start, end)
    has_resources = text.rfind("\n#-}", first.start(), end) >= 0 and "mlir_reproducer" in text
    is_after_console = _CONSOLE.search(text, start, first.start())
    is_after_prose = has_resources and re.search(r"(?m)^[A-Z]\w*+[ :]", text[start : first.start()])
    if is_after_console or is_after_prose:
        # A diagnostic quotes a line of the IR, indented.
        at_margin = re.compile(rf"(?m)^{SIGN_OF_MLIR}").search(text, start, end)
        start = (at_margin or first).start()
    if has_resources:
        # A test's CHECK lines may follow the resources.
        closing = _END_OF_RESOURCES.match(text, text.rfind("\n#-}", start, end), end)
        end = closing.end() if closing else end
    elif console := _CONSOLE.search(text, start, end):
        end = console.start()
    return _cut(text, start, end)


def _cut(text: str, start: int, end: int) -> Copied:
    if not text[:start].strip() and not text[end:].strip():
        return Copied(text, "")
    ir = "\n" * text.count("\n", 0, start) + text[start:end].rstrip("\n") + "\n"
    return Copied(ir, f"{text[:start]}\n{text[end:]}")


def _likeness_to_ir(block: Fence) -> tuple[bool, bool, bool]:
    is_ir = block.language == "mlir" or bool(re.search(rf"(?m)^{SIGN_OF_MLIR}", block.content))
    return "mlir_reproducer" in block.content, is_ir, not _CONSOLE.search(block.content)
