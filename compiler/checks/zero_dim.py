"""Values whose shaped type has a static dimension of size 0."""

import re

from compiler.checks.base import ShapeCheck
from compiler.ir.types import shape

# The literal comes first, which makes the search some fifteen times faster.
_ZERO = re.compile(r"0x(?:(?<=[<x]0x)|(?<=[< ] 0x))")


class ZeroDim(ShapeCheck):
    name = "zero-dim"

    def may_apply(self, text: str) -> bool:
        return _ZERO.search(text) is not None or "[0]x" in text

    def offending(self, type_text: str) -> bool:
        return "0" in (shape(type_text) or ())
