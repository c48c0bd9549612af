"""Trials with an `opt` tool, which needs only the passes that matter, and one run for each."""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.backends.flags import WHOLE_IR
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler
from compiler.commands import arguments
from compiler.commands.pipeline import MODULE_OP, PipelinePass, format_pipeline
from compiler.commands.stages import Invocation
from compiler.model.problem import Measured, problem_of
from compiler.model.trace import Finding
from compiler.reduce.narrowing import guilty_pass
from compiler.reduce.shrink import Shrinker
from compiler.reduce.trials import Trials
from compiler.regressions import kind_of
from compiler.support.errors import PassblameError


@dataclass
class ByPasses(Trials):
    shrinker: Shrinker
    good: Backend | None
    passes: Sequence[PipelinePass] = ()

    def start(self) -> str | None:
        self.trial = kind_of(problem_of(self.target)).trial(self.target, self.tool, self.options)
        if (fewest := self._fewest_passes()) is None:
            return None
        self.passes, text = fewest
        self.trial.before_shrinking()
        return text

    @property
    def can_choose_passes(self) -> bool:
        """Whether the reduction may drop passes. Not if it compares two different pipelines."""
        if not isinstance(self.target, Measured):
            return True
        good = self.good.opt_tool if self.good else None
        if not good or good.runner.compiler.own_args or self.subject.compiler.own_args:
            return False
        return _names(good) == _names(self.tool)

    @property
    def command(self) -> Invocation:
        typed = arguments.without_printing(arguments.without_side_effects(self.tool.typed_args))
        args = tuple(self.tool.with_passes(typed, self.passes))
        return (replace(self.subject.command[0], args=args),)

    @property
    def pipeline(self) -> str:
        return format_pipeline(self.passes) or f"{MODULE_OP}()"

    def shows_problem(self, text: str) -> bool:
        with self.tool.runner.file_with(text) as file:
            shows = self.trial.shows(self.passes, file)
        return super().shows_problem(text) if shows is None else shows

    @property
    def _compiler(self) -> Compiler:
        # A pipeline may have come with the tool's own arguments.
        own_args = arguments.without_passes(self.subject.compiler.own_args, self.tool.pass_flags)
        return dataclasses.replace(self.subject.compiler, own_args=own_args)

    @property
    def _args(self) -> tuple[str, ...]:
        return self.command[0].args

    def _is_good(self, text: str) -> bool | None:
        if self.good is None or (good := self.good.opt_tool) is None:
            raise PassblameError(
                "the good tool is no opt tool, as the bad one is. Give two of a kind."
            )
        with self.tool.runner.file_with(text) as file:
            return self.trial.is_absent(good, self.passes, file)

    def _with(self, passes: Sequence[PipelinePass]) -> "ByPasses":
        other = copy.copy(self)
        other.passes = passes
        return other

    def _fewest_passes(self) -> tuple[list[PipelinePass], str] | None:
        target, tool, original = self.target, self.tool, self.original
        if isinstance(target, Finding) and target.origin == "input":
            return [], original
        replay = None if self.keeps_lowering or isinstance(target, Measured) else target.replay
        if replay and (alone := guilty_pass(replay, tool)):
            text = tool.ir_after([], WHOLE_IR, Path(replay.file))
            if text and self._with(alone).is_interesting(text):
                return alone, text
        announced, typed = tool.pipeline() or [], tool.typed_passes()
        last = target.pass_.position if target.pass_ else len(announced)
        if spelled := tool.as_typed(announced):
            announced, typed = spelled, []
        # A named pipeline stays whole where the fix may be to add a pass to it.
        pipelines = [announced[:last], announced, typed]
        pipelines = [typed, *pipelines] if self.keeps_lowering else pipelines
        showing = [each for each in pipelines if each and self._with(each).shows_problem(original)]
        if not showing:
            raise PassblameError(
                "the problem does not show once the input is printed again, with the pipeline "
                "given as --pass-pipeline, so nothing smaller can be tried."
            )
        passes = next((each for each in showing if self._with(each).is_interesting(original)), None)
        if passes is None or self.keeps_lowering:
            return None if passes is None else (passes, original)
        fewest = self.shrinker.shrink(
            passes,
            len,
            lambda each, span: each[: span.start] + each[span.stop :],
            lambda each: self._with(each).is_interesting(original),
        )
        return fewest, original


def _names(tool: OptTool) -> list[str]:
    return [each.name for each in tool.pipeline() or ()]
