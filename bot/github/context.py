"""What the publisher's handlers work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

import msgspec
import structlog
from github import GithubException
from msgspec.structs import replace

from bot.github.api import GitHub, rate_limit_wait, why_closed
from bot.github.transport import OverBudget
from bot.settings import Settings
from bot.store.budget import Budget
from bot.store.records import Records
from bot.store.requests import Answer, Repo, Request, request_of
from compiler.build.store import Store
from compiler.support.errors import PassblameError
from workers.fleet.jobs import Job, Jobs
from workers.fleet.ledger import Item
from workers.fleet.worker import Handler, Later

Asked = TypeVar("Asked", bound=Request)


@dataclass(frozen=True)
class Context:
    settings: Settings
    jobs: Jobs
    github: GitHub

    @property
    def artifacts(self) -> Store:
        return self.jobs.large.store

    @property
    def records(self) -> Records:
        return Records(self.jobs)

    @property
    def budget(self) -> Budget:
        return self.records.budget(self.settings.writes_per_hour)

    def answer(self, job: str, request: Request, answer: Answer | None) -> None:
        """End a job at once, with a short reply in place of a report, or silently with None."""
        self.jobs.finish_with_request(job, msgspec.json.encode(replace(request, answer=answer)))

    def job_handler(
        self, run: Callable[["Context", Job, Asked], None], attempts: int = 6
    ) -> Handler:
        """Make a queue handler that loads the item's job and calls `run` with it.

        A `PassblameError` becomes the job's reply. After `attempts` other errors, the job fails.
        """

        def handle(item: Item) -> None:
            structlog.contextvars.bind_contextvars(job=item.subject)
            job = self.jobs.get(item.subject)
            if job is None:
                return
            request = cast(Asked, request_of(job))
            try:
                self.for_job(job, request.repo, lambda: run(self, job, request))
            except PassblameError as error:
                current = self.jobs.get(job.id) or job
                self.answer(job.id, request_of(current), Answer("refused", str(error)))

        return Handler(handle, lambda item, why: self.jobs.fail(item.subject, why), attempts)

    def for_job(self, job: Job, repo: Repo, action: Callable[[], None]) -> None:
        """Call `action`, and cancel the job if its issue is locked, archived or deleted."""
        try:
            self.for_repo(repo, action)
        except GithubException as error:
            if (why := why_closed(error)) is None:
                raise
            structlog.get_logger().warning("cannot answer", repository=repo.name, why=why)
            self.jobs.cancel(job.id, why)

    def for_repo(self, repo: Repo, action: Callable[[], None]) -> None:
        """Call `action`, and queue it again if the repository has another App installation now."""
        known = self.github.latest(repo)

        def follow() -> None:
            try:
                action()
            except GithubException as error:
                is_refused = error.status in (403, 404) and rate_limit_wait(error) is None
                if is_refused and self.github.refresh(repo)[0].installation != known.installation:
                    raise Later from None
                raise

        self.within_rate_limit(known.installation, follow)

    def within_rate_limit(self, installation: int | None, action: Callable[[], None]) -> None:
        """Call `action`, or raise `Later` if GitHub's rate limit or our write budget is used up."""
        account = installation if self.github.is_app else None
        if left := self.records.seconds_paused(account):
            raise Later(left)
        try:
            action()
        except OverBudget as over:
            structlog.get_logger().warning("over the budget for writes", seconds=over.seconds)
            raise Later(over.seconds) from None
        except GithubException as error:
            if (seconds := rate_limit_wait(error)) is None:
                raise
            structlog.get_logger().warning("rate limited", seconds=seconds)
            self.records.pause(account, seconds)
            raise Later(seconds) from None
