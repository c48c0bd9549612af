"""A later stage refuses an op that was left unlowered. Where did it come from, and who left it?"""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Sequence

from compiler.backends.backend import Backend
from compiler.commands.options import TraceOptions
from compiler.dumps.diagnostics import refused_op
from compiler.ir.scanner import Ir
from compiler.model.trace import Leftover, Outcome
from compiler.support.errors import OutOfTime
from compiler.watch.snapshots import NoSnapshots, Snapshots

_MOST_SIBLINGS = 5
_LOWERS = r"-to-|convert|lower|expand|legaliz|finaliz|reconcile"
# The words by which passes name the ops of these dialects.
_ALSO_CALLED = {"builtin": "unrealized-casts", "tensor": "bufferize"}


def find_leftover(
    writers: Sequence[Backend], refusal: Outcome, options: TraceOptions
) -> Leftover | None:
    """Follow the op that a failure names back through the passes of the stages before it."""
    if refusal.pass_ or (name := refused_op(refusal.message)) is None:
        return None
    with contextlib.suppress(NoSnapshots, OutOfTime):
        return _followed(Snapshots(writers, options), name)
    return None


def _followed(snapshots: Snapshots, name: str) -> Leftover | None:
    counts: dict[int, Counter[str]] = {}
    places: dict[int, list[str | None]] = {}
    for position in snapshots.changes:
        ops = Ir(snapshots.text(position)).ops
        counts[position] = Counter(op.name for op in ops)
        # Custom form leaves out the dialect of `func.return` and the like.
        own = [op for op in ops if name in (op.name, op.name.partition(".")[2])]
        places[position] = [op.location for op in own]
    if not own:
        return None
    # The stage stops at the first such op, which is known by its location.
    place = places[snapshots.changes[-1]][0]
    origin = [*itertools.takewhile(lambda at: place in places[at], reversed(places))][-1]
    position, siblings = _lowering(snapshots, counts, own[0].name)
    created_by, lowering = (snapshots.pass_at(at) if at else None for at in (origin, position))
    return Leftover(op=own[0].name, created_by=created_by, lowering=lowering, siblings=siblings)


def _lowering(
    snapshots: Snapshots, counts: dict[int, Counter[str]], name: str
) -> tuple[int, list[str]]:
    """Return the position of the pass that should have lowered an op, or 0, and what it lowered."""
    dialect = name.partition(".")[0]
    called = _ALSO_CALLED.get(dialect, dialect.replace("_", "-"))
    lowered: dict[int, list[str]] = {}
    for before, position in itertools.pairwise(counts):
        gone, made = counts[before] - counts[position], counts[position] - counts[before]
        # A pass that only erases ops, or makes others of their dialect, lowers nothing.
        if any(not each.startswith(f"{dialect}.") for each in made):
            lowered[position] = [it for it, _ in gone.most_common() if it.startswith(f"{dialect}.")]

    def claim(position: int) -> tuple[bool, ...]:
        pass_name, siblings = snapshots.passes[position - 1], lowered.get(position, [])
        source = pass_name.partition("-to-")[0]
        lowers = re.search(_LOWERS, pass_name) is not None
        is_named = lowers and f"-{called}-" in f"-{source}-"
        is_named |= pass_name == "convert-to-llvm" and bool(siblings)
        return (
            is_named and bool(siblings),
            is_named,
            lowers and name in siblings,
            lowers and bool(siblings),
        )

    positions = range(len(snapshots.passes), 0, -1)
    best = max(positions, key=claim, default=0)
    return (best, lowered.get(best, [])[:_MOST_SIBLINGS]) if best and any(claim(best)) else (0, [])
