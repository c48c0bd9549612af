"""Trace a log that somebody else made. Nothing can be run again: claim only what it shows."""

import contextlib
from pathlib import Path

from msgspec.structs import replace

from compiler import checks
from compiler.dumps.header import Dump
from compiler.dumps.sources import read_log
from compiler.errors import PassblameError
from compiler.failure import (
    describe,
    first_error,
    has_backtrace,
    is_diagnostic,
    is_illegal_op_message,
    is_verifiers_message,
    other_programs_error,
    pass_named_in,
    signal_named_in,
)
from compiler.host.process import REPORTED_FAILURE
from compiler.host.scratch import scratch_folder
from compiler.model import Note, Outcome, Trace
from compiler.progress import Progress
from compiler.trace.as_run.chronicle import Chronicle
from compiler.trace.as_run.transcript import Transcript
from compiler.trace.observer import FoundFirst
from compiler.trace.options import TraceOptions
from compiler.trace.replay import Keep, keep_ir, sparing

_MOST_COMPILES = 200


def trace_log(name: str, options: TraceOptions, keep: Keep, progress: Progress) -> list[Trace]:
    """A trace for each compile in the log."""
    selected = checks.select(options.checks, options.settings)
    traces: list[Trace] = []
    with scratch_folder() as folder:

        def begin() -> Transcript:
            return Transcript(Chronicle(selected, folder, options.diffs), is_live=False)

        transcript, is_whole = begin(), False

        def on_dump(dump: Dump) -> None:
            nonlocal transcript
            if transcript.is_followed_by(dump):
                if len(traces) == _MOST_COMPILES:
                    raise PassblameError(
                        f"'{name}' holds over {_MOST_COMPILES} compiles. Cut it into smaller logs."
                    )
                traces.append(_concluded(transcript, name, keep, is_whole=True))
                transcript = begin()
            transcript.on_dump(dump)
            progress(f"dump {transcript.dumps}: {dump.pass_name}")
            if options.first and transcript.chronicle.timeline.findings:
                raise FoundFirst

        with contextlib.suppress(FoundFirst):
            read_log(name, on_dump, lambda text: transcript.on_log_text(text))
            is_whole = True
        if not transcript.dumps:
            raise PassblameError(
                f"'{name}' holds no IR dump. Make one from the compiler's error stream, with "
                "--mlir-print-ir-before-all --mlir-print-ir-after-all."
            )
        traces.append(_concluded(transcript, name, keep, is_whole))
    for number, each in enumerate(traces if traces[1:] else (), 1):
        each.reproducer += f" (compile {number})"
    return traces


def _concluded(transcript: Transcript, name: str, keep: Keep, is_whole: bool) -> Trace:
    chronicle, notes = transcript.chronicle, list[Note]()
    keep = sparing(keep, notes)
    outcome = _outcome(transcript, keep, notes) if is_whole else Outcome(kind="stopped")
    result = chronicle.timeline.as_trace(outcome, chronicle.passes)
    for finding in result.findings:
        if outcome.kind == "stopped" and (not is_whole or finding.at_end):
            finding.at_end = None
        checkpoint = chronicle.timeline.checkpoints.get((finding.check, finding.first_seen))
        if finding.pass_ and checkpoint:
            finding.replay = keep_ir(checkpoint.file, finding.pass_, keep)
    if Path(name).is_dir() and not chronicle.runs.has_before:
        notes.append(Note("tree-hides-crash"))
    if transcript.may_be_overwritten:
        notes.append(Note("may-be-overwritten", transcript.may_be_overwritten))
    result.notes = [*notes, *transcript.notes(), *result.notes]
    result.numbering, result.way = "as-run", "log"
    result.reproducer = "<stdin>" if name == "-" else name
    return result


def _outcome(transcript: Transcript, keep: Keep, notes: list[Note]) -> Outcome:
    chronicle = transcript.chronicle
    words = transcript.words_at_failure or str(transcript.last_words)
    outcome, signal = describe(REPORTED_FAILURE, words), signal_named_in(words)
    suspect = None
    if transcript.words_at_failure is not None:
        # The printer falls back on generic form for IR that does not verify, or crashes.
        is_invalid = transcript.failed_in_generic_form and transcript.has_custom_form
        is_invalid |= not transcript.has_custom_form and is_verifiers_message(outcome.message)
        is_invalid &= not is_illegal_op_message(outcome.message)
        outcome = replace(outcome, kind="verifier" if is_invalid else "pass-failure")
    elif outcome.kind == "crash" or signal or has_backtrace(words):
        message = outcome.message if outcome.kind == "crash" else first_error(words) or signal
        outcome = replace(outcome, kind="crash", message=message or "", signal=signal)
    elif transcript.complaint:
        suspect, said = transcript.complaint
        outcome = describe(REPORTED_FAILURE, str(said))
        if is_verifiers_message(outcome.message):
            outcome = replace(outcome, kind="verifier")
        notes.append(Note("failure-inferred", suspect.pass_.name))
    elif not is_diagnostic(words) and (message := other_programs_error(words)):
        transcript.close(has_failed=False)
        return Outcome(kind="stage-failure", message=message)
    elif first_error(words) is None:
        return _without_failure(transcript, notes)
    elif not pass_named_in(words) and not (chronicle.ending and chronicle.runs.is_paired):
        # A compiler may print an error and succeed, and a CI log has other programs' errors too.
        notes.append(Note("error-after-dumps", outcome.message))
        transcript.close(has_failed=False)
        return Outcome(kind="stopped")
    ending = transcript.close(has_failed=True, suspect=suspect)
    if ending is None:
        notes.append(Note("failing-pass-unknown", "".join(chronicle.passes[-1:])))
        return outcome
    checkpoint = chronicle.timeline.checkpoint(ending.pass_.position, ending.unit)
    replay = keep_ir(checkpoint.file, ending.pass_, keep)
    return replace(
        outcome, pass_=ending.pass_, function=ending.function, inner=ending.inner, replay=replay
    )


def _without_failure(transcript: Transcript, notes: list[Note]) -> Outcome:
    running = transcript.chronicle.ending if transcript.chronicle.runs.is_paired else None
    transcript.close(has_failed=False)
    if running:
        notes.append(Note("ends-in-pass", running.pass_.name))
    is_cut = any(note.code in ("cut-off", "skipped-regions") for note in transcript.notes())
    # With no dump of the module, nothing at all is left of an op whose files were written over.
    is_cut |= bool(transcript.may_be_overwritten) and not transcript.chronicle.subjects.has_module
    return Outcome(kind="stopped" if running or is_cut else "ok")
