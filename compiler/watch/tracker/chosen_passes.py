"""Whether dumps are of chosen passes only, as those of `--mlir-print-ir-after=cse` are.

Where a pass has a dump on one side only, what changed next to it is taken for its work. That
holds only if no pass is missing, and no header says so.
"""

from compiler.commands import arguments
from compiler.model.trace import Finding

# These only remove, move or rename ops, so whatever a check counts was there before them.
_CREATE_NOTHING = frozenset(
    {
        *("cse", "CSE", "CSEPass", "symbol-dce", "symbol-privatize", "topological-sort"),
        *("loop-invariant-code-motion", "control-flow-sink", "reconcile-unrealized-casts"),
        *("print-ir", "print-op-stats", "view-op-graph"),
    }
)


def leaves_passes_out(passes: list[str], findings: list[Finding], command: str) -> bool:
    """Whether a log seems to dump only some passes, as `--mlir-print-ir-after=cse` does."""
    if (is_every_pass := arguments.dumps_every_pass(command.split())) is not None:
        return not is_every_pass
    origins = {each.pass_.name for each in findings if each.pass_}
    return len(set(passes)) == 1 or not origins.isdisjoint(_CREATE_NOTHING)
