"""Reduce a reproducer: first its command, as a rule to one pass, and then its IR."""

import contextlib
import itertools
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from compiler.backends.choose import opt_tool_for
from compiler.backends.flags import READABLE, WHOLE_IR
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler
from compiler.backends.upstream import UPSTREAM
from compiler.commands.reproducer import Reproducer
from compiler.host.scratch import scratch_folder
from compiler.ir.scanner import Ir
from compiler.model.problem import Sighting, find, match, problem_of
from compiler.model.trace import Finding, Outcome, Trace
from compiler.reduce.by_passes import ByPasses
from compiler.reduce.by_result import ByResult
from compiler.reduce.model import Reduction, Status
from compiler.reduce.narrowing import Subject, lacks_lowering, narrower
from compiler.reduce.shrink import Shrinker
from compiler.reduce.smallest_ir import smallest_ir
from compiler.reduce.trials import Trials, WholeCommand
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress, silent
from compiler.trace.options import RunSettings, TraceOptions
from compiler.trace.programs import programs_of
from compiler.trace.tracer import open_backend, trace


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
    with scratch_folder() as folder:
        reducer = _Reducer(options, folder, shrinker, on_better, progress)
        result = reducer.run(Subject(compiler, good, reproducer), for_test)
    return msgspec.structs.replace(result, runs=next(runs))


@dataclass
class _Reducer:
    options: TraceOptions
    folder: Path
    shrinker: Shrinker
    on_better: Callable[[Reduction], None]
    progress: Progress

    def run(self, whole: Subject, for_test: bool) -> Reduction:
        found = self._trace(whole)
        if not found.ranked or found.outcome.kind == "rejected" or found.flaky:
            refusal: Status = "flaky" if found.flaky else "rejected"
            return Reduction(status=refusal if found.ranked else "no-problem", trace=found)
        if (target := self._target(whole, found)) is None:
            return Reduction(status="fails-on-good", trace=found)
        wrong = target.wrong if isinstance(target, Outcome) else None
        if wrong and not wrong.runner:
            raise PassblameError(
                "no IR is seen to give the right result, so nothing says what a smaller input "
                "should print. Give --run a lowering that gets the input right."
            )
        last = programs_of(whole.compiler, whole.reproducer)[0][-1]
        has_own_runner = bool(wrong) and last.stage.runs_the_program
        if has_own_runner and self.options.run is None:  # the parts of the command need it too
            jit = msgspec.structs.replace(last.stage, program=last.compiler.program)
            self.options = msgspec.structs.replace(
                self.options, run=RunSettings(command=(UPSTREAM,), jit=jit)
            )
        with self._opt_tool(whole) as (tool, _):
            original = tool.ir_after([], WHOLE_IR) or ""
        needs_all = for_test and not whole.good
        self._start = Reduction(
            status="reduced",
            problem=problem_of(target),
            has_own_runner=has_own_runner,
            ops_before=_count_ops(original),
            passes_before=len(found.passes),
            keeps_lowering=needs_all and lacks_lowering(whole, found, target, self.options),
        )
        parts = [] if self._start.keeps_lowering else narrower(whole, found, target, self.options)
        for part in parts:
            with contextlib.suppress(PassblameError):
                own = self._trace(part)
                same = find(own, problem_of(target))
                if same and not own.flaky and (result := self._reduced(part, own, same)).ir:
                    return result
        return self._reduced(whole, found, target, original)

    def _trace(self, subject: Subject) -> Trace:
        def save(file: Path, _: str) -> Path:
            return Path(shutil.copyfile(file, self.folder / f"{time.monotonic_ns()}.mlir"))

        return trace(subject.compiler, subject.reproducer, self.options, save, self.progress)

    def _target(self, whole: Subject, found: Trace) -> Finding | Outcome | None:
        candidates = found.problems or found.ranked  # a remark only where there is nothing else
        if whole.good is None:
            return candidates[0]
        quick = msgspec.structs.replace(self.options, evidence=False)
        known = trace(whole.good, whole.reproducer, quick, lambda file, _: file, self.progress)
        for each in candidates:
            if not match(Sighting(problem_of(each), found), known).is_present:
                return each
        return None

    @contextlib.contextmanager
    def _opt_tool(self, subject: Subject) -> Iterator[tuple[OptTool, bool]]:
        """What reads and prints the subject's input, and whether it is the whole command."""
        with open_backend(subject.compiler, subject.reproducer, self.options) as backend:
            if (tool := opt_tool_for(backend, self.options.opt_tool)) is None:
                raise PassblameError(
                    f"{subject.compiler.label} cannot print its input, and no opt tool lies "
                    "beside it. Name the project's opt tool with --opt-tool."
                )
            yield tool, tool is backend and not subject.reproducer.stages

    def _reduced(
        self, subject: Subject, found: Trace, target: Finding | Outcome, original: str = ""
    ) -> Reduction:
        with contextlib.ExitStack() as stack:
            tool, is_alone = stack.enter_context(self._opt_tool(subject))
            original = original or tool.ir_after([], WHOLE_IR) or ""
            if not original:
                raise PassblameError(
                    f"{tool.runner.compiler.label} cannot read {subject.reproducer.name}, and only "
                    "MLIR can be reduced. Have the compiler save its first IR, and reduce that."
                )
            trials: Trials
            given = (subject, self.options, tool, target, original, self._start.keeps_lowering)
            if is_alone and not found.note("verifier-off"):
                good, reproducer = None, subject.reproducer
                if subject.good:
                    good = stack.enter_context(open_backend(subject.good, reproducer, self.options))
                is_wrong = isinstance(target, Outcome) and target.compiles
                trials = (ByResult if is_wrong else ByPasses)(*given, self.shrinker, good)
            else:
                trials = WholeCommand(*given)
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
                if (found := trials.traced(readable, quick=False)) and trials.passes_on_good(
                    readable
                ):
                    ir = readable.encode("latin-1").decode("utf-8", "replace")
                    result = self._result(trials, candidate)
                    if found.outcome.wrong and isinstance(trials, ByResult):
                        result = msgspec.structs.replace(result, problem=problem_of(found.outcome))
                    return msgspec.structs.replace(
                        result, ir=ir, trace=found, passes_after=len(found.passes)
                    )
        return None

    def _result(self, trials: Trials, text: str) -> Reduction:
        self.progress(f"reducing: {_count_ops(text)} ops")
        return msgspec.structs.replace(
            self._start,
            status="out-of-time" if self.shrinker.is_out_of_time else "reduced",
            pipeline=trials.pipeline,
            args=list(trials.command[0].args),
            command=trials.command,
            ir=text,
            ops_after=_count_ops(text),
        )


def _readable_forms(trials: Trials, text: str) -> Iterator[str]:
    """Custom form without locations; then with them; then the text as it is."""
    # A test for duplicates names a location, which must not depend on where the test is.
    needs_locations = problem_of(trials.target).kind == "duplicate-location"
    for flags in [READABLE] if needs_locations else [(), READABLE]:
        if form := trials.reprinted(text, flags):
            yield form
    yield text


def _count_ops(text: str) -> int:
    """All but the module around them."""
    return max(len(Ir(text).ops) - 1, 0)
