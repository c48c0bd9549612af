"""What the publisher's handlers work with."""

from collections.abc import Callable
from dataclasses import dataclass

import redis
import structlog
from github import GithubException
from msgspec.structs import replace

from bot.service.github import GitHub, rate_limit_wait
from bot.service.settings import Settings
from bot.service.tickets import Answer, Ticket, encode, ticket_of
from compiler.support.errors import PassblameError
from workers.fleet.jobs import Job, Jobs
from workers.fleet.ledger import Item
from workers.fleet.store import Store
from workers.fleet.worker import Handler, Later


@dataclass(frozen=True)
class Context:
    settings: Settings
    jobs: Jobs
    github: GitHub
    store: Store

    @property
    def redis(self) -> redis.Redis:
        return self.jobs.redis

    def answer(self, job: str, ticket: Ticket, answer: Answer | None) -> None:
        """End a job that needs no build: with a reply, or in silence."""
        self.jobs.finish_with_ticket(job, encode(replace(ticket, answer=answer)))

    def job_handler(
        self, run: Callable[["Context", Job, Ticket], None], attempts: int = 6
    ) -> Handler:
        """A handler for items that are about one job, which fails if they cannot be done."""

        def handle(item: Item) -> None:
            structlog.contextvars.bind_contextvars(job=item.subject)
            job = self.jobs.get(item.subject)
            if job is None:
                return
            ticket = ticket_of(job)
            try:
                self.within_rate_limit(ticket.repo.installation, lambda: run(self, job, ticket))
            except PassblameError as error:
                current = self.jobs.get(job.id) or job
                self.answer(job.id, ticket_of(current), Answer("refused", str(error)))

        return Handler(handle, lambda item, why: self.jobs.fail(item.subject, why), attempts)

    def within_rate_limit(self, installation: int | None, action: Callable[[], None]) -> None:
        """Once GitHub has asked one item to wait, all that use the same credentials wait."""
        key = f"pb:paused:{installation if self.github.is_app else None}"
        if (milliseconds := self.redis.pttl(key)) > 0:
            raise Later(milliseconds / 1000)
        try:
            action()
        except GithubException as error:
            if (seconds := rate_limit_wait(error)) is None:
                raise
            structlog.get_logger().warning("rate limited", seconds=seconds)
            self.redis.set(key, 1, px=int(seconds * 1000))
            raise Later(seconds) from None
