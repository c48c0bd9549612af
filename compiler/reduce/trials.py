"""Whether a smaller input still shows the problem. Any command can be asked by tracing it."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.flags import READABLE
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler
from compiler.commands.stages import Invocation
from compiler.ir.scanner import is_generic
from compiler.model.problem import find, problem_of
from compiler.model.trace import Finding, Outcome, Trace
from compiler.reduce.narrowing import Subject
from compiler.reduce.smallest_ir import CAST
from compiler.support.errors import NoEvidence, PassblameError
from compiler.trace.options import TraceOptions
from compiler.trace.tracer import trace


@dataclass
class Trials(ABC):
    subject: Subject
    options: TraceOptions
    tool: OptTool
    target: Finding | Outcome
    original: str  # the input, in generic form
    keeps_lowering: bool

    @abstractmethod
    def start(self) -> str | None:
        """The IR to shrink. None if the good compiler fails on whatever shows the problem."""

    @property
    @abstractmethod
    def command(self) -> Invocation: ...

    @property
    def pipeline(self) -> str:
        return ""

    @abstractmethod
    def shows_problem(self, text: str) -> bool: ...

    @abstractmethod
    def traced(self, text: str, quick: bool) -> Trace | None:
        """Its trace, if that has the problem."""

    @abstractmethod
    def _is_good(self, text: str) -> bool | None:
        """For the good compiler. None if it cannot read this form."""

    def passes_on_good(self, text: str) -> bool:
        if self.subject.good is None:
            return True
        # Generic form differs between releases more than custom form does.
        forms = [self.reprinted(text, READABLE), text] if is_generic(text) else [text]
        verdicts = (self._is_good(form) for form in forms if form)
        return next((each for each in verdicts if each is not None), False)

    def is_interesting(self, text: str) -> bool:
        key = hash((self.pipeline, text))
        if key not in self._tried:
            # No lowering removes an opaque cast, so a test with one would stay red after the fix.
            is_fixable = not self.keeps_lowering or text.count(CAST) <= self.original.count(CAST)
            try:
                self._tried[key] = (
                    is_fixable and self.shows_problem(text) and self.passes_on_good(text)
                )
            except NoEvidence:
                return False
        return self._tried[key]

    def reprinted(self, text: str, flags: Sequence[str]) -> str:
        with self._written(text) as file:
            return self.tool.ir_after([], flags, file) or ""

    @cached_property
    def _tried(self) -> dict[int, bool]:
        return {}

    @contextlib.contextmanager
    def _written(self, text: str) -> Iterator[Path]:
        file = self.tool.runner.new_path()
        file.write_bytes(text.encode("latin-1"))
        try:
            yield file
        finally:
            file.unlink()

    def _trace(self, compiler: Compiler, args: Sequence[str], text: str, quick: bool) -> Trace:
        reproducer = replace(
            self.subject.reproducer,
            name="reduced.mlir",
            suffix=".mlir",
            path=None,
            check_lines="",
            base_result=None,
        )
        reproducer = replace(reproducer, args=tuple(args), content=text.encode("latin-1"))
        options = replace(self.options, evidence=False, plain_runs=int(not quick))
        if quick and isinstance(self.target, Outcome):
            options = replace(options, checks=(), patterns=False)
        return trace(compiler, reproducer, options, lambda file, _: file)

    def _if_shown(self, found: Trace) -> Trace | None:
        return found if find(found, problem_of(self.target)) and not found.flaky else None


class WholeCommand(Trials):
    """For a driver whose pass cannot run alone, a tool with no passes, or several stages."""

    def start(self) -> str | None:
        if not self.shows_problem(self.original):
            raise PassblameError(
                "the problem does not show once the input is printed again, "
                "so nothing smaller can be tried."
            )
        return self.original if self.passes_on_good(self.original) else None

    @property
    def command(self) -> Invocation:
        return self.subject.command

    def shows_problem(self, text: str) -> bool:
        return self.traced(text, quick=True) is not None

    def traced(self, text: str, quick: bool) -> Trace | None:
        found = self._try(self.subject.compiler, text, quick)
        return found and self._if_shown(found)

    def _is_good(self, text: str) -> bool | None:
        assert self.subject.good is not None
        found = self._try(self.subject.good, text, quick=True)
        if found is None or found.outcome.failed:
            return None
        return all(each.check != problem_of(self.target).kind for each in found.findings)

    def _try(self, compiler: Compiler, text: str, quick: bool) -> Trace | None:
        try:
            return self._trace(compiler, self.subject.reproducer.args or (), text, quick)
        except PassblameError:
            return None
