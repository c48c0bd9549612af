"""A bisection from start to finish: the ends, the search, into merges, and the confirmation."""

from functools import partial
from typing import Literal

from msgspec.structs import replace

from compiler.host.history import Changes
from compiler.host.revision import Revision
from compiler.model import Trace
from compiler.problem import find
from compiler.search import Conclusion
from compiler.verdict import judge
from workers.flows.bisect.ends import NoTarget, Target, compare_ends, step_back
from workers.flows.bisect.model import BisectReport, BisectSpec, Commits, Culprit, ProbeRecord
from workers.flows.bisect.narrow import budget_left, narrow, sample, verdict_of
from workers.flows.bisect.prober import NoHistory, Point, Prober
from workers.flows.compare import Result
from workers.flows.observations import Observations, gather
from workers.flows.sides import Side
from workers.steps import ChangesStep, Refused

_RUNS_TO_CHECK_A_REVERT = 30


def bisect(spec: BisectSpec, seen: Observations) -> BisectReport:
    prober = Prober(spec, seen)
    try:
        line, found = _find_ends(prober)
    except NoHistory as error:
        refusal = ProbeRecord(revision="", silence="refused", detail=str(error))
        return BisectReport(status="no-ends", history=[refusal])
    report = (
        _unanswered(prober, found) if isinstance(found, NoTarget) else _search(prober, found, line)
    )
    return replace(
        report,
        reproducer=found.reproducer.name,
        is_commits=isinstance(spec.line, Commits),
        old=line[0].name,
        new=line[-1].name,
        probes=len(prober.records),
        history=list(prober.records.values()),
    )


def _find_ends(prober: Prober) -> tuple[list[Point], Target | NoTarget]:
    commits = prober.spec.line
    if not isinstance(commits, Commits):
        line = prober.tools()
        found = compare_ends(prober, line[0], line[-1])
        # A release may be too old, or too new, to have the pass. The next one in may do.
        while isinstance(found, NoTarget) and found.status == "no-ends" and line[2:]:
            line = line[1:] if prober.record(line[0]).silence else line[:-1]
            found = compare_ends(prober, line[0], line[-1])
        return line, found
    if commits.old is not None:
        line = prober.line(commits.old, commits.new.sha)
    else:
        line = prober.line(None, commits.new.sha)
        if len(line) < 2:
            raise NoHistory("the new end is the first commit, so there is nothing before it.")
        names = [point.name for point in line[:-1]]
        first = names.index(commits.try_first) if commits.try_first in names else None
        index, found = step_back(prober, line, first)
        return line[index:], found
    return line, compare_ends(prober, line[0], line[-1])


def _unanswered(prober: Prober, found: NoTarget) -> BisectReport:
    failed = next((build for build in prober.builds.values() if build.error), None)
    change = _compared(found.reproducer.name, found.old, found.new)
    return BisectReport(status=found.status, change=change, failed_build=failed)


def _search(prober: Prober, target: Target, line: list[Point]) -> BisectReport:
    ends = [line[0], line[-1]]
    conclusion = narrow(prober, target, line, budget_left(prober, ends))
    known = find(target.reference, target.problem)
    report = BisectReport(
        status="both" if conclusion.status == "both" else "not-reproducible",
        direction=target.direction,
        problem=target.problem,
        pass_=known.pass_ if known else None,
        rate=round(conclusion.rate, 2),
    )
    if conclusion.status in ("both", "rare"):
        return report

    confidence, merge = conclusion.confidence, None
    while conclusion.status == "found" and (
        inner := _descend(prober, target, line, conclusion, ends)
    ):
        merge = merge or line[conclusion.candidates[0]]
        line, conclusion = inner
        confidence *= conclusion.confidence
    candidates = [line[index] for index in conclusion.candidates]
    before, after = line[conclusion.candidates[0] - 1], candidates[-1]
    assert conclusion.status in ("found", "range", "unsure")
    report = replace(
        report,
        status=conclusion.status,
        candidates=[point.name for point in candidates],
        parent=before.name,
        confidence=round(confidence, 4),
        is_budget_spent=conclusion.status == "unsure" and budget_left(prober, ends) < 1,
    )
    if conclusion.status == "unsure":
        return report
    report = _with_traces(prober, target, report, before, after)
    if conclusion.status == "range":
        return report
    return _with_commit(
        prober, target, replace(report, culprit=after.name), before, after, merge, ends[1]
    )


def _descend(
    prober: Prober, target: Target, line: list[Point], found: Conclusion, ends: list[Point]
) -> tuple[list[Point], Conclusion] | None:
    """If the culprit is a merge, search the branch that it merged. None leaves it the blame."""
    before, merge = line[found.candidates[0] - 1], line[found.candidates[0]]
    for parent in merge.commit.parents if merge.commit else ():
        if parent == before.name:
            continue
        try:
            branch = prober.line(before.name, parent, (*merge.order[:-1], merge.order[-1] - 1))
        except NoHistory:
            continue
        if len(branch) > 1:
            inner = narrow(prober, target, branch, budget_left(prober, ends))
            if inner.candidates:
                prober.record(merge).probability = 0
                return branch, inner
    return None


def _with_traces(
    prober: Prober, target: Target, report: BisectReport, before: Point, after: Point
) -> BisectReport:
    """The whole story on each side of the boundary."""
    batch, options = prober.new_batch(), prober.spec.options
    attempts = range(batch, batch + 1)
    calls = [
        partial(prober.run, point, target.reproducer, options, attempts)
        for point in (before, after)
    ]
    traces = [each if isinstance(each, Trace) else None for [each] in gather(calls)]
    bad = traces[target.direction == "cause"]
    known = bad and find(bad, target.problem)
    if not known:  # a flaky problem may stay away this time
        return report
    return replace(report, change=_compared(target.reproducer.name, *traces), pass_=known.pass_)


def _with_commit(
    prober: Prober,
    target: Target,
    report: BisectReport,
    before: Point,
    culprit: Point,
    merge: Point | None,
    new: Point,
) -> BisectReport:
    source, wants_revert = culprit.side.source, prober.spec.verify_revert
    if not isinstance(source, Revision) or culprit.commit is None:
        return report
    pass_name = target.problem.pass_name
    step = ChangesStep(source.repository, before.name, culprit.name, pass_name, wants_revert)
    [changes] = prober.seen.need([step], Changes)
    changes = Changes([], []) if isinstance(changes, Refused) else changes
    number = culprit.commit.pull_request or (merge and merge.commit and merge.commit.pull_request)
    commit = Culprit(
        subject=culprit.commit.subject,
        pull_request=number or None,
        merged_by=merge.name if merge else None,
        files=changes.files,
        relevant_files=changes.relevant,
    )
    revert = _try_revert(prober, target, new, changes.patch, report.rate) if wants_revert else None
    return replace(report, commit=commit, revert=revert)


def _try_revert(
    prober: Prober, target: Target, new: Point, patch: bytes, rate: float
) -> Literal["undoes", "does-not-undo", "unknown"]:
    """Whether the new end behaves as the old one once the culprit is taken out of it."""
    if not patch:
        return "unknown"
    assert isinstance(new.side.source, Revision)
    point = Point(Side("reverted", replace(new.side.source, revert=patch)))
    [build] = prober.build([point])
    del prober.records[point.name]
    runs = 3 if rate > 0.95 else _RUNS_TO_CHECK_A_REVERT
    results = [] if build.error else sample(prober, target, point, runs, prober.new_batch())
    verdicts = {verdict_of(target, each) for each in results} - {None}
    if not verdicts:
        return "unknown"
    return "undoes" if (True in verdicts) == (target.direction == "fix") else "does-not-undo"


def _compared(name: str, old: Trace | None, new: Trace | None) -> Result | None:
    if old is None or new is None:
        return None
    verdict, differences = judge(old, new)
    return Result(reproducer=name, verdict=verdict, base=old, head=new, differences=differences)
