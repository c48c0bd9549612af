"""Trace one program: choose how to watch it, ask the questions, and confirm with plain runs."""

import contextlib
import time
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.commands.pipeline import options_in
from compiler.dumps.diagnostics import describe
from compiler.dumps.events import Dumping, LostDumps, Outgrown, UnexpectedDump
from compiler.host.process import TIMED_OUT, Finished
from compiler.model.trace import Note, Outcome, Trace
from compiler.prover.plain_runs import confirm, crash_with_own_flags
from compiler.prover.prover import Prover, SaveFile
from compiler.questions import failure, memory, outside_passes
from compiler.questions.hang import HangFinder
from compiler.regressions import MEASURED, TRACED
from compiler.support.errors import (
    LimitExceeded,
    NoEvidence,
    OutOfMemory,
    OutOfTime,
    PassblameError,
)
from compiler.watch.listener import Tracking
from compiler.watch.run import WatchedRun
from compiler.watch.watcher import watch

_TRIES_AFTER_A_KILL = 3
_TRIES_TO_CATCH_A_FLAKE = 8
_SLOWDOWN_BY_DUMPS = 20
MOST_OF_THE_TIME = 0.75


@dataclass
class StageTracer:
    backend: Backend
    tracking: Tracking
    save: SaveFile
    _plain: Finished | None = None  # a run without dumps, if one has been needed

    def trace(self) -> Trace:
        for _ in range(_TRIES_AFTER_A_KILL):
            try:
                return self._confirmed_or_out_of_memory()
            except NoEvidence as error:
                reason = error
        raise NoEvidence(
            f"{reason}, in each of {_TRIES_AFTER_A_KILL} tries. That shows nothing about its "
            "passes. Run it where it has more room, or on a smaller input."
        )

    def _confirmed_or_out_of_memory(self) -> Trace:
        try:
            return self._confirmed()
        except OutOfMemory as error:
            try:
                with contextlib.suppress(PassblameError):
                    if result := self._out_of_memory(error):
                        return result
            finally:
                self.backend.runner.expects_to_run_out = False
            raise

    def _out_of_memory(self, error: OutOfMemory) -> Trace | None:
        started, runner = time.monotonic(), self.backend.runner
        if not memory.runs_out_without_dumps(self.backend):
            return None
        runner.expects_to_run_out = True
        enough = 1 + _SLOWDOWN_BY_DUMPS * (time.monotonic() - started)
        run, result = self._watch(self._dumpings("files"), min(enough, runner.time_for_dumps))
        outcome = memory.blame(self._prover(run), result.outcome if result else None, error.limit)
        if outcome is None:
            return None
        result = replace(result or answer(self._prover(run), outcome), outcome=outcome)
        reason = error.reason if isinstance(error, LimitExceeded) else ""
        result.notes.append(Note("memory-limit", reason))
        return result

    def _confirmed(self) -> Trace:
        backend, options = self.backend, self.tracking.options
        run, result = self._observed()
        if run.finished is None:
            return result
        outcome, flaky, note = result.outcome, False, None
        # With the verifier off, a plain run does not notice the invalid IR that it leaves.
        if self._prover(run).needs_plain_runs(outcome) and not result.note("verifier-off"):
            self.tracking.progress("confirming with a plain run")
            try:
                outcome, flaky, note = confirm(
                    backend, outcome, run.finished, options.plain_runs, self._plain
                )
            except OutOfTime:
                note = None if outcome.failed else Note("no-plain-run")
        may_catch = flaky and not backend.runner.has_large_input
        for _ in range(_TRIES_TO_CATCH_A_FLAKE if may_catch else 0):
            if result.outcome.failed:
                outcome = result.outcome
                break
            result = self._observed()[1]
        if outcome.kind == "ok" and note is None:
            with contextlib.suppress(OutOfTime):
                outcome, note = crash_with_own_flags(backend) or (outcome, None)
        result.outcome, result.flaky = outcome, flaky
        result.notes += [note] if note else []
        if outcome.failed and not outcome.pass_:
            with contextlib.suppress(OutOfTime):
                outside_passes.ask(backend, result)
        if self.tracking.checks and outcome.kind == "ok" and not run.finished.ok:
            result.partial = not run.pipeline or result.reached < len(run.pipeline)
        for kind in MEASURED.values() if outcome.kind == "ok" and not flaky else ():
            with contextlib.suppress(OutOfTime):
                kind.observe(self._prover(run), result)
        return result

    def _observed(self) -> tuple[WatchedRun, Trace]:
        preferred, timeout = self.tracking.options.dumps, self.backend.runner.timeout
        try:
            run, result = self._watch(self._dumpings(preferred), timeout)
        except Outgrown:
            run, result = self._watch(self._dumpings("files"), timeout)
        if result is not None:
            return run, result
        finder = HangFinder(self.backend)
        cheapest = self._dumpings("stream" if preferred == "stream" else "files")
        return (self._hang if finder.stuck else self._slow)(run, finder, cheapest)

    def _hang(
        self, run: WatchedRun, finder: HangFinder, dumpings: list[Dumping]
    ) -> tuple[WatchedRun, Trace]:
        self._plain, result, stuck = TIMED_OUT, None, finder.stuck
        assert stuck is not None
        if not finder.is_at(run.failing, run.pipeline):
            enough = 1 + _SLOWDOWN_BY_DUMPS * finder.seconds_to_get_there
            seconds = min(enough, self.backend.runner.time_for_dumps)
            run, result = self._watch((each for each in dumpings if each.shows_every_pass), seconds)
        if result is None and finder.is_at(run.failing, run.pipeline):
            with contextlib.suppress(LostDumps):
                result = answer(self._prover(run))
        if result is None:
            outcome = replace(describe(TIMED_OUT, ""), pass_=finder.place(run.pipeline))
            result = answer(self._prover(run), replace(outcome, function=stuck.function))
            result.notes.append(Note("hang-beyond-dumps", stuck.inner or stuck.name))
        return run, result

    def _slow(
        self, run: WatchedRun, finder: HangFinder, dumpings: list[Dumping]
    ) -> tuple[WatchedRun, Trace]:
        backend, result = self.backend, None
        self._plain = plain = backend.plain()
        # A driver that cannot run without IR can be timed only by its dumps.
        is_idle = run.failing and run.failing.seconds > backend.runner.timeout * MOST_OF_THE_TIME
        if not plain.timed_out:  # it was the dumps that took the time
            run, result = self._watch(dumpings, backend.runner.time_for_dumps)
        elif is_idle and not finder.is_known:
            result = answer(self._prover(run))
        if result is None:
            result = answer(self._prover(run), describe(plain))
            slow = Note("slow-not-stuck", finder.slowest)
            result.notes.append(slow if plain.timed_out else Note("dumps-too-slow"))
        return run, result

    def _dumpings(self, preferred: str) -> list[Dumping]:
        needs_ir = bool(self.tracking.checks) or self.tracking.options.diffs
        return self.backend.dumpings(preferred, needs_ir)

    def _watch(
        self, dumpings: Iterable[Dumping], timeout: float
    ) -> tuple[WatchedRun, Trace | None]:
        """Run with each kind of dump in turn, until one is complete. A timeout gives no trace."""
        doubt: LostDumps | None = None
        for dumping in dumpings:
            try:
                run = watch(self.backend, dumping, self.tracking, max(timeout, 0.1))
                return run, None if run.timed_out else answer(self._prover(run))
            except LostDumps as error:
                doubt = error
                # Counting passes as they run cures a surplus of dumps, never a lack of them.
                if dumping.label == "stream" and not isinstance(error, UnexpectedDump):
                    break
        backend = self.backend
        raise PassblameError(
            f"the dumps of {backend.runner.compiler.label} are incomplete ({doubt}), so nothing "
            f"can be concluded. {backend.advice_on_lost_dumps}"
        )

    def _prover(self, run: WatchedRun) -> Prover:
        return Prover(run, self.tracking.options, self.save)


def answer(prover: Prover, outcome: Outcome | None = None) -> Trace:
    """Build the `Trace` of a run with dumps. A given `outcome` replaces that run's own."""
    run, tracker = prover.run, prover.run.tracker
    result = Trace(outcome=outcome or failure.outcome_of(prover))
    if tracker is not None:
        result = tracker.timeline.as_trace(result.outcome, tracker.passes)
        result.behind = run.behind
        if tracker.pipeline is None:
            result.numbering = "as-run"
        elif tracker.passes and run.finished and run.finished.ok and tracker.pipeline.is_idle:
            prover.notes.append(Note("no-pass-ran"))
    if tracker is not None or not run.backend.dumps_ir:
        result.dumping = run.dumping.label
    for position, each in enumerate(run.pipeline if prover.options.evidence else (), 1):
        if options := options_in(each):
            result.options[position] = {name: value[1:] for name, value in options.items()}
    for kind in TRACED:
        kind.observe(prover, result)
    result.notes[:0] = [*dict.fromkeys(run.notes), *prover.notes]
    return result
