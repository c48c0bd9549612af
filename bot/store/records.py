"""The entry to the store, and the records that are too small for a file of their own."""

from typing import cast

import msgspec
import redis

from bot.store.budget import Budget
from bot.store.grants import Grants
from bot.store.outages import OutageRecords
from bot.store.replies import ReplyRecord
from bot.store.repos import Repos
from bot.store.requests import Repo, Verdicts
from bot.store.sweeps import Evidence, SweepRecords
from bot.store.values import record, table, text, texts
from workers.fleet import redis_keys as keys
from workers.fleet.jobs import Job, Jobs

Unavailable = redis.RedisError
_MOST_FINISHED = 50


class _Head(msgspec.Struct):
    sha: str
    format: int = 1


class Records:
    def __init__(self, jobs: Jobs) -> None:
        self._redis = jobs.redis
        self._retention = jobs.retention
        self._large = jobs.large
        self.identities = Repos(jobs.redis)
        self.grants = Grants(jobs.redis)

    def now(self) -> int:
        """Return the Redis server's Unix time, which all machines share for schedules."""
        return int(self._redis.time()[0])

    def reply(self, name: str) -> ReplyRecord:
        return ReplyRecord(self._redis, name, self._retention)

    def sweeps(self, repo: str) -> SweepRecords:
        return SweepRecords(self._redis, repo)

    def outages(self, repo: str) -> OutageRecords:
        return OutageRecords(self._redis, repo)

    def budget(self, per_hour: float) -> Budget:
        return Budget(self._redis, per_hour)

    def is_first_to_turn_away(self, comment: int, job: str) -> bool:
        """Whether this job is the first to refuse an unauthorised comment, which gets one reply."""
        key = f"{keys.TURNED_AWAY}{comment}"
        self._redis.set(key, job, nx=True, ex=self._retention)
        return text(self._redis.get(key)) == job

    def scheduled_repos(self) -> list[str]:
        return texts(self._redis.hkeys(keys.SCHEDULES))

    def troubled_sweeps(self) -> tuple[list[str], list[str]]:
        """List the repositories whose sweeps cannot run, and those that have Issues turned off."""
        names = self.scheduled_repos()
        stopped = [name for name in names if self.outages(name).current()]
        return stopped, [name for name in names if self.outages(name).unposted()]

    def repo(self, name: str) -> Repo | None:
        return self.identities.get(name)

    def save_repo(self, repo: Repo, now: float) -> None:
        """Record a repository if it is new. Its comments from before `now` are never read."""
        # A job's copy may be from before a rename, so it never replaces what is known.
        self._redis.set(keys.REPO + repo.name, msgspec.json.encode(repo), nx=True)
        self._redis.hsetnx(keys.REPOS, repo.name, str(now))

    def repos(self) -> dict[str, float]:
        """Map each repository's name to the time up to which its comments were read."""
        return {name: float(at) for name, at in table(self._redis.hgetall(keys.REPOS)).items()}

    def set_comments_checked(self, repo: str, until: float) -> None:
        self._redis.hset(keys.REPOS, repo, str(until))

    def deliveries_checked(self) -> float:
        return float(text(self._redis.get(keys.DELIVERIES_CHECKED)) or 0)

    def set_deliveries_checked(self, until: float) -> None:
        self._redis.set(keys.DELIVERIES_CHECKED, until)

    def verdicts(self, repo: str, number: int) -> Verdicts | None:
        held = cast(bytes | None, self._redis.get(f"{keys.VERDICTS}{repo}:{number}"))
        return record(self._large.get(held), Verdicts)

    def save_verdicts(self, repo: str, number: int, verdicts: Verdicts) -> None:
        data = self._large.put(msgspec.json.encode(verdicts))
        self._redis.set(f"{keys.VERDICTS}{repo}:{number}", data, ex=self._retention)

    def note_head(self, repo: str, number: int, sha: str) -> None:
        """Record a pull request's head for the web process, which cannot ask GitHub."""
        data = msgspec.json.encode(_Head(sha))
        self._redis.set(f"{keys.HEAD}{repo}:{number}", data, ex=self._retention)

    def head(self, repo: str, number: int) -> str | None:
        seen = record(self._redis.get(f"{keys.HEAD}{repo}:{number}"), _Head)
        return seen.sha if seen else None

    def note_finished(self, repo: str, job: Job) -> None:
        key = keys.FINISHED + repo
        with self._redis.pipeline() as pipe:
            pipe.zadd(key, {job.id: job.created})
            pipe.zremrangebyrank(key, 0, -_MOST_FINISHED - 1)
            pipe.expire(key, self._retention)
            pipe.execute()

    def finished(self, repo: str) -> list[str]:
        """List the ids of a repository's last jobs that have ended, the latest first."""
        ids = cast(list[bytes], self._redis.zrevrange(keys.FINISHED + repo, 0, -1))
        return [each.decode() for each in ids]

    def evidence(self, repo: str, problem: str) -> Evidence | None:
        held = cast(bytes | None, self._redis.get(f"{keys.EVIDENCE}{repo}:{problem}"))
        return record(self._large.get(held), Evidence)

    def has_evidence(self, repo: str, problem: str) -> bool:
        return bool(self._redis.exists(f"{keys.EVIDENCE}{repo}:{problem}"))

    def save_evidence(self, repo: str, problem: str, evidence: Evidence) -> None:
        data = self._large.put(msgspec.json.encode(evidence))
        self._redis.set(f"{keys.EVIDENCE}{repo}:{problem}", data, ex=self._retention)

    def pause(self, installation: int | None, seconds: float) -> None:
        self._redis.set(f"{keys.PAUSED}{installation}", 1, px=int(seconds * 1000))

    def seconds_paused(self, installation: int | None) -> float:
        return max(self._redis.pttl(f"{keys.PAUSED}{installation}"), 0) / 1000

    def claim_period(self, kind: str, seconds: float) -> bool:
        """Return True for only one caller every `seconds`, so that periodic work runs once."""
        return bool(self._redis.set(keys.TICKED + kind, 1, nx=True, px=int(seconds * 1000)))
