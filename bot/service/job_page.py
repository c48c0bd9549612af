"""A job's page: its progress while it runs, and then its report."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import msgspec

from bot.github.replies.links import Links
from bot.report.page import fragment, page, report_page
from bot.store.records import Records
from bot.store.repos import current_name
from bot.store.requests import Repo, SweepRequest, command_of, request_of
from workers.fleet.failed_builds import shared_log
from workers.fleet.jobs import Job, Jobs
from workers.fleet.status import wait_of


@dataclass(frozen=True)
class Site:
    """One repository's pages, for a reader who may see them."""

    repo: Repo
    links: Links
    jobs: Jobs
    records: Records

    def link(self, below: str = "", **query: str | int) -> str:
        return self.links.address(self.repo, Links.repo_path(self.repo.name) + below, **query)

    def job_link(self, job: str) -> str:
        return self.links.address(self.repo, Links.job_path(job))

    @property
    def home(self) -> dict[str, str]:
        return {"name": current_name(self.repo), "link": self.link()}

    def report_page(self, report: msgspec.Struct, **context: object) -> str:
        log_of = partial(shared_log, self.jobs.ledger)
        return report_page(report, True, log_of, self.repo.site, home=self.home, **context)

    def summary(self, job: Job) -> dict[str, object]:
        return {
            "job": job,
            "request": request_of(job),
            "wait": wait_of(self.jobs, job),
            "command": command_of(request_of(job)),
            "link": self.job_link(job.id),
            "site": self.repo.site,
            "started": f"{datetime.fromtimestamp(job.created, UTC):%Y-%m-%d %H:%M} UTC",
        }


def job_page(site: Site, job: Job) -> str:
    if report := site.jobs.report(job.id):
        return site.report_page(report)
    request, summary = request_of(job), site.summary(job)
    progress = None
    if job.is_active:
        pull = None if isinstance(request, SweepRequest) else request.pull
        progress = fragment(
            "progress",
            job=job,
            head=pull and pull.head,
            command=command_of(request),
            wait=summary["wait"],
            link=None,
        )
    return page("job", title=f"Job {job.id}", home=site.home, job=summary, progress=progress)
