"""Does the compiler fail in reading or printing IR? That is its bug, though no pass's."""

import bisect

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.backends.flags import FOR_ANOTHER_RUN
from compiler.backends.opt_tool import OptTool
from compiler.commands import arguments
from compiler.commands.reading import LARGEST_IN_MEMORY
from compiler.commands.recognize import is_mlir_text
from compiler.dumps.diagnostics import describe
from compiler.ir.statements import op_at
from compiler.model.signature import normalize
from compiler.model.trace import Outcome, Trace

# The parser gets to this only after all ops, and then leaves before the verifier runs.
_NO_MLIR = "\n) ends the parse\n"


def ask(backend: Backend, result: Trace) -> None:
    """If the compile fails in no pass, record in which other phase it does, where that shows."""
    outcome, tool = result.outcome, backend.opt_tool
    if outcome.pass_ or result.flaky or not backend.can_run_again:
        return
    if tool and outcome.kind in ("crash", "rejected") and _fails_round_trip(tool):
        kind = "unparsable" if outcome.kind == "rejected" else outcome.kind
        outcome = replace(outcome, kind=kind, phase="round-trip")
    elif outcome.kind == "crash":
        outcome = (None if result.passes else _in_reading(backend, outcome)) or outcome
        if tool and not outcome.phase and _crashes_in_printing(tool):
            outcome = replace(outcome, phase="printer")
            result.notes = [it for it in result.notes if it.code != "changed-by-observing"]
    result.outcome = outcome


def _fails_round_trip(tool: OptTool) -> bool:
    args = tool.with_passes(tool.quiet_args, [])
    unchecked = arguments.without_round_trip(args)
    if unchecked == args or tool.runner.run(args).ok:
        return False
    return tool.runner.run([*unchecked, *FOR_ANOTHER_RUN]).ok


def _in_reading(backend: Backend, crash: Outcome) -> Outcome | None:
    runner, tool = backend.runner, backend.opt_tool
    if runner.source.stat().st_size > LARGEST_IN_MEMORY or not is_mlir_text(
        data := runner.source.read_bytes()
    ):
        return None
    lines = data.decode("latin-1").split("\n")

    def crashes_within(count: int) -> bool:
        with runner.file_with("\n".join(lines[:count]) + _NO_MLIR) as file:
            now = describe(runner.run(backend.args, file))
        return now.kind == "crash" and normalize(now.message) == normalize(crash.message)

    if crashes_within(0):  # the input has nothing to do with it
        return None
    if crashes_within(len(lines)):
        count = bisect.bisect_left(range(len(lines)), True, key=crashes_within)
        return replace(crash, phase="parser", op=op_at(lines, count - 1))
    return replace(crash, phase="verifier") if tool and tool.crashes_on_its_input() else None


def _crashes_in_printing(tool: OptTool) -> bool:
    """Whether the crash needs the ops' own printers, which generic form does not call."""
    if not tool.runner.run([*tool.quiet_args, *FOR_ANOTHER_RUN]).ok:
        return False
    return tool.plain(one_thread=True).signal is not None
