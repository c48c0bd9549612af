"""What `compare`, `bisect`, `reduce` and `sweep` need to know of a kind of regression."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, NoReturn

from compiler.backends.backend import Backend
from compiler.backends.opt_tool import OptTool
from compiler.commands.lit_test import LitPart
from compiler.commands.options import TraceOptions
from compiler.commands.pipeline import PipelinePass
from compiler.model.comparison import Compared, Result
from compiler.model.measured import Located, output_of
from compiler.model.problem import Measured, Occurrence, Problem, find, problem_of
from compiler.model.trace import Trace
from compiler.prover.prover import Prover
from compiler.support.errors import PassblameError


def _not_at_hand(*_: object) -> NoReturn:
    raise PassblameError("nothing more can be run here.")


class Runs(NamedTuple):
    """What a kind may have run for one reproducer. Each raises `PassblameError` if it cannot be."""

    trace: Callable[[], Trace] = _not_at_hand  # on the compiler in question
    # The kind's own `locate`, between a good compiler and the one in question. It takes `against`.
    locate: Callable[..., Any] = _not_at_hand
    is_asked_for: bool = False  # the user has named this kind
    doubts_same_output: bool = False  # two outputs may be equal by chance, which is to be ruled out

    @classmethod
    def of(cls, trace: Trace) -> "Runs":
        return cls(lambda: trace)


class Match(NamedTuple):
    is_present: bool | None  # None if the run never got far enough to tell
    own: Occurrence | None = None  # the problem in that run, whose pass may have another name


class Compilers(NamedTuple):
    """The stages of one reproducer's command, ready to run with each of two compilers."""

    base: Sequence[Backend]
    head: Sequence[Backend]
    options: TraceOptions
    against: float | None = None  # ask only on which side of this ratio the head lies
    part: LitPart | None = None  # with its whole test, for a kind that is of the whole test


@dataclass
class Trial:
    """Judges a reduction's smaller inputs by running chosen passes, without a whole trace."""

    target: Any
    tool: OptTool
    options: TraceOptions

    def shows(self, passes: Sequence[PipelinePass], file: Path) -> bool | None:
        """Run these passes on the file, and say if the problem shows. None if this cannot tell."""
        return None

    def is_absent(self, good: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool | None:
        """Whether the good compiler runs these passes without the problem. None if it fails."""
        return True

    def problem_in(self, trace: Trace) -> Problem | None:
        """Return the problem being reduced, if this trace of a smaller input has it."""
        problem = problem_of(self.target)
        return problem if find(trace, problem) and not trace.flaky else None

    def before_shrinking(self) -> None:
        """Called once the passes are chosen, before the many runs that shrink the IR."""


class Kind(ABC):
    """One way in which a compiler gets worse. Unless it is measured, one trace shows it."""

    name: ClassVar[str]
    trial: ClassVar[type[Trial]] = Trial
    runs_alone: ClassVar[bool] = False  # other work on the machine would skew it

    @abstractmethod
    def owns(self, problem: Problem) -> bool: ...
    def observe(self, prover: Prover, trace: Trace) -> None:  # noqa: B027
        """Look at a finished run for this kind of problem, and record it in the trace."""

    @abstractmethod
    def detect(self, result: Result, runs: Runs) -> Result:
        """Compare base and head for this kind of problem, and return the updated result."""

    @abstractmethod
    def match(self, known: Occurrence, runs: Runs) -> Match:
        """Say whether the compiler that `runs` uses has a problem that was seen before."""

    def is_gone(self, known: Occurrence, runs: Runs) -> bool | None:
        """Whether a problem that was seen before is fixed. None if an earlier failure hides it."""
        is_present = self.match(known, runs).is_present
        return None if is_present is None else not is_present

    def is_suspected(self, usual: Trace, now: Trace, options: TraceOptions) -> bool:
        """Whether two traces hint at this kind of regression, so that it is worth measuring."""
        return False


class MeasuredKind(Kind):
    """A kind that shows only between two compilers that both succeed.

    A subclass needs only a `name` and `locate`. The other methods may be overridden to save runs.
    """

    most_located: ClassVar[float] = math.inf  # reproducers in one comparison
    digests: ClassVar[Literal["as-seen", "as-printed"]] = "as-seen"  # that a bisection records
    # It is a property of a whole LIT test, which lasts through edits, and moves between parts.
    is_of_whole_test: ClassVar[bool] = False

    @abstractmethod
    def locate(self, compilers: Compilers) -> Located:
        """Run the base and the head, and return the regression, if any, with its guilty pass."""

    def owns(self, problem: Problem) -> bool:
        return problem.kind == self.name

    def regression_in(self, result: Compared) -> Measured | None:
        return next((each for each in result.measured if self.owns(each.problem)), None)

    def detect(self, result: Result, runs: Runs) -> Result:
        if result.doubt or not result.base or not result.head or not result.both_compile:
            return result
        is_suspected = self.is_suspected(result.base, result.head, TraceOptions())
        return result.with_measured(runs.locate().regression) if is_suspected else result

    def match(self, known: Occurrence, runs: Runs) -> Match:
        return Match(runs.locate().regression is not None)

    def is_gone(self, known: Occurrence, runs: Runs) -> bool | None:
        assert known.measured is not None
        if not runs.trace().outcome.compiles:
            return None
        with contextlib.suppress(PassblameError):
            return self.is_as_before(known.measured, runs)
        return False

    def is_as_before(self, known: Measured, runs: Runs) -> bool:
        """Whether the compiler, which succeeds, is as good again as before this regression."""
        return runs.locate().regression is None

    def is_suspected(self, usual: Trace, now: Trace, options: TraceOptions) -> bool:
        return output_of(usual, now) == "changed"

    def may_be_fixed(self, result: Result) -> bool:
        """Whether the head may be better than the base, so that a bisection should seek the fix."""
        return result.output == "changed"

    def is_ruled_out(self, result: Result) -> bool:
        """Whether a comparison that found no such regression was conclusive."""
        return result.doubt is None

    def changed_earlier(self, overall: Result, at_culprit: Result) -> bool:
        """Whether commits before a bisection's culprit caused a part of the `overall` change."""
        return False
