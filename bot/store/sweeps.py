"""What sweeps keep for each repository."""

from collections.abc import Sequence

import msgspec
import redis

from bot.store.values import record, table, text, texts
from compiler.commands.reproducer import Reproducer
from compiler.model.trace import Trace
from workers.fleet import redis_keys as keys
from workers.flows.sweep.model import Event, SweepState


class _Watched(msgspec.Struct):
    reproducer: Reproducer
    format: int = 1


class Update(msgspec.Struct, frozen=True):
    """What one sweep has to say about one problem."""

    job: str
    sha: str
    event: Event
    format: int = 1
    began: float | None = None  # the sweep, in Unix time


class Evidence(msgspec.Struct, frozen=True):
    """A problem's trace with its diffs, which the sweeps' own state is too brief to hold."""

    sha: str
    trace: Trace
    format: int = 1


class SweepRecords:
    def __init__(self, client: redis.Redis, repo: str) -> None:
        self._redis, self._repo = client, repo

    def schedule(self) -> str | None:
        return text(self._redis.hget(keys.SCHEDULES, self._repo))

    def set_schedule(self, cron: str | None) -> None:
        if cron is None:
            self._redis.hdel(keys.SCHEDULES, self._repo)
        else:
            self._redis.hset(keys.SCHEDULES, self._repo, cron)

    def last_slot(self) -> float:
        return float(text(self._redis.hget(keys.SLOTS, self._repo)) or 0)

    def set_last_slot(self, slot: float) -> None:
        self._redis.hset(keys.SLOTS, self._repo, str(slot))

    def latest_job(self) -> str | None:
        return text(self._redis.hget(keys.LATEST_SWEEPS, self._repo))

    def set_latest_job(self, job: str) -> None:
        self._redis.hset(keys.LATEST_SWEEPS, self._repo, job)

    def state(self) -> SweepState | None:
        return record(self._redis.get(keys.SWEEP + self._repo), SweepState)

    def save_state(self, state: SweepState) -> None:
        self._redis.set(keys.SWEEP + self._repo, msgspec.json.encode(state))

    def jobs_by_commit(self) -> dict[str, str]:
        rows = table(self._redis.hgetall(keys.SWEPT_BY + self._repo))
        return {sha: job.decode() for sha, job in rows.items() if sha != "format"}

    def note_job(self, job: str, state: SweepState) -> None:
        """Record which sweep job first ran a commit, so that pages can link to its report."""
        key = keys.SWEPT_BY + self._repo
        self._redis.hsetnx(key, "format", "1")
        self._redis.hsetnx(key, state.sha, job)
        if forgotten := self.jobs_by_commit().keys() - set(state.commits):
            self._redis.hdel(key, *forgotten)

    def watched(self) -> list[Reproducer]:
        rows = table(self._redis.hgetall(keys.WATCHED + self._repo))
        return [msgspec.json.decode(data, type=_Watched).reproducer for data in rows.values()]

    def watch(self, reproducers: Sequence[Reproducer]) -> None:
        for each in reproducers:
            data = msgspec.json.encode(_Watched(each))
            self._redis.hset(keys.WATCHED + self._repo, mapping={each.name: data})

    def unwatch(self, prefix: str) -> int:
        names = [each.name for each in self.watched() if each.name.startswith(prefix)]
        return self._redis.hdel(keys.WATCHED + self._repo, *names) if names else 0

    def problem(self, id_: str) -> "ProblemRecord":
        return ProblemRecord(self._redis, self._repo, id_)

    def problems_about(self, number: int) -> list["ProblemRecord"]:
        """List the problems that issue or pull request `number` reports, or is blamed for."""
        ids = texts(self._redis.smembers(f"{keys.ABOUT}{self._repo}:{number}"))
        return [self.problem(id_) for id_ in ids]


class ProblemRecord:
    """A problem's issue, its marks, and its updates that GitHub does not show yet."""

    def __init__(self, client: redis.Redis, repo: str, id_: str) -> None:
        self._redis, self._repo, self.id = client, repo, id_
        self.subject = f"{repo}:{id_}"
        self._key = keys.PROBLEM + self.subject

    def issue(self) -> int | None:
        return self._number("issue")

    def opened_by(self) -> str | None:
        """Return the id of the sweep job that opened this problem's issue."""
        return self._get("opened-by")

    def set_opened_by(self, job: str) -> None:
        self._set("opened-by", job)

    def set_issue(self, number: int) -> None:
        self._set("issue", number)

    def is_known(self) -> bool:
        return bool(self._get("known"))

    def mark_known(self, by: str) -> None:
        self._set("known", by)

    def save_blame(self, update: Update) -> None:
        self._set(f"blame:{update.job}", msgspec.json.encode(update))

    def set_cause(self, update: Update) -> None:
        self._set("cause", msgspec.json.encode(update))

    def cause(self) -> Update | None:
        """Return what the sweep that last reported this problem as new said about it."""
        data = self._get("cause") or self._get(f"blame:{self.opened_by()}")
        return msgspec.json.decode(data, type=Update) if data else None

    def note_seen(self, sha: str, when: float) -> None:
        """Record when a sweep first saw this problem at the commit that brought it, or back."""
        if self.first_seen(sha) is None:
            self._set(f"seen:{sha}", int(when))

    def first_seen(self, sha: str) -> int | None:
        return self._number(f"seen:{sha}")

    def set_fix(self, update: Update) -> None:
        self._set("fix", msgspec.json.encode(update))

    def fix(self) -> Update | None:
        """Return what the sweep that last found this problem gone said about it."""
        return record(self._redis.hget(self._key, "fix"), Update)

    def blamed_pull(self, job: str) -> int | None:
        return self._number(f"blamed:{job}")

    def set_blamed_pull(self, job: str, number: int) -> None:
        self._set(f"blamed:{job}", number)
        self.link(number, job)

    def link(self, number: int, job: str) -> None:
        """Record that the bot posted the culprit of sweep `job` on issue or PR `number`."""
        self._set(f"latest-blame:{number}", job)
        self._redis.sadd(f"{keys.ABOUT}{self._repo}:{number}", self.id)

    def is_wrong(self, job: str) -> bool:
        return bool(self._get(f"wrong:{job}"))

    def mark_wrong(self, number: int) -> None:
        self._set(f"wrong:{self._get(f'latest-blame:{number}')}", 1)

    def blames_to_withdraw(self) -> list[Update]:
        """List the posted blames that a maintainer has marked as wrong, and that are still up."""
        rows = table(self._redis.hgetall(self._key))
        jobs = [name.removeprefix("wrong:") for name in rows if name.startswith("wrong:")]
        blames = [rows[f"blame:{job}"] for job in jobs if f"withdrawn:{job}" not in rows]
        return [msgspec.json.decode(data, type=Update) for data in blames]

    def set_withdrawn(self, job: str) -> None:
        self._set(f"withdrawn:{job}", 1)

    def add_update(self, order: float, update: Update) -> None:
        self._set(f"news:{order:020.6f}", msgspec.json.encode(update))

    def updates(self) -> dict[str, Update]:
        """Return the issue updates not yet posted, oldest first, keyed for `remove_update`."""
        rows = table(self._redis.hgetall(self._key))
        names = [name for name in rows if name.startswith("news:")]
        return {name: msgspec.json.decode(rows[name], type=Update) for name in names}

    def remove_update(self, name: str) -> None:
        self._redis.hdel(self._key, name)

    def _get(self, name: str) -> str | None:
        return text(self._redis.hget(self._key, name))

    def _number(self, name: str) -> int | None:
        value = self._get(name)
        return int(value) if value else None

    def _set(self, name: str, value: str | int | bytes) -> None:
        self._redis.hset(self._key, mapping={"format": 1, name: value})
