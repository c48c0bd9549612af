"""The parts of a command that may show its problem by themselves: one pass, or one stage."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from compiler.backends.choose import opt_tool_for
from compiler.backends.companions import companion
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler
from compiler.commands.options import TraceOptions
from compiler.commands.pipeline import PipelinePass
from compiler.commands.recognize import is_mlir_text
from compiler.commands.reproducer import Reproducer
from compiler.commands.stages import Invocation, Stage, stages_in
from compiler.dumps.diagnostics import is_illegal_op_message
from compiler.model.problem import Measured
from compiler.model.trace import Finding, Outcome, Replay, Trace
from compiler.questions.failure import fails_alike
from compiler.trace.programs import programs_of
from compiler.trace.tracer import open_backend

_CHECKS_LEGALITY = re.compile("verif|check|validat|finaliz|reconcile")
Reducible = Finding | Outcome | Measured


class Subject(NamedTuple):
    """A reproducer to reduce, with the compiler that has its problem and perhaps a good one."""

    compiler: Compiler
    good: Compiler | None
    reproducer: Reproducer
    program: str = ""  # what a RUN line calls `compiler`, where that is not the user's tool

    @property
    def command(self) -> Invocation:
        """The programs of the reproducer's command. The user's own tool has an empty name."""
        return tuple(
            replace(each.stage, program=self.program) if each.is_the_tool else each.stage
            for each in programs_of(self.compiler, self.reproducer)[0]
        )


def narrower(
    whole: Subject, found: Trace, target: Finding | Outcome, options: TraceOptions
) -> Iterator[Subject]:
    """Yield smaller commands that may still show the problem: its pass alone, its program alone."""
    index = _stage_of(found, target)
    program = programs_of(whole.compiler, whole.reproducer)[0][index]
    with open_backend(whole.compiler, whole.reproducer, options, index) as backend:
        is_plain = backend.opt_tool and not found.note("verifier-off")
        stage_input = backend.runner.source.read_bytes() if found.stage_ends else b""
    is_unparsable = isinstance(target, Outcome) and target.kind == "unparsable"
    replay = target.replay
    if (is_unparsable or not is_plain) and replay and replay.confirmed and replay.command:
        first, *later = stages_in(replay.command, replay.file)
        later = later if is_unparsable else []  # or they would be the runner
        compiler, good, name = whole.compiler, whole.good, ""
        if first.program != compiler.program:
            compiler, name = compiler.another(first.program), first.program
            good = good and companion(good, name)
        if good or not whole.good:
            later = [replace(each, program=each.name) for each in later]
            content = Path(replay.file).read_bytes()
            yield Subject(compiler, good, _alone(whole, first, content, later), name)
    if stage_input and not is_unparsable and is_mlir_text(stage_input):
        others = programs_of(whole.good, whole.reproducer)[0][index:] if whole.good else []
        name = "" if program.is_the_tool else program.stage.program
        if others or not whole.good:
            good = others[0].compiler if others else None
            alone = _alone(whole, program.stage, stage_input, [])
            yield Subject(program.compiler, good, alone, name)


def lacks_lowering(whole: Subject, found: Trace, target: Reducible, options: TraceOptions) -> bool:
    """Whether the failure is about an op that an earlier pass should have lowered.

    Then the fix belongs in that earlier pass, so a test must keep the whole pipeline.
    """
    if not isinstance(target, Outcome):
        return False
    if target.kind == "stage-failure":
        return _stage_of(found, target) > 0
    if target.kind != "pass-failure" or not target.pass_ or target.pass_.position == 1:
        return False
    if _CHECKS_LEGALITY.search(target.pass_.name):
        return not any(each.reaches(target) for each in found.findings)
    if not is_illegal_op_message(target.message):
        return False
    with open_backend(whole.compiler, whole.reproducer, options) as backend:
        tool = opt_tool_for(backend, options.opt_tool)
        if tool is None or not (alone := guilty_pass(target.replay, tool)):
            return False
        # It would refuse other ops too, had the earlier passes not lowered those.
        finished, _ = tool.compile(alone, ())
        return not finished.ok and not fails_alike(target, tool, alone, tool.runner.source)


def guilty_pass(replay: Replay | None, tool: OptTool) -> list[PipelinePass]:
    """Return the pass that a confirmed one-pass command runs, with its options, or nothing."""
    if not replay or not replay.confirmed or not replay.command:
        return []
    return tool.typed_passes(stages_in(replay.command, replay.file)[0].args)[-1:]


def _stage_of(found: Trace, target: Finding | Outcome) -> int:
    if isinstance(target, Outcome):
        return target.stage.position - 1 if target.stage else 0
    return found.stage_of(target.first_seen)


def _alone(whole: Subject, stage: Stage, content: bytes, later: list[Stage]) -> Reproducer:
    return Reproducer(
        name=whole.reproducer.name,
        args=stage.args,
        content=content,
        env=stage.env,
        stages=tuple(later),
        program=stage.name if later else "",
        is_own_command=whole.reproducer.is_own_command,
        inherits=whole.reproducer.inherits,
    )
