"""What the publisher's handlers work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

import msgspec
import structlog
from github import GithubException
from msgspec.structs import replace

from bot.github.api import GitHub, rate_limit_wait
from bot.settings import Settings
from bot.store.records import Records
from bot.store.requests import (
    Answer,
    Request,
    request_of,
)
from compiler.support.errors import PassblameError
from workers.fleet.jobs import Job, Jobs
from workers.fleet.ledger import Item
from workers.fleet.store import Store
from workers.fleet.worker import Handler, Later

Asked = TypeVar("Asked", bound=Request)


@dataclass(frozen=True)
class Context:
    settings: Settings
    jobs: Jobs
    github: GitHub
    artifacts: Store

    @property
    def records(self) -> Records:
        return Records(self.jobs)

    def answer(self, job: str, request: Request, answer: Answer | None) -> None:
        """End a job that needs no build: with a reply, or in silence."""
        self.jobs.finish_with_request(job, msgspec.json.encode(replace(request, answer=answer)))

    def job_handler(
        self, run: Callable[["Context", Job, Asked], None], attempts: int = 6
    ) -> Handler:
        """A handler for items that are about one job, which fails if they cannot be done.

        The kind of an item implies the kind of its request, which is the one that `run` takes.
        """

        def handle(item: Item) -> None:
            structlog.contextvars.bind_contextvars(job=item.subject)
            job = self.jobs.get(item.subject)
            if job is None:
                return
            request = cast(Asked, request_of(job))
            try:
                self.within_rate_limit(request.repo.installation, lambda: run(self, job, request))
            except PassblameError as error:
                current = self.jobs.get(job.id) or job
                self.answer(job.id, request_of(current), Answer("refused", str(error)))

        return Handler(handle, lambda item, why: self.jobs.fail(item.subject, why), attempts)

    def within_rate_limit(self, installation: int | None, action: Callable[[], None]) -> None:
        """Once GitHub has asked one item to wait, all that use the same credentials wait."""
        account = installation if self.github.is_app else None
        if left := self.records.seconds_paused(account):
            raise Later(left)
        try:
            action()
        except GithubException as error:
            if (seconds := rate_limit_wait(error)) is None:
                raise
            structlog.get_logger().warning("rate limited", seconds=seconds)
            self.records.pause(account, seconds)
            raise Later(seconds) from None
