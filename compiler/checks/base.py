"""What a check is."""

import fnmatch
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import ClassVar

from compiler.config import CheckSettings
from compiler.ir.locations import trail
from compiler.ir.scanner import Ir, Op

Tally = Counter[str]


class Check:
    """Marks ops with keys, and turns the tally of a whole module's keys into a count.

    Tallies add up, so the count for a module follows from the dumps of its functions.
    """

    name: ClassVar[str]
    default_exempt: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: CheckSettings) -> None:
        self.settings = settings
        exempt = self.default_exempt if settings.exempt is None else settings.exempt
        patterns = [fnmatch.translate(pattern) for pattern in (*exempt, *settings.also_exempt)]
        matches = re.compile("|".join(patterns) or "(?!)").match
        self.is_exempt = cache(lambda op_name: matches(op_name) is not None)

    def keys(self, op: Op) -> Iterable[str]:
        """One key for each thing about `op` that counts."""
        raise NotImplementedError

    def may_apply(self, text: str) -> bool:
        """A quick look that spares the scan of IR in which nothing can count."""
        return True

    def count(self, tally: Tally) -> int:
        return tally.total()

    def offends(self, key: str, tally: Tally) -> bool:
        """Whether the ops with this key are part of the violation."""
        return True

    def subject(self, key: str) -> str:
        """What a report calls the thing with this key."""
        return key

    def lineage(self, key: str) -> str:
        """What stays the same when a pass rewrites an offending op, rather than replaces it."""
        return ""

    def marks(self, ir: Ir) -> Iterator[tuple[str, Op]]:
        if self.may_apply(ir.text):
            for op in ir.ops:
                if not self.is_exempt(op.name):
                    for key in self.keys(op):
                        yield key, op

    def tally(self, ir: Ir) -> Tally:
        return Counter(key for key, _ in self.marks(ir))

    def count_in(self, text: str) -> int:
        ir = Ir(text)
        count = self.count(self.tally(ir))
        ir.forget()
        return count


class ShapeCheck(Check):
    """Counts values of an offending shape. The key is the type, and the op's first name."""

    def offending(self, type_text: str) -> bool:
        raise NotImplementedError

    def keys(self, op: Op) -> Iterable[str]:
        if op.labels or op.ir.aliases or self.may_apply(op.text):
            types = [type_ for type_ in op.value_types() if self.offending(type_)]
            origin = "".join(trail(op.location or "")[:1]) if types else ""
            return [f"{type_}\0{origin}" for type_ in types]
        return ()

    def subject(self, key: str) -> str:
        return key.partition("\0")[0]

    def lineage(self, key: str) -> str:
        return key.partition("\0")[2]
