"""The result that passes are held to, and two ways in which a program only seems to match it."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from compiler.backends.executor import CannotRun, Executor
from compiler.backends.unfolded import Unfolded
from compiler.model.results import is_alike
from compiler.model.trace import Printed
from compiler.support.repeats import repeats

RunProgram = Callable[[], Printed]  # may raise CannotRun

_FEWEST_RERUNS, _MOST_RERUNS, _SECONDS_FOR_RERUNS = 3, 8, 0.5
_SECONDS_OF_A_QUICK_ONE = 1.0


@dataclass
class Reference:
    """The earliest IR that can be run, and what it gives."""

    executor: Executor
    position: int
    run: RunProgram
    result: Printed
    timeout: float
    seconds: float  # that finishing and running it took

    def contradicted_by(self, run: RunProgram, tolerance: float | None) -> Printed | None:
        """Rerun a quick program, as unwritten memory can look right. Return any other result."""
        if self.executor.seconds > _SECONDS_OF_A_QUICK_ONE:
            return None
        with contextlib.suppress(CannotRun):
            results = (run() for _ in repeats(_FEWEST_RERUNS, _MOST_RERUNS, _SECONDS_FOR_RERUNS))
            return next((it for it in results if not is_alike(self.result, it, tolerance)), None)
        return None

    def unfolded(self, file: Path, tolerance: float | None) -> "Reference":
        """Return this reference without its lowering's folds, if those change the result."""
        if self.executor.lowering_tool is None:
            return self
        executor = Unfolded(self.executor)
        run = partial(executor.run, file, self.timeout)
        with contextlib.suppress(CannotRun):
            result = run()
            is_same = partial(is_alike, result, self.result)
            # A folder computes with the host's library, which may round otherwise.
            is_rounding = is_same(None) and not is_same(math.ulp(0))
            if executor.ends_well(result) and not is_rounding and not is_same(tolerance):
                return dataclasses.replace(self, executor=executor, run=run, result=result)
        return self
