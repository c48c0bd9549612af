"""What sweeps keep in Redis for each repository."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import msgspec
import redis

from bot.service.tickets import load
from compiler.commands.reproducer import Reproducer
from workers.flows.sweep.model import Event, SweepState


class _Watched(msgspec.Struct):
    reproducer: Reproducer
    format: int = 1


class News(msgspec.Struct, frozen=True):
    """An event, from the sweep that saw it until GitHub shows it."""

    job: str
    sha: str
    event: Event
    format: int = 1


def last_sweep(client: redis.Redis, repo: str) -> SweepState | None:
    return load(client, f"sweep:{repo}", SweepState)


def watched(client: redis.Redis, repo: str) -> list[Reproducer]:
    rows = cast(dict[bytes, bytes], client.hgetall(f"pb:watched:{repo}"))
    return [msgspec.json.decode(rows[name], type=_Watched).reproducer for name in sorted(rows)]


def watch(client: redis.Redis, repo: str, reproducers: Sequence[Reproducer]) -> None:
    for each in reproducers:
        client.hset(f"pb:watched:{repo}", mapping={each.name: msgspec.json.encode(_Watched(each))})


def unwatch(client: redis.Redis, repo: str, prefix: str) -> int:
    names = [each.name for each in watched(client, repo) if each.name.startswith(prefix)]
    return client.hdel(f"pb:watched:{repo}", *names) if names else 0


def problems_about(client: redis.Redis, repo: str, number: int) -> list[str]:
    """The problems that an issue is for, or that a pull request is blamed for."""
    return sorted(map(bytes.decode, cast(set[bytes], client.smembers(f"pb:about:{repo}:{number}"))))


@dataclass(frozen=True)
class ProblemRecord:
    """A problem's issue, its marks, and its news that GitHub does not show yet."""

    client: redis.Redis
    repo: str
    id: str

    @property
    def subject(self) -> str:
        return f"{self.repo}:{self.id}"

    @property
    def _key(self) -> str:
        return f"pb:problem:{self.subject}"

    def get(self, name: str) -> str | None:
        value = cast(bytes | None, self.client.hget(self._key, name))
        return None if value is None else value.decode()

    def set(self, name: str, value: str | int | bytes) -> None:
        self.client.hset(self._key, mapping={"format": 1, name: value})

    def unset(self, *names: str) -> None:
        self.client.hdel(self._key, *names)

    def mark_wrong(self, number: int) -> None:
        self.set(f"wrong:{self.get(f'latest-blame:{number}')}", 1)

    def marked_wrong(self) -> list[str]:
        """The sweeps whose blame a maintainer has rejected."""
        names = map(bytes.decode, cast(list[bytes], self.client.hkeys(self._key)))
        return [name.removeprefix("wrong:") for name in names if name.startswith("wrong:")]

    def link(self, number: int, job: str) -> None:
        """An issue or a pull request now shows the blame of that sweep."""
        self.set(f"latest-blame:{number}", job)
        self.client.sadd(f"pb:about:{self.repo}:{number}", self.id)

    def add_news(self, order: float, news: News) -> None:
        self.set(f"news:{order:020.6f}", msgspec.json.encode(news))

    def news(self) -> list[tuple[str, News]]:
        rows = cast(dict[bytes, bytes], self.client.hgetall(self._key))
        names = sorted(name for name in rows if name.startswith(b"news:"))
        return [(name.decode(), msgspec.json.decode(rows[name], type=News)) for name in names]
