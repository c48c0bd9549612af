"""Whether some passes, on some input, show a given problem: in one run, with no trace."""

from collections.abc import Sequence
from pathlib import Path

from compiler.checks.base import Check
from compiler.failure import describe, normalize, usage_error
from compiler.host.process import REPORTED_FAILURE, Finished
from compiler.model import Outcome
from compiler.pipeline import Leaf
from compiler.trace.session import OBSERVED, Session, read_ir


class NotRun(Exception):
    """The passes did not start, or did not end, so the run says nothing about them."""

    def __init__(self, finished: Finished, output: str) -> None:
        super().__init__(usage_error(output) or describe(finished, output).message or "no message")


def count_after(session: Session, check: Check, leaves: Sequence[Leaf], file: Path) -> int:
    finished, output = session.compile_to_file(leaves, OBSERVED, file)
    text = read_ir(output)
    if not finished.ok:
        raise NotRun(finished, finished.output)
    return check.count_in(text)


def ends_with_violation(session: Session, check: Check, leaves: Sequence[Leaf], file: Path) -> bool:
    try:
        return count_after(session, check, leaves, file) > 0
    except NotRun:
        return False


def fails_alike(session: Session, outcome: Outcome, leaves: Sequence[Leaf], file: Path) -> bool:
    finished, nesting = session.follow_headers(
        session.with_pipeline(session.quiet_args, leaves), file
    )
    run = nesting.failed or nesting.running()
    # Which kind of error it is takes another run to tell, and the message all but settles that.
    kind = outcome.kind if outcome.kind in ("verifier", "pass-failure") else "pass-failure"
    ending = REPORTED_FAILURE if nesting.failed else finished
    now = describe(ending, run.output if run else str(nesting.output), kind)
    is_alike = now.kind == outcome.kind and normalize(now.message) == normalize(outcome.message)
    if run is None:  # the module is verified after a stretch of nested passes, outside any of them
        return is_alike and nesting.started > 0 and (outcome.pass_ is None or kind == "verifier")
    return is_alike and outcome.pass_ is not None and run.name == outcome.pass_.name
