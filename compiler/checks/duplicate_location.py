"""Ops that share a location. The key is the location."""

import re
from collections.abc import Iterable

from compiler.checks.base import Check, Tally
from compiler.ir.locations import flat_name, is_anonymous
from compiler.ir.scanner import Op


class DuplicateLocation(Check):
    name = "duplicate-location"
    default_exempt = (
        *("*.constant", "*.const", "*.const_shape"),
        *("*return", "*yield", "*.br", "*.cond_br", "scf.condition"),
        *("*.func", "*.module"),
        *("*.alloc", "*.alloca", "*.alloc_tensor", "*.empty"),
        *("*.view", "*.subview", "*.cast", "*.reinterpret_cast", "*.shape_cast"),
        *("*.reshape", "*.expand_shape", "*.collapse_shape"),
    )

    def keys(self, op: Op) -> Iterable[str]:
        location = op.location
        if location is None or is_anonymous(location):
            return ()
        if "distinct[" in location:
            # Each dump numbers its distinct attributes anew.
            location = re.sub(r"distinct\[\d+\]", "distinct[0]", location)
        return (flat_name(location) if self.settings.compare in ("names", "full") else location,)

    def count(self, tally: Tally) -> int:
        return tally.total() - len(tally)

    def offends(self, key: str, tally: Tally) -> bool:
        return tally[key] > 1
