"""The input, worked out from a run's own dumps. For a small one, that saves a run in two."""

from collections.abc import Sequence

from compiler.dumps.header import Dump
from compiler.ir.scanner import Ir, identify
from compiler.pipeline import ANY_OP, Leaf


def can_rewind(leaves: Sequence[Leaf]) -> bool:
    """Whether passes run only on the module and on its children, and a dump tells which."""
    return all(
        len(leaf.anchors) == 1
        or (len(leaf.anchors) == 2 and leaf.anchors[1] not in (ANY_OP, leaf.anchors[0]))
        for leaf in leaves
    )


def rewind(module: str, earlier: Sequence[Dump]) -> str | None:
    """`module`, with each child as the first `earlier` dump shows it. None if that is unclear."""
    first = {identify(dump.text): dump.text for dump in reversed(earlier)}
    ir = Ir(module)
    children = [op for op in ir.ops if op.parent is ir.ops[0] and op.labels is not None]
    changed = [(op, key) for op in children if (key := (op.name, op.symbol)) in first]
    ir.forget()
    if len(changed) != len(first) or len({key for _, key in changed}) != len(first):
        return None
    pieces, start = [], 0
    for op, key in changed:
        pieces += [module[start : op.start], first[key]]
        start = op.end
    return "".join([*pieces, module[start:]])
