"""The pages that `passblame serve` shows: one for each job, and one for each repository."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from bot.github.replies.links import Links
from bot.report.page import fragment, page, report_page
from bot.settings import Settings
from bot.store.records import Records
from bot.store.repos import current_name
from bot.store.requests import (
    Repo,
    command_of,
    request_of,
)
from workers.fleet.failed_builds import shared_log
from workers.fleet.jobs import Job, Jobs
from workers.fleet.status import wait_of
from workers.flows.sweep.model import SweepState

_ROWS = 200
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


class Pages:
    def __init__(self, settings: Settings, jobs: Jobs) -> None:
        self._settings = settings
        self._jobs = jobs
        self._records = Records(jobs)

    def routes(self) -> list[Route]:
        return [Route("/jobs/{id}", self._job), Route("/repos/{owner}/{name}", self._repository)]

    def _job(self, request: Request) -> Response:
        job_id = request.path_params["id"]
        job = self._jobs.get(job_id) if job_id.isalnum() else None
        name = request_of(job).repo.name if job else ""

        def show(repo: Repo, links: Links) -> str:
            assert job is not None
            home = {"name": current_name(repo), "link": links.address(repo, links.repo_path(name))}
            if report := self._jobs.report(job.id):
                log_of = partial(shared_log, self._jobs.ledger)
                return report_page(report, remote=True, log_of=log_of, home=home)
            return page(
                "job", title=f"Job {job.id}", home=home, job=self._summary(job, repo, links)
            )

        return self._guarded(request, name, Links.job_path(job_id), show)

    def _repository(self, request: Request) -> Response:
        name = "{owner}/{name}".format_map(request.path_params)
        name = found.name if (found := self._records.identities.find(name)) else name
        asked = request.query_params.get("page", "")
        number = int(asked) if re.fullmatch(r"[1-9][0-9]{0,5}", asked) else 1

        def show(repo: Repo, links: Links) -> str:
            sweeps = self._records.sweeps(name)
            state = sweeps.state() or SweepState(sha="")
            jobs = filter(None, map(self._jobs.get, self._jobs.active()))
            running = [job for job in jobs if request_of(job).repo.name == name]
            latest = self._jobs.get(sweeps.latest_job() or "none")
            problems = [
                (bug, fragment("problem", bug=bug), sweeps.problem(bug.id))
                for bug in state.tracked
                if bug.state != "gone"
            ]
            # Those with a problem come first, then those that have had one.
            rows = sorted(
                state.records.items(),
                key=lambda row: (
                    row[1].history.endswith("."),
                    not row[1].history.strip("."),
                    row[0],
                ),
            )
            own = links.address(repo, links.repo_path(name))
            return page(
                "repository",
                title=current_name(repo),
                is_unheard=bool(self._records.outages(name).unposted()),
                site=repo.site,
                running=[self._summary(job, repo, links) for job in running],
                latest=latest and self._summary(latest, repo, links),
                state=state,
                problems=problems,
                rows=rows[(number - 1) * _ROWS : number * _ROWS],
                more=rows[number * _ROWS :]
                and f"{own}{'&' if '?' in own else '?'}page={number + 1}",
            )

        return self._guarded(request, name, Links.repo_path(name), show)

    def _guarded(
        self, request: Request, name: str, path: str, show: Callable[[Repo, Links], str]
    ) -> Response:
        """A page that may not be seen looks like one that is not there."""
        links = Links(self._settings, self._records)
        repo = self._records.repo(name)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if repo is None or not links.opens(repo, path, request.query_params.get("key", bearer)):
            return HTMLResponse(page("missing", title="Not found"), 404, _HEADERS)
        return HTMLResponse(show(repo, links), 200, _HEADERS)

    def _summary(self, job: Job, repo: Repo, links: Links) -> dict[str, object]:
        return {
            "job": job,
            "request": request_of(job),
            "wait": wait_of(self._jobs, job),
            "command": command_of(request_of(job)),
            "link": links.address(repo, links.job_path(job.id)),
            "started": f"{datetime.fromtimestamp(job.created, UTC):%Y-%m-%d %H:%M} UTC",
        }
