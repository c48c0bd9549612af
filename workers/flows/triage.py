"""From a bug report to all its answers: the pass, the commit, and a test."""

import shlex

from msgspec import Struct
from msgspec.structs import replace

from compiler.build.revision import Revision
from compiler.commands.reproducer import Reproducer
from compiler.model.problem import Problem, problem_of
from compiler.model.trace import Trace
from workers.flows.bisect.flow import bisect
from workers.flows.bisect.model import BisectReport, BisectSpec, Commits
from workers.flows.observations import Observations
from workers.flows.reduce import ReduceReport, ReduceSpec, reduce
from workers.flows.sides import Side
from workers.flows.trace import TraceSpec, trace_all
from workers.flows.trace_report import TraceReport


class TriageSpec(Struct, frozen=True, kw_only=True, tag="triage"):
    search: BisectSpec  # its new end is the default branch
    seconds: float  # for the reduction
    wants_failure: bool = False  # the report is of a failure, which no finding reproduces


class TriageReport(Struct, frozen=True, kw_only=True, tag="triage", tag_field="command"):
    schema: int = 1
    trace: TraceReport
    problem: Problem | None = None  # that the default branch has
    bisection: BisectReport | None = None
    reduction: ReduceReport | None = None
    commands: list[str] = []  # the arguments that were tried
    same_as: int | None = None  # an open issue with that problem; whoever knows issues fills it in

    @property
    def met_only_old_syntax(self) -> bool:
        """Whether the "fix" that was found is only where the compiler began to parse the input."""
        found = self.bisection
        is_fix = found is not None and found.direction == "fix"
        return bool(is_fix and found and found.problem and found.problem.kind == "rejected")

    @property
    def exit_status(self) -> int:
        return self.trace.exit_status


def triage(spec: TriageSpec, observed: Observations) -> TriageReport:
    search, line = spec.search, spec.search.line
    assert isinstance(line, Commits)
    tip = _side(line.new, line.new.sha)
    asked = TraceSpec(side=tip, reproducers=search.reproducers, options=search.options)
    traced = trace_all(asked, observed)
    if not traced.traces:
        return TriageReport(trace=traced)
    lead = traced.ranked[0]
    problem = None if spec.wants_failure and not lead.outcome.failed else _problem_in(lead)
    if problem:
        own = [each for each in search.reproducers if each.name == lead.reproducer]
        search = replace(search, reproducers=own, problem=problem)
    if problem is None or problem.is_failure:  # findings would only distract from a failure
        search = replace(search, options=replace(search.options, checks=()))
    found = bisect(search, observed)
    ran = {each.reproducer for each in traced.traces}
    commands = [shlex.join(each.args or ()) for each in asked.reproducers if each.name in ran]
    commands = list(dict.fromkeys(commands))
    report = TriageReport(trace=traced, problem=problem, bisection=found, commands=commands)
    ends = [found.parent, found.candidates[-1]] if found.parent and found.candidates else []
    if problem:
        sides = [tip, *(_side(line.new, sha) for sha in ends[:1] if found.direction == "cause")]
    elif found.direction == "fix" and ends and not report.met_only_old_syntax:
        sides = [_side(line.new, ends[0]), tip]
    else:
        return report
    reproducer = min(search.reproducers, key=lambda each: each.name != found.reproducer)
    reduced = _reduced(replace(spec, search=search), sides, reproducer, observed)
    return replace(report, reduction=reduced)


def _problem_in(trace: Trace) -> Problem | None:
    """Return the trace's main problem. A rejected input or a harmless finding does not count."""
    if trace.outcome.failed:
        return None if trace.outcome.kind == "rejected" else problem_of(trace.outcome)
    lead = trace.leading_finding
    return problem_of(lead) if lead and not lead.is_remark else None


def _reduced(
    spec: TriageSpec, sides: list[Side], reproducer: Reproducer, observed: Observations
) -> ReduceReport:
    """Reduce a reproducer to a LIT test. If none passes on the good compiler, try without it."""
    asked = ReduceSpec(
        sides=sides,
        reproducers=[reproducer],
        options=spec.search.options,
        seconds=spec.seconds,
        wants_test=True,
        may_swap=False,
    )
    report = reduce(asked, observed)
    if report.text or not sides[1:]:
        return report
    return reduce(replace(asked, sides=sides[:1]), observed)


def _side(tip: Revision, sha: str) -> Side:
    return Side(sha[:10], replace(tip, sha=sha))
