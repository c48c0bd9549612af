"""A pass brings in what a check forbids, or raises its count."""

import contextlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from compiler import checks
from compiler.backends.opt_tool import OptTool
from compiler.checks.base import Check
from compiler.commands.pipeline import PipelinePass
from compiler.model.alignment import Alignment
from compiler.model.comparison import Difference, Result
from compiler.model.problem import Occurrence, Problem, problem_of
from compiler.model.trace import Finding, Pass, Trace
from compiler.prover.alone import NotRun
from compiler.prover.prover import Prover
from compiler.questions import violation
from compiler.questions.violation import count_after, ends_with_violation
from compiler.regressions.kind import Kind, Match, Runs, Trial


class ViolationTrial(Trial):
    target: Finding

    def shows(self, passes: Sequence[PipelinePass], file: Path) -> bool | None:
        if len(passes) > 1:  # only a trace tells which of them brings it in
            return None
        # What a pass made must not become something that the input has.
        is_in_input = self._check.count_in(file.read_bytes().decode("latin-1")) > 0
        has_origin = is_in_input == (self.target.origin == "input")
        return has_origin and ends_with_violation(self._check, self.tool, passes, file)

    def is_absent(self, good: OptTool, passes: Sequence[PipelinePass], file: Path) -> bool | None:
        with contextlib.suppress(NotRun):
            return count_after(self._check, good, passes, file) == 0
        return None

    @cached_property
    def _check(self) -> Check:
        return checks.select([self.target.check], self.options.settings)[0]


class Violation(Kind):
    name = "check"
    trial = ViolationTrial

    def owns(self, problem: Problem) -> bool:
        return True  # a project can give a check any name, so this kind is asked last

    def observe(self, prover: Prover, trace: Trace) -> None:
        violation.ask(prover, trace)

    def detect(self, result: Result, runs: Runs) -> Result:
        assert result.base and result.head
        found = _findings(Alignment(result.base, result.head))
        return replace(result, differences=[*result.differences, *found])

    def match(self, known: Occurrence, runs: Runs) -> Match:
        trace, observed = runs.trace(), known.observed
        assert isinstance(observed, Finding)
        sides = Alignment(trace, known.reference)
        own = sides.base_finding(known.reference.index_of(observed) or 0)
        if known.problem.is_rise:
            return _match_rise(known, sides, own, observed)
        if own is not None:
            return Match(True, Occurrence(problem_of(own), trace, trace.index_of(own)))
        position = sides.base_position(observed.first_seen)
        # An earlier origin hides a later one, but a remark hides no problem.
        is_hidden = position and any(
            each.count_at(position - 1)
            for each in trace.findings
            if each.check == observed.check and (observed.is_remark or not each.is_remark)
        )
        is_free = sides.base_got_through(observed.first_seen, observed.function) and not is_hidden
        return Match(False if is_free else None)


def _match_rise(
    rise: Occurrence, sides: Alignment, own: Finding | None, observed: Finding
) -> Match:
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
    return Match(True, Occurrence(problem, trace, trace.index_of(own), position, rise.at_least))


def _findings(sides: Alignment) -> list[Difference]:
    differences = []
    for index, new in enumerate(sides.head.findings):
        old = sides.base_finding(index)
        if old is None:
            how = sides.newness(new.first_seen, new.function)
            found = Difference(how=how, check=new.check, finding=index)
        else:
            found = _compare_counts(sides, old, new, index)
        differences.append(replace(found, is_remark=new.is_remark))
        if old and index in sides.same_findings and _outlives_its_failure(sides, old):
            differences.append(Difference(how="masking", check=new.check, finding=index))
    return differences + [
        Difference(how="gone", check=old.check, finding=index, is_remark=old.is_remark)
        for index, old in enumerate(sides.base.findings)
        if index not in sides.same_findings.values()
    ]


def _outlives_its_failure(sides: Alignment, old: Finding) -> bool:
    """Whether a finding that both compilers have may be what made only the base fail."""
    failure = sides.base.outcome
    if sides.is_same_failure or failure.compiles or not old.reaches(failure):
        return False
    # To cope with what the input holds, or with duplicates that did no harm, is a true fix.
    return not old.is_remark or (old.pass_ is not None and old is sides.base.leading_finding)


def _compare_counts(sides: Alignment, old: Finding, new: Finding, index: int) -> Difference:
    """Find the first pass after which a finding's count is higher on the head, or else lower."""
    counts = sides.counts(old, new)
    higher = [each for each in counts if each.head > each.base]
    lower = [each for each in counts if each.head < each.base]
    if not higher and not lower:
        return Difference(how="kept", check=new.check, finding=index)
    position, base_count, head_count = (higher or lower)[0]
    return Difference(
        how="higher" if higher else "lower",
        check=new.check,
        finding=index,
        pass_=Pass(sides.head.passes[position - 1], position) if position else None,
        base_count=base_count,
        head_count=head_count,
    )
