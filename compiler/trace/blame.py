"""From an observed run that failed, to the kind of failure and the pass at fault."""

import contextlib
import os
from pathlib import Path

from msgspec.structs import replace

from compiler import arguments
from compiler.dumps.header import LostDumps
from compiler.errors import OutOfTime, PassblameError
from compiler.failure import (
    describe,
    first_error,
    is_illegal_op_message,
    is_verifiers_message,
    normalize,
    signature,
    usage_error,
)
from compiler.host.process import REPORTED_FAILURE, Finished
from compiler.model import Kind, Note, Outcome, Pass, Rewrite
from compiler.pipeline import Leaf
from compiler.trace.observer import Observer, Stop
from compiler.trace.patterns import rewrite_behind_failure
from compiler.trace.replay import Attempt, Keep, Replayer
from compiler.trace.session import ONE_THREAD, Session
from compiler.trace.symptom import NotRun, fails_alike


def blame(seen: Observer, replayer: Replayer, keep: Keep | None, notes: list[Note]) -> Outcome:
    finished, stop, session = seen.finished, seen.stop, seen.session
    assert finished is not None
    if finished.ok and stop is None:
        outcome = describe(finished, seen.output)
        if outcome.message and not session.driver:
            complained = session.follow_headers(session.quiet_args, session.source)[1].complained
            notes += [Note("error-in-pass", complained.name)] if complained else []
        return outcome
    if stop is None:
        if seen.timeline is None:
            return _before_any_pass(session, finished, seen.output)
        return _between_passes(seen, finished, replayer)
    outcome = _in_pass(stop, REPORTED_FAILURE if stop.reported else finished, stop.output or "")
    attempt = None
    if keep is not None or stop.output is None or seen.is_tentative:
        outcome, attempt = _replay(seen, stop, outcome, replayer)
    if stop.reported and _is_verifier_error(session, stop, outcome, attempt):
        outcome = replace(outcome, kind="verifier")
    if keep is not None and attempt is not None:
        outcome = replace(outcome, replay=replayer.publish(attempt, stop.pass_, keep, [ONE_THREAD]))
    if attempt is not None and session.explains:
        with contextlib.suppress(OutOfTime):
            outcome = _explained(outcome, attempt, replayer)
    if (earlier := first_error(seen.output)) and earlier != first_error(outcome.log):
        notes.append(Note("unrelated-error", earlier))
    return outcome


def _explained(outcome: Outcome, attempt: Attempt, replayer: Replayer) -> Outcome:
    session, leaf, guilty = replayer.session, attempt.leaf, outcome.pass_
    if leaf is None or guilty is None or not attempt.confirmed:
        return replace(outcome, rewrite=Rewrite(absent="no-replay"))
    rewrite = rewrite_behind_failure(session, outcome, leaf, attempt.file)
    # Each try of a hang would cost the timeout.
    needs = (
        None
        if outcome.kind == "timeout"
        else replayer.enablers(
            guilty, lambda leaves: fails_alike(session, outcome, [*leaves, leaf], session.source)
        )
    )
    return replace(outcome, pattern=rewrite.name, rewrite=rewrite, enablers=needs)


def _in_pass(stop: Stop, ending: Finished, output: str) -> Outcome:
    outcome = describe(ending, output)
    return replace(outcome, pass_=stop.pass_, function=stop.function, inner=stop.inner)


def _replay(
    seen: Observer, stop: Stop, expected: Outcome, replayer: Replayer
) -> tuple[Outcome, Attempt]:
    """Run the pass alone. Where dumps went to files, that is also what tells its own words."""
    session, outcome = seen.session, expected

    def shows_failure(leaf: Leaf, file: Path) -> bool:
        nonlocal outcome
        args = session.with_pipeline(session.quiet_args, [leaf])
        if seen.is_tentative and session.is_large and expected.kind == "crash":
            plain = session.run(args, file)
            return signature(_in_pass(stop, plain, plain.output)) == signature(expected)
        finished, nesting = session.follow_headers(args, file)
        run = nesting.failed or nesting.running()
        if not nesting.started and not finished.ok:
            raise NotRun(finished, finished.output)
        if run is None or (nesting.failed is not None) != stop.reported:
            return False
        alone = _in_pass(stop, REPORTED_FAILURE if stop.reported else finished, run.output)
        if stop.output is not None:
            return signature(alone) == signature(expected)
        is_same = alone.message == alone.signal or alone.kind == "timeout"
        is_same |= normalize(alone.message) in normalize(seen.output)
        if not is_same or (alone.signal, alone.kind) != (expected.signal, expected.kind):
            return False
        outcome = replace(alone, function=run.function, inner=run.inner)
        return stop.function in (None, run.function) or run.inner is not None

    attempt = replayer.attempt(stop.pass_, stop.checkpoint, shows_failure)
    if (stop.output is None or seen.is_tentative) and not attempt.confirmed:
        raise LostDumps("the blamed pass does not fail alone")
    return outcome, attempt


def _is_verifier_error(
    session: Session, stop: Stop, outcome: Outcome, attempt: Attempt | None
) -> bool:
    """Both kinds of failure have the same header. Only the verifier's goes away without it."""
    if is_illegal_op_message(outcome.message):
        return False
    switch = next((flag for flag in ("verify-each", "verify") if session.supports(flag)), None)
    if switch is None or session.driver:
        return is_verifiers_message(outcome.message)
    args = arguments.without(session.quiet_args, lambda name: name == switch)
    args.append(f"--{switch}=false")
    if attempt is not None and attempt.confirmed and attempt.leaf is not None:
        args = session.with_pipeline(args, [attempt.leaf])
        _, nesting = session.follow_headers(args, attempt.file)
        failed = nesting.failed
        return failed is None or (failed.function not in (None, outcome.function))
    if stop.ordinal is None:
        unverified = session.run([*args, ONE_THREAD])
        return normalize(first_error(unverified.output) or "") != normalize(outcome.message)
    _, nesting = session.follow_headers(args, session.source)
    return nesting.failed is None or nesting.failed.ordinal != stop.ordinal


def _before_any_pass(session: Session, finished: Finished, output: str) -> Outcome:
    outcome = describe(finished, output, "rejected")
    if outcome.kind != "rejected":
        return outcome
    complaint = usage_error(output)
    if complaint is None and not first_error(output) and not session.driver:
        on_nothing = session.run(session.quiet_args, Path(os.devnull))
        # Then it has not even looked at the input.
        is_same = describe(on_nothing, on_nothing.output).message == outcome.message
        complaint = (outcome.message or None) if is_same else None
    if complaint is None and session.takes_pipelines:
        alone, _ = session.compile_to_file([], ())
        if not alone.ok:
            return describe(alone, alone.output, "rejected")
        # The input is sound, so it is the pipeline that cannot be run.
        complaint = outcome.message
    if complaint is not None:
        raise PassblameError(
            f"{session.compiler.label} does not accept its arguments: {complaint.rstrip('.')}. "
            "Its --help lists the flags and passes that it has."
        )
    return outcome


def _between_passes(seen: Observer, finished: Finished, replayer: Replayer) -> Outcome:
    """No pass was running. The module is verified only when a stretch of nested passes ends."""
    session = seen.session
    kind: Kind = "verifier" if session.takes_pipelines else "pass-failure"
    outcome = describe(finished, seen.output_since_last_pass, kind)
    if outcome.kind != "verifier" or seen.schedule is None or not seen.last_position:
        return outcome
    for position in range(seen.schedule.group_start(seen.last_position), seen.last_position + 1):
        prefix, _ = session.compile_to_file(replayer.prefix(position), [ONE_THREAD])
        if not prefix.ok and normalize(outcome.message) in normalize(prefix.output):
            return replace(outcome, pass_=Pass(seen.passes[position - 1], position))
    return outcome
