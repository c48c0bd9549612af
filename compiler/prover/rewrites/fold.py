"""Folds are not logged, so ops are kept from folding, and let go one after another."""

import re
from collections.abc import Sequence

from compiler.ir.excerpt import shorten_op
from compiler.ir.scanner import Ir, Op
from compiler.model.trace import Rewrite
from compiler.prover.rewrites.search import Case, find_onset

# An op of an unknown name has no folder, and the LLVM dialect takes any name.
# The old name stays at the end, where a check's exemptions still match it.
_HELD = "llvm.held."
# With no pattern allowed, this pass does little but fold.
_FOLDER = "canonicalize"
_ENDS_BLOCK = re.compile(r"\s*+[}^]")


def fold_at_fault(case: Case) -> Rewrite | None:
    no_patterns = case.tool.only_rewrites(0)
    folder = case.pass_._replace(name=_FOLDER, options="")
    if not no_patterns or not case.shows(folder, no_patterns, case.file):
        return None
    ir = case.read()
    groups = _groups(ir)

    def freeing(count: int) -> str:
        return _holding(ir.text, [op for group in groups[count:] for op in group])

    onset = find_onset(lambda n: case.shows_on(freeing(n), case.pass_, no_patterns), len(groups))
    if onset is None or not onset.is_sharp:
        return None
    # The pass's own code may be what acts on that op. It is a fold only if folding does the same.
    around = [case.shows_on(freeing(onset.steps + n), folder, no_patterns) for n in (-1, 0)]
    if around != [False, True]:
        return None
    op = groups[onset.steps - 1][0]
    return Rewrite(name=op.name, op=shorten_op(op.text, 300), kind="fold")


def _groups(ir: Ir) -> list[list[Op]]:
    """List the ops that could be folded, each together with its regions' terminators."""
    groups: dict[Op, list[Op]] = {}
    for op in ir.ops:
        if op.parent is None or op.symbol or op.name.endswith((".constant", ".const", ".module")):
            continue
        if not _ENDS_BLOCK.match(ir.text, op.end):
            groups[op] = [op]
        elif op.parent in groups:
            groups[op.parent].append(op)
    return list(groups.values())


def _holding(text: str, ops: Sequence[Op]) -> str:
    names = sorted(text.index('"', op.start) + 1 for op in ops)
    return _HELD.join(text[a:b] for a, b in zip([0, *names], [*names, len(text)], strict=True))
