"""Ops that share a location. The key is the location."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import itemgetter

from compiler.checks.base import Check, Tally, file_check_literal
from compiler.config import CheckSettings
from compiler.ir.located import located_ops
from compiler.ir.locations import flat_name, has_named_location, is_anonymous
from compiler.ir.scanner import Ir, Op


class DuplicateLocation(Check):
    name = "duplicate-location"
    needs_locations = compares_locations = True
    # Inlining, unrolling and nearly every lowering make some.
    is_widespread, error_word = True, "duplicat"
    title, ops_heading = "duplicate locations", "Ops that share a location"
    unit = "duplicate location", "duplicate locations"
    default_exempt = (
        *("*.constant", "*.const", "*.const_shape"),
        *("*return", "*yield", "*.br", "*.cond_br", "scf.condition"),
        *("*.func", "*.module"),
        *("*.alloc", "*.alloca", "*.alloc_tensor", "*.empty"),
        *("*.view", "*.subview", "*.cast", "*.reinterpret_cast", "*.shape_cast"),
        *("*.reshape", "*.expand_shape", "*.collapse_shape"),
    )

    def __init__(self, settings: CheckSettings) -> None:
        super().__init__(settings)
        self._compares_names = settings.compare in ("names", "full")

    @staticmethod
    def forbidden_by_test(subject: str, ops: Sequence[str]) -> tuple[str, str]:
        # Naming the ops keeps an exempt one, such as a constant, from failing the test.
        patterns = [_name_of(op) + file_check_literal(f"loc({subject})") for op in ops[:2]]
        return "No two ops may share this location.", "{{(.|[[:space:]])*}}".join(patterns)

    def may_apply(self, text: str) -> bool:
        return has_named_location(text)

    def keys(self, op: Op) -> Iterable[str]:
        key = self._key(op.location or "unknown")
        return () if key is None else (key,)

    def tally(self, ir: Ir) -> Tally:
        """Count the ops at each location, without a full scan where that is possible."""
        pairs = located_ops(ir.text)
        if pairs is None:
            return super().tally(ir)
        counted = {name for name in set(map(itemgetter(0), pairs)) if not self.is_exempt(name)}
        locations = [location for name, location in pairs if name in counted]
        # Most are a plain name, which is its own key.
        is_plain = not self._compares_names
        keys = {it: it if is_plain and it[-1] == '"' else self._key(it) for it in set(locations)}
        return Counter(filter(None, map(keys.__getitem__, locations)))

    def literal(self, key: str) -> str:
        return "" if self._compares_names or "distinct[" in key else key

    def _key(self, location: str) -> str | None:
        if is_anonymous(location):
            return None
        if "distinct[" in location:
            # Each dump numbers its distinct attributes anew.
            location = re.sub(r"distinct\[\d+\]", "distinct[0]", location)
        return flat_name(location) or "?" if self._compares_names else location

    def count(self, tally: Tally) -> int:
        return tally.total() - len(tally)

    def offends(self, key: str, tally: Tally) -> bool:
        return tally[key] > 1


def _name_of(op: str) -> str:
    """Return a FileCheck pattern for an op's name, or "" if the op spans several lines."""
    name = re.search(r'"[^"]+"', op)
    return f"{name.group()}{{{{.*}}}}" if name and "({" not in op else ""
