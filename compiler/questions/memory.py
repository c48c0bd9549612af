"""Does a pass eat all memory? Dumps take memory too, so runs without IR say which pass it is."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.backends.flags import ONE_THREAD
from compiler.backends.opt_tool import OptTool
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.diagnostics import describe
from compiler.dumps.nesting import Nesting
from compiler.host.process import OUT_OF_MEMORY
from compiler.model.trace import Outcome
from compiler.prover.prover import Prover
from compiler.support.errors import OutOfMemory


def runs_out_without_dumps(backend: Backend) -> bool:
    """Whether plain runs die too, and one for lack of memory. Otherwise it was dumps or chance."""
    try:
        for one_thread in (False, True, False, True):
            if backend.plain(one_thread=one_thread).signal is None:
                break
    except OutOfMemory:
        return True
    return False


def blame(prover: Prover, observed: Outcome | None, limit: float | None) -> Outcome | None:
    """Return the outcome with the pass in which every run dies, or None if there is no such pass.

    `observed` is how the run with dumps ended. `limit` is the one that it met, if that is known.
    """
    is_seen = observed is not None and observed.kind == "out-of-memory" and observed.is_placed
    tool, pipeline = prover.run.backend.opt_tool, prover.run.pipeline
    if tool is None or not pipeline:
        return observed if observed and is_seen and _dies_there_again(prover, observed) else None
    if observed is None or not is_seen:
        observed = prover.blame_by_prefixes(describe(OUT_OF_MEMORY), _runs_out, _runs_out)
    if observed.pass_ is None:
        return None
    passes = tool.runnable(pipeline)[: observed.pass_.position]
    if not _runs_out(tool, passes, tool.runner.source) or not _leave_room(tool, passes[:-1], limit):
        return None
    return replace(observed, log="")


def _runs_out(tool: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool:
    return tool.compile(passes, [ONE_THREAD], file)[0].out_of_memory


def _leave_room(tool: OptTool, earlier: Sequence[PipelinePass], limit: float | None) -> bool:
    """Whether the earlier passes take under half of the limit. Else the next is the last straw."""
    commands = ([*tool.with_passes(tool.quiet_args, it), ONE_THREAD] for it in (earlier, []))
    with_them, without = (tool.runner.run(args, is_metered=True) for args in commands)
    taken = with_them.peak_memory - without.peak_memory
    return with_them.ok and (limit is None or taken < limit / 2)


def _dies_there_again(prover: Prover, observed: Outcome) -> bool:
    assert observed.pass_ is not None
    finished = prover.run.backend.follow_passes(nesting := Nesting())
    run = nesting.running()
    is_there = run is not None and observed.pass_.name in (run.name, run.inner)
    return finished is not None and finished.out_of_memory and is_there
