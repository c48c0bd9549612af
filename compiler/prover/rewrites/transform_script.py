"""Cut a transform script after its first ops, and find the op that brings the problem."""

import re

from compiler.commands.pipeline import PipelinePass
from compiler.ir.excerpt import shorten_op
from compiler.ir.locations import split_location, trail
from compiler.ir.scanner import Ir, Op
from compiler.model.trace import Rewrite
from compiler.prover.rewrites.search import Case, find_onset

_INTERPRETER = re.compile(r"transform.*interpreter")
_ENTRY_POINT = re.compile(r"\bentry-point=([\w$.-]+)")


def transform_at_fault(case: Case) -> Rewrite | None:
    if not _INTERPRETER.search(case.pass_.name):
        return None
    ir = case.read()
    entry = _entry(ir, case.pass_)
    body = [op for op in ir.ops if entry and op.parent is entry]
    if len(body) < 2:
        return None

    def cut_after(count: int) -> str:
        return ir.text[: body[count].start] + ir.text[body[-1].start :]  # the terminator stays

    onset = find_onset(lambda count: case.shows_on(cut_after(count), case.pass_), len(body) - 1)
    if onset is None or not onset.is_sharp:
        return None
    op = body[onset.steps - 1]
    text, location = split_location(op.text)
    # A script has many ops of one name, so the place comes first, as in a diagnostic.
    shown = ": ".join([*trail(location or "")[:1], shorten_op(text, 300)])
    return Rewrite(name=op.name, op=shown, kind="transform")


def _entry(ir: Ir, pass_: PipelinePass) -> Op | None:
    """Find the transform sequence that the interpreter pass starts from."""
    option = _ENTRY_POINT.search(pass_.options)
    name = option.group(1) if option else "__transform_main"
    named = [op for op in ir.ops if op.name == "transform.named_sequence" and op.symbol == name]
    found = named or [op for op in ir.ops if op.name == "transform.sequence"]
    return found[0] if len(found) == 1 else None
