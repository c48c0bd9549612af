"""Every op's name and location in generic form, at five times the scanner's speed."""

import re

from compiler.ir.locations import split_location
from compiler.ir.scanner import is_generic

# An op's first line, or one that closes its regions. A plain name needs no second look.
_LINE = re.compile(
    r'\n *+(?:(?:%[^"\n]*+)?"([^"\n]++)"\(|\})'
    r'(?:.*(?: loc\((?:("[^"\\\n]*+"|unknown)\)(?![^\n])|([^\n]*+))|\{(?![^\n])))?'
)


def located_ops(text: str) -> list[tuple[str, str]] | None:
    """In no particular order. None for text that takes the scanner to read."""
    if not is_generic(text):
        return None
    pairs, enclosing = [], list[str]()
    for name, plain, other in _LINE.findall("\n" + text):
        if other:
            before, plain = split_location(" loc(" + other)
            if before or not plain:
                return None
        if not plain:
            enclosing += [name] if name else ()
        elif name:
            pairs.append((name, plain))
        elif enclosing:
            pairs.append((enclosing.pop(), plain))
        else:
            return None
    return None if enclosing else pairs
