"""The ops that a report shows for a finding."""

import re

from compiler.checks.base import Check, Tally
from compiler.dumps.diagnostics import error_location
from compiler.ir.lexer import STRING
from compiler.ir.locations import split_location, trail
from compiler.ir.outline import ops_near
from compiler.ir.scanner import Ir, Op, identify
from compiler.model.trace import OpView, Outcome
from compiler.support.text import shorten

_MOST_OPS = 4


def offenders(check: Check, tally: Tally, ir: Ir) -> tuple[str, list[Op]]:
    """The first offending key in `ir`, and some of the ops that have it."""
    marks = ((key, op) for key, op in check.marks(ir) if check.offends(key, tally))
    subject, first = next(marks, ("", None))
    if first is None:
        return subject, []
    alike = {op.start: op for key, op in check.marks(ir, check.literal(subject)) if key == subject}
    return check.subject(subject), list(alike.values())[:_MOST_OPS]


def predecessor(op: Op, before: Ir) -> Op | None:
    """The op that `op` was made from, as far as locations tell: rewrites hand them on."""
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


def view(op: Op) -> OpView:
    text, location = split_location(op.text)
    text = text.encode("latin-1").decode("utf-8", "replace")
    text = shorten(text, 400) + (f" loc({shorten(op.location or '', 300)})" if location else "")
    names = [shorten(name, 120) for name in trail(op.location or "")[:24]]
    return OpView(text, names, op.function)


def is_beside_failure(check: Check, tally: Tally, module: str, outcome: Outcome) -> bool:
    """Whether the function that failed is known, and holds no offending op."""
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
    """For a pass on the whole module, those with the location that its error points to."""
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
