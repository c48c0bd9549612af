"""A bisection from start to finish: the ends, the search, into merges, and the confirmation."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from msgspec.structs import replace

from compiler.build.revision import Revision
from compiler.host.history import Changes
from compiler.regressions import follow_of
from workers.flows.bisect.boundary import Boundary, last_boundary
from workers.flows.bisect.ends import compare_ends, past_old_failures, step_back
from workers.flows.bisect.every import every_change
from workers.flows.bisect.inside import look_inside
from workers.flows.bisect.model import (
    BisectReport,
    BisectSpec,
    Commits,
    Culprit,
    ProbeRecord,
    Releases,
)
from workers.flows.bisect.narrow import budget_left, sample
from workers.flows.bisect.prober import NoHistory, Point, Prober
from workers.flows.bisect.target import NoTarget, Target
from workers.flows.observations import Observations, Pending
from workers.flows.sides import Side
from workers.steps import ChangesStep, Refused

_RUNS_TO_CHECK_A_REVERT = 30
_MOST_UNTESTED = 50


def bisect(spec: BisectSpec, observed: Observations) -> BisectReport:
    if spec.every:
        report = _bisect(prober := Prober(spec, observed), every_change)
    else:
        report, prober = _confirmed(partial(Prober, spec, observed))
    named = (build.repository for build in prober.builds.values() if build.repository)
    report = replace(
        report,
        is_commits=isinstance(spec.line, Commits),
        is_releases=isinstance(spec.line, Releases),
        repository=next(named, None),
    )
    if isinstance(spec.line, Commits) and spec.line.descend:
        return replace(report, inside=look_inside(report, prober, _confirmed))
    return report


def _confirmed(new_prober: Callable[..., Prober]) -> tuple[BisectReport, Prober]:
    report, prober = _on_clean_builds(new_prober)
    if report.status == "unconfirmed":
        report = replace(report, candidates=[], parent=None, confidence=0)
    return report, prober


def _on_clean_builds(new_prober: Callable[..., Prober]) -> tuple[BisectReport, Prober]:
    """Bisect with quick incremental builds, and confirm the answer with builds from scratch."""
    first = new_prober()
    report = _bisect(first)
    with _reporting_progress(first):
        if not first.stale(deciding := _deciding_revisions(first, report)):
            return report, first
    # Other bytes may be only a time stamp. If so, the same search gives the same answer.
    second = new_prober(warm=first.builds.keys() - deciding)
    again = _bisect(second)
    if set(_deciding_revisions(second, again)) <= set(deciding):
        return again, second
    first.stale(list(first.builds))  # replaces them in the cache, and the last search reuses them
    last = new_prober(warm=())
    return replace(_bisect(last), had_stale_builds=True), last


def _deciding_revisions(prober: Prober, report: BisectReport) -> list[str]:
    """List the revisions that a bisection's answer depends on, which need builds from scratch."""
    if report.parent is None:
        return prober.deciding_ends
    names = report.candidates[-1:] if report.status == "unsure" else report.candidates
    # A merge is blamed on the word of its branch's tip.
    commit = prober.points[report.culprit].commit if report.culprit else None
    names = [report.parent, *names, *(commit.parents if commit else ())]
    # A stale build can feign an earlier arrival, or hide a revert.
    names += [*report.undone, *sorted(prober.suspected_reverts), *prober.deciding_ends]
    return [name for name in dict.fromkeys(names) if name in prober.builds]


def _bisect(prober: Prober, search: Callable[[Prober], BisectReport] | None = None) -> BisectReport:
    with _reporting_progress(prober):
        try:
            return (search or _from_end_to_end)(prober)
        except NoHistory as error:
            refusal = ProbeRecord(revision="", no_answer="refused", detail=str(error))
            return BisectReport(status="no-ends", history=[refusal])


@contextlib.contextmanager
def _reporting_progress(prober: Prober) -> Iterator[None]:
    try:
        yield
    except Pending as pending:
        raise Pending(pending.steps, prober.so_far()) from None


def _from_end_to_end(prober: Prober) -> BisectReport:
    spec = prober.spec
    line, found = _find_ends(prober)
    report = (
        _search(prober, found, line) if isinstance(found, Target) else _unanswered(prober, found)
    )
    if not (isinstance(found, Target) and found.is_first_choice and report.candidates):
        ends = (each.name for each in (line[0], line[-1]))
        prober.deciding_ends = [name for name in ends if name in prober.builds]
    return replace(
        report,
        reproducer=found.reproducer.name,
        old=line[0].name,
        new=line[-1].name,
        probes=len(prober.records),
        history=prober.history(),
        follow=spec.follow or (follow_of(found.problem) if isinstance(found, Target) else None),
        is_shallow=line[0].name == prober.cut_at,
    )


def _find_ends(prober: Prober) -> tuple[list[Point], Target | NoTarget]:
    commits = prober.spec.line
    if not isinstance(commits, Commits):
        line = prober.tools()
        if isinstance(commits, Releases) and not commits.has_old_end:
            index, found = step_back(prober, line, None)
            return line[index:], found
        found = compare_ends(prober, line[0], line[-1])
        # A release may be too old, or too new, to have the pass. The next one in may do.
        while isinstance(found, NoTarget) and found.status == "no-ends" and line[2:]:
            line = line[1:] if prober.record(line[0]).no_answer else line[:-1]
            found = compare_ends(prober, line[0], line[-1])
        return past_old_failures(prober, line, found)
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
    return BisectReport(status=found.status, change=found.compared, failed_build=failed)


def _search(prober: Prober, target: Target, line: list[Point]) -> BisectReport:
    ends = [line[0], line[-1]]
    found = last_boundary(prober, target, line, ends)
    conclusion, candidates = found.conclusion, found.candidates
    report = BisectReport(
        status="both" if conclusion.status == "both" else "not-reproducible",
        direction=target.direction,
        problem=target.problem,
        pass_=target.known.pass_,
        rate=round(conclusion.rate, 2),
    )
    if conclusion.status in ("both", "rare"):
        return report

    before, after = found.line[conclusion.candidates[0] - 1], candidates[-1]
    assert conclusion.status in ("found", "range", "unsure")
    report = replace(
        report,
        status=conclusion.status,
        candidates=[point.name for point in candidates],
        parent=before.name,
        confidence=round(found.confidence, 4),
        is_budget_spent=conclusion.status == "unsure" and budget_left(prober, ends) < 1,
        untested=_untested(prober, found),
        undone=[point.name for point in found.undone],
    )
    if conclusion.status == "unsure":
        return report
    report = target.confirmed(prober, report, before, after)
    if report.status != "found":
        return report
    report = replace(report, culprit=after.name)
    return _with_commit(prober, target, report, before, after, found.merge, ends[1])


def _untested(prober: Prober, found: Boundary) -> list[ProbeRecord]:
    return [
        replace(point.new_record(), probability=round(found.conclusion.probabilities[index], 4))
        for index, point in zip(found.conclusion.candidates, found.candidates, strict=True)
        if point.name not in prober.records
    ][:_MOST_UNTESTED]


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
    pass_name = (report.problem or target.problem).pass_name
    step = ChangesStep(
        source.repository, before.name, culprit.name, pass_name, wants_revert, prober.within
    )
    changes = prober.observed.one(step, Changes)
    changes = Changes([], [], pull_requests=[]) if isinstance(changes, Refused) else changes
    number = culprit.commit.pull_request or (merge and merge.commit and merge.commit.pull_request)
    # A subject's number may be another repository's, as a submodule's always is.
    known = [] if prober.within else changes.pull_requests
    if known is not None and number not in known:
        number = known[0] if len(known) == 1 else None
    commit = Culprit(
        subject=culprit.commit.subject,
        pull_request=number or None,
        merged_by=merge.name if merge else None,
        files=changes.files,
        relevant_files=changes.relevant,
        submodules=changes.submodules,
        date=changes.date,
    )
    revert = _try_revert(prober, target, new, changes.patch, report.rate) if wants_revert else None
    return replace(report, commit=commit, revert=revert)


def _try_revert(
    prober: Prober, target: Target, new: Point, patch: bytes, rate: float
) -> Literal["undoes", "does-not-undo", "unknown"]:
    """Revert the culprit at the newest commit, and say whether that undoes the change."""
    if not patch:
        return "unknown"
    assert isinstance(new.side.source, Revision)
    point = Point(Side("reverted", replace(new.side.source, revert=patch)))
    [build] = prober.build([point], from_empty=True)
    del prober.records[point.name]
    runs = 1 if target.is_steady else 3 if rate > 0.95 else _RUNS_TO_CHECK_A_REVERT
    results = [] if build.error else sample(prober, target, point, runs, prober.new_batch())
    verdicts = {each.is_present for each in results} - {None}
    if not verdicts:
        return "unknown"
    return "undoes" if (True in verdicts) == (target.direction == "fix") else "does-not-undo"
