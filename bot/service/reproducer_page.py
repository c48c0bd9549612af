"""A reproducer's page: its trace in one of the sweeps."""

from collections.abc import Callable, Sequence
from functools import partial

from markupsafe import Markup

from bot.report.page import page
from bot.service.job_page import Site
from compiler.model.problem import problems_in
from compiler.model.trace import Trace
from workers.flows.sweep.model import Record, SweepReport, SweepResult
from workers.flows.trace_report import TraceReport


def reproducer_page(site: Site, name: str, sha: str | None) -> str | None:
    """Render the page of a reproducer's trace at a swept commit, by default the latest."""
    state = site.state()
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


def _result(site: Site, job: str | None, name: str) -> SweepResult | None:
    report = site.jobs.report(job) if job else None
    results = report.results if isinstance(report, SweepReport) else []
    return next((each for each in results if each.reproducer == name), None)
