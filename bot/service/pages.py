"""The routes of the pages that `passblame serve` shows, and who may see them."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from bot.report.page import page
from bot.service.access import admit
from bot.service.job_page import Site, job_page
from bot.service.operator_page import operator_page
from bot.service.problem_pages import fixed_page, problem_page
from bot.service.repository_page import repository_page
from bot.service.reproducer_page import reproducer_page
from bot.settings import Settings
from bot.store.records import Records, Unavailable
from bot.store.requests import Repo, request_of
from workers.fleet.jobs import Jobs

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
        return [
            Route("/", _as_page(lambda it: operator_page(self._settings, self._jobs, _key(it)))),
            Route("/jobs/{id}", _as_page(self._job)),
            Route("/repos/{owner}/{name}", _as_page(self._repository)),
            Route("/repos/{owner}/{name}/fixed", _as_page(self._fixed)),
            Route("/repos/{owner}/{name}/problems/{id}", _as_page(self._problem)),
            Route("/repos/{owner}/{name}/reproducer", _as_page(self._reproducer)),
        ]

    def _job(self, request: Request) -> str | None:
        job_id = request.path_params["id"]
        if (job := self._jobs.get(job_id) if job_id.isalnum() else None) is None:
            return None
        site = self._site(request, self._records.repo(request_of(job).repo.name), job_id)
        return job_page(site, job) if site else None

    def _repository(self, request: Request) -> str | None:
        site = self._repository_site(request)
        return repository_page(site, _page_number(request)) if site else None

    def _fixed(self, request: Request) -> str | None:
        site = self._repository_site(request)
        return fixed_page(site, _page_number(request)) if site else None

    def _problem(self, request: Request) -> str | None:
        site = self._repository_site(request)
        return problem_page(site, request.path_params["id"]) if site else None

    def _reproducer(self, request: Request) -> str | None:
        site, query = self._repository_site(request), request.query_params
        return reproducer_page(site, query.get("name", ""), query.get("at")) if site else None

    def _repository_site(self, request: Request) -> Site | None:
        name = "{owner}/{name}".format_map(request.path_params)
        return self._site(request, self._records.identities.find(name))

    def _site(self, request: Request, repo: Repo | None, job: str | None = None) -> Site | None:
        key = _key(request)
        access = admit(self._settings, self._records.grants, repo, key, job) if repo else None
        return Site(access.repo, access, self._jobs, self._records) if access else None


def _as_page(show: Callable[[Request], str | None]) -> Callable[[Request], Response]:
    def respond(request: Request) -> Response:
        try:
            text = show(request)
        except Unavailable:
            text = page("unavailable", title="Not available")
            return HTMLResponse(text, 503, _HEADERS | {"Retry-After": "10"})
        # A page that may not be seen looks like one that is not there.
        return HTMLResponse(text, 200, _HEADERS) if text else not_found(request)

    return respond


def not_found(request: Request, _error: Exception | None = None) -> Response:
    text = page("missing", title="Not found", has_key="key" in request.query_params)
    return HTMLResponse(text, 404, _HEADERS)


def _key(request: Request) -> str:
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    return request.query_params.get("key", bearer)


def _page_number(request: Request) -> int:
    asked = request.query_params.get("page", "")
    return max(int(asked), 1) if asked.isascii() and asked.isdecimal() and len(asked) < 7 else 1
