"""Reduce a reproducer: first its command, as a rule to one pass, and then its IR."""

import contextlib
import dataclasses
import itertools
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from compiler.backends.choose import opt_tool_for
from compiler.backends.flags import READABLE, WHOLE_IR
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler
from compiler.backends.upstream import UPSTREAM
from compiler.checks import traits_of
from compiler.commands.options import RunSettings, TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.dumps.diagnostics import describe
from compiler.host.scratch import scratch_folder
from compiler.ir.scanner import Ir
from compiler.model.problem import Occurrence, find, problem_of
from compiler.model.trace import Finding, Outcome, Trace
from compiler.reduce.by_passes import ByPasses
from compiler.reduce.by_text import ByText, count_statements
from compiler.reduce.model import Reduction, ReductionStatus
from compiler.reduce.narrowing import Reducible, Subject, lacks_lowering, narrower
from compiler.reduce.shrink import Shrinker
from compiler.reduce.smallest_ir import smallest_ir
from compiler.reduce.trials import Trials, measure
from compiler.regressions import MEASURED, Follow, match
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress, silent
from compiler.trace.programs import programs_of, running_steps
from compiler.trace.tracer import open_backend, trace


class Effort(NamedTuple):
    """What a reduction may use, and whom it tells of its progress."""

    seconds: float
    jobs: int
    on_better: Callable[[Reduction], None] = lambda _: None
    progress: Progress = silent


def reduce(
    compiler: Compiler,
    good: Compiler | None,
    reproducer: Reproducer,
    options: TraceOptions,
    effort: Effort,
    for_test: bool = False,
    follow: Follow | None = None,
) -> Reduction:
    """Shrink a reproducer's passes and IR. If `good` is given, it must still compile the result."""
    jobs = 1 if follow and MEASURED[follow].runs_alone else effort.jobs
    shrinker = Shrinker(jobs, time.monotonic() + effort.seconds)
    runs = itertools.count()
    launch = compiler.launch
    compiler = dataclasses.replace(compiler, launch=lambda it: (next(runs), launch(it))[1])
    with scratch_folder() as folder:
        reducer = _Reducer(options, folder, shrinker, effort.on_better, effort.progress)
        whole = Subject(compiler, good, reproducer)
        result = reducer.measured(whole, follow) if follow else reducer.run(whole, for_test)
    return replace(result, runs=next(runs))


@dataclass
class _Reducer:
    options: TraceOptions
    folder: Path
    shrinker: Shrinker
    on_better: Callable[[Reduction], None]
    progress: Progress
    _start: Reduction = field(init=False)

    def run(self, whole: Subject, for_test: bool) -> Reduction:
        found = self._trace(whole)
        if not found.ranked or found.outcome.kind == "rejected" or found.flaky:
            refusal: ReductionStatus = "flaky" if found.flaky else "rejected"
            return Reduction(status=refusal if found.ranked else "no-problem", trace=found)
        if (target := self._target(whole, found)) is None:
            return Reduction(status="fails-on-good", trace=found)
        if isinstance(target, Outcome) and ByText.is_needed(target):
            return self._as_text(whole, found, target)
        wrong = target.wrong if isinstance(target, Outcome) else None
        if wrong and not wrong.runner:
            raise PassblameError(
                "no IR is seen to give the right result, so nothing says what a smaller input "
                "should print. Give --run a lowering that gets the input right."
            )
        steps = running_steps(programs_of(whole.compiler, whole.reproducer)[0]) if wrong else []
        has_own_runner = bool(steps) and (steps[-1].stage.runs_the_program or not self.options.run)
        if has_own_runner and self.options.run is None:  # the parts of the command need it too
            stages = tuple(replace(each.stage, program=each.compiler.program) for each in steps)
            self.options = replace(self.options, run=RunSettings(command=(UPSTREAM,), steps=stages))
        original = self._begin(whole, found, target)
        needs_lowering = (
            for_test and not whole.good and lacks_lowering(whole, found, target, self.options)
        )
        self._start = replace(
            self._start, has_own_runner=has_own_runner, keeps_lowering=needs_lowering
        )
        parts = [] if self._start.keeps_lowering else narrower(whole, found, target, self.options)
        for part in parts:
            with contextlib.suppress(PassblameError):
                own = self._trace(part)
                same = find(own, problem_of(target))
                if same and not own.flaky and (result := self._reduced(part, own, same)).ir:
                    return result
        return self._reduced(whole, found, target, original)

    def measured(self, whole: Subject, follow: Follow) -> Reduction:
        """Reduce a changed output or a slowdown, which shows only against the good compiler."""
        assert whole.good is not None
        self.options = replace(self.options.quick(), checks=(), run=None)
        found, known = self._trace(whole), self._trace(whole._replace(compiler=whole.good))
        if failed := next((each for each in (found, known) if each.outcome.failed), None):
            raise PassblameError(
                f"{failed.tool} fails on {failed.reproducer}, so there is no {follow} to follow. "
                "Without --follow, that failure is reduced."
            )
        if (target := measure(follow, whole, self.options)) is None:
            return Reduction(status="no-problem", trace=found)
        return self._reduced(whole, found, target, self._begin(whole, found, target))

    def _as_text(self, whole: Subject, found: Trace, target: Outcome) -> Reduction:
        reproducer, by_text = whole.reproducer, ByText(whole, self.options, target)
        is_whole = target.phase == "whole-file"
        data = (
            reproducer.whole_file if is_whole else reproducer.materialize(self.folder).read_bytes()
        )
        original, command = data.decode("latin-1"), whole.command[: None if is_whole else 1]
        start = Reduction(status="reduced", problem=problem_of(target), command=command)
        start = replace(start, args=list(command[0].args), ops_before=count_statements(original))

        def result(text: str) -> Reduction:
            self.progress(f"reducing: {count_statements(text)} ops")
            ir = text.encode("latin-1").decode("utf-8", "replace")
            status: ReductionStatus = "out-of-time" if self.shrinker.is_out_of_time else "reduced"
            return replace(start, status=status, ir=ir, ops_after=count_statements(text))

        smallest = by_text.smallest(original, self.shrinker, lambda it: self.on_better(result(it)))
        if (shown := by_text.traced(smallest)) is None:
            return Reduction(status="fails-on-good" if whole.good else "flaky", trace=found)
        return replace(result(smallest), trace=shown)

    def _begin(self, whole: Subject, found: Trace, target: Reducible) -> str:
        """Record the reproducer's size before reduction, and return its IR in generic form."""
        with self._opt_tool(whole) as (tool, _):
            original = tool.ir_after([], WHOLE_IR) or ""
        start = Reduction(status="reduced", problem=problem_of(target))
        ops, passes = _count_ops(original), len(found.passes)
        self._start = replace(start, ops_before=ops, passes_before=passes)
        return original

    def _trace(self, subject: Subject) -> Trace:
        def save(file: Path, _: str) -> Path:
            return Path(shutil.copyfile(file, self.folder / f"{time.monotonic_ns()}.mlir"))

        return trace(subject.compiler, subject.reproducer, self.options, save, self.progress)

    def _target(self, whole: Subject, found: Trace) -> Finding | Outcome | None:
        candidates = found.problems or found.ranked  # a remark only where there is nothing else
        if whole.good is None:
            return candidates[0]
        quick = replace(self.options, evidence=False)
        known = trace(whole.good, whole.reproducer, quick, lambda file, _: file, self.progress)
        for each in candidates:
            if not match(Occurrence(problem_of(each), found), known).is_present:
                return each
        return None

    @contextlib.contextmanager
    def _opt_tool(self, subject: Subject) -> Iterator[tuple[OptTool, bool]]:
        """Yield the `opt` tool that prints the input, and whether the command runs only that."""
        with open_backend(subject.compiler, subject.reproducer, self.options) as backend:
            if (tool := opt_tool_for(backend, self.options.opt_tool)) is None:
                raise PassblameError(
                    f"{subject.compiler.label} cannot print its input, and no opt tool lies "
                    "beside it. Name the project's opt tool with --opt-tool."
                )
            yield tool, tool is backend and not subject.reproducer.stages

    def _reduced(
        self, subject: Subject, found: Trace, target: Reducible, original: str = ""
    ) -> Reduction:
        with contextlib.ExitStack() as stack:
            tool, is_alone = stack.enter_context(self._opt_tool(subject))
            original = original or tool.ir_after([], WHOLE_IR) or ""
            if not original:
                said = describe(tool.compile([], WHOLE_IR)[0]).message
                raise PassblameError(
                    f"{tool.runner.compiler.label} cannot read and print {subject.reproducer.name} "
                    f"with no passes: {said.rstrip('.')}. If it is not MLIR, have the compiler "
                    "save its first IR, and reduce that."
                )
            given = (subject, self.options, tool, target, original, self._start.keeps_lowering)
            trials, good = Trials(*given), subject.good
            if is_alone and not found.note("verifier-off") and not found.outcome.phase:
                opened = open_backend(good, subject.reproducer, self.options) if good else None
                good_backend = stack.enter_context(opened) if opened else None
                by_passes = ByPasses(*given, self.shrinker, good_backend)
                trials = by_passes if by_passes.can_choose_passes else trials
            if (text := trials.start()) is None:
                # With no good compiler, what showed the problem a moment ago has stopped doing so.
                return Reduction(status="fails-on-good" if subject.good else "flaky", trace=found)
            return self._smallest(trials, text) or Reduction(status="flaky", trace=found)

    def _smallest(self, trials: Trials, text: str) -> Reduction | None:
        def report(better: str) -> None:
            self.on_better(self._result(trials, better))

        report(text)
        smallest = smallest_ir(text, self.shrinker, trials.is_interesting, report)
        for candidate in dict.fromkeys([smallest, text]):
            for readable in _readable_forms(trials, candidate):
                shown = trials.traced(readable, quick=False)
                if shown and trials.passes_on_good(readable):
                    ir = readable.encode("latin-1").decode("utf-8", "replace")
                    (found, problem) = shown
                    result = replace(self._result(trials, candidate), ir=ir, problem=problem)
                    return replace(result, trace=found, passes_after=len(found.passes))
        return None

    def _result(self, trials: Trials, text: str) -> Reduction:
        self.progress(f"reducing: {_count_ops(text)} ops")
        return replace(
            self._start,
            status="out-of-time" if self.shrinker.is_out_of_time else "reduced",
            pipeline=trials.pipeline,
            args=list(trials.command[0].args),
            command=trials.command,
            ir=text,
            ops_after=_count_ops(text),
        )


def _readable_forms(trials: Trials, text: str) -> Iterator[str]:
    """Yield ways to print the reduced IR, the most readable first."""
    # Such a test names a location, which must not depend on where the test is.
    needs_locations = traits_of(problem_of(trials.target).kind).compares_locations
    for flags in [READABLE] if needs_locations else [(), READABLE]:
        if form := trials.reprinted(text, flags):
            yield form
    yield text


def _count_ops(text: str) -> int:
    """Count the ops, all but the module around them."""
    return max(len(Ir(text).ops) - 1, 0)
