"""Can the result be read back? The suspect is the pass from which on it cannot.

No dump shows this, so the pipeline's prefixes are run, from the end backwards.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.flags import FOR_ANOTHER_RUN, ONE_THREAD
from compiler.backends.opt_tool import OptTool
from compiler.commands import arguments
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.diagnostics import describe
from compiler.model.trace import Note, Outcome, Pass, Replay, Trace
from compiler.trace.replay import fails_alike
from compiler.trace.saved_ir import SaveFile, save_ir
from compiler.trace.verify import Verifier

IsBad = Callable[[Sequence[PipelinePass], Path], bool]  # after these passes, on this file


def ask(verifier: Verifier, result: Trace) -> None:
    """With the verifier off, a compile can succeed and leave invalid IR."""
    tool, outcome = verifier.backend, result.outcome
    if not isinstance(tool, OptTool) or not arguments.turns_verifier_off(tool.args):
        return
    if outcome.kind not in ("ok", "verifier") or outcome.pass_ or not verifier.run.pipeline:
        return
    strict, complaints = tool.with_verifier(), list[Outcome]()

    def is_invalid(passes: Sequence[PipelinePass], file: Path) -> bool:
        finished, output = tool.compile(passes, FOR_ANOTHER_RUN, file)
        finished = tool.compile([], (), output)[0] if finished.ok else finished
        complaints.append(describe(finished, finished.output, "verifier"))
        return complaints[-1].kind == "verifier"

    passes = tool.as_typed(verifier.run.pipeline) or verifier.run.pipeline
    if not is_invalid(passes, tool.runner.source):
        return
    found = replace(complaints[0], log="")
    result.outcome = _blamed(found, tool, passes, is_invalid)
    verifier.notes.append(Note("verifier-off"))
    if verifier.options.evidence and (guilty := result.outcome.pass_):
        shows: IsBad = lambda alone, file: fails_alike(result.outcome, strict, alone, file)  # noqa: E731
        replay = _replay(tool, passes, guilty, shows, verifier.save, verifier.notes)
        command = replay and strict.command(
            [passes[guilty.position - 1]], [ONE_THREAD], replay.file
        )
        result.outcome = replace(result.outcome, replay=replay and replace(replay, command=command))


def unparsable(
    tool: OptTool,
    refusal: Outcome,
    parses: Callable[[Path], bool],
    reader: str,
    save: SaveFile | None,
) -> Outcome:
    """A later stage, whose command is `reader`, cannot read what `tool` printed."""

    def is_unparsable(passes: Sequence[PipelinePass], file: Path) -> bool:
        printed = tool.print_after(passes, file)
        return printed is not None and not parses(printed)

    announced = tool.pipeline() or []
    passes = tool.as_typed(announced) or announced
    outcome = _blamed(replace(refusal, kind="unparsable"), tool, passes, is_unparsable)
    if save is None or (guilty := outcome.pass_) is None:
        return outcome
    replay = _replay(tool, passes, guilty, is_unparsable, save, [])
    command = (
        replay and f"{tool.command([passes[guilty.position - 1]], (), replay.file)} | {reader}"
    )
    return replace(outcome, replay=replay and replace(replay, command=command))


def _blamed(
    outcome: Outcome, tool: OptTool, passes: Sequence[PipelinePass], is_bad: IsBad
) -> Outcome:
    bad, good, stride = len(passes), -1, 1
    while bad - good > 1:
        middle = max(bad - stride, 0) if good < 0 else (good + bad) // 2
        if is_bad(passes[:middle], tool.runner.source):
            bad, stride = middle, 2 * stride
        else:
            good = middle
    return replace(outcome, pass_=Pass(passes[bad - 1].name, bad) if bad else None)


def _replay(
    tool: OptTool,
    passes: Sequence[PipelinePass],
    guilty: Pass,
    shows: IsBad,
    save: SaveFile,
    notes: list[Note],
) -> Replay | None:
    finished, before = tool.compile(passes[: guilty.position - 1], FOR_ANOTHER_RUN)
    if not finished.ok:
        return None
    confirmed = shows([passes[guilty.position - 1]], before)
    return replace(save_ir(before, guilty, save, notes), confirmed=confirmed)
