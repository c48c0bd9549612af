"""From which pass on can the IR not be read back? No dump shows that, so prefixes are run."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.backends.flags import FOR_ANOTHER_RUN, ONE_THREAD
from compiler.backends.opt_tool import OptTool
from compiler.commands import arguments
from compiler.commands.options import TraceOptions
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.diagnostics import describe, is_unknown_syntax
from compiler.dumps.events import Dumping
from compiler.dumps.nesting import Nesting
from compiler.host.process import REPORTED_FAILURE
from compiler.model.trace import Note, Outcome, Pass, Trace
from compiler.prover.prover import Prover, SaveFile
from compiler.questions.failure import fails_alike
from compiler.watch.run import WatchedRun


def ask(prover: Prover, result: Trace) -> None:
    """If the command turns the verifier off, find the pass that leaves invalid IR, if any."""
    tool, outcome, run = prover.run.backend.opt_tool, result.outcome, prover.run
    if not arguments.turns_verifier_off(run.backend.args):
        return
    if outcome.pass_ and outcome.kind in ("crash", "pass-failure"):
        prover.notes += _invalid_before(run.backend, outcome.pass_)
    if tool is None or outcome.kind not in ("ok", "verifier") or outcome.pass_ or not run.pipeline:
        return

    def read_back(tool: OptTool, passes: Sequence[PipelinePass], file: Path) -> Outcome:
        finished, output = tool.compile(passes, FOR_ANOTHER_RUN, file)
        finished = tool.compile([], (), output)[0] if finished.ok else finished
        return replace(describe(finished, finished.output, "verifier"), log="")

    found = read_back(tool, tool.runnable(run.pipeline), tool.runner.source)
    if found.kind != "verifier":
        return

    def fails_with_verifier(strict: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool:
        return fails_alike(replace(found, pass_=Pass(passes[0].name, 1)), strict, passes, file)

    prover.notes.append(Note("verifier-off"))
    strict = dataclasses.replace(prover)
    strict.tool = tool.with_verifier()
    result.outcome = strict.blame_by_prefixes(
        found, lambda *args: read_back(*args).kind == "verifier", fails_with_verifier, [ONE_THREAD]
    )


def _invalid_before(backend: Backend, failing: Pass) -> list[Note]:
    """Name an earlier pass that leaves invalid IR, of which the failing one may be a victim."""
    nesting = Nesting()
    backend.with_verifier().follow_passes(nesting)
    if (first := nesting.failed) is None or first.name == failing.name:
        return []
    message = describe(REPORTED_FAILURE, first.output).message
    return [Note("invalid-earlier", f"{first.name}: {message}")]


def blame_for_unparsable(
    writer: Backend, reader: Backend, refusal: Outcome, options: TraceOptions, save: SaveFile
) -> Outcome | None:
    """If a pipe's `reader` cannot parse what `writer` printed, find the writer's pass at fault."""
    is_unknown = refusal.kind == "stage-failure" and is_unknown_syntax(refusal.message)
    if refusal.kind != "rejected" and not is_unknown:
        return None
    outcome, parser = replace(refusal, kind="unparsable"), reader.opt_tool or writer.opt_tool
    # If an `opt` tool parses it, the reader lacks a dialect, and no pass is at fault.
    if not writer.opt_tool or not parser or parser.compile([], (), reader.runner.source)[0].ok:
        return outcome

    def is_unparsable(tool: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool:
        printed = tool.print_after(passes, file)
        return printed is not None and not parser.compile([], (), printed)[0].ok

    run = WatchedRun(writer, Dumping.NONE, writer.opt_tool.pipeline() or ())
    prover = Prover(run, options, save)
    pipe = f" | {parser.command([], (), '-')}"
    return prover.blame_by_prefixes(outcome, is_unparsable, is_unparsable, pipe=pipe)
