"""A problem, and whether a trace has it. It is followed so across revisions and reproducers."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from compiler.model.alignment import Alignment
from compiler.model.signature import signature
from compiler.model.trace import Finding, Outcome, Pass, Trace
from compiler.model.verdict import Difference


class Problem(Struct, frozen=True, kw_only=True):
    """A problem's name: a failure's signature, or a finding's check and origin."""

    kind: str  # the failure's kind, or the check's name
    pass_name: str | None
    message: str = ""
    is_failure: bool
    is_rise: bool = False  # the finding is old; its count is higher from `pass_name` on


class Sighting(Struct, frozen=True):
    """A problem in a run that has it. The run's pipeline says which pass a name stands for."""

    problem: Problem
    reference: Trace
    finding: int | None = None  # an index into its findings; by default, the first of that name
    position: int = 0  # for a rise: the problem is a count of `at_least` after this pass
    at_least: int = 0

    @property
    def observed(self) -> Finding | Outcome:
        if self.finding is not None:
            return self.reference.findings[self.finding]
        found = find(self.reference, self.problem)
        assert found is not None
        return found

    @property
    def pass_(self) -> Pass | None:
        if self.problem.is_rise:
            return Pass(self.problem.pass_name, self.position) if self.problem.pass_name else None
        return self.observed.pass_


class Match(NamedTuple):
    is_present: bool | None  # None if the run never got far enough to tell
    own: Sighting | None = None  # the problem in that run, whose pass may have another name


def match(problem: Sighting, trace: Trace) -> Match:
    """Whether `trace` has the problem, by the alignment that a comparison's verdict rests on."""
    sides, observed = Alignment(trace, problem.reference), problem.observed
    if isinstance(observed, Outcome):
        if sides.is_same_failure:
            return Match(True, Sighting(problem_of(trace.outcome), trace))
        position = observed.pass_.position if observed.pass_ else 0
        if observed.kind == "wrong-result":
            return Match(False if sides.base_ran_right_through(position) else None)
        if observed.pass_ is None and observed.kind != "rejected":
            return Match(None if trace.outcome.failed and not trace.outcome.compiles else False)
        return Match(False if sides.base_got_through(position, observed.function) else None)
    own = sides.base_finding(problem.reference.index_of(observed) or 0)
    if problem.problem.is_rise:
        return _match_rise(problem, sides, own, observed)
    if own is not None:
        return Match(True, Sighting(problem_of(own), trace, trace.index_of(own)))
    position = sides.base_position(observed.first_seen)
    # An earlier origin hides a later one, but a remark hides no problem.
    is_hidden = position and any(
        each.count_at(position - 1)
        for each in trace.findings
        if each.check == observed.check and (observed.is_remark or not each.is_remark)
    )
    is_free = sides.base_got_through(observed.first_seen, observed.function) and not is_hidden
    return Match(False if is_free else None)


def _match_rise(rise: Sighting, sides: Alignment, own: Finding | None, observed: Finding) -> Match:
    trace = sides.base
    position = min(sides.base_position(rise.position), trace.reached)
    counts = sides.counts(own, observed) if own else []
    there = [each.base for each in counts if each.position == rise.position]
    if not there and not sides.base_got_through(rise.position, None):
        return Match(None)
    if min(there, default=trace.count_at(observed.check, position)) < rise.at_least:
        return Match(False)
    if own is None or own.count_at(position) < rise.at_least:
        return Match(True)
    problem = replace(rise.problem, pass_name=trace.passes[position - 1] if position else None)
    return Match(True, Sighting(problem, trace, trace.index_of(own), position, rise.at_least))


def problem_of(it: Finding | Outcome) -> Problem:
    if isinstance(it, Finding):
        return Problem(
            kind=it.check, pass_name=it.pass_.name if it.pass_ else None, is_failure=False
        )
    kind, pass_name, message = signature(it)
    return Problem(kind=kind, pass_name=pass_name, message=message, is_failure=True)


def problems_in(trace: Trace) -> list[Problem]:
    """In pipeline order, so the failure is last."""
    found: list[Finding | Outcome] = [each for each in trace.findings if not each.is_remark]
    found += [trace.outcome] if trace.outcome.failed else []
    return list(dict.fromkeys(map(problem_of, found)))


def find(trace: Trace, problem: Problem) -> Finding | Outcome | None:
    """By name, which holds within one compiler. Between two, ask `match`."""
    candidates: list[Finding | Outcome] = [*trace.findings, trace.outcome]
    return next((each for each in candidates if problem_of(each) == problem), None)


def may_be(problem: Problem, other: Problem, trace: Trace) -> bool:
    """Whether a problem that is known only by name can be `other`, which `trace` has."""
    is_renamed = problem.pass_name and other.pass_name and problem.pass_name not in trace.passes
    return (replace(problem, pass_name=other.pass_name) if is_renamed else problem) == other


def sightings_in(trace: Trace, with_remarks: bool = False) -> list[Sighting]:
    """The most telling first."""
    found = trace.ranked if with_remarks else trace.problems
    return [Sighting(problem_of(each), trace, trace.index_of(each)) for each in found]


def by_importance(trace: Trace) -> list[Problem]:
    return list(dict.fromkeys(each.problem for each in sightings_in(trace)))


def rises(
    head: Trace, differences: Sequence[Difference], fully: bool = True, with_remarks: bool = False
) -> list[Sighting]:
    """The counts that rose. A run has one at the head's count; unless `fully`, at any rise."""
    return [
        Sighting(
            Problem(
                kind=each.check,
                pass_name=each.pass_.name if each.pass_ else None,
                is_failure=False,
                is_rise=True,
            ),
            head,
            each.finding,
            each.pass_.position if each.pass_ else 0,
            (each.head_count or 0) if fully else (each.base_count or 0) + 1,
        )
        for each in differences
        if each.how == "higher" and each.check and (with_remarks or not each.is_remark)
    ]


def new_sightings(head: Trace, differences: Sequence[Difference]) -> list[Sighting]:
    """Those that the base got past without, the most important first."""
    new = {each.finding for each in differences if each.how == "new"}
    return [each for each in sightings_in(head) if each.finding in new]


def new_problems(head: Trace, differences: Sequence[Difference]) -> list[Problem]:
    """All that makes the head worse, the most important first."""
    worse = [*new_sightings(head, differences), *rises(head, differences)]
    return list(dict.fromkeys(each.problem for each in worse))
