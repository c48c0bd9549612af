"""Is a check violated? The suspect is the pass after which its count left zero."""

from functools import partial

from compiler.backends.flags import READABLE
from compiler.checks.base import Check
from compiler.model.trace import Finding, Trace
from compiler.trace.patterns import rewrite_behind_finding
from compiler.trace.replay import count_after, ends_with_violation
from compiler.trace.tracker.timeline import Checkpoint
from compiler.trace.verify import Suspect, Verifier


def ask(verifier: Verifier, result: Trace) -> None:
    run = verifier.run
    if run.tracker is None:
        return
    timeline = run.tracker.timeline
    if run.finished is None and (first := timeline.first_problem):
        result.findings = [each for each in result.findings if each.first_seen <= first.first_seen]
    checks = {check.name: check for check in timeline.checks}
    for finding in result.findings:
        if run.finished is None or (finding.at_end and run.timed_out and not result.outcome.pass_):
            finding.at_end = None
        before = timeline.checkpoints.get((finding.check, finding.first_seen))
        if before is not None:
            _prove(verifier, finding, checks[finding.check], before)


def _prove(verifier: Verifier, finding: Finding, check: Check, before: Checkpoint) -> None:
    if finding.pass_ is None:
        return
    suspect = Suspect(
        finding.pass_, before, False, lambda *run: count_after(check, *run) > 0, READABLE
    )
    attempt = verifier.run_alone(suspect)
    finding.replay = verifier.replay(suspect, attempt)
    finding.rewrite, finding.enablers = verifier.explain(
        suspect,
        attempt,
        partial(rewrite_behind_finding, check, finding.function),
        partial(ends_with_violation, check),
    )
    finding.pattern = finding.rewrite.name if finding.rewrite else None
