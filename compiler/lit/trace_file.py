"""Trace the reproducers of one file in this process, and hold them to its test if it is one."""

from collections.abc import Sequence

from compiler.backends.program import Compiler
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, Skipped, tests_in
from compiler.lit.expectations import LitRun, with_red_explained
from compiler.model.trace import Trace
from compiler.prover.prover import SaveFile
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress
from compiler.trace.tracer import trace


def trace_file(
    compiler: Compiler,
    parts: Sequence[Reproducer],
    options: TraceOptions,
    save: SaveFile,
    progress: Progress,
) -> list[Trace | Skipped]:
    run, healthy = None, dict[str, Trace]()
    if tests := tests_in(parts):
        from compiler.lit.first_pass import first_pass  # most files are no tests

        progress("running the test under lit")
        # A cheap trace has nothing to draw, and saves no run on a file of one part.
        cheap = parts if parts[1:] and not options.diffs else []
        first = first_pass(compiler, tests, cheap, options)
        [run], healthy = map(LitRun, tests.values(), first.results.values()), first.traces

    def traced(part: Reproducer) -> Trace | Skipped:
        try:
            found = healthy.get(part.name) or trace(compiler, part, options, save, progress)
        except PassblameError as error:
            settled = run and run.in_place_of_trace(part, str(error))
            return settled or Skipped(part.name, str(error))
        return run.applied_to(part, found) if run else found

    return with_red_explained(list(map(traced, parts)))
