"""Name a problem, so that it can be followed across revisions and reproducers."""

from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from compiler.model.signature import signature
from compiler.model.trace import Finding, Outcome, Pass, Trace


class Problem(Struct, frozen=True, kw_only=True):
    """A problem's name: a failure's signature, or a finding's check and origin."""

    kind: str  # the failure's kind, or the check's name
    pass_name: str | None
    message: str = ""
    is_failure: bool
    is_rise: bool = False  # the finding is old; its count is higher from `pass_name` on


class Measured(Struct, frozen=True):
    """A regression that shows only when two compilers are measured against each other."""

    problem: Problem
    pass_: Pass | None = field(default=None, name="pass")  # of the head
    amounts: dict[str, float | str] = {}  # what its kind needs to word it and to know it again


def measured(kind: str, guilty: Pass | None, amounts: Mapping[str, float | str]) -> Measured:
    problem = Problem(kind=kind, pass_name=guilty.name if guilty else None, is_failure=False)
    return Measured(problem, guilty, dict(amounts))


class Occurrence(Struct, frozen=True):
    """A problem together with a trace that has it, whose pipeline says which pass is meant."""

    problem: Problem
    reference: Trace
    finding: int | None = None  # an index into its findings; by default, the first of that name
    position: int = 0  # for a rise: the problem is a count of `at_least` after this pass
    at_least: int = 0
    measured: Measured | None = None

    @property
    def observed(self) -> Finding | Outcome:
        if self.finding is not None:
            return self.reference.findings[self.finding]
        found = find(self.reference, self.problem)
        assert found is not None
        return found

    @property
    def pass_(self) -> Pass | None:
        if self.measured:
            return self.measured.pass_
        if self.problem.is_rise:
            return Pass(self.problem.pass_name, self.position) if self.problem.pass_name else None
        return self.observed.pass_


def problem_of(it: Finding | Outcome | Measured) -> Problem:
    if isinstance(it, Measured):
        return it.problem
    if isinstance(it, Finding):
        pass_name = it.pass_.name if it.pass_ else None
        return Problem(kind=it.check, pass_name=pass_name, is_failure=False)
    kind, pass_name, message = signature(it)
    return Problem(kind=kind, pass_name=pass_name, message=message, is_failure=True)


def problems_in(trace: Trace) -> list[Problem]:
    """List a trace's problems in pipeline order, so that the failure is last."""
    found: list[Finding | Outcome] = [each for each in trace.findings if not each.is_remark]
    found += [trace.outcome] if trace.outcome.failed else []
    return list(dict.fromkeys(map(problem_of, found)))


def find(trace: Trace, problem: Problem) -> Finding | Outcome | None:
    """Return the trace's finding or failure with exactly this kind, pass and message, if any."""
    candidates: list[Finding | Outcome] = [*trace.findings, trace.outcome]
    return next((each for each in candidates if problem_of(each) == problem), None)


def may_be(problem: Problem, other: Problem, trace: Trace) -> bool:
    """Whether `problem` equals `other` from `trace`, allowing for a pass that was renamed."""
    is_renamed = problem.pass_name and other.pass_name and problem.pass_name not in trace.passes
    return (replace(problem, pass_name=other.pass_name) if is_renamed else problem) == other


def occurrences_in(trace: Trace, with_remarks: bool = False) -> list[Occurrence]:
    """List a trace's failure and findings as `Occurrence`s, the most important first."""
    found = trace.ranked if with_remarks else trace.problems
    return [Occurrence(problem_of(each), trace, trace.index_of(each)) for each in found]


def by_importance(trace: Trace) -> list[Problem]:
    return list(dict.fromkeys(each.problem for each in occurrences_in(trace)))
