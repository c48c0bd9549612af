"""A conversion fails if it is stopped halfway, so its pattern is found by location.

What a pattern makes carries the location of the op that it rewrites.
"""

from collections.abc import Sequence
from typing import NamedTuple

from compiler.backends.flags import FOR_CHECKS, WHOLE_IR
from compiler.backends.runner import read_ir
from compiler.ir.locations import split_location
from compiler.ir.scanner import identify
from compiler.model.trace import Rewrite
from compiler.prover.rewrites.action_log import ActionLog, follow, pattern_rewrite
from compiler.prover.rewrites.search import Case

# The conversion's driver makes these, with the location of any op nearby.
DRIVERS_CAST = "builtin.unrealized_conversion_cast"


class _Attempt(NamedTuple):
    number: int
    pattern: str
    op: str


def pattern_that_made(case: Case, offenders: Sequence[str]) -> Rewrite | None:
    """Find the conversion pattern that created the offending ops, by their location, if unique."""
    attempts: dict[str | None, list[_Attempt]] = {split_location(op)[1]: [] for op in offenders}
    if not attempts or attempts.keys() & {None, "unknown"}:
        return None

    def note(log: ActionLog) -> None:
        pattern, op = log.latest
        if (found := attempts.get(split_location(op)[1])) is not None:
            found.append(_Attempt(log.begun, pattern, op))

    follow(case, ActionLog(), note, WHOLE_IR)
    # An offender that no pattern accounts for may be the one from which the others inherit.
    if not all(attempts.values()):
        return None
    location = min(attempts, key=lambda each: attempts[each][0].number)
    *earlier, last = attempts[location]
    sources = [op.name for op in case.read().ops if op.location == location]
    # Otherwise several ops, or a chain of patterns, share the location.
    if sources != [identify(last.op)[0]] or any(each.op != last.op for each in earlier):
        return None
    # The log does not say which attempts match.
    if not _has_effect(case, last.number) or any(_has_effect(case, e.number) for e in earlier):
        return None
    return pattern_rewrite(last.pattern, last.op, is_conversion=True)


def _has_effect(case: Case, attempt: int) -> bool:
    """Whether a conversion's result changes when the pattern try with this number is allowed."""

    def result(count: int) -> tuple[str, str]:
        flags = [*FOR_CHECKS, *(case.tool.only_rewrites(count) or ())]
        finished, output = case.tool.compile([case.pass_], flags, case.file)
        return finished.output, read_ir(output)

    return result(attempt - 1) != result(attempt)
