"""The way in to the store, and the records that are too small for a file of their own."""

import secrets
from typing import cast

import msgspec
import redis

from bot.store.replies import ReplyRecord
from bot.store.requests import Repo, Verdicts
from bot.store.sweeps import SweepRecords
from bot.store.values import record, table, text, texts
from workers.fleet import redis_keys as keys
from workers.fleet.jobs import Jobs

Unavailable = redis.RedisError


class Records:
    def __init__(self, jobs: Jobs) -> None:
        self._redis = jobs.redis
        self._retention = jobs.retention

    def ping(self) -> None:
        self._redis.ping()

    def now(self) -> int:
        """Machines' clocks differ, so schedules go by Redis's."""
        return int(self._redis.time()[0])

    def reply(self, name: str) -> ReplyRecord:
        return ReplyRecord(self._redis, name, self._retention)

    def sweeps(self, repo: str) -> SweepRecords:
        return SweepRecords(self._redis, repo)

    def scheduled_repos(self) -> list[str]:
        return texts(self._redis.hkeys(keys.SCHEDULES))

    def repo(self, name: str) -> Repo | None:
        return record(self._redis.get(keys.REPO + name), Repo)

    def save_repo(self, repo: Repo, now: float) -> None:
        """Comments from before a repository was first seen are never read."""
        self._redis.set(keys.REPO + repo.name, msgspec.json.encode(repo))
        self._redis.hsetnx(keys.REPOS, repo.name, str(now))

    def repos(self) -> dict[str, float]:
        """Each name, and the time up to which its comments were read."""
        return {name: float(at) for name, at in table(self._redis.hgetall(keys.REPOS)).items()}

    def set_comments_checked(self, repo: str, until: float) -> None:
        self._redis.hset(keys.REPOS, repo, str(until))

    def deliveries_checked(self) -> float:
        return float(text(self._redis.get(keys.DELIVERIES_CHECKED)) or 0)

    def set_deliveries_checked(self, until: float) -> None:
        self._redis.set(keys.DELIVERIES_CHECKED, until)

    def verdicts(self, repo: str, number: int) -> Verdicts | None:
        return record(self._redis.get(f"{keys.VERDICTS}{repo}:{number}"), Verdicts)

    def save_verdicts(self, repo: str, number: int, verdicts: Verdicts) -> None:
        data = msgspec.json.encode(verdicts)
        self._redis.set(f"{keys.VERDICTS}{repo}:{number}", data, ex=self._retention)

    def pause(self, installation: int | None, seconds: float) -> None:
        self._redis.set(f"{keys.PAUSED}{installation}", 1, px=int(seconds * 1000))

    def seconds_paused(self, installation: int | None) -> float:
        return max(self._redis.pttl(f"{keys.PAUSED}{installation}"), 0) / 1000

    def claim_period(self, kind: str, seconds: float) -> bool:
        """Of several schedulers, the first to ask has this period."""
        return bool(self._redis.set(keys.TICKED + kind, 1, nx=True, px=int(seconds * 1000)))

    def page_secret(self) -> bytes:
        """Made once, and shared through Redis, so that nobody has to configure it."""
        if not self._redis.exists(keys.PAGE_SECRET):
            self._redis.set(keys.PAGE_SECRET, secrets.token_hex(32), nx=True)
        return cast(bytes, self._redis.get(keys.PAGE_SECRET))
