"""One level below the pass: the rewrite at fault, from an unmodified release build."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from compiler.backends.flags import FOR_CHECKS, ONE_THREAD
from compiler.backends.opt_tool import OptTool
from compiler.backends.runner import read_ir
from compiler.checks.base import Check
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.diagnostics import describe
from compiler.ir.scanner import Ir, Op, identify
from compiler.model.signature import normalize
from compiler.model.trace import Outcome, Rewrite
from compiler.prover.rewrites.action_log import attempt_that_crashed, nth_attempt
from compiler.prover.rewrites.conversion import DRIVERS_CAST, pattern_that_made
from compiler.prover.rewrites.fold import fold_at_fault
from compiler.prover.rewrites.search import Case, Shows, find_onset
from compiler.prover.rewrites.transform_script import transform_at_fault

_MOST_ATTEMPTS = 1 << 24
_INVALID_OP = re.compile(r"note: see current operation: (.*)")


def rewrite_behind_finding(
    check: Check, function: str | None, tool: OptTool, pass_: PipelinePass, file: Path
) -> Rewrite:
    """Find the pattern, fold or transform op in a pass that first violates the check."""

    def offending(text: str, ignored: str = "") -> list[Op]:
        marks = [(key, op) for key, op in check.marks(Ir(text)) if op.name != ignored]
        tally = Counter(key for key, _ in marks)
        found = (op for key, op in marks if check.offends(key, tally))
        return [op for op in found if function in (None, op.function)]

    def shows(one: PipelinePass, flags: Sequence[str], source: Path) -> Shows:
        finished, output = tool.compile([one], [*FOR_CHECKS, *flags], source)
        text = read_ir(output)
        return bool(offending(text)) if finished.ok else None

    def offenders() -> list[str]:
        text = tool.ir_after([pass_], FOR_CHECKS, file) or ""
        return [op.text for op in offending(text, ignored=DRIVERS_CAST)]

    case = Case(tool, pass_, file, shows)
    return _or_another_kind(case, _first_bad_attempt(case, offenders))


def rewrite_behind_failure(
    outcome: Outcome, tool: OptTool, pass_: PipelinePass, file: Path
) -> Rewrite:
    message = normalize(outcome.message)

    def shows(one: PipelinePass, flags: Sequence[str], source: Path) -> Shows:
        finished, output = tool.compile([one], [ONE_THREAD, *flags], source)
        output.unlink()
        if finished.ok:
            return False
        now = describe(finished)
        if outcome.kind == "crash":
            return (now.kind == "crash" and normalize(now.message) == message) or None
        return any(message in normalize(line) for line in finished.output.splitlines()) or None

    def offenders() -> list[str]:
        finished, output = tool.compile([pass_], FOR_CHECKS, file)
        output.unlink()
        invalid = _INVALID_OP.findall(finished.output)[:1]
        return [op for op in invalid if identify(op)[0] != DRIVERS_CAST]

    case = Case(tool, pass_, file, shows)
    if outcome.kind == "crash":
        found = _behind_crash(case)
    elif outcome.kind == "verifier":
        found = _first_bad_attempt(case, offenders)
    elif outcome.kind == "pass-failure":
        found = Rewrite(absent="not-one-rewrite")
    else:  # each try of a hang would cost the timeout
        return Rewrite(absent="not-one-rewrite")
    return _or_another_kind(case, found)


def _or_another_kind(case: Case, pattern: Rewrite) -> Rewrite:
    """Return `pattern` if it names one. Otherwise look for a transform op or a fold at fault."""
    if pattern.name:
        return pattern
    if transform := transform_at_fault(case):
        return transform
    return (fold_at_fault(case) if pattern.absent == "no-pattern" else None) or pattern


def _behind_crash(case: Case) -> Rewrite:
    if not case.tool.can_log_rewrites:
        return Rewrite(absent="no-flags")
    found, no_patterns = attempt_that_crashed(case), case.tool.only_rewrites(0)
    is_outside = found.absent == "no-pattern"
    # It needs a pattern, which either left bad IR or gave sound IR to a faulty fold.
    if is_outside and no_patterns and case.shows(case.pass_, no_patterns, case.file) is False:
        return Rewrite(absent="not-one-rewrite")
    return found


def _first_bad_attempt(case: Case, offenders: Callable[[], list[str]]) -> Rewrite:
    tool = case.tool
    if not tool.can_log_rewrites or not tool.only_rewrites(0):
        return Rewrite(absent="no-flags")

    def after(count: int) -> Shows:
        return case.shows(case.pass_, tool.only_rewrites(count) or (), case.file)

    onset = find_onset(after, _MOST_ATTEMPTS)
    if onset is None:
        return Rewrite(absent="not-one-rewrite")
    if onset.steps == 0:
        return Rewrite(absent="no-pattern")
    if onset.is_sharp:
        return nth_attempt(case, onset.steps)
    # A conversion fails unless it runs to its end, so its last pattern would always seem guilty.
    return pattern_that_made(case, offenders()) or Rewrite(absent="conversion")
