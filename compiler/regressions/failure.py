"""The compile crashes, hangs, leaves invalid IR, or ends with an error."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from compiler.backends.opt_tool import OptTool
from compiler.commands.pipeline import PipelinePass
from compiler.model.alignment import Alignment
from compiler.model.comparison import Difference, How, Result
from compiler.model.problem import Occurrence, Problem, problem_of
from compiler.model.signature import signature
from compiler.model.trace import Outcome, Trace
from compiler.prover.prover import Prover
from compiler.questions import unreadable
from compiler.questions.failure import fails_alike
from compiler.regressions.kind import Kind, Match, Runs, Trial


@dataclass
class FailureTrial(Trial):
    target: Outcome

    def __post_init__(self) -> None:
        self.tool.runner.expects_to_run_out = self.target.kind == "out-of-memory"

    def shows(self, passes: Sequence[PipelinePass], file: Path) -> bool:
        return fails_alike(self.target, self.tool, passes, file)

    def is_absent(self, good: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool | None:
        return good.run_passes(passes, file).ok or None

    def before_shrinking(self) -> None:
        # Every step towards a hang costs the timeout. The result is checked with the full one.
        if self.target.kind == "timeout":
            parsing = self.tool.compile([], ())[0].seconds
            self.tool.runner.timeout = min(self.options.timeout, 0.5 + 5 * parsing)


class CompileFailure(Kind):
    name = "failure"
    trial: ClassVar[type[Trial]] = FailureTrial

    def owns(self, problem: Problem) -> bool:
        return problem.is_failure and problem.kind != "wrong-result"

    def observe(self, prover: Prover, trace: Trace) -> None:
        unreadable.ask(prover, trace)

    def detect(self, result: Result, runs: Runs) -> Result:
        assert result.base and result.head
        old, new = result.base.outcome, result.head.outcome
        # Where the two sides end in different kinds of failure, the head's kind judges both.
        if not (last := new if new.failed else old).failed or not self.owns(problem_of(last)):
            return result
        hows = self._what_became_of(old, new, Alignment(result.base, result.head))
        differences = [Difference(how=each) for each in hows]
        return replace(result, differences=[*result.differences, *differences])

    def match(self, known: Occurrence, runs: Runs) -> Match:
        trace = runs.trace()
        sides = Alignment(trace, known.reference)
        if sides.is_same_failure:
            return Match(True, Occurrence(problem_of(trace.outcome), trace))
        return Match(False if self.base_is_free(sides) else None)

    def base_is_free(self, sides: Alignment) -> bool:
        """Whether the base compiler got past the pass in which the head fails."""
        old, new = sides.base.outcome, sides.head.outcome
        if old.kind == "expected":  # it refuses the input as the test asks, which is a fix
            return True
        if not new.is_placed and new.kind != "rejected":  # nothing says where that place is
            return not old.failed or old.compiles
        return sides.base_got_through(new.pass_.position if new.pass_ else 0, new.function)

    def _what_became_of(self, old: Outcome, new: Outcome, sides: Alignment) -> list[How]:
        if sides.is_same_failure:
            return ["kept"]
        gone: list[How] = ["gone"] if old.failed else []
        if not new.failed:
            return gone
        has_same_name = signature(old).pass_name == signature(new).pass_name
        is_same_pass = has_same_name and sides.is_same_pass(old.pass_, new.pass_)
        if old.failed and not old.compiles and is_same_pass:
            return [*gone, "different"]
        # Nothing shows that the head's program would be right.
        if old.compiles and not new.compiles:
            return ["new"]
        # If nothing says where the head fails, nothing says that a failing base got past it.
        is_unplaced = not new.is_placed and old.failed and not new.compiles
        return [*gone, "new" if not is_unplaced and self.base_is_free(sides) else "uncovered"]
