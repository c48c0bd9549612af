"""The ops that a report shows for a finding."""

import re
from collections.abc import Sequence

from compiler.checks.base import Check, Tally
from compiler.dumps.diagnostics import error_location
from compiler.ir.diff import difference
from compiler.ir.excerpt import places_of, shorten_op
from compiler.ir.lexer import STRING
from compiler.ir.locations import trail
from compiler.ir.outline import ops_near
from compiler.ir.scanner import Ir, Op, identify
from compiler.model.trace import OpView, Outcome
from compiler.support.text import shorten

_MOST_OPS = 4
_LONGEST_OP, _LONGEST_LOCATION, _LONGEST_SUBJECT = 400, 300, 300
_START_OF_A_TYPE = re.compile(r"(?<![\w!.$])[\w!.$]++<[^<>]*+>?")


def offenders(check: Check, tally: Tally, ir: Ir) -> tuple[str, list[Op]]:
    """Return the first key that violates the check in `ir`, and a few of the ops that have it."""
    marks = ((key, op) for key, op in check.marks(ir) if check.offends(key, tally))
    subject, first = next(marks, ("", None))
    if first is None:
        return subject, []
    alike = {op.start: op for key, op in check.marks(ir, check.literal(subject)) if key == subject}
    return subject, list(alike.values())[:_MOST_OPS]


def predecessor(op: Op, before: Ir) -> Op | None:
    """Find the op in the IR before a pass that `op` was probably made from, by its location."""
    parts = trail(op.location or "")
    function = op.function
    best, best_score = None, (0, False, False, False)
    literals = set(re.findall(STRING, op.location or ""))

    def has_a_name(text: str) -> bool:
        return any(literal in text for literal in literals)

    for candidate in ops_near(before, has_a_name) if parts else ():
        own = trail(candidate.location or "") if has_a_name(candidate.text) else ()
        if own and set(own) <= set(parts):
            same_place = candidate.function == function
            score = (len(set(own)), own[0] == parts[0], candidate.name == op.name, same_place)
            if score > best_score:
                best, best_score = candidate, score
    return best


def as_text(ir: str) -> str:
    """Decode IR that is held as Latin-1, one character for each byte, into proper text."""
    return ir if ir.isascii() else ir.encode("latin-1", "replace").decode("utf-8", "replace")


def offending_words(check: Check, key: str) -> list[str]:
    """List the substrings that show a violation, which must survive when an op is shortened."""
    subject = as_text(check.subject(key))
    inner = _START_OF_A_TYPE.findall(subject) if len(subject) > _LONGEST_OP // 8 else []
    return [*[each for each in inner if check.may_apply(each)][:2], subject]


def subject_view(check: Check, key: str) -> str:
    subject = check.subject(key)
    return shorten(subject, _LONGEST_SUBJECT, places_of(offending_words(check, key)[:-1], subject))


def view(op: Op, words: Sequence[str] = (), other: Op | None = None) -> OpView:
    """Return an op as a report shows it: shortened, but keeping `words` and its changes."""
    text = as_text(op.text)
    keep = [*places_of(words, text), *([difference(text, as_text(other.text))] if other else [])]
    names = [shorten(name, 120) for name in trail(op.location or "")[:24]]
    return OpView(shorten_op(text, _LONGEST_OP, keep, _LONGEST_LOCATION), names, op.function)


def is_beside_failure(check: Check, tally: Tally, module: str, outcome: Outcome) -> bool:
    """Whether all the violations are outside the function in which the compile failed."""
    ir = Ir(module)
    # A pass that runs others, as the inliner does, moves ops between functions on the way.
    failed = set() if outcome.inner else _failing_functions(ir, outcome)
    for function in failed:
        literal = function if function.isascii() and function.isidentifier() else ""
        offending = (op for key, op in check.marks(ir, literal) if check.offends(key, tally))
        if any(_is_in(op, function) for op in offending):
            return False
    return bool(failed)


def _failing_functions(ir: Ir, outcome: Outcome) -> set[str]:
    """Return the failing function's name, or the names of those at the error's location."""
    if outcome.function and outcome.function != identify(ir.text)[1]:
        return {outcome.function}
    if (location := error_location(outcome.log)) is None:
        return set()
    is_there = re.compile(rf"{re.escape(location)}(?!\d)").search
    ops = (op for op in ops_near(ir, lambda text: location in text) if is_there(op.location or ""))
    functions = {op.function if op.parent else None for op in ops}
    return set() if None in functions else set(filter(None, functions))


def _is_in(op: Op | None, function: str) -> bool:
    while op is not None and not (op.labels is not None and op.symbol == function):
        op = op.parent
    return op is not None
