"""A problem's identity, by which it is followed across revisions and reproducers."""

from msgspec import Struct

from compiler.failure import signature
from compiler.model import Finding, Outcome, Trace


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
