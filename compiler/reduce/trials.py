"""Whether a smaller input still shows the problem. Any command can be asked by tracing it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from compiler.backends.flags import READABLE
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler
from compiler.commands import arguments
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.commands.stages import Invocation
from compiler.ir.scanner import is_generic
from compiler.model.problem import Measured, Problem, problem_of
from compiler.model.trace import Finding, Trace
from compiler.reduce.narrowing import Reducible, Subject
from compiler.reduce.smallest_ir import CAST
from compiler.regressions import MEASURED, kind_of
from compiler.regressions.kind import Trial
from compiler.support.errors import NoEvidence, PassblameError
from compiler.trace.tracer import locate, trace


@dataclass
class Trials:
    """Traces the whole command: for a driver, a tool with no passes, or several stages."""

    subject: Subject
    options: TraceOptions
    tool: OptTool
    target: Reducible
    original: str  # the input, in generic form
    keeps_lowering: bool

    def __post_init__(self) -> None:
        self.trial = Trial(self.target, self.tool, self.options)
        self._tried: dict[int, bool] = {}

    def start(self) -> str | None:
        """Return the IR to shrink, or None if the good compiler has the problem too."""
        if not self.shows_problem(self.original):
            raise PassblameError(
                "the problem does not show once the input is printed again, "
                "so nothing smaller can be tried."
            )
        return self.original if self.passes_on_good(self.original) else None

    @property
    def command(self) -> Invocation:
        """The command for a test of one part, which expects no errors."""
        stages = self.subject.command
        return tuple(replace(it, args=tuple(arguments.for_one_part(it.args))) for it in stages)

    @property
    def pipeline(self) -> str:
        return ""

    def shows_problem(self, text: str) -> bool:
        return self.traced(text, quick=True) is not None

    def traced(self, text: str, quick: bool) -> tuple[Trace, Problem] | None:
        """Trace a smaller input. If it still has the problem, return the trace and that problem."""
        compiler, target = self._compiler, self.target
        with contextlib.suppress(PassblameError):
            if not isinstance(target, Measured):
                found = self._trace(compiler, text, quick)
                return (found, problem) if (problem := self.trial.problem_in(found)) else None
            # Generic form differs between releases more than custom form does.
            smaller = self._reproducer(self.reprinted(text, READABLE) if is_generic(text) else text)
            options = replace(self.options, plain_runs=int(not quick))
            subject = self.subject._replace(reproducer=smaller)
            again = measure(kind_of(target.problem).name, subject, options)
            if again and again.problem == target.problem:
                return self._trace(compiler, text, quick), target.problem
        return None

    def passes_on_good(self, text: str) -> bool:
        if self.subject.good is None or isinstance(self.target, Measured):
            return True
        forms = [self.reprinted(text, READABLE), text] if is_generic(text) else [text]
        verdicts = (self._is_good(form) for form in forms if form)
        return next((each for each in verdicts if each is not None), False)

    def is_interesting(self, text: str) -> bool:
        key = hash((self.pipeline, text))
        if key not in self._tried:
            # No lowering removes an opaque cast, so a test with one would stay red after the fix.
            is_fixable = not self.keeps_lowering or text.count(CAST) <= self.original.count(CAST)
            try:
                shows = is_fixable and self.shows_problem(text)
                self._tried[key] = shows and self.passes_on_good(text)
            except NoEvidence:
                return False
        return self._tried[key]

    def reprinted(self, text: str, flags: Sequence[str]) -> str:
        with self.tool.runner.file_with(text) as file:
            return self.tool.ir_after([], flags, file) or ""

    @property
    def _compiler(self) -> Compiler:
        return self.subject.compiler

    @property
    def _args(self) -> tuple[str, ...]:
        return self.subject.reproducer.args or ()

    def _is_good(self, text: str) -> bool | None:
        """Whether the good compiler compiles this IR without the problem. None if it fails."""
        assert self.subject.good is not None
        with contextlib.suppress(PassblameError):
            if not (found := self._trace(self.subject.good, text, quick=True)).outcome.failed:
                return all(each.check != problem_of(self.target).kind for each in found.findings)
        return None

    def _reproducer(self, text: str) -> Reproducer:
        bare = replace(self.subject.reproducer, path=None, check_lines="", base_result=None)
        bare = replace(bare, whole_file=b"")
        named = replace(bare, name="reduced.mlir", suffix=".mlir")
        return replace(named, args=self._args, content=text.encode("latin-1"))

    def _trace(self, compiler: Compiler, text: str, quick: bool) -> Trace:
        options = replace(self.options, evidence=False, plain_runs=int(not quick))
        if quick and not isinstance(self.target, Finding):
            options = replace(options, checks=(), patterns=False)
        return trace(compiler, self._reproducer(text), options, lambda file, _: file)


def measure(kind: str, subject: Subject, options: TraceOptions) -> Measured | None:
    """Run the good and the bad compiler, and return the regression of this kind, if any."""
    assert subject.good is not None
    found = locate(MEASURED[kind], subject.good, subject.compiler, subject.reproducer, options)
    return found.regression
