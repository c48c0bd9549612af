"""Values of a rank-0 shaped type. They are legal, so the check is off unless asked for."""

import re

from compiler.checks.base import ShapeCheck
from compiler.ir.types import shape

_NO_DIMENSION = re.compile(r"(?:tensor|memref|vector)<[^\d?*\[]")


class RankZero(ShapeCheck):
    name = "rank-zero"
    title = "rank-0 value"

    def may_apply(self, text: str) -> bool:
        return _NO_DIMENSION.search(text) is not None

    def offending(self, type_text: str) -> bool:
        return shape(type_text) == []
