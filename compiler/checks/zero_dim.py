"""Values whose type is or holds a shape with a static dimension of size 0."""

import re
from collections.abc import Container

from compiler.checks.base import ShapeCheck
from compiler.ir.dependence import locations_independent_of
from compiler.ir.scanner import Ir
from compiler.ir.types import shapes
from compiler.model.trace import Finding

# The literal comes first, which makes the search some fifteen times faster.
_ZERO = re.compile(r"0x(?:(?<=[<x]0x)|(?<=[< ] 0x))")
_LISTED_ZERO = re.compile(r"<\[(?<!dense<\[)(?:(?!0[,\]])[-\d?]++, ?)*+0[,\]]")


class ZeroDim(ShapeCheck):
    name = "zero-dim"

    def may_apply(self, text: str) -> bool:
        return bool(_ZERO.search(text) or _LISTED_ZERO.search(text)) or "[0]x" in text

    def offending(self, type_text: str) -> bool:
        return any("0" in dimensions for dimensions in shapes(type_text))

    def is_common(self, finding: Finding) -> bool:
        return finding.origin == "input"

    def independent_lineages(self, source: Ir) -> Container[str]:
        return locations_independent_of(source, self.may_apply)
