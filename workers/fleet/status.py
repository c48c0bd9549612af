"""What the fleet is doing: who is alive, what runs, and what only waits."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import cast

from workers.fleet import redis_keys as keys
from workers.fleet.jobs import Job, Jobs
from workers.fleet.ledger import NOW, Ledger, Queue

ROLES: dict[str, tuple[Queue, ...]] = {
    "build": ("build",),
    "run": ("run", "flow"),
    "publish": ("publish", "source"),
    "schedule": (),
}
# A wait for a busy worker that is shorter than this is not worth an edit of a comment.
_NOTICEABLE_SECONDS = 30
_KINDS_OF_OWN_WORK = ("intake", "prepare", "prepare-sweep", "advance")

# An item whose time has come is waiting, even if a dead worker's name is still on it.
_LOAD = f"""{NOW}
local running = 0
for _, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. now, '+inf')) do
    running = running + redis.call('HEXISTS', '{keys.WORK}' .. id, 'owner')
end
local first = redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] or now
return {{running, redis.call('ZCOUNT', KEYS[1], '-inf', now), math.max(now - first, 0)}}
"""


@dataclass(frozen=True)
class Role:
    name: str
    workers: int
    running: int
    waiting: int
    oldest_wait: int  # seconds


@dataclass(frozen=True)
class Wait:
    role: str
    workers: int
    since: datetime


def roles(ledger: Ledger) -> list[Role]:
    load, found = ledger.redis.register_script(_LOAD), []
    for name, queues in ROLES.items():
        rows = [load(keys=[keys.QUEUE + queue]) for queue in queues] or [[0, 0, 0]]
        running, waiting, oldest = zip(*rows, strict=True)
        # A role's first queue has its name.
        found.append(Role(name, len(ledger.workers(name)), sum(running), sum(waiting), max(oldest)))
    return found


def wait_of(jobs: Jobs, job: Job) -> Wait | None:
    """If a job is only waiting, return the kind of worker that it needs, and since when."""
    if not job.is_active:
        return None
    items = [f"{kind}:{job.id}" for kind in _KINDS_OF_OWN_WORK]
    items += [f"step:{key}" for key in jobs.awaited(job.id)]
    places = [(role, queue) for role, queues in ROLES.items() for queue in queues]
    with jobs.redis.pipeline() as pipe:
        for _, queue in places:
            pipe.zmscore(keys.QUEUE + queue, items)
        pipe.time()
        *rows, (seconds, microseconds) = pipe.execute()
    by_place = zip(places, cast(list[list[float | None]], rows), strict=True)
    due = [(at, role) for (role, _), row in by_place for at in row if at is not None]
    now = seconds + microseconds / 1e6
    if not due or max(due)[0] > now:  # a lease ends in the future
        return None
    since, role = min(due)
    since, workers = max(since, job.created), len(jobs.ledger.workers(role))
    if workers and now - since < _NOTICEABLE_SECONDS:
        return None
    return Wait(role, workers, datetime.fromtimestamp(since, UTC))
