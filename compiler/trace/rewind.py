"""The input, worked out from a run's own dumps. For a small one, that saves a run in two."""

from collections.abc import Sequence

from compiler.dumps.header import Dump
from compiler.ir.outline import outline
from compiler.ir.scanner import identify


def rewind(module: str, earlier: Sequence[Dump]) -> str | None:
    """`module`, with each child as the first `earlier` dump shows it. None if that is unclear."""
    first = {identify(dump.text): dump.text for dump in reversed(earlier)}
    changed = [part for part in outline(module) if part.key in first]
    if len(changed) != len(first) or len({part.key for part in changed}) != len(first):
        return None
    pieces, start = [], 0
    for part in changed:
        indent = module[module.rfind("\n", 0, part.start) : part.start]
        pieces += [module[start : part.start], first[part.key].replace("\n", indent)]
        start = part.end
    return "".join([*pieces, module[start:]])
