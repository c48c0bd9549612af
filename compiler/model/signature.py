"""Identify a failure, whatever paths, addresses and numbers its message holds."""

import re
from functools import lru_cache
from typing import NamedTuple

from compiler.model.trace import Outcome, OutcomeKind

# Newer releases end some messages with the whole op.
_QUOTED_OP = r': (?:%[\w:]++ = )?"\w++\.[\w.]++"\('
# What differs between two reports of one failure.
_INCIDENTAL = (
    r"(?:[\w.~-]*+/)++[\w.+-]++"  # paths
    r"|\b(?:tensor|memref|vector)<[^'\n]*>|\('[^'\n]*'\)"  # types
    r"|%[\w.$#-]+|\b0x[0-9a-fA-F]+\b|(?<![\w.])-?\d+\b"  # values, addresses, numbers
)
# glibc's complaints about a damaged heap.
HEAP_DAMAGE = (
    r"(?m)^(?:(?:malloc|realloc|free|munmap_chunk|malloc_consolidate)\(\): "
    r"|double free or corruption|corrupted (?:size vs|double-linked)).*"
)


class Signature(NamedTuple):
    """What two failures must share to count as the same one."""

    kind: OutcomeKind
    pass_name: str | None
    message: str


def signature(outcome: Outcome) -> Signature:
    name = outcome.pass_.name if outcome.pass_ else None
    # What a miscompiled program prints may be anything, and differ in every run.
    message = "" if outcome.kind == "wrong-result" else normalize(outcome.message)
    if outcome.line is not None:
        # An assertion's message holds the wrong values, which need not stay the same.
        message = re.sub(r"(?<=^AssertionError):.*", "", message) + f" at line {outcome.line}"
    return Signature(outcome.kind, name, message)


@lru_cache(256)  # it is asked several times for each part of each test, mostly of ""
def normalize(message: str) -> str:
    message = re.split(_QUOTED_OP, message, maxsplit=1)[0]
    # One wild pointer ends in any of these, depending on where it happens to point.
    message = re.sub(HEAP_DAMAGE, "SIGSEGV", message).replace("SIGBUS", "SIGSEGV")
    return re.sub(_INCIDENTAL, "_", message)
