"""The problems that sweeps follow: a page for each, and the list of those that are fixed."""

from dataclasses import dataclass

from markupsafe import Markup

from bot.report.page import fragment, page
from bot.service.job_page import Site
from bot.store.sweeps import Update
from compiler.model.trace import Trace
from compiler.regressions import match
from workers.flows.bisect.model import BisectReport
from workers.flows.sweep.model import SweepState, Tracked
from workers.flows.trace_report import TraceReport

_FIXED_ON_A_PAGE = 50


@dataclass(frozen=True)
class Listed:
    """A problem, with all that a page says of it."""

    bug: Tracked
    words: Markup
    link: str
    issue: int | None
    is_known: bool
    is_withdrawn: bool  # a maintainer has marked the blame as wrong
    blame: BisectReport | None
    first_seen: int | None  # in Unix time
    fix: Update | None


def open_problems(site: Site, state: SweepState) -> list[Listed]:
    """List the regressions, the latest first, and then what was there before sweeps could see."""
    age = {sha: at for at, sha in enumerate(reversed(state.commits))}
    bugs = [bug for bug in state.problems if bug.state != "gone"]
    bugs.sort(key=lambda it: (it.state in ("recorded", "flaky"), age.get(it.bad, len(age))))
    return [_listed(site, bug) for bug in bugs]


def fixed_problems(site: Site, state: SweepState, part: slice) -> tuple[list[Listed], int]:
    """List a part of the problems that are gone, the latest first, and count them all."""
    bugs = [bug for bug in reversed(state.problems) if bug.state == "gone"]
    return [_listed(site, bug) for bug in bugs[part]], len(bugs)


def fixed_page(site: Site, number: int) -> str:
    end = number * _FIXED_ON_A_PAGE
    fixed, total = fixed_problems(site, site.state(), slice(end - _FIXED_ON_A_PAGE, end))
    return page(
        "fixed",
        title="Fixed problems",
        home=site.home,
        site=site.repo.site,
        fixed=fixed,
        more=total > end and site.access.repo_link("/fixed", page=number + 1),
    )


def problem_page(site: Site, problem_id: str) -> str | None:
    """Render a bug's page: a bisection of it, or else a trace that shows it. None if unknown."""
    state = site.state()
    if (bug := next((each for each in state.problems if each.id == problem_id), None)) is None:
        return None
    problem = _listed(site, bug)
    fix = problem.fix and problem.fix.event.bisect
    report: BisectReport | TraceReport | None = problem.blame or (
        fix if fix and fix.change else None
    )
    evidence = None if report else site.records.evidence(site.repo.name, bug.id)
    if report is None and (trace := evidence.trace if evidence else _brief_trace(bug, state)):
        report = TraceReport(traces=[trace])
    text = page(
        "problem",
        problem=problem,
        traced=evidence and evidence.sha,
        site=site.repo.site,
        link=site.access.repo_link,
    )
    if report is None:
        return page("lead_only", title="A problem", home=site.home, lead=Markup(text))
    return site.report_page(report, lead=Markup(text))


def _brief_trace(bug: Tracked, state: SweepState) -> Trace | None:
    """Pick the latest trace that shows the bug, or else the trace in which it was first seen."""
    records = (state.records.get(name) for name in bug.reproducers)
    traces = (each.trace for each in records if each and each.trace)
    having = (each for each in traces if any(match(form, each).is_present for form in bug.forms))
    return next(having, bug.forms[0].reference)


def _listed(site: Site, bug: Tracked) -> Listed:
    record = site.records.sweeps(site.repo.name).problem(bug.id)
    cause = record.cause()
    is_withdrawn = cause is not None and record.is_wrong(cause.job)
    blame = cause.event.bisect if cause and not is_withdrawn else None
    return Listed(
        bug=bug,
        words=fragment("problem", bug=bug),
        link=site.access.repo_link(f"/problems/{bug.id}"),
        issue=record.issue(),
        is_known=record.is_known(),
        is_withdrawn=is_withdrawn,
        blame=blame if blame and blame.candidates else None,
        first_seen=record.first_seen(bug.bad),
        fix=record.fix() if bug.state == "gone" else None,
    )
