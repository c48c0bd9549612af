"""Observing can change a result, so plain runs have the last word on whether there is a failure."""

from collections.abc import Callable
from typing import NamedTuple

from compiler.backends.backend import Backend
from compiler.dumps.diagnostics import describe
from compiler.host.process import Finished
from compiler.model.trace import Note, Outcome

_RUNS_IN_DOUBT = 6
_SECONDS_FOR_REPEATS = 3


class Confirmation(NamedTuple):
    outcome: Outcome
    flaky: bool
    note: Note | None


def confirm(
    backend: Backend, observed: Outcome, ending: Finished, runs: int, done: Finished | None
) -> Confirmation:
    """Run the compiler without dumps `runs` times, and return the outcome that is to be reported.

    Where a run disagrees with `observed`, more runs tell if chance, threads or the dumps did it.
    `ending` is how the run with dumps ended. `done` is a run without dumps that was already made.
    """
    expected = {_ending(ending), _ending_of(observed)}
    threaded = _repeat(backend.plain, runs, [done] if done else [])
    if {_ending(run) for run in threaded} <= expected:
        return Confirmation(observed, False, None)
    threaded = _repeat(backend.plain, len(threaded) + _RUNS_IN_DOUBT, threaded)
    single = _repeat(lambda: backend.plain(one_thread=True), _RUNS_IN_DOUBT, [])
    everything = [*threaded, *single]
    failures = [run for run in everything if not run.ok]
    if any(len({run.ok for run in group}) > 1 for group in (threaded, single)):
        outcome = observed if observed.failed else describe(failures[0])
        return Confirmation(outcome, True, Note("flaky", f"{len(failures)} of {len(everything)}"))
    if single[0].timed_out and not observed.failed:  # it has been seen to finish
        return Confirmation(describe(single[0]), False, Note("slow-not-stuck"))
    if _ending(single[0]) not in expected:
        code = "only-when-observed" if single[0].ok else "changed-by-observing"
        return Confirmation(describe(single[0]), False, Note(code, observed.message))
    other = describe(next(run for run in threaded if _ending(run) not in expected))
    if observed.failed:
        return Confirmation(observed, False, Note("differs-with-threads", other.message or "ok"))
    return Confirmation(other, False, Note("only-with-threads"))


def crash_with_own_flags(backend: Backend) -> tuple[Outcome, Note] | None:
    """Run with the user's own IR-printing flags, and return the crash if those cause one."""
    if (ran := backend.with_own_diagnostics()) is None or ran[0].signal is None:
        return None
    return describe(ran[0]), Note("only-with-flags", ran[1])


def _repeat(run: Callable[[], Finished], most: int, runs: list[Finished]) -> list[Finished]:
    """Call `run` until `runs` has `most` results or they have taken a few seconds in all."""
    runs = runs or [run()]
    while len(runs) < most and sum(each.seconds for each in runs) < _SECONDS_FOR_REPEATS:
        runs.append(run())
    return runs


def _ending(run: Finished) -> str:
    return _ending_of(describe(run))


def _ending_of(outcome: Outcome) -> str:
    return outcome.kind if outcome.kind in ("ok", "crash", "timeout") else "error"
