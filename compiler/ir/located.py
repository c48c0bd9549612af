"""Every op's name and location in generic form, at five times the scanner's speed."""

import re
from functools import lru_cache

from compiler.ir.lexer import OPEN_STRING
from compiler.ir.scanner import is_generic

# An op's first line, or one that closes its regions. A plain name needs no second look.
_STRING = re.compile(OPEN_STRING)
_LINE = re.compile(
    r'\n *+(?:(?:%[^"\n]*+)?"([^"\n]++)"\(|\})'
    r'(?:.*+(?<=\{)|.*\((?<= loc\()(?:("[^"\\\n]*+"|unknown)\)(?![^\n])|([^\n]*+)))?'
)


@lru_cache(4096)
def _is_whole(rest: str) -> bool:
    """Whether the text after a line's last ` loc(` is one complete location."""
    bare = _STRING.sub("", rest)
    is_in_string = rest.count('"') % 2 == 1
    is_closed = bare.endswith(")") and bare.count(")") == bare.count("(") + 1
    return not is_in_string and len(rest) > 1 and is_closed


def located_ops(text: str) -> list[tuple[str, str]] | None:
    """List every op's name and location quickly. None if the IR needs the full scanner."""
    if not is_generic(text):
        return None
    pairs, enclosing = [], list[str]()
    for name, plain, other in _LINE.findall("\n" + text):
        if other:
            if not _is_whole(other):
                return None
            plain = other[:-1]
        if not plain:
            enclosing += [name] if name else ()
        elif name:
            pairs.append((name, plain))
        elif enclosing:
            pairs.append((enclosing.pop(), plain))
        else:
            return None
    return None if enclosing else pairs
