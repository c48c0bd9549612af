"""Trials with an `opt` tool, which needs only the passes that matter, and one run for each."""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from compiler import checks
from compiler.backends.backend import Backend
from compiler.backends.flags import WHOLE_IR
from compiler.backends.opt_tool import OptTool
from compiler.checks import Check
from compiler.commands import arguments
from compiler.commands.pipeline import MODULE_OP, PipelinePass, format_pipeline
from compiler.commands.stages import Invocation
from compiler.model.problem import problem_of
from compiler.model.trace import Finding, Outcome, Trace
from compiler.reduce.narrowing import guilty_pass
from compiler.reduce.shrink import Shrinker
from compiler.reduce.trials import Trials
from compiler.support.errors import PassblameError
from compiler.trace.replay import NotRun, count_after, ends_with_violation, fails_alike


@dataclass
class ByPasses(Trials):
    shrinker: Shrinker
    good: Backend | None
    passes: Sequence[PipelinePass] = ()

    def start(self) -> str | None:
        if (fewest := self._fewest_passes()) is None:
            return None
        self.passes, text = fewest
        if isinstance(self.target, Outcome) and self.target.kind == "timeout":
            # Every step towards a hang costs the timeout. The result is checked with the full one.
            parsing = self.tool.compile([], ())[0].seconds
            self.tool.runner.timeout = min(self.options.timeout, 0.5 + 5 * parsing)
        return text

    @property
    def command(self) -> Invocation:
        typed = arguments.without_printing(arguments.without_side_effects(self.tool.typed_args))
        args = tuple(self.tool.with_passes(typed, self.passes))
        return (replace(self.subject.command[0], args=args),)

    @property
    def pipeline(self) -> str:
        return format_pipeline(self.passes) or f"{MODULE_OP}()"

    def shows_problem(self, text: str) -> bool:
        target = self.target
        if isinstance(target, Finding) and len(self.passes) > 1:
            return self.traced(text, quick=True) is not None
        with self._written(text) as file:
            if isinstance(target, Outcome):
                return fails_alike(target, self.tool, self.passes, file)
            # What a pass made must not become something that the input has.
            has_origin = (self._check.count_in(text) > 0) == (target.origin == "input")
            return has_origin and ends_with_violation(self._check, self.tool, self.passes, file)

    def traced(self, text: str, quick: bool) -> Trace | None:
        compiler = self.subject.compiler
        # A pipeline may have come with the tool's own arguments.
        own_args = arguments.without_passes(compiler.own_args, self.tool.pass_flags)
        bare = dataclasses.replace(compiler, own_args=own_args)
        return self._if_shown(self._trace(bare, self.command[0].args, text, quick))

    def _is_good(self, text: str) -> bool | None:
        if not isinstance(self.good, OptTool):
            raise PassblameError(
                "the good tool is no opt tool, as the bad one is. Give two of a kind."
            )
        with self._written(text) as file:
            if isinstance(self.target, Outcome):
                return self.good.run_passes(self.passes, file).ok or None
            try:
                return count_after(self._check, self.good, self.passes, file) == 0
            except NotRun:
                return None

    @cached_property
    def _check(self) -> Check:
        return checks.select([problem_of(self.target).kind], self.options.settings)[0]

    def _with(self, passes: Sequence[PipelinePass]) -> "ByPasses":
        other = copy.copy(self)
        other.passes = passes
        return other

    def _fewest_passes(self) -> tuple[list[PipelinePass], str] | None:
        target, tool, original = self.target, self.tool, self.original
        if isinstance(target, Finding) and target.origin == "input":
            return [], original
        if not self.keeps_lowering and target.replay and (alone := guilty_pass(target, tool)):
            text = tool.ir_after([], WHOLE_IR, Path(target.replay.file))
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
        return self.shrinker.shrink(
            passes,
            len,
            lambda each, span: each[: span.start] + each[span.stop :],
            lambda each: self._with(each).is_interesting(original),
            lambda _: None,
        ), original
