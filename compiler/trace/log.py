"""Trace a log that somebody else made. Nothing can be run again: claim only what it shows."""

import contextlib
import shlex
from pathlib import Path

from msgspec.structs import replace

from compiler import checks
from compiler.backends.flags import AROUND_EVERY_PASS
from compiler.backends.log import read_log
from compiler.dumps.diagnostics import (
    describe,
    failed_step_in,
    first_error,
    has_backtrace,
    is_diagnostic,
    is_verifier_error,
    other_programs_error,
    pass_named_in,
    signal_named_in,
)
from compiler.dumps.events import Dump, Dumping
from compiler.dumps.stack import program_arguments, telling_frames
from compiler.host.process import REPORTED_FAILURE
from compiler.host.scratch import scratch_folder
from compiler.model.trace import Note, Outcome, Trace
from compiler.model.unchecked import unchecked_in
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress
from compiler.trace.next_pass import pass_after_last_dump
from compiler.trace.options import TraceOptions
from compiler.trace.saved_ir import SaveFile, save_ir
from compiler.trace.tracker.dump_record import DumpRecord
from compiler.trace.tracker.messages import Messages
from compiler.trace.tracker.tracker import FoundFirst, Tracker
from compiler.trace.unapplied import unapplied_checks

_LOG = Dumping("log")
_MOST_COMPILES = 200


def trace_log(name: str, options: TraceOptions, save: SaveFile, progress: Progress) -> list[Trace]:
    """A trace for each compile in the log."""
    selected = checks.select(options.checks, options.settings)
    traces: list[Trace] = []
    with scratch_folder() as folder:

        def begin() -> DumpRecord:
            tracker = Tracker(
                selected, folder, _LOG, keeps_diffs=options.diffs, first_only=options.first
            )
            return DumpRecord(tracker, Messages(), command="")

        record, is_whole = begin(), False

        def on_dump(dump: Dump) -> None:
            nonlocal record
            if record.is_followed_by(dump):
                if len(traces) == _MOST_COMPILES:
                    raise PassblameError(
                        f"'{name}' holds over {_MOST_COMPILES} compiles. Cut it into smaller logs."
                    )
                traces.append(_concluded(record, name, save, is_whole=True))
                record = begin()
            record.on_dump(dump)
            progress(f"dump {record.dumps}: {dump.pass_name}")

        with contextlib.suppress(FoundFirst):
            read_log(name, on_dump, lambda data: record.on_text(data))
            is_whole = True
        if not record.dumps and (crash := _of_stack_dump(name, str(record.messages.all))):
            return [crash]
        if not record.dumps:
            raise PassblameError(
                f"'{name}' holds no IR dump. Make one from the compiler's error stream, with "
                f"{' '.join(AROUND_EVERY_PASS)}."
            )
        traces.append(_concluded(record, name, save, is_whole))
    for each in traces:
        each.unchecked = unchecked_in(each, unapplied_checks(each, options), False)
    for number, each in enumerate(traces if traces[1:] else (), 1):
        each.reproducer += f" (compile {number})"
    return traces


def _of_stack_dump(name: str, text: str) -> Trace | None:
    """With no dumps there is no pass to name, but there is a command to trace."""
    if not has_backtrace(text) and not telling_frames(text):
        return None
    command = program_arguments(text)
    note = Note("trace-this", f"passblame trace --command {shlex.quote(command or 'COMMAND')}")
    return Trace(outcome=_crash(text), reproducer=_called(name), way=_LOG.name, notes=[note])


def _crash(words: str) -> Outcome:
    outcome, signal = describe(REPORTED_FAILURE, words), signal_named_in(words)
    message = outcome.message if outcome.kind == "crash" else first_error(words) or signal
    frames = telling_frames(words)
    return replace(outcome, kind="crash", message=message or "", signal=signal, frames=frames)


def _called(name: str) -> str:
    return "<stdin>" if name == "-" else name


def _concluded(record: DumpRecord, name: str, save: SaveFile, is_whole: bool) -> Trace:
    tracker, notes = record.tracker, list[Note]()
    outcome = Outcome(kind="stopped")
    with contextlib.suppress(FoundFirst):
        outcome = _outcome(record, save, notes) if is_whole else outcome
    is_inferred = outcome.pass_ is not None and record.messages.at_failure is None
    notes += record.withdraw_unproven_origins(is_inferred)
    result = tracker.timeline.as_trace(outcome, tracker.passes)
    for finding in result.findings:
        if outcome.kind == "stopped" and (not is_whole or finding.at_end):
            finding.at_end = None
        before = tracker.timeline.checkpoints.get((finding.check, finding.first_seen))
        if finding.pass_ and before:
            finding.replay = save_ir(before.file, finding.pass_, save, notes)
    if Path(name).is_dir() and not tracker.positions.has_before:
        notes.append(Note("tree-hides-crash"))
    if record.may_be_overwritten:
        notes.append(Note("may-be-overwritten", record.may_be_overwritten))
    result.notes = [*notes, *record.notes(is_log=True), *result.notes]
    result.numbering, result.way = "as-run", _LOG.name
    result.reproducer = _called(name)
    return result


def _outcome(record: DumpRecord, save: SaveFile, notes: list[Note]) -> Outcome:
    tracker, messages = record.tracker, record.messages
    words = messages.at_failure or str(messages.last)
    outcome, signal = describe(REPORTED_FAILURE, words), signal_named_in(words)
    suspect = None
    if messages.at_failure is not None:
        # The printer falls back on generic form for IR that does not verify, or crashes.
        is_invalid = record.failed_in_generic_form if record.has_custom_form else None
        is_verifiers = is_verifier_error(outcome.message, lambda: is_invalid)
        outcome = replace(outcome, kind="verifier" if is_verifiers else "pass-failure")
    elif outcome.kind == "crash" or signal or has_backtrace(words):
        outcome, command = _crash(words), program_arguments(words)
        if command and not record.cut_off and (found := pass_after_last_dump(tracker, command)):
            suspect, tracker.passes[:] = found
            notes.append(Note("pass-from-arguments"))
    elif record.complaint:
        suspect, said = record.complaint
        outcome = describe(REPORTED_FAILURE, str(said))
        if is_verifier_error(outcome.message, lambda: None):
            outcome = replace(outcome, kind="verifier")
        if not record.is_of_chosen_passes:
            notes.append(Note("failure-inferred", suspect.pass_.name))
    elif not is_diagnostic(words) and (message := other_programs_error(words)):
        record.close(has_failed=False)
        return Outcome(kind="stage-failure", message=message)
    elif first_error(words) is None:
        running = tracker.last_pass if tracker.positions.is_paired else None
        record.close(has_failed=False)
        notes += [Note("ends-in-pass", running.pass_.name)] if running else []
        if step := failed_step_in(words):
            notes.append(Note("error-after-dumps", step))
        return Outcome(kind="stopped" if running or step or record.is_incomplete else "ok")
    elif not pass_named_in(words) and not (tracker.last_pass and tracker.positions.is_paired):
        # A compiler may print an error and succeed, and a CI log has other programs' errors too.
        notes.append(Note("error-after-dumps", outcome.message))
        record.close(has_failed=False)
        return Outcome(kind="stopped", message=outcome.message)
    last = record.close(has_failed=True, suspect=suspect)
    if last is None:
        notes.append(Note("failing-pass-unknown", "".join(tracker.passes[-1:])))
        return outcome
    before = tracker.timeline.checkpoint(last.pass_.position, last.unit)
    replay = save_ir(before.file, last.pass_, save, notes)
    return replace(
        outcome, pass_=last.pass_, function=last.function, inner=last.inner, replay=replay
    )
