"""Trials for a wrong result: the input must keep a steady result, and the passes must change it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from compiler.backends.executor import CannotRun, Executor, hang_limit
from compiler.backends.opt_tool import OptTool
from compiler.model.results import is_alike
from compiler.model.trace import Outcome, Printed, Trace
from compiler.reduce.by_passes import ByPasses
from compiler.support.errors import PassblameError
from compiler.trace.programs import executors_for, with_installed_jits
from compiler.trace.well_defined import changes_with_optimisation

_RUNS_OF_THE_INPUT = 3
# A smaller input that hangs by itself costs this much. The result is checked with the full limit.
_SHARE_OF_THE_LIMIT = 0.1


@dataclass
class ByResult(ByPasses):
    def start(self) -> str | None:
        _ = self._jits  # found once, before the trials are copied
        return super().start()

    def shows_problem(self, text: str) -> bool:
        assert isinstance(self.target, Outcome) and self.target.wrong
        with self._written(text) as file, contextlib.suppress(CannotRun):
            before, after = (
                self.tool.compile([], (), file),
                self.tool.compile(self.passes, (), file),
            )
            if (
                not before[0].ok
                or not after[0].ok
                or before[1].read_bytes() == after[1].read_bytes()
            ):
                return False
            expected = self._run(before[1])
            # A wrong number must not turn into a crash, nor into a program that prints nothing.
            is_fair = not expected.ending and bool(expected.text or self.target.wrong.actual.ending)
            if not is_fair or self._is_alike(expected, actual := self._run(after[1])):
                return False
            if bool(actual.ending) != bool(self.target.wrong.actual.ending):
                return False
            again = (self._run(before[1]) for _ in range(_RUNS_OF_THE_INPUT - 1))
            is_steady = all(self._is_alike(expected, each) for each in again)
            return is_steady and not changes_with_optimisation(
                self._jits, before[1], self._executor[1], self.options.tolerance
            )
        return False

    def _is_good(self, text: str) -> bool | None:
        if not isinstance(self.good, OptTool):
            return super()._is_good(text)
        with self._written(text) as file, contextlib.suppress(CannotRun):
            before, after = (
                self.good.compile([], (), file),
                self.good.compile(self.passes, (), file),
            )
            if before[0].ok and after[0].ok:
                return self._is_alike(self._run(before[1]), self._run(after[1]))
        return None

    def _if_shown(self, found: Trace) -> Trace | None:
        """With fewer passes, a range can become one pass."""
        return found if found.outcome.wrong and found.outcome.wrong.runner else None

    def _run(self, file: Path) -> Printed:
        return self._executor[0].run(file, self._executor[1])

    def _is_alike(self, first: Printed, second: Printed) -> bool:
        return is_alike(first, second, self.options.tolerance)

    @cached_property
    def _jits(self) -> list[Executor]:
        return with_installed_jits(self._executor[:1], self.tool.runner)

    @cached_property
    def _executor(self) -> tuple[Executor, float]:
        """The first that runs the input, and its limit."""
        executors: Sequence[Executor] = executors_for(self.tool.runner, self.options.run, None)
        file = self.tool.compile([], ())[1]
        replay = self.target.replay
        for source in [*([Path(replay.file)] if replay else []), file]:
            for executor in executors:
                with contextlib.suppress(CannotRun):
                    executor.run(source, self.options.timeout)
                    limit = hang_limit(executor, self.options.timeout)
                    return executor, max(limit * _SHARE_OF_THE_LIMIT, 1)
        raise PassblameError("the input cannot be run, so nothing smaller can be tried.")
