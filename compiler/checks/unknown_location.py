"""Ops whose location is unknown. Many passes make some, so the check is off unless asked for."""

from collections.abc import Iterable

from compiler.checks.base import Check
from compiler.ir.scanner import Op


class UnknownLocation(Check):
    """The key is the op's name."""

    name = "unknown-location"
    needs_locations = True

    def may_apply(self, text: str) -> bool:
        return " loc(unknown)" in text

    def keys(self, op: Op) -> Iterable[str]:
        # An op that is printed with no location at all may well have one.
        return (op.name,) if op.location == "unknown" else ()
