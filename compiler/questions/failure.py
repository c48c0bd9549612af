"""Does the compile fail? The suspect is the pass that failed first, or was running at the end."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.flags import ONE_THREAD
from compiler.backends.opt_tool import OptTool
from compiler.commands import arguments
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.diagnostics import (
    describe,
    first_error,
    is_diagnostic,
    is_from_a_pass,
    is_verifier_error,
    usage_error,
)
from compiler.dumps.nesting import Nesting
from compiler.dumps.own_words import explained
from compiler.host.process import REPORTED_FAILURE, Finished
from compiler.model.signature import normalize, signature
from compiler.model.trace import Note, Outcome, Pass
from compiler.prover.alone import Attempt, NotRun
from compiler.prover.prover import Prover, Suspect
from compiler.prover.rewrites.patterns import rewrite_behind_failure
from compiler.questions.failure_in_log import outcome_in_log
from compiler.support.errors import BadArguments
from compiler.watch.run import FailingPass

_UNKNOWN_PASS = "failing-pass-unknown"


def outcome_of(prover: Prover) -> Outcome:
    run, finished = prover.run, prover.run.finished
    if not run.backend.can_run_again:
        return outcome_in_log(prover)
    if finished is None:
        return Outcome(kind="stopped")
    if run.failing is not None:
        return _in_pass(prover, run.failing, finished)
    if finished.ok:
        return _success(prover, finished)
    if run.tracker is None:
        return _before_any_pass(prover, finished)
    outcome = _between_passes(prover, finished)
    if run.backend.dump_settings is not None:  # a crash can lose the end of a project's dump file
        outcome = explained(outcome, str(run.messages.last))
        run.notes[:] = [it for it in run.notes if not outcome.pass_ or it.code != _UNKNOWN_PASS]
    return outcome


def _success(prover: Prover, finished: Finished) -> Outcome:
    outcome, nesting = describe(finished, str(prover.run.messages.all)), Nesting()
    if outcome.message and prover.run.backend.follow_passes(nesting) and nesting.complained:
        prover.notes.append(Note("error-in-pass", nesting.complained.name))
    return outcome


def _in_pass(prover: Prover, failing: FailingPass, finished: Finished) -> Outcome:
    all_said = str(prover.run.messages.all)

    def described(ending: Finished, words: str) -> Outcome:
        found = describe(REPORTED_FAILURE if failing.reported else ending, words)
        return replace(found, pass_=failing.pass_, function=failing.function, inner=failing.inner)

    outcome = expected = described(finished, failing.words or "")

    def fails_alone(tool: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool:
        nonlocal outcome
        if prover.takes_plain_replay and expected.kind == "crash":
            plain = tool.run_passes(passes, file)
            return signature(described(plain, plain.output)) == signature(expected)
        ending, nesting = tool.follow(passes, file)
        assert ending is not None
        if not nesting.started and not ending.ok:
            raise NotRun(ending)
        run = nesting.failed or nesting.running()
        if run is None or (nesting.failed is not None) != failing.reported:
            return False
        alone = described(ending, run.output)
        if failing.words is not None:
            return signature(alone) == signature(expected)
        # The whole run's words could not be told apart, so these take their place.
        is_same = alone.message == alone.signal or alone.is_runaway
        is_same |= normalize(alone.message) in normalize(all_said)
        if not is_same or (alone.signal, alone.kind) != (expected.signal, expected.kind):
            return False
        outcome = replace(alone, function=run.function, inner=run.inner)
        return failing.function in (None, run.function) or run.inner is not None

    suspect = Suspect(failing.pass_, failing.before, "failure", fails_alone, [ONE_THREAD])
    attempt = prover.run_alone(suspect)
    if failing.reported and _is_verifiers(prover, outcome, attempt):
        outcome = replace(outcome, kind="verifier")
    # Each try of a runaway pass would cost the timeout, or all the memory.
    still_fails = None if outcome.is_runaway else partial(fails_alike, outcome)
    replay = prover.replay(suspect, attempt)
    why = prover.explain(suspect, attempt, partial(rewrite_behind_failure, outcome), still_fails)
    # The log has its lines cut short, and the message has not.
    own_errors = first_error(outcome.log), first_error(failing.words or ""), outcome.message
    if (earlier := first_error(all_said)) and earlier not in own_errors:
        prover.notes.append(Note("unrelated-error", earlier))
    pattern = why.rewrite.name if why.rewrite else None
    outcome = replace(outcome, replay=replay, enablers=why.enablers)
    return replace(outcome, pattern=pattern, rewrite=why.rewrite)


def _is_verifiers(prover: Prover, outcome: Outcome, attempt: Attempt | None) -> bool:
    """Whether a pass's failure is a verifier error, by rerunning it with the verifier off."""

    def goes_away() -> bool | None:
        nesting = Nesting()
        if attempt and attempt.confirmed and prover.tool:
            finished, nesting = prover.tool.follow([attempt.alone], attempt.file, verifies=False)
        else:
            finished = prover.run.backend.follow_passes(nesting, verifies=False)
        if finished is None or (failed := nesting.failed) is None:
            return None if finished is None else True
        is_same_pass = outcome.pass_ and outcome.pass_.name in (failed.name, failed.inner)
        message = normalize(describe(REPORTED_FAILURE, failed.output).message)
        return not is_same_pass or message != normalize(outcome.message)

    return is_verifier_error(outcome.message, goes_away)


def _before_any_pass(prover: Prover, finished: Finished) -> Outcome:
    backend, said = prover.run.backend, str(prover.run.messages.all)
    outcome = describe(finished, said, "rejected")
    if not backend.dumps_ir or backend.dump_settings is not None:
        outcome = explained(outcome, said)
    if outcome.kind != "rejected":
        return outcome
    failure = replace(finished, output=said)
    if complaint := usage_error(said) or backend.complaint_about_arguments(failure):
        raise BadArguments(
            f"{backend.runner.compiler.label} does not accept its arguments: "
            f"{complaint.rstrip('.!')}. Its --help lists the flags and passes that it has."
        )
    # A program with no passes refuses its input only if the `opt` tool beside it does.
    if not backend.dumps_ir:
        tool = prover.tool if is_diagnostic(said) else None
        if tool is None or not _fails_to_read(tool, outcome.message):
            return replace(outcome, kind="stage-failure")
    return outcome


def _fails_to_read(tool: OptTool, message: str) -> bool:
    finished, _ = tool.compile([], ())
    return not finished.ok and normalize(message) in normalize(finished.output)


def _between_passes(prover: Prover, finished: Finished) -> Outcome:
    """Describe a failure that came while no pass was running, and name a pass if one caused it."""
    run, tool, words = prover.run, prover.run.backend.opt_tool, str(prover.run.messages.last)
    # The verifier points at an op. Anything else is the printer's, a wrapper's or a linker's.
    if tool is None or not is_from_a_pass(words):
        return describe(finished, words, "stage-failure")
    outcome = describe(finished, words, "verifier")
    pipeline = run.tracker.pipeline if run.tracker else None
    if outcome.kind != "verifier" or pipeline is None or not (last := pipeline.last_position):
        return outcome
    passes = tool.runnable(pipeline.passes)

    def fails_alike_after(position: int, form: Sequence[str] = ()) -> bool:
        prefix, _ = tool.compile(passes[:position], [ONE_THREAD, *form])
        return not prefix.ok and normalize(outcome.message) in normalize(prefix.output)

    if arguments.turns_verifier_off(tool.args):  # `unreadable` looks for the pass
        return outcome
    start = pipeline.group_start(last)
    if not passes[last - 1].anchors[1:] or fails_alike_after(start - 1):
        return replace(outcome, kind="stage-failure")
    position = next(filter(fails_alike_after, range(start, last + 1)), None)
    # A wrapper's next program can refuse valid IR. Only the verifier's error goes away without it.
    if position is None or fails_alike_after(position, tool.unverified(())):
        return replace(outcome, kind="stage-failure")
    return replace(outcome, pass_=Pass(passes[position - 1].name, position))


def fails_alike(
    outcome: Outcome, tool: OptTool, passes: Sequence[PipelinePass], file: Path
) -> bool:
    finished, nesting = tool.follow(passes, file)
    assert finished is not None
    run = nesting.failed or nesting.running()
    # Which kind of error it is takes another run to tell, and the message all but settles that.
    kind = outcome.kind if outcome.kind in ("verifier", "pass-failure") else "pass-failure"
    ending = REPORTED_FAILURE if nesting.failed else finished
    now = describe(ending, run.output if run else str(nesting.output), kind)
    is_alike = now.kind == outcome.kind and normalize(now.message) == normalize(outcome.message)
    if run is None:  # the module is verified after a group of nested passes, outside any of them
        return is_alike and nesting.started > 0 and (outcome.pass_ is None or kind == "verifier")
    return is_alike and outcome.pass_ is not None and run.name == outcome.pass_.name
