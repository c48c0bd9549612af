"""The compile succeeds, but the program that it makes prints something else."""

import contextlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from compiler.backends.executor import CannotRun, Executor, hang_limit
from compiler.backends.opt_tool import OptTool
from compiler.backends.unfolded import Unfolded
from compiler.commands.options import TraceOptions
from compiler.commands.pipeline import PipelinePass
from compiler.model.alignment import Alignment
from compiler.model.problem import Problem, problem_of
from compiler.model.results import is_alike, results_differ
from compiler.model.trace import Outcome, Printed, Trace
from compiler.prover.prover import Prover
from compiler.questions.result.executors import executors_for, with_installed_jits
from compiler.questions.result.well_defined import (
    changes_with_optimisation,
    rests_on_a_poison_shift,
)
from compiler.regressions.failure import CompileFailure
from compiler.regressions.kind import Trial
from compiler.support.errors import PassblameError

_RUNS_OF_THE_INPUT = 3
# A smaller input that hangs by itself costs this much. The result is checked with the full limit.
_SHARE_OF_THE_LIMIT = 0.1


class ResultTrial(Trial):
    """A smaller input must keep a steady result of its own, and the passes must change it."""

    target: Outcome

    def shows(self, passes: Sequence[PipelinePass], file: Path) -> bool:
        assert self.target.wrong
        files = _before_and_after(self.tool, passes, file)
        wrong, ends_well = self.target.wrong, self._executor[0].ends_well
        ends_badly, prints_wrong = (
            not ends_well(wrong.actual),
            wrong.actual.ending == wrong.expected.ending,
        )
        if files is None or files[0].read_bytes() == files[1].read_bytes():
            return False
        with contextlib.suppress(CannotRun):
            expected = self._run(files[0])
            # A wrong number must not turn into a crash, nor into a program that prints nothing.
            if not ends_well(expected) or (prints_wrong and not expected.text):
                return False
            actual = self._run(files[1])
            if self._is_alike(expected, actual) or ends_well(actual) == ends_badly:
                return False
            again = (self._run(files[0]) for _ in range(_RUNS_OF_THE_INPUT - 1))
            is_steady = all(self._is_alike(expected, each) for each in again)
            executor, timeout = self._executor
            given = files[0], timeout, self.options.tolerance
            is_steady = is_steady and not rests_on_a_poison_shift([executor, *self._jits], *given)
            return is_steady and not changes_with_optimisation(
                self._jits, executor.as_it_is_run(files[0]), timeout, self.options.tolerance
            )
        return False

    def is_absent(self, good: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool | None:
        with contextlib.suppress(CannotRun):
            if files := _before_and_after(good, passes, file):
                return self._is_alike(*map(self._run, files))
        return None

    def problem_in(self, trace: Trace) -> Problem | None:
        # With fewer passes, a range of suspects can become one pass.
        wrong = trace.outcome.wrong
        return problem_of(trace.outcome) if wrong and wrong.runner else None

    def _run(self, file: Path) -> Printed:
        return self._executor[0].run(file, self._executor[1])

    def _is_alike(self, first: Printed, second: Printed) -> bool:
        return is_alike(first, second, self.options.tolerance)

    @cached_property
    def _jits(self) -> list[Executor]:
        return with_installed_jits(self._executor[:1], self.tool.runner)

    @cached_property
    def _executor(self) -> tuple[Executor, float]:
        """The first way to run programs that works on the input, and a time limit for it."""
        executors: Sequence[Executor] = executors_for(self.tool.runner, self.options.run, ())
        file = self.tool.compile([], ())[1]
        replay, wrong = self.target.replay, self.target.wrong
        is_unfolded = wrong is not None and wrong.expected_from == "unfolded-input"
        for source in [*([Path(replay.file)] if replay else []), file]:
            for executor in map(Unfolded, executors) if is_unfolded else executors:
                with contextlib.suppress(CannotRun):
                    executor.run(source, self.options.timeout)
                    limit = hang_limit(executor, self.options.timeout)
                    return executor, max(limit * _SHARE_OF_THE_LIMIT, 1)
        raise PassblameError("the input cannot be run, so nothing smaller can be tried.")


class ChangedResult(CompileFailure):
    name = "result"
    trial = ResultTrial

    def owns(self, problem: Problem) -> bool:
        return problem.is_failure and problem.kind == "wrong-result"

    def observe(self, prover: Prover, trace: Trace) -> None:
        """Do nothing. The tracer runs the program itself, after the pipe's last compiler."""

    def base_is_free(self, sides: Alignment) -> bool:
        guilty = sides.head.outcome.pass_
        return sides.base_ran_right_through(guilty.position if guilty else 0)

    def is_suspected(self, usual: Trace, now: Trace, options: TraceOptions) -> bool:
        return results_differ(usual, now, options.tolerance)


def _before_and_after(
    tool: OptTool, passes: Sequence[PipelinePass], file: Path
) -> tuple[Path, Path] | None:
    (read, before), (compiled, after) = tool.compile([], (), file), tool.compile(passes, (), file)
    return (before, after) if read.ok and compiled.ok else None
