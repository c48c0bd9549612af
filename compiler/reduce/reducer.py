"""Reduce a reproducer: first to the fewest passes, as a rule one, and then its IR."""

import contextlib
import itertools
import re
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from compiler import checks
from compiler.backends.backend import Backend
from compiler.backends.flags import READABLE, WHOLE_IR
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler
from compiler.checks import Check
from compiler.commands import arguments
from compiler.commands.pipeline import MODULE_OP, PipelinePass, format_pipeline
from compiler.commands.reproducer import Reproducer
from compiler.dumps.diagnostics import is_illegal_op_message
from compiler.ir.scanner import Ir, is_generic
from compiler.model.problem import Sighting, find, match, problem_of
from compiler.model.trace import Finding, Outcome, Trace
from compiler.reduce.edits import EDITS, Edit
from compiler.reduce.model import Reduction, Status
from compiler.reduce.shrink import Shrinker
from compiler.reduce.tree import NotUnderstood, parse, render
from compiler.support.errors import NoEvidence, PassblameError
from compiler.support.progress import Progress, silent
from compiler.trace.options import TraceOptions
from compiler.trace.replay import NotRun, count_after, ends_with_violation, fails_alike
from compiler.trace.tracer import open_backend, trace

_CAST = "unrealized_conversion_cast"
_CHECKS_LEGALITY = re.compile("verif|check|validat|finaliz|reconcile")


def reduce(
    compiler: Compiler,
    reproducer: Reproducer,
    options: TraceOptions,
    seconds: float,
    jobs: int,
    on_better: Callable[[Reduction], None] = lambda _: None,
    progress: Progress = silent,
    *,
    good: Compiler | None = None,
    for_test: bool = False,
) -> Reduction:
    """With a `good` compiler, the result is one that it compiles without the problem."""
    shrinker, runs = Shrinker(jobs, time.monotonic() + seconds), itertools.count()
    launch = compiler.launch
    compiler = replace(compiler, launch=lambda command: (next(runs), launch(command))[1])
    with contextlib.ExitStack() as stack:
        backend = stack.enter_context(open_backend(compiler, reproducer, options))
        on_good = stack.enter_context(open_backend(good, reproducer, options)) if good else None
        reducer = _Reducer(
            backend, on_good, reproducer, options, for_test, shrinker, on_better, progress
        )
        return msgspec.structs.replace(reducer.run(), runs=next(runs))


@dataclass
class _Reducer:
    backend: Backend
    good: Backend | None
    reproducer: Reproducer
    options: TraceOptions
    for_test: bool
    shrinker: Shrinker
    on_better: Callable[[Reduction], None]
    progress: Progress

    @property
    def tool(self) -> OptTool:
        return _opt_tool(self.backend)

    def run(self) -> Reduction:
        found = self._trace(self.backend.runner.compiler, self.reproducer, self.options)
        targets = found.problems
        if not targets or found.outcome.kind == "rejected" or found.flaky:
            status: Status = "no-problem" if not targets else "flaky" if found.flaky else "rejected"
            return Reduction(status=status, trace=found)
        if self.good is not None:
            quick = msgspec.structs.replace(self.options, evidence=False)
            known = self._trace(self.good.runner.compiler, self.reproducer, quick)
            targets = [
                each
                for each in targets
                if not match(Sighting(problem_of(each), found), known).is_present
            ]
            if not targets:
                return Reduction(status="fails-on-good", trace=found)
        self._target = target = targets[0]
        self._tried = dict[int, bool]()
        original = self._reprint(self.backend.runner.source, WHOLE_IR)
        self._start = Reduction(
            status="reduced",
            problem=problem_of(target),
            ops_before=_count_ops(original),
            passes_before=len(found.passes),
            keeps_lowering=self.for_test and not self.good and self._lacks_lowering(found),
        )
        self._casts = original.count(_CAST)
        start = self._fewest_passes(original)
        if start is None:
            return Reduction(status="fails-on-good", trace=found)
        self._passes, text = start
        if isinstance(target, Outcome) and target.kind == "timeout":
            # Every step towards a hang costs the timeout. The result is checked with the full one.
            parsing = self.tool.compile([], ())[0].seconds
            self.tool.runner.timeout = min(self.options.timeout, 0.5 + 5 * parsing)
        self.on_better(self._result(text))
        for candidate in dict.fromkeys([self._smallest_ir(text), text]):
            for readable in self._readable_forms(candidate):
                if result := self._verified(readable, candidate):
                    return result
        return Reduction(status="flaky", trace=found)

    def _trace(self, compiler: Compiler, reproducer: Reproducer, options: TraceOptions) -> Trace:
        def save(file: Path, _: str) -> Path:
            return Path(shutil.copyfile(file, self.backend.runner.new_path()))

        return trace(compiler, reproducer, options, save, self.progress)

    @cached_property
    def _bare_compiler(self) -> Compiler:
        """Without a pipeline that came with the tool's own arguments."""
        compiler = self.backend.runner.compiler
        return replace(
            compiler, own_args=arguments.without_passes(compiler.own_args, self.tool.pass_flags)
        )

    def _reprint(self, file: Path, flags: Sequence[str]) -> str:
        return self.tool.ir_after([], flags, file) or ""

    def _args(self, passes: Sequence[PipelinePass]) -> list[str]:
        typed = arguments.without_printing(arguments.without_side_effects(self.tool.typed_args))
        return self.tool.with_passes(typed, passes)

    @contextlib.contextmanager
    def _written(self, text: str) -> Iterator[Path]:
        file = self.backend.runner.new_path()
        file.write_bytes(text.encode("latin-1"))
        try:
            yield file
        finally:
            file.unlink()

    def _is_interesting(self, passes: Sequence[PipelinePass], text: str) -> bool:
        key = hash((tuple(passes), text))
        if key not in self._tried:
            # No lowering removes an opaque cast, so a test with one would stay red after the fix.
            is_fixable = not self._start.keeps_lowering or text.count(_CAST) <= self._casts
            try:
                self._tried[key] = (
                    is_fixable
                    and self._shows_problem(passes, text)
                    and self._passes_on_good(passes, text)
                )
            except NoEvidence:
                return False
        return self._tried[key]

    def _shows_problem(self, passes: Sequence[PipelinePass], text: str) -> bool:
        target = self._target
        if isinstance(target, Finding) and len(passes) > 1:
            return self._traced_problem(passes, text, quick=True) is not None
        with self._written(text) as file:
            if isinstance(target, Outcome):
                return fails_alike(target, self.tool, passes, file)
            # What a pass made must not become something that the input has.
            has_origin = (self._check.count_in(text) > 0) == (target.origin == "input")
            return has_origin and ends_with_violation(self._check, self.tool, passes, file)

    @cached_property
    def _check(self) -> Check:
        return checks.select([problem_of(self._target).kind], self.options.settings)[0]

    def _passes_on_good(self, passes: Sequence[PipelinePass], text: str) -> bool:
        if self.good is None:
            return True
        # Generic form differs between releases more than custom form does.
        with self._written(text) as file:
            forms = [self._reprint(file, READABLE), text] if is_generic(text) else [text]
        for form in filter(None, forms):
            with self._written(form) as file, contextlib.suppress(NotRun):
                if isinstance(self._target, Finding):
                    return count_after(self._check, _opt_tool(self.good), passes, file) == 0
                if _opt_tool(self.good).run_passes(passes, file).ok:
                    return True
        return False

    def _lacks_lowering(self, found: Trace) -> bool:
        """Whether the failing pass only finds an op that an earlier one should have lowered."""
        outcome = self._target
        if not isinstance(outcome, Outcome) or outcome.kind != "pass-failure" or not outcome.pass_:
            return False
        if outcome.pass_.position == 1:
            return False
        if _CHECKS_LEGALITY.search(outcome.pass_.name):
            return not any(f.reaches(outcome) for f in found.findings)
        if not is_illegal_op_message(outcome.message) or not (alone := self._guilty_pass()):
            return False
        # It would refuse other ops too, had the earlier passes not lowered those.
        finished, _ = self.tool.compile(alone, ())
        return not finished.ok and not fails_alike(
            outcome, self.tool, alone, self.backend.runner.source
        )

    def _guilty_pass(self) -> list[PipelinePass]:
        replay = self._target.replay
        if not replay or not replay.confirmed or not replay.command:
            return []
        return self.tool.typed_passes(shlex.split(replay.command)[1:-1])[-1:]

    def _fewest_passes(self, original: str) -> tuple[list[PipelinePass], str] | None:
        """None if the good compiler fails on whatever shows the problem."""
        target = self._target
        if isinstance(target, Finding) and target.origin == "input":
            return [], original
        if not self._start.keeps_lowering and target.replay and (alone := self._guilty_pass()):
            text = self._reprint(Path(target.replay.file), WHOLE_IR)
            if text and self._is_interesting(alone, text):
                return alone, text
        announced = self.tool.pipeline() or []
        typed = self.tool.typed_passes()
        last = target.pass_.position if target.pass_ else len(announced)
        if spelled := self.tool.as_typed(announced):
            announced, typed = spelled, []
        # A named pipeline stays whole where the fix may be to add a pass to it.
        pipelines = [announced[:last], announced, typed]
        pipelines = [typed, *pipelines] if self._start.keeps_lowering else pipelines
        showing = [each for each in pipelines if each and self._shows_problem(each, original)]
        if not showing:
            raise PassblameError(
                "the problem does not show once the input is printed again, with the pipeline "
                "given as --pass-pipeline, so nothing smaller can be tried."
            )
        passes = next((each for each in showing if self._is_interesting(each, original)), None)
        if passes is None or self._start.keeps_lowering:
            return None if passes is None else (passes, original)
        return self.shrinker.shrink(
            passes,
            len,
            lambda each, span: each[: span.start] + each[span.stop :],
            lambda each: self._is_interesting(each, original),
            lambda _: None,
        ), original

    def _smallest_ir(self, text: str) -> str:
        def apply(edit: Edit, state: str) -> str:
            def without(current: str, span: slice) -> str | None:
                root = parse(current)
                edit.apply(root, edit.targets(root)[span])
                smaller = render(root)
                return smaller if _size(smaller) < _size(current) else None

            return self.shrinker.shrink(
                state,
                lambda current: len(edit.targets(parse(current))),
                without,
                lambda candidate: self._is_interesting(self._passes, candidate),
                lambda better: self.on_better(self._result(better)),
            )

        try:
            text, before = render(parse(text)), ""
        except NotUnderstood:
            return text
        while text != before and not self.shrinker.is_out_of_time:
            before = text
            for edit in EDITS:
                text = apply(edit, text)
        return text

    def _readable_forms(self, text: str) -> Iterator[str]:
        """Custom form without locations; then with them; then the text as it is."""
        # A test for duplicates names a location, which must not depend on where the test is.
        forms = (
            [READABLE] if problem_of(self._target).kind == "duplicate-location" else [(), READABLE]
        )
        with self._written(text) as file:
            yield from filter(None, (self._reprint(file, flags) for flags in forms))
        yield text

    def _traced_problem(
        self, passes: Sequence[PipelinePass], text: str, quick: bool
    ) -> Trace | None:
        args = tuple(self._args(passes))
        reproducer = Reproducer(name="reduced.mlir", args=args, content=text.encode("latin-1"))
        options = msgspec.structs.replace(self.options, evidence=False, plain_runs=int(not quick))
        found = self._trace(self._bare_compiler, reproducer, options)
        return found if find(found, problem_of(self._target)) and not found.flaky else None

    def _verified(self, readable: str, generic: str) -> Reduction | None:
        found = self._traced_problem(self._passes, readable, quick=False)
        ir = readable.encode("latin-1").decode("utf-8", "replace")
        if found is None or not self._passes_on_good(self._passes, readable):
            return None
        return msgspec.structs.replace(
            self._result(generic), ir=ir, trace=found, passes_after=len(found.passes)
        )

    def _result(self, text: str) -> Reduction:
        self.progress(f"reducing: {_count_ops(text)} ops")
        return msgspec.structs.replace(
            self._start,
            status="out-of-time" if self.shrinker.is_out_of_time else "reduced",
            pipeline=format_pipeline(self._passes) or f"{MODULE_OP}()",
            args=self._args(self._passes),
            ir=text,
            ops_after=_count_ops(text),
            passes_after=len(self._passes),
        )


def _opt_tool(backend: Backend) -> OptTool:
    if isinstance(backend, OptTool):
        return backend
    raise PassblameError("a driver cannot run one pass. Give the project's opt tool as --tool.")


def _count_ops(text: str) -> int:
    """All but the module around them."""
    return max(len(Ir(text).ops) - 1, 0)


def _size(text: str) -> tuple[int, int]:
    """An opaque cast in place of an op is no gain."""
    return 2 * text.count("\n") + text.count(_CAST), len(text)
