"""Does a log show a failure, and in which pass? It has no exit status, so only its text tells."""

import contextlib

from msgspec.structs import replace

from compiler.commands import arguments
from compiler.commands.pipeline import MODULE_OP, PipelinePass
from compiler.commands.shell import calls
from compiler.dumps.diagnostics import (
    describe,
    failed_step_in,
    first_error,
    has_backtrace,
    is_diagnostic,
    is_verifier_error,
    other_programs_error,
    passes_named_in,
    signal_named_in,
)
from compiler.dumps.own_words import explained
from compiler.dumps.stack import innermost_frames, program_arguments
from compiler.host.process import REPORTED_FAILURE
from compiler.model.trace import Note, Outcome, Pass
from compiler.prover.prover import Prover
from compiler.support.errors import PassblameError
from compiler.watch.tracker.dump_record import DumpRecord
from compiler.watch.tracker.positions import LastPass
from compiler.watch.tracker.tracker import FoundFirst, Tracker


def outcome_in_log(prover: Prover) -> Outcome:
    """Work out from a log's text how the compile ended, and add notes on what the log lacks."""
    run, record, outcome = prover.run, prover.run.record, Outcome(kind="stopped")
    assert record is not None
    with contextlib.suppress(FoundFirst):
        outcome = _outcome(record, prover) if run.finished else outcome
    is_inferred = outcome.pass_ is not None and record.messages.at_failure is None
    run.notes += record.withdraw_unproven_origins(is_inferred)
    if run.backend.runner.source.is_dir() and not record.tracker.positions.has_before:
        run.notes.append(Note("tree-hides-crash"))
    if record.may_be_overwritten:
        run.notes.append(Note("may-be-overwritten", record.may_be_overwritten))
    run.notes += record.notes(is_log=True)
    return outcome


def _outcome(record: DumpRecord, prover: Prover) -> Outcome:
    tracker, messages, notes = record.tracker, record.messages, prover.run.notes
    words = messages.at_failure or str(messages.last)
    outcome, signal = describe(REPORTED_FAILURE, words), signal_named_in(words)
    suspect = None
    if messages.at_failure is not None:
        # The printer falls back on generic form for IR that does not verify, or crashes.
        is_invalid = record.failed_in_generic_form if record.has_custom_form else None
        is_verifiers = is_verifier_error(outcome.message, lambda: is_invalid)
        outcome = replace(outcome, kind="verifier" if is_verifiers else "pass-failure")
    elif outcome.kind == "crash" or signal or has_backtrace(words):
        outcome, command = crash_in(words), program_arguments(words)
        if command and not record.cut_off and (found := _pass_after_last_dump(tracker, command)):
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
    elif not passes_named_in(words) and not (tracker.last_pass and tracker.positions.is_paired):
        # A compiler may print an error and succeed, and a CI log has other programs' errors too.
        notes.append(Note("error-after-dumps", outcome.message))
        record.close(has_failed=False)
        return Outcome(kind="stopped", message=outcome.message)
    last = record.close(has_failed=True, suspect=suspect)
    if last is None:
        outcome = explained(outcome, words)
        notes += (
            [] if outcome.pass_ else [Note("failing-pass-unknown", "".join(tracker.passes[-1:]))]
        )
        return outcome
    before = tracker.timeline.checkpoint(last.pass_.position, last.unit)
    replay = prover.save_ir(before.file, last.pass_)
    outcome = replace(outcome, pass_=last.pass_, function=last.function, inner=last.inner)
    return replace(outcome, replay=replay)


def crash_in(words: str) -> Outcome:
    outcome, signal = describe(REPORTED_FAILURE, words), signal_named_in(words)
    message = outcome.message if outcome.kind == "crash" else first_error(words) or signal
    frames = innermost_frames(words)
    return replace(outcome, kind="crash", message=message or "", signal=signal, frames=frames)


def _pass_after_last_dump(tracker: Tracker, command: str) -> tuple[LastPass, list[str]] | None:
    """Infer from a command line which pass crashed after the last dump. Also list all passes."""
    args, pipeline = _pipeline_of(command)
    names = [each.name for each in pipeline]
    latest = tracker.positions.latest
    done = len(tracker.passes)
    # A named pipeline, or a pass that runs others, shows as a difference here.
    has_all = arguments.dumps_after_every_pass(args) and names[:done] == tracker.passes
    if latest is None or tracker.positions.has_before or not has_all:
        return None
    position = latest.ran + 1
    if latest.parent is not None:
        siblings = latest.parent.latest.by_name.get(latest.key[0], ())
        are_all_there = tracker.locator.has_module and all(it.ran == latest.ran for it in siblings)
        # A pass's flag does not say what it runs on. If the next one is the module's, the crash
        # is that of an earlier pass on the next function.
        anchors = {each.anchors for each in pipeline[position - 2 : position]}
        is_nested_alike = len(anchors) == 1 and anchors != {(MODULE_OP,)}
        goes_on = is_nested_alike or any(it.ran >= position for it in siblings)
        if not are_all_there and not (goes_on and arguments.runs_on_one_thread(args)):
            return None
    if position > len(names):
        return None
    return LastPass(tracker.timeline.root, Pass(names[position - 1], position), None, False), names


def _pipeline_of(command: str) -> tuple[list[str], list[PipelinePass]]:
    with contextlib.suppress(PassblameError):
        for call in calls(command):
            args = call.words[1:]
            flags = {it.name for it in arguments.flags(args) if arguments.may_be_pass(it.name)}
            flags = set() if flags & arguments.PIPELINE_FLAGS else flags
            typed = arguments.typed_passes(args, flags)
            return args, [each._replace(anchors=each.anchors or (MODULE_OP,)) for each in typed]
    return [], []
