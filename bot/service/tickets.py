"""The bot's own records: who asked for what, and where the answer goes."""

import hashlib
from typing import Literal, TypeVar, cast

import msgspec
import redis
from msgspec import Struct

from bot.service.pasted import Ignored
from compiler.model.problem import Problem
from workers.fleet.jobs import Job, Jobs

Record = TypeVar("Record", bound=Struct)


class Repo(Struct, frozen=True, kw_only=True):
    name: str  # owner/name
    clone_url: str
    default_branch: str
    private: bool
    installation: int | None = None
    format: int = 1

    @property
    def site(self) -> str | None:
        return self.clone_url.removesuffix(".git") if self.clone_url.startswith("http") else None


class Pull(Struct, frozen=True, kw_only=True):
    """A pull request as it was when the job was accepted."""

    head: str
    base: str  # the base branch's tip as GitHub last saw it; not the merge base
    base_branch: str
    is_fork: bool


class Answer(Struct, frozen=True):
    """A reply that needs no build. The templates word each code."""

    code: str
    detail: str = ""


class Verdicts(Struct, frozen=True, kw_only=True):
    """What a pull request's last comparison said."""

    job: str
    base: str
    verdicts: dict[str, str]
    base_problems: dict[str, list[Problem]]
    format: int = 1


class FollowUp(Struct, frozen=True):
    """A bisection that nobody asked for."""

    why: Literal["regressed", "base-moved"]
    reproducer: str
    problem: Problem
    old: str
    new: str


class Ticket(Struct, frozen=True, kw_only=True):
    repo: Repo
    number: int
    trigger: Literal["comment", "push", "follow-up", "sweep"]
    is_pull: bool = True
    author: str = ""
    comment: int | None = None
    asked_at: str = ""  # GitHub's time of the comment
    line: str = "compare"
    blocks: list[str] = []
    untagged: list[str] = []  # `prepare` moves each of these to `blocks` or to `ignored`
    ignored: list[Ignored] = []
    pushed: str | None = None
    follow_up: FollowUp | None = None
    # Filled in as the job goes on.
    thread: str | None = None  # the comment that shows the job; None while it has nothing to say
    pull: Pull | None = None
    answer: Answer | None = None
    previous: Verdicts | None = None
    format: int = 1


def job_id(*parts: object) -> str:
    """The same request always gives the same job, however often it is delivered."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def encode(ticket: Ticket) -> bytes:
    return msgspec.json.encode(ticket)


def ticket_of(job: Job) -> Ticket:
    return msgspec.json.decode(job.ticket, type=Ticket)


def open_job(jobs: Jobs, new_id: str, ticket: Ticket) -> bool:
    return jobs.create(new_id, encode(ticket), "publish", "intake")


def save_ticket(jobs: Jobs, job: str, ticket: Ticket) -> None:
    jobs.set_ticket(job, encode(ticket))


def load(client: redis.Redis, key: str, kind: type[Record]) -> Record | None:
    data = cast(bytes | None, client.get(f"pb:{key}"))
    return msgspec.json.decode(data, type=kind) if data else None


def save(client: redis.Redis, key: str, record: Struct, seconds: int | None = None) -> None:
    client.set(f"pb:{key}", msgspec.json.encode(record), ex=seconds)
