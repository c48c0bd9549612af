"""The base classes of checks."""

import fnmatch
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import ClassVar

from compiler.config import CheckSettings
from compiler.ir.locations import trail
from compiler.ir.outline import ops_near
from compiler.ir.scanner import Ir, Op

Tally = Counter[str]


def matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    return _matcher(tuple(globs))


@lru_cache(256)  # checks are made anew for every trace
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    pattern = cache(lambda: re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)"))
    return lru_cache(4096)(lambda text: pattern().match(text) is not None)


def file_check_literal(text: str) -> str:
    """Escape `[[` and `{{`, so that FileCheck matches the text literally."""
    return re.sub(r"\[(?=\[)|\{(?=\{)", lambda match: f"{{{{[{match.group()}]}}}}", text)


class Check:
    """Marks ops with keys, and turns the tally of a whole module's keys into a count.

    Tallies add up, so the count for a module follows from the dumps of its functions.
    """

    name: str
    default_exempt: ClassVar[tuple[str, ...]] = ()
    needs_locations: ClassVar[bool] = False
    compares_locations: ClassVar[bool] = False  # so it finds nothing where locations have no names
    # Healthy pipelines are full of its findings, so reports put them last. They lead only if a
    # failure's message holds `error_word`.
    is_widespread: ClassVar[bool] = False
    error_word: ClassVar[str] = ""
    # What reports call a problem of this check, and the ops that show it.
    title: ClassVar[str] = ""
    ops_heading: ClassVar[str] = ""
    # If set, reports give a finding's count in this unit, singular and plural, not its subject.
    unit: ClassVar[tuple[str, str] | None] = None
    is_named = False  # by the user, who then wants every finding of it to count

    def __init__(self, settings: CheckSettings) -> None:
        self.settings = settings
        exempt = self.default_exempt if settings.exempt is None else settings.exempt
        self.is_exempt = matcher([*exempt, *(settings.also_exempt or ())])
        self.is_exempt_type = matcher(settings.exempt_types or ())

    def keys(self, op: Op) -> Iterable[str]:
        """Return one string for each thing that the check counts in `op`, such as a bad type."""
        raise NotImplementedError

    def may_apply(self, text: str) -> bool:
        """A quick test on raw IR text. False means that it holds nothing for this check."""
        return True

    def is_common(self, origin: str) -> bool:
        """Whether healthy compiles have such findings too. `origin` is "input" or "pass"."""
        return self.is_widespread

    def is_remark(self, origin: str) -> bool:
        return not self.is_named and self.is_common(origin)

    @staticmethod
    def forbidden_by_test(subject: str, ops: Sequence[str]) -> tuple[str, str]:
        """Return a comment and a FileCheck `CHECK-NOT` pattern that forbid this finding."""
        return "This must not appear.", file_check_literal(subject)

    def independent_lineages(self, source: Ir) -> Container[str]:
        """Return the `lineage`s of the input's ops that its existing violations cannot reach."""
        return ()

    def count(self, tally: Tally) -> int:
        return tally.total()

    def offends(self, key: str, tally: Tally) -> bool:
        """Whether ops with this key violate the check, given the whole module's counts by key."""
        return True

    def subject(self, key: str) -> str:
        """Return the text by which a report names a key, such as the offending type."""
        return key

    def lineage(self, key: str) -> str:
        """Return the part of a key that survives a rewrite of the op, such as its location."""
        return ""

    def literal(self, key: str) -> str:
        """Return a substring of every op that has this key, to search for quickly, or ""."""
        return ""

    def marks(self, ir: Ir, literal: str = "") -> Iterator[tuple[str, Op]]:
        if self.may_apply(ir.text):
            for op in ops_near(ir, lambda text: literal in text and self.may_apply(text)):
                if not self.is_exempt(op.name):
                    for key in self.keys(op):
                        yield key, op

    def tally(self, ir: Ir) -> Tally:
        return Counter(key for key, _ in self.marks(ir))

    def count_in(self, text: str) -> int:
        return self.count(self.tally(Ir(text)))


class ShapeCheck(Check):
    """Counts values of an offending shape. The key is the type, and the op's first name."""

    def offending(self, type_text: str) -> bool:
        raise NotImplementedError

    def keys(self, op: Op) -> Iterable[str]:
        if self.may_apply(op.text) or (op.labels and any(map(self.may_apply, op.labels))):
            types = [type_ for type_ in op.value_types() if self.offending(type_)]
            types = [type_ for type_ in types if not self.is_exempt_type(type_)]
            origin = "".join(trail(op.location or "")[:1]) if types else ""
            return [f"{type_}\0{origin}" for type_ in types]
        return ()

    def offends(self, key: str, tally: Tally) -> bool:
        return key in tally

    def subject(self, key: str) -> str:
        return key.partition("\0")[0]

    def lineage(self, key: str) -> str:
        return key.partition("\0")[2]
