"""Values whose type is or holds a shape with a static dimension of size 0."""

import re
from collections.abc import Container, Sequence

from compiler.checks.base import Check, ShapeCheck
from compiler.ir.dependence import locations_independent_of
from compiler.ir.scanner import Ir
from compiler.ir.types import shapes

# The literal comes first, which makes the search some fifteen times faster.
_ZERO = re.compile(r"0x(?:(?<=[<x]0x)|(?<=[< ] 0x))")
_LISTED_ZERO = re.compile(r"<\[(?<!dense<\[)(?:(?!0[,\]])[-\d?]++, ?)*+0[,\]]")
_DIMENSIONS = r"((\[[0-9]+\]|[0-9?]+)x)*"
_ZERO_SHAPE = rf"([!\w.$]+)<{_DIMENSIONS}(0|\[0\])x"


class ZeroDim(ShapeCheck):
    name = "zero-dim"
    title = "zero-sized dimension"

    def may_apply(self, text: str) -> bool:
        return bool(_ZERO.search(text) or _LISTED_ZERO.search(text)) or "[0]x" in text

    def offending(self, type_text: str) -> bool:
        return any("0" in dimensions for dimensions in shapes(type_text))

    def is_common(self, origin: str) -> bool:
        return origin == "input"

    @staticmethod
    def forbidden_by_test(subject: str, ops: Sequence[str]) -> tuple[str, str]:
        if zero := re.search(_ZERO_SHAPE, subject):
            return "No dimension may be 0.", f"{zero[1]}<{{{{{_DIMENSIONS}(0|\\[0\\])}}}}x"
        return Check.forbidden_by_test(subject, ops)

    def independent_lineages(self, source: Ir) -> Container[str]:
        return locations_independent_of(source, self.may_apply)
