"""The input, worked out from a run's own dumps. For a small one, that saves a run in two."""

from collections.abc import Sequence

from compiler.dumps.events import Dump
from compiler.ir.outline import indented, outline
from compiler.ir.scanner import identify


def rewind(module: str, earlier: Sequence[Dump]) -> str | None:
    """Rebuild the input by putting each function's first dump back into a later module."""
    first = {identify(dump.text): dump.text for dump in reversed(earlier)}
    changed = [part for part in outline(module) if part.key in first]
    if len(changed) != len(first) or len({part.key for part in changed}) != len(first):
        return None
    pieces, start = [], 0
    for part in changed:
        pieces += [module[start : part.start], indented(first[part.key], 2)]
        start = part.end
    return "".join([*pieces, module[start:]])
