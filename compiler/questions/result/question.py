"""Does the program print something else? The suspect is the first pass after which it does.

The IR after a pass is finished by a plain lowering and run, as the input is. Leaving passes out
would not do: the guilty one may be a lowering that every run needs.
"""

import contextlib
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.backends.executor import SCRIPTS, CannotRun, Executor, hang_limit
from compiler.backends.flags import FOR_ANOTHER_RUN
from compiler.backends.opt_tool import OptTool
from compiler.backends.unfolded import Unfolded
from compiler.backends.upstream import name_on_path
from compiler.commands.options import TraceOptions
from compiler.commands.pipeline import PipelinePass
from compiler.commands.spelling import pipe_text
from compiler.model.results import is_alike, kept, outcome_of, wrong_result
from compiler.model.trace import (
    ExpectedFrom,
    Note,
    Outcome,
    Pass,
    Printed,
    Replay,
    Trace,
    WrongResult,
)
from compiler.prover.alone import NotRun
from compiler.prover.prover import Prover, SaveFile, Suspect
from compiler.questions.result.executors import with_installed_jits
from compiler.questions.result.expectation import Expectation
from compiler.questions.result.first_wrong import NoBlame, WrongResultSearch
from compiler.questions.result.reference import Reference, RunProgram
from compiler.questions.result.well_defined import (
    changes_with_optimisation,
    may_be_reordered,
    may_lose_sign_of_zero,
    rests_on_a_poison_shift,
)
from compiler.support.errors import OutOfTime
from compiler.support.progress import Progress
from compiler.support.repeats import repeats
from compiler.watch.snapshots import NoSnapshots, Snapshots

_FEWEST_RUNS, _MOST_RUNS, _SECONDS_FOR_RUNS = 3, 8, 3.0


@dataclass
class ResultQuestion:
    backends: Sequence[Backend]  # of the stages that compile
    executors: Sequence[Executor]  # the first that can run the input is used
    final: Path  # what the last of those stages made
    own_runner: Executor | None  # the command's last stages, if those run it
    expectation: Expectation | None
    options: TraceOptions
    save: SaveFile
    progress: Progress
    _snapshots: Snapshots | None = None
    _refusal: str = ""
    _comes_and_goes: bool = False  # the compiled program was right in one run, and wrong in another
    _notes: list[Note] = field(default_factory=list)

    def ask(self, trace: Trace) -> bool:
        """Run the program, and put any wrong result and its pass into the trace.

        Returns False if the user's own runner fails in a way that is no miscompile.
        """
        self.progress("running the program")
        try:
            trace.outcome = self._answer(trace) or trace.outcome
        except NoBlame as reason:
            self._notes = [reason.note]  # the others qualify a blame, and there is none
            trace.partial |= self._is_asked_for
            result, trace.result = trace.result, None
            if self.own_runner and not (result and self.own_runner.ends_well(result)):
                return False
        trace.notes += self._notes
        return True

    def _answer(self, trace: Trace) -> Outcome | None:
        source = self.backends[0].runner.source
        reference = self._reference([0], lambda executor, _, timeout: executor.run(source, timeout))
        run_final, actual = self._final(reference)
        trace.result = actual and kept(actual)
        if self.own_runner and actual is None:
            raise NoBlame("cannot-run", self._refusal)
        if reference is None or not self._is_expected(reference.result):
            if actual is None and reference is None and not self._is_asked_for:
                raise NoBlame("cannot-run", self._refusal)
            if actual and self.expectation and self._stays(run_final, actual, self._is_expected):
                return None
            with contextlib.suppress(NoSnapshots):
                early = self._reference(_early_ones(self.snapshots.changes), self._run_at)
                reference = early or reference
            if actual is None and reference:
                run_final, actual = self._final(reference)
                trace.result = actual and kept(actual)
        if reference is None or not self._is_expected(reference.result):
            return self._unexpected(reference, run_final, actual)
        if reference.result.ending and not reference.result.ending.startswith("exit"):
            raise NoBlame("input-fails", reference.result.ending)
        if reference.position:
            first = self.snapshots.passes[reference.position - 1]
            self._notes.append(Note("not-run-before", first))
        if actual and self._is_alike(reference.result, actual):
            other = reference.contradicted_by(run_final, self.options.tolerance)
            actual, self._comes_and_goes = other or actual, other is not None
            if not (other or self.expectation or reference.position):
                reference = reference.unfolded(source, self.options.tolerance)
        if actual and self._is_alike(reference.result, actual):
            if self.expectation is None and (shared := self._shared(reference, trace.passes)):
                self._notes.append(Note("shared-lowering", ", ".join(shared)))
            return None
        is_right = self._judge(reference)
        if actual and is_right(actual):
            return None
        outcome = self._blame(reference, is_right, actual)
        assert outcome.wrong is not None
        self._require_one_right_result(reference, actual or outcome.wrong.actual)
        return outcome

    def _shared(self, reference: Reference, passes: Sequence[str]) -> list[str]:
        """List the traced passes that also lowered the reference run, so their bugs would hide."""
        ir = self._file_of(reference).read_bytes().decode("latin-1")
        shared = reference.executor.shares(passes, ir)
        for other in (each for each in self.executors if shared and not each.shares(passes, ir)):
            with contextlib.suppress(CannotRun):
                result = other.run(self._file_of(reference), reference.timeout)
                if self._is_alike(result, reference.result):
                    return []
        return shared

    def _require_one_right_result(self, reference: Reference, actual: Printed) -> None:
        """Raise `NoBlame` if the input has undefined behaviour, or allows fast-math reordering."""
        if self.expectation and self.expectation.source == "check-lines":
            return
        file, like = self._file_of(reference), self.backends[0].runner
        jits = with_installed_jits([reference.executor], like)
        as_run = reference.executor.as_it_is_run(file)
        if changes_with_optimisation(jits, as_run, reference.timeout, self.options.tolerance):
            raise NoBlame("result-undefined")
        executors = [reference.executor, *jits]
        if rests_on_a_poison_shift(executors, file, reference.timeout, self.options.tolerance):
            raise NoBlame("poison-shift")
        ir = re.sub("//.*", "", file.read_bytes().decode("latin-1"))
        if may_be_reordered(ir, reference.result, actual):
            raise NoBlame("may-reassociate")
        if may_lose_sign_of_zero(ir, reference.result, actual):
            raise NoBlame("no-signed-zeros")

    def _file_of(self, reference: Reference) -> Path:
        if not reference.position:
            return self.backends[0].runner.source
        snapshots = self.snapshots
        return snapshots.printed(reference.position) or snapshots.dump(reference.position).file

    @property
    def snapshots(self) -> Snapshots:
        self._snapshots = self._snapshots or Snapshots(self.backends, self.options)
        return self._snapshots

    @property
    def _is_asked_for(self) -> bool:
        return bool(self.options.run and self.options.run.is_asked_for)

    def _reference(
        self, positions: Sequence[int], run: Callable[[Executor, int, float], Printed]
    ) -> Reference | None:
        """Run the IR at these positions until one runs, and return that as the reference result."""
        found = None
        for executor in self.executors:
            for position in positions:
                started, timeout = time.monotonic(), self.options.timeout
                try:
                    result = run(executor, position, timeout)
                except CannotRun as refusal:
                    self._refusal = self._refusal or str(refusal)
                    continue
                is_silent_exit = result.ending.startswith("exit") and not result.text
                if is_silent_exit and not executor.ends_well(result):  # so a script fails
                    refusal_text = f"it prints nothing, and ends with {result.ending}"
                    self._refusal = self._refusal or refusal_text
                    continue
                timeout = hang_limit(executor, timeout) if executor.ends_well(result) else timeout
                again = partial(run, executor, position, timeout)
                seconds = time.monotonic() - started
                own = Reference(executor, position, again, result, timeout, seconds)
                if self._is_expected(result):
                    return own
                found = found or own
                break
        return found

    def _final(self, reference: Reference | None) -> tuple[RunProgram, Printed | None]:
        executors = [reference.executor] if reference else self.executors
        timeout = reference.timeout if reference else self.options.timeout
        executors = [self.own_runner] if self.own_runner else executors
        runs: list[RunProgram] = [partial(each.run, self.final, timeout) for each in executors]
        if reference and not self.own_runner:  # a driver's output is no IR
            runs.append(lambda: self._run_at(executors[0], len(self.snapshots.passes), timeout))
        for run in runs:
            try:
                return run, run()
            except CannotRun as refusal:
                self._refusal = self._refusal or str(refusal)
            except NoSnapshots:
                break
        return runs[0], None

    def _run_at(self, executor: Executor, position: int, timeout: float) -> Printed:
        snapshots = self.snapshots
        self.progress(f"running the IR after pass {position}")
        refusal = CannotRun("the dumps leave large constants out")
        for form in ((), FOR_ANOTHER_RUN):  # an op's custom form does not always parse back
            is_dumped = form and not snapshots.is_partial(position)
            file = snapshots.dump(position).file if is_dumped else snapshots.printed(position, form)
            try:
                if file is not None:
                    return executor.run(file, timeout)
            except CannotRun as error:
                refusal = error
        raise refusal

    def _is_expected(self, result: Printed) -> bool:
        return self.expectation is None or self.expectation.accepts(result)

    def _is_alike(self, first: Printed, second: Printed) -> bool:
        return is_alike(first, second, self.options.tolerance)

    def _stays(self, run: RunProgram, first: Printed, holds: Callable[[Printed], bool]) -> bool:
        """Whether `holds` is true of `first` and of the results of a few more runs."""
        for count in repeats(_FEWEST_RUNS, _MOST_RUNS, _SECONDS_FOR_RUNS):
            with contextlib.suppress(CannotRun):
                if holds(run() if count else first):
                    continue
            return False
        return True

    def _judge(self, reference: Reference) -> Callable[[Printed], bool]:
        is_alike = partial(self._is_alike, reference.result)
        if self._stays(reference.run, reference.result, is_alike):
            return is_alike
        # CHECK lines can leave out what varies, such as a time.
        has_lines = self.expectation is not None and self.expectation.source == "check-lines"
        if has_lines and self._stays(reference.run, reference.result, self._is_expected):
            return self._is_expected
        raise NoBlame("result-varies")

    def _unexpected(
        self, reference: Reference | None, run_final: RunProgram, actual: Printed | None
    ) -> Outcome:
        """Make the outcome for a wrong result where even the earliest runnable IR is wrong."""
        if actual is None or self.expectation is None:
            raise NoBlame("cannot-run", self._refusal)
        if self._is_expected(actual):
            raise NoBlame("result-varies")
        run, first = (reference.run, reference.result) if reference else (run_final, actual)
        if not self._stays(run, first, partial(self._is_alike, first)):
            raise NoBlame("result-varies")
        if reference:
            self._require_one_right_result(reference, self.expectation.shown)
        is_input = reference is not None and reference.position == 0
        self._notes.append(Note("input-wrong-too" if is_input else "wrong-when-first-run"))
        shown = self.expectation.shown
        wrong = wrong_result(shown, actual, self.expectation.source, self.options.tolerance)
        if reference and not is_input:
            changes = [at for at in self.snapshots.changes if 0 < at <= reference.position]
            wrong = replace(wrong, candidates=list(map(self.snapshots.pass_at, changes)))
        return outcome_of(wrong)

    def _blame(
        self, reference: Reference, is_right: Callable[[Printed], bool], final: Printed | None
    ) -> Outcome:
        try:
            run_at = partial(self._run_at, reference.executor, timeout=reference.timeout)
            search = WrongResultSearch(
                self.snapshots, run_at, is_right, reference.position, reference.seconds
            )
            search.comes_and_goes = self._comes_and_goes
            suspects, results = search.first_wrong(final)
            actual = results[0]
            varies = search.comes_and_goes or not self._is_alike(actual, results[-1])
            if self._is_wrong_between_stages(search.last_right, suspects, reference, is_right):
                suspects = []
                self._notes.append(Note("wrong-between-stages"))
            elif not suspects:
                self._notes.append(Note("wrong-only-in-runner"))
            is_folded = isinstance(reference.executor, Unfolded)  # then all lowerings may disagree
            if self.expectation is None and self.options.evidence and not is_folded:
                self._second_opinion(reference, actual)
        except NoSnapshots:
            if final is None:
                raise NoBlame("cannot-run", self._refusal) from None
            self._notes.append(Note("no-snapshots"))
            suspects, actual, varies = [], final, False
        expected = reference.result
        source: ExpectedFrom = "first-runnable" if reference.position else "input"
        source = "unfolded-input" if isinstance(reference.executor, Unfolded) else source
        wrong = wrong_result(expected, actual, source, self.options.tolerance)
        before = self.snapshots.text(suspects[0].position - 1) if suspects else ""
        candidates, runner = suspects if suspects[1:] else [], reference.executor.commands(before)
        wrong = replace(wrong, candidates=candidates, varies=varies, runner=runner)
        guilty = suspects[0] if len(suspects) == 1 else None
        replay = (
            guilty and self.options.evidence and self._replay(guilty, reference, is_right, wrong)
        )
        return replace(outcome_of(wrong, guilty), replay=replay or None)

    def _is_wrong_between_stages(
        self,
        last_right: int,
        suspects: Sequence[Pass],
        reference: Reference,
        is_right: Callable[[Printed], bool],
    ) -> bool:
        """Whether the result went wrong between two programs of a pipe, and so in no pass."""
        first = suspects[0].position if suspects else len(self.snapshots.passes) + 1
        for stage in (it for it in self.snapshots.stages[1:] if last_right <= it.offset < first):
            with contextlib.suppress(CannotRun):
                given = stage.backend.runner.source
                if not is_right(reference.executor.run(given, reference.timeout)):
                    return True
        return False

    def _second_opinion(self, reference: Reference, actual: Printed) -> None:
        """Add a note if another MLIR release lowers the input to the supposedly wrong result."""
        for other in (each for each in self.executors if each is not reference.executor):
            with contextlib.suppress(CannotRun):
                result = self._run_at(other, reference.position, reference.timeout)
                tool = reference.executor.lowering_tool
                if other.lowering_tool and tool and self._is_alike(result, actual):
                    self._notes.append(Note("lowerings-disagree", name_on_path(tool)))
                    return

    def _replay(
        self,
        guilty: Pass,
        reference: Reference,
        is_right: Callable[[Printed], bool],
        wrong: WrongResult,
    ) -> Replay | None:
        snapshots, stage = self.snapshots, self.snapshots.stage_of(guilty.position)
        anchors = snapshots.dump(guilty.position).anchors
        before = replace(snapshots.dump(guilty.position - 1), anchors=anchors)
        prover = Prover(stage.run, self.options, self.save, self._notes, stage.offset)
        prover.tool = stage.tool

        def miscompiles(tool: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool:
            finished, output = tool.compile(passes, (), file)
            if not finished.ok:
                raise NotRun(finished)
            with contextlib.suppress(CannotRun, OutOfTime):
                runs = range(_MOST_RUNS if wrong.varies else 1)
                return not all(
                    is_right(reference.executor.run(output, reference.timeout)) for _ in runs
                )
            return False

        if stage.tool and snapshots.is_partial(guilty.position - 1):
            before = replace(before, file=snapshots.printed(guilty.position - 1) or before.file)
        (stage.tool or stage.backend).runner.start_clock()
        runner = [[word.removeprefix(SCRIPTS) for word in words] for words in wrong.runner]
        pipe = pipe_text(runner, "./after.mlir" if runner[2:] else "after.mlir")
        suspect = Suspect(guilty, before, "result", miscompiles, pipe=pipe)
        return prover.replay(suspect, prover.run_alone(suspect))


def _early_ones(changes: Sequence[int]) -> list[int]:
    """Thin out a list of pass positions: keep the first eight, and about a dozen of the rest."""
    return list(dict.fromkeys([*changes[:8], *changes[8 :: max(len(changes) // 12, 1)]]))
