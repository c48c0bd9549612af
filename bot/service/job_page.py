"""A job's page: its progress while it runs, and then its report."""

from dataclasses import dataclass
from functools import partial

import msgspec
from markupsafe import Markup
from msgspec.structs import replace

from bot.github.jobs.finished import HEADLINE
from bot.report.page import fragment, page, report_page, to_html
from bot.service.access import Access
from bot.store.records import Records
from bot.store.repos import current_name
from bot.store.requests import (
    FollowUpRequest,
    IssueRequest,
    MergeGroupRequest,
    Repo,
    SweepRequest,
    command_of,
    request_of,
)
from bot.store.schedule import MOST_COUNTED
from workers.fleet.failed_builds import shared_log
from workers.fleet.jobs import Job, Jobs
from workers.fleet.status import wait_of
from workers.flows.catalog import Report
from workers.flows.sweep.model import SweepReport, SweepState


@dataclass(frozen=True)
class Site:
    """One repository's pages, for a reader who may see them."""

    repo: Repo
    access: Access
    jobs: Jobs
    records: Records

    @property
    def home(self) -> dict[str, str] | None:
        if self.access.is_for_one_job:
            return None
        return {"name": current_name(self.repo), "link": self.access.repo_link()}

    def state(self) -> SweepState:
        return self.records.sweeps(self.repo.name).state() or SweepState(sha="")

    def report_page(self, report: msgspec.Struct, **context: object) -> str:
        log_of = partial(shared_log, self.jobs)
        return report_page(report, True, log_of, self.repo.site, home=self.home, **context)

    def summary(self, job: Job) -> dict[str, object]:
        request, headline = request_of(job), self.jobs.field(job.id, HEADLINE)
        pull = None if isinstance(request, SweepRequest) else request.pull
        missed = request.missed if isinstance(request, SweepRequest) else 0
        return {
            "job": job,
            "request": request,
            "head": pull and pull.head,
            "headline": headline and to_html(headline.decode()),
            "wait": wait_of(self.jobs, job),
            "command": command_of(request),
            "link": self.access.job_link(job.id),
            "site": self.repo.site,
            "is_merge_group": isinstance(request, MergeGroupRequest),
            "missed": missed,
            "may_have_missed_more": missed == MOST_COUNTED,
        }

    def heading(self, job: Job) -> Markup:
        """Render the line above a job's report: what was asked, where, and when."""
        return Markup(page("asked", job=self.summary(job)))


def job_page(site: Site, job: Job) -> str:
    request, report = request_of(job), site.jobs.report(job.id)
    if isinstance(report, SweepReport):
        return _sweep_page(site, job, report)
    if report and not isinstance(request, SweepRequest):
        return _answer_page(site, job, request, report)
    summary, progress = site.summary(job), None
    if job.is_active:
        head, command, wait = summary["head"], summary["command"], summary["wait"]
        progress = fragment("progress", job=job, head=head, command=command, wait=wait, link=None)
    elif not report and site.jobs.field(job.id, "report"):
        progress = fragment("lost_report")
    return page("job", title=f"Job {job.id}", home=site.home, job=summary, progress=progress)


def _answer_page(site: Site, job: Job, request: IssueRequest, report: Report) -> str:
    """Render a job's report as HTML, with a warning if the pull request's head has moved since."""
    reported = request.pull.head if request.pull else None
    current = site.records.head(site.repo.name, request.number)
    has_moved = current not in (None, reported) and not isinstance(request, MergeGroupRequest)
    lead = fragment(
        "job_warnings",
        has_moved=has_moved,
        reported=reported,
        current=current,
        ignored=request.ignored,
        follow_up=request.follow_up if isinstance(request, FollowUpRequest) else None,
        link=None,
    )
    title = {"title": "The head has moved"} if has_moved else {}
    return site.report_page(
        report, asked=site.heading(job), lead=lead, previous=request.previous, **title
    )


def _sweep_page(site: Site, job: Job, report: SweepReport) -> str:
    """Render a sweep's report as HTML, less any blame that a maintainer has marked as wrong."""
    sweeps = site.records.sweeps(site.repo.name)
    wrong = [each for each in report.events if sweeps.problem(each.id).is_wrong(job.id)]
    events = [replace(each, bisect=None) if each in wrong else each for each in report.events]
    lead = fragment("withdrawn", events=wrong)
    return site.report_page(replace(report, events=events), asked=site.heading(job), lead=lead)
