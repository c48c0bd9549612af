"""What sweeps have found in a repository, with a page for each problem and each reproducer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup

from bot.report.page import fragment, page
from bot.service.job_page import Site
from bot.store.repos import current_name
from bot.store.requests import request_of
from compiler.model.problem import problems_in
from compiler.model.trace import Trace
from compiler.regressions import match
from workers.flows.bisect.model import BisectReport
from workers.flows.sweep.model import Record, SweepReport, SweepResult, SweepState, Tracked
from workers.flows.trace_report import TraceReport

_ROWS = 200


@dataclass(frozen=True)
class _Problem:
    bug: Tracked
    words: Markup
    link: str
    issue: int | None
    is_known: bool
    is_withdrawn: bool  # a maintainer has marked the blame as wrong
    blame: BisectReport | None


def repository_page(site: Site, number: int) -> str:
    name, jobs = site.repo.name, site.jobs
    state = _state(site)
    running = [job for job in jobs.active_jobs() if request_of(job).repo.name == name]
    latest = jobs.get(site.records.sweeps(name).latest_job() or "none")
    # Those with a problem come first, then those that have had one.
    rows = sorted(
        state.records.items(),
        key=lambda row: (row[1].history.endswith("."), not row[1].history.strip("."), row[0]),
    )
    return page(
        "repository",
        title=current_name(site.repo),
        is_unheard=bool(site.records.outages(name).unposted()),
        site=site.repo.site,
        link=site.access.repo_link,
        running=list(map(site.summary, running)),
        latest=latest and site.summary(latest),
        state=state,
        problems=[_problem(site, bug) for bug in state.problems if bug.state != "gone"],
        rows=rows[(number - 1) * _ROWS : number * _ROWS],
        total=len(rows),
        more=rows[number * _ROWS :] and site.access.repo_link(page=number + 1),
    )


def problem_page(site: Site, problem_id: str) -> str | None:
    """Render a bug's page: its bisection, or else a trace that shows it. None if unknown."""
    state = _state(site)
    if (bug := next((each for each in state.problems if each.id == problem_id), None)) is None:
        return None
    problem = _problem(site, bug)
    lead = Markup(page("problem", problem=problem, site=site.repo.site, link=site.access.repo_link))
    trace = _evidence(bug, state)
    if problem.blame or trace:
        report = problem.blame or TraceReport(traces=[trace] if trace else [])
        return site.report_page(report, lead=lead)
    return page("lead_only", title="A problem", home=site.home, lead=lead)


def _evidence(bug: Tracked, state: SweepState) -> Trace | None:
    """Pick the latest trace that shows the bug, or else the trace in which it was first seen."""
    records = (state.records.get(name) for name in bug.reproducers)
    traces = (each.trace for each in records if each and each.trace)
    having = (each for each in traces if any(match(form, each).is_present for form in bug.forms))
    return next(having, bug.forms[0].reference)


def reproducer_page(site: Site, name: str, sha: str | None) -> str | None:
    """Render the page of a reproducer's trace at a swept commit, by default the latest."""
    state = _state(site)
    record = state.records.get(name)
    commits = state.commits[-len(record.history) :] if record else []
    sha = sha or state.sha
    if record is None or sha not in commits:
        return None
    index = len(commits) - 1 - commits[::-1].index(sha)
    jobs = site.records.sweeps(site.repo.name).jobs_by_commit()
    results = [partial(_result, site, jobs.get(it), name) for it in commits]
    trace, changed_at = _trace_at(index, record, results)
    job = jobs.get(sha if changed_at is None else commits[changed_at])
    lead = page(
        "reproducer",
        name=name,
        record=record,
        commits=commits,
        index=index,
        has_trace=trace is not None,
        has_changed=changed_at is not None,
        sweep=site.access.job_link(job) if job and site.jobs.get(job) else None,
        site=site.repo.site,
        link=site.access.repo_link,
    )
    if trace is None:
        return page("lead_only", title=name, home=site.home, lead=Markup(lead))
    return site.report_page(TraceReport(traces=[trace]), lead=Markup(lead), title=name)


def _trace_at(
    index: int, record: Record, results: Sequence[Callable[[], SweepResult | None]]
) -> tuple[Trace | None, int | None]:
    """Find a reproducer's trace in the sweep at `index`, and the sweep in which it last changed.

    `results` load each sweep's report, which has full traces until it expires. `record` has only
    brief ones.
    """
    marks = record.history[-len(results) :]
    changes = [len(marks) - age for age in record.earlier]  # each is the first sweep after one
    first = max([len(marks[:index].rstrip(marks[index])), *(at for at in changes if at <= index)])
    end = len(marks) - len(marks[index:].lstrip(marks[index]))
    end = min([end, *(at for at in changes if at > index)])
    is_latest = end == len(marks) and marks[index] != "?"
    kept = record.trace if is_latest else record.earlier.get(len(marks) - end)
    for at in range(index, first - 1, -1):
        if (result := results[at]()) and result.head:
            return result.head, at
    for at in range(index + 1, min(end + 1, len(marks))):
        # If the reproducer was edited, that sweep ran its new text on the base.
        base = result.base if (result := results[at]()) else None
        if base and (kept is None or problems_in(base) == problems_in(kept)):
            return base, None
    return kept, None


def _state(site: Site) -> SweepState:
    return site.records.sweeps(site.repo.name).state() or SweepState(sha="")


def _result(site: Site, job: str | None, name: str) -> SweepResult | None:
    report = site.jobs.report(job) if job else None
    results = report.results if isinstance(report, SweepReport) else []
    return next((each for each in results if each.reproducer == name), None)


def _problem(site: Site, bug: Tracked) -> _Problem:
    record = site.records.sweeps(site.repo.name).problem(bug.id)
    cause = record.cause()
    is_withdrawn = cause is not None and record.is_wrong(cause.job)
    blame = cause.event.bisect if cause and not is_withdrawn else None
    words, link = fragment("problem", bug=bug), site.access.repo_link(f"/problems/{bug.id}")
    blame = blame if blame and blame.candidates else None
    return _Problem(bug, words, link, record.issue(), record.is_known(), is_withdrawn, blame)
