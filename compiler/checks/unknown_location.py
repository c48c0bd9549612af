"""Ops whose location is unknown. Many passes make some, so the check is off unless asked for."""

from collections.abc import Iterable, Sequence

from compiler.checks.base import Check
from compiler.ir.scanner import Op


class UnknownLocation(Check):
    """The key is the op's name."""

    name = "unknown-location"
    needs_locations = True
    title = "unknown locations"
    unit = "op with an unknown location", "ops with an unknown location"

    @staticmethod
    def forbidden_by_test(subject: str, ops: Sequence[str]) -> tuple[str, str]:
        return "This op must have a location.", f'"{subject}"{{{{.*}}}}loc(unknown)'

    def may_apply(self, text: str) -> bool:
        return " loc(unknown)" in text

    def keys(self, op: Op) -> Iterable[str]:
        # An op that is printed with no location at all may well have one.
        return (op.name,) if op.location == "unknown" else ()
