"""Is a check violated? The suspect is the pass after which its count left zero."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from compiler.backends.flags import FOR_CHECKS, READABLE
from compiler.backends.opt_tool import OptTool
from compiler.backends.runner import read_ir
from compiler.checks.base import Check
from compiler.commands.pipeline import PipelinePass
from compiler.model.trace import Finding, Trace
from compiler.prover.alone import NotRun
from compiler.prover.prover import Prover, Suspect
from compiler.prover.rewrites.patterns import rewrite_behind_finding
from compiler.watch.tracker.timeline import Checkpoint


def ask(prover: Prover, result: Trace) -> None:
    run = prover.run
    if run.tracker is None:
        return
    timeline = run.tracker.timeline
    if run.finished is None and (first := timeline.first_problem):
        result.findings = [each for each in result.findings if each.first_seen <= first.first_seen]
    outcome = result.outcome
    is_end_unseen = outcome.kind == "stopped" or (run.timed_out and not outcome.pass_)
    checks = {check.name: check for check in timeline.checks}
    for finding in result.findings:
        if run.finished is None or (finding.at_end and is_end_unseen):
            finding.at_end = None
        before = timeline.checkpoints.get((finding.check, finding.first_seen))
        if before is not None:
            _prove(prover, finding, checks[finding.check], before)


def _prove(prover: Prover, finding: Finding, check: Check, before: Checkpoint) -> None:
    if finding.pass_ is None:
        return
    suspect = Suspect(
        finding.pass_, before, "count", lambda *run: count_after(check, *run) > 0, READABLE
    )
    attempt = prover.run_alone(suspect)
    finding.replay = prover.replay(suspect, attempt)
    find_rewrite = partial(rewrite_behind_finding, check, finding.function)
    why = prover.explain(suspect, attempt, find_rewrite, partial(ends_with_violation, check))
    finding.rewrite, finding.enablers = why
    finding.pattern = finding.rewrite.name if finding.rewrite else None


def count_after(check: Check, tool: OptTool, passes: Sequence[PipelinePass], file: Path) -> int:
    finished, output = tool.compile(passes, FOR_CHECKS, file)
    text = read_ir(output)
    if not finished.ok:
        raise NotRun(finished)
    return check.count_in(text)


def ends_with_violation(
    check: Check, tool: OptTool, passes: Sequence[PipelinePass], file: Path
) -> bool:
    try:
        return count_after(check, tool, passes, file) > 0
    except NotRun:
        return False
