"""Trace a log that somebody else made. It may hold several compiles, one after another."""

import contextlib
import shlex

from compiler import checks
from compiler.backends.flags import AROUND_EVERY_PASS
from compiler.backends.log import Log
from compiler.commands.options import TraceOptions
from compiler.dumps.diagnostics import describe, has_backtrace
from compiler.dumps.events import Dump, Dumping, Listener
from compiler.dumps.own_words import explained
from compiler.dumps.stack import innermost_frames, program_arguments
from compiler.host.process import REPORTED_FAILURE, Finished
from compiler.host.scratch import scratch_folder
from compiler.model.trace import Note, Trace
from compiler.model.unchecked import unchecked_in
from compiler.prover.prover import Prover, SaveFile
from compiler.questions.failure_in_log import crash_in
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress
from compiler.trace.stage import answer
from compiler.trace.unapplied import unapplied_checks
from compiler.watch.listener import RunListener, Tracking
from compiler.watch.tracker.tracker import FoundFirst

_MOST_COMPILES = 200


def trace_log(name: str, options: TraceOptions, save: SaveFile, progress: Progress) -> list[Trace]:
    """Return a trace for each compile in the log."""
    with scratch_folder() as folder:
        log = Log(name, folder)
        tracking = Tracking(checks.select(options.checks, options.settings), options, progress)
        compiles, finished = _Compiles(log, tracking, save), None
        with contextlib.suppress(FoundFirst):
            finished = log.watch(Dumping.LOG, compiles, 0).finished
        if compiles.current.run.record:
            compiles.conclude(finished)
        traces = compiles.traces or [_without_ir(name, str(compiles.current.run.messages.all))]
    for number, each in enumerate(traces, 1):
        each.reproducer = "<stdin>" if name == "-" else name
        each.reproducer += f" (compile {number})" if traces[1:] else ""
        each.unchecked = unchecked_in(each, unapplied_checks(each, options), False)
    return traces


class _Compiles(Listener):
    """Gives each compile in a log a listener of its own."""

    def __init__(self, log: Log, tracking: Tracking, save: SaveFile) -> None:
        self.traces: list[Trace] = []
        self.current = RunListener(log, Dumping.LOG, tracking)
        self._log, self._tracking, self._save = log, tracking, save

    def on_text(self, data: bytes) -> None:
        self.current.on_text(data)

    def on_dump(self, dump: Dump) -> None:
        if (record := self.current.run.record) and record.is_followed_by(dump):
            if len(self.traces) == _MOST_COMPILES:
                raise PassblameError(
                    f"'{self._log.runner.source}' holds over {_MOST_COMPILES} compiles. "
                    "Cut it into smaller logs."
                )
            self.conclude(REPORTED_FAILURE)
            self.current = RunListener(self._log, Dumping.LOG, self._tracking)
        self.current.on_dump(dump)

    def conclude(self, finished: Finished | None) -> None:
        self.current.run.finished = finished
        self.traces.append(answer(Prover(self.current.run, self._tracking.options, self._save)))


def _without_ir(name: str, text: str) -> Trace:
    """Make a trace of a log with no IR, from its stack dump or from the compiler's messages."""
    is_crash = has_backtrace(text) or innermost_frames(text)
    outcome = explained(crash_in(text) if is_crash else describe(REPORTED_FAILURE, text), text)
    if outcome.pass_ or (outcome.kind == "crash" and not is_crash):
        return Trace(outcome=outcome, dumping=Dumping.LOG.label)
    if not is_crash:
        raise PassblameError(
            f"'{name}' holds no IR dump. Make one from the compiler's error stream, with "
            f"{' '.join(AROUND_EVERY_PASS)}."
        )
    command = shlex.quote(program_arguments(text) or "COMMAND")
    note = Note("trace-this", f"passblame trace --command {command}")
    return Trace(outcome=outcome, dumping=Dumping.LOG.label, notes=[note])
