"""Whether a program has one right result, so that a pass that changes it is at fault."""

import contextlib
import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from compiler.backends.executor import CannotRun, Executor
from compiler.backends.finishing import Jit
from compiler.ir.shifts import with_defined_shifts
from compiler.model.results import NUMBER, is_alike
from compiler.model.trace import Printed

_ALLOWS_REORDERING = re.compile(r"fastmath<[\w, ]*\b(?:reassoc|fast)\b")
_IGNORES_SIGN_OF_ZERO = re.compile(r"fastmath<[\w, ]*\bnsz\b|\b(?:max|min)numf?\b")


def changes_with_optimisation(
    executors: Sequence[Executor], file: Path, timeout: float, tolerance: float | None
) -> bool:
    """Whether the result differs between -O0 and -O3, as undefined behaviour tends to."""
    for jit in (each for each in executors if isinstance(each, Jit)):
        with contextlib.suppress(CannotRun):
            plain, optimised = (jit.at_level(level).run(file, timeout) for level in (0, 3))
            # LLVM folds a math function with the host's library, which may round otherwise.
            return not is_alike(plain, optimised, tolerance or None)
    return False


def rests_on_a_poison_shift(
    executors: Sequence[Executor], file: Path, timeout: float, tolerance: float | None
) -> bool:
    """Whether the result changes with what a shift by the bit width or more is made to give."""
    for executor in (each for each in executors if each.lowering_tool):
        with contextlib.suppress(CannotRun):
            both = (executor.editing(partial(with_defined_shifts, filler=it)) for it in (0, -1))
            if results := [each.run(file, timeout) for each in both if each]:
                return not is_alike(results[0], results[1], tolerance)
    return False


def may_be_reordered(ir: str, expected: Printed, actual: Printed) -> bool:
    """Whether the results differ only in numbers, and `fastmath` flags allow reassociation."""
    old, new = (re.sub(NUMBER, "0", each.text).split() for each in (expected, actual))
    return (old, expected.ending) == (new, actual.ending) and bool(_ALLOWS_REORDERING.search(ir))


def may_lose_sign_of_zero(ir: str, expected: Printed, actual: Printed) -> bool:
    """Whether the results differ only in the signs of zeros, which an op of the IR leaves open."""
    return bool(_IGNORES_SIGN_OF_ZERO.search(ir)) and is_alike(expected, actual, math.ulp(0))
