"""A problem's identity, by which it is followed across revisions and reproducers."""

from collections.abc import Sequence

from msgspec import Struct

from compiler.failure import signature
from compiler.model import Finding, Outcome, Trace
from compiler.verdict import Difference, align, base_position, got_through


class Problem(Struct, frozen=True, kw_only=True):
    """A failure, by its signature; or a finding, by its check and origin."""

    kind: str  # the failure's kind, or the check's name
    pass_name: str | None
    message: str = ""
    is_failure: bool


def problem_of(it: Finding | Outcome) -> Problem:
    if isinstance(it, Finding):
        return Problem(
            kind=it.check, pass_name=it.pass_.name if it.pass_ else None, is_failure=False
        )
    kind, pass_name, message = signature(it)
    return Problem(kind=kind, pass_name=pass_name, message=message, is_failure=True)


def problems_in(trace: Trace) -> list[Problem]:
    """In pipeline order, so the failure is last."""
    found: list[Finding | Outcome] = [*trace.findings]
    found += [trace.outcome] if trace.outcome.failed else []
    return list(dict.fromkeys(map(problem_of, found)))


def find(trace: Trace, problem: Problem) -> Finding | Outcome | None:
    candidates: list[Finding | Outcome] = [*trace.findings, trace.outcome]
    return next((each for each in candidates if problem_of(each) == problem), None)


def shows(trace: Trace, problem: Problem, reference: Trace) -> bool | None:
    """Whether `trace` has the problem that `reference` has. None if it never got that far."""
    if find(trace, problem) is not None:
        return True
    known = find(reference, problem)
    assert known is not None
    if isinstance(known, Outcome) and known.pass_ is None and known.kind != "rejected":
        return None if trace.outcome.failed else False
    own_position = known.pass_.position if known.pass_ else 0
    position = base_position(align(trace.passes, reference.passes), own_position)
    if not got_through(trace, position, known.function):
        return None
    # An earlier origin hides this one, unless the count is seen to rise here all the same.
    if (
        not problem.is_failure
        and position
        and (before := trace.count_at(problem.kind, position - 1))
    ):
        return True if trace.count_at(problem.kind, position) > before else None
    return False


def by_importance(trace: Trace) -> list[Problem]:
    """What reached the failure, then the failure, then the rest: the cause before its effect."""
    failing = trace.outcome.pass_
    reaching = [f for f in trace.findings if failing and f.count_at(failing.position - 1)]
    ordered: list[Finding | Outcome] = [*reversed(reaching)]
    ordered += [trace.outcome] if trace.outcome.failed else []
    return list(dict.fromkeys(map(problem_of, [*ordered, *trace.findings])))


def new_problems(head: Trace, differences: Sequence[Difference]) -> list[Problem]:
    """Those that the base got past without, the most important first."""
    new = {
        problem_of(head.outcome if each.finding is None else head.findings[each.finding])
        for each in differences
        if each.how == "new"
    }
    return [problem for problem in by_importance(head) if problem in new]
