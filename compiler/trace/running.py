"""Hold a command's passes to the result of the program that its last steps, or `--run`, run."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compiler.backends.backend import Backend
from compiler.backends.executor import CannotRun, Executor
from compiler.backends.finishing import Steps, executor_of
from compiler.backends.program import Program
from compiler.commands import arguments
from compiler.commands.options import TraceOptions
from compiler.commands.recognize import is_mlir_text
from compiler.commands.reproducer import Reproducer
from compiler.model.trace import Note, Printed, Trace
from compiler.prover.prover import SaveFile
from compiler.questions.result.executors import executors_for, installed_jits
from compiler.questions.result.expectation import expectation_of
from compiler.questions.result.question import ResultQuestion
from compiler.support.progress import Progress

_START = 1 << 20


@dataclass
class ResultCheck:
    reproducer: Reproducer
    options: TraceOptions
    save: SaveFile
    progress: Progress

    def by_steps(
        self, trace: Trace, backends: Sequence[Backend], steps: Sequence[Program], last_input: Path
    ) -> bool:
        """Check the result with the command's own steps, of which all but the last have been run.

        Returns False if the last is still to be traced: it is no runner, or it fails by itself.
        """
        compilers, last = backends[: len(backends) + 1 - len(steps)], steps[-1].stage
        like = backends[0].runner
        final = backends[len(compilers)].runner.source if steps[1:] else last_input
        own = executor_of(like, None, steps)
        with final.open("rb") as stream:
            has_ir = compilers[-1].opt_tool or is_mlir_text(stream.read(_START))
        if has_ir or last.is_mlir_runner:
            is_runner = last.runs_the_program or self._gives_the_result(backends[0], steps)
            return is_runner and self.ask(trace, compilers, final, steps, own)
        if not last.runs_the_program or not self._ends_well(own, final):
            return False
        if self.options.run:
            return self.ask(trace, compilers, final)
        trace.notes.append(Note("runner-takes-no-ir", last.name))
        return True

    def ask(
        self,
        trace: Trace,
        backends: Sequence[Backend],
        final: Path,
        steps: Sequence[Program] = (),
        own: Steps | None = None,
    ) -> bool:
        like, options = backends[0].runner, self.options
        flags = steps[-1].stage.file_check if steps else None
        expectation = expectation_of(self.reproducer, flags, like, options.tolerance)
        executors = executors_for(like, options.run, steps)
        if own and any(map(_links_other_code, steps)):
            interface = own.signatures_of(final)
            for each in executors:
                each.interface = interface
        question = ResultQuestion(
            backends, executors, final, own, expectation, options, self.save, self.progress
        )
        is_judged = question.ask(trace)
        optimising = [it.stage.name for it in steps[:-1] if _optimises(it.stage.args)]
        if optimising and trace.result and not trace.outcome.failed and not expectation:
            trace.notes.append(Note("shared-steps", ", ".join(optimising)))
        return is_judged

    def _ends_well(self, executor: Executor, file: Path) -> bool:
        with contextlib.suppress(CannotRun):
            return executor.ends_well(executor.run(file, self.options.timeout))
        return False

    def _gives_the_result(self, first: Backend, steps: Sequence[Program]) -> bool:
        """Whether steps that end in an unknown program give what MLIR's JIT does for the input.

        Otherwise they may print code or a checksum, which every pass has a right to change. A
        program that is named like a runner may print more, and is trusted where the JIT cannot say.
        """

        def result(executors: Sequence[Executor]) -> Printed:
            for executor in executors:
                with contextlib.suppress(CannotRun):
                    if executor.ends_well(found := executor.run(first.runner.source, timeout)):
                        return found
            return Printed("")

        timeout, is_named_so = self.options.timeout, steps[-1].stage.may_run_the_program(True)
        if not (known := result(installed_jits(first.runner)).text.split()):
            return is_named_so
        own = result(executors_for(first.runner, None, steps))
        words, status = own.text.split(), int(own.ending.rpartition(" ")[2] or 0)
        # The JIT also prints what `main` returns, before or after the program's buffered output.
        ends = ((known[0], known[1:]), (known[-1], known[:-1]))
        readings = [known, *(rest for end, rest in ends if rest or _as_status(end) == status)]
        return any(it == words or (is_named_so and set(it) <= set(words)) for it in readings)


def _as_status(word: str) -> int | None:
    return int(word) % 256 if re.fullmatch(r"-?\d{1,20}", word) else None


def _links_other_code(step: Program) -> bool:
    """Whether a step links code that counts on the calling convention of the user's passes."""
    words = arguments.without_output(step.stage.args)
    return step.stage.links and any(re.search(r"\.(?:c|cc|cpp|o|a|ll)$", each) for each in words)


def _optimises(args: Sequence[str]) -> bool:
    return any(re.match(r"--?(?:O[1-3sz]|Ofast|passes=)", word) for word in args)
