"""What keeps a repository's sweeps from running, or from being heard."""

from typing import Literal

import msgspec
import redis

from bot.store.values import record, texts
from workers.fleet import redis_keys as keys


class Outage(msgspec.Struct, frozen=True, kw_only=True):
    job: str  # the first sweep that met it
    kind: Literal["build", "configuration", "runs-nothing"]
    sha: str = ""
    reason: str = ""
    log: str = ""
    format: int = 1


class OutageIssue(msgspec.Struct, frozen=True):
    job: str
    number: int
    format: int = 1


class OutageRecords:
    def __init__(self, client: redis.Redis, repo: str) -> None:
        self._redis, self._repo = client, repo

    def current(self) -> Outage | None:
        return record(self._redis.get(keys.OUTAGE + self._repo), Outage)

    def begin(self, outage: Outage) -> None:
        """Record that sweeps cannot run, unless that is recorded already."""
        self._redis.set(keys.OUTAGE + self._repo, msgspec.json.encode(outage), nx=True)

    def end(self) -> None:
        self._redis.delete(keys.OUTAGE + self._repo)

    def issue(self) -> OutageIssue | None:
        return record(self._redis.get(keys.OUTAGE_ISSUE + self._repo), OutageIssue)

    def set_issue(self, issue: OutageIssue) -> None:
        self._redis.set(keys.OUTAGE_ISSUE + self._repo, msgspec.json.encode(issue))

    def forget_issue(self) -> None:
        self._redis.delete(keys.OUTAGE_ISSUE + self._repo)

    def unposted(self) -> list[str]:
        """List the issue updates that GitHub refused because the repository has Issues off."""
        return texts(self._redis.smembers(keys.UNPOSTED + self._repo))

    def set_unposted(self, item: str) -> None:
        self._redis.sadd(keys.UNPOSTED + self._repo, item)

    def set_posted(self, item: str) -> None:
        self._redis.srem(keys.UNPOSTED + self._repo, item)
