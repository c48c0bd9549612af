"""The durable table of work, with leases.

The broker cannot be the record: it loses a task with a killed worker, or starts a healthy one
twice. So each item is a row here, and a Celery message only says "look at this queue". A queue is
a sorted set of items by the time from which they may be claimed. A claim moves that time to the end
of the lease, so an item whose worker died becomes claimable by itself.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, cast, get_args

import redis

from workers.fleet import redis_keys as keys
from workers.fleet.turns import JOIN, TAKE_TURN

Queue = Literal["build", "run", "flow", "source", "publish"]
QUEUES: tuple[Queue, ...] = get_args(Queue)

_SECONDS_UNTIL_DEAD = 30  # seconds

# Machines' clocks differ, so all times are Redis's.
NOW = "local t = redis.call('TIME'); local now = t[1] + t[2] / 1e6\n"
_OWNED = "if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[2] then return 0 end\n"

SUBMIT = f"""{NOW}{JOIN}
local function submit(queue, id, payload, delay, repo)
    local item = '{keys.WORK}' .. id
    if redis.call('EXISTS', item) == 0 then
        redis.call('HSET', item, 'format', 1, 'queue', queue, 'payload', payload, 'attempts', 0)
        redis.call('ZADD', '{keys.QUEUE}' .. queue, now + delay, id)
        join(queue, id, repo, now + delay)
        return 1
    elseif redis.call('HEXISTS', item, 'owner') == 1 then
        local sooner = math.min(delay, redis.call('HGET', item, 'again') or delay)
        redis.call('HSET', item, 'again', sooner)
    elseif redis.call('HEXISTS', item, 'held') == 0 then
        local own = redis.call('HGET', item, 'queue')
        redis.call('ZADD', '{keys.QUEUE}' .. own, 'LT', now + delay, id)
    end
    return 0
end
"""
_CLAIM = f"""{NOW}{TAKE_TURN}
local oldest = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, 1)[1]
if not oldest then return nil end
local id = take_turn(ARGV[3], oldest)
local item = '{keys.WORK}' .. id
redis.call('ZADD', KEYS[1], now + ARGV[2], id)
local lapsed = redis.call('HEXISTS', item, 'owner')
redis.call('HSET', item, 'owner', ARGV[1])
redis.call('HDEL', item, 'again', 'held')
local attempts = redis.call('HINCRBY', item, 'attempts', 1 - lapsed)
local lapses = redis.call('HINCRBY', item, 'lapses', lapsed)
return {{id, redis.call('HGET', item, 'payload'), attempts, lapses}}
"""
_RENEW = f"{NOW}{_OWNED}redis.call('ZADD', KEYS[2], now + ARGV[3], ARGV[1]); return 1"
_COMPLETE = f"""{NOW}{_OWNED}
local again = redis.call('HGET', KEYS[1], 'again')
if again then
    redis.call('HDEL', KEYS[1], 'owner', 'again', 'lapses')
    redis.call('HSET', KEYS[1], 'attempts', 0)
    redis.call('ZADD', KEYS[2], now + again, ARGV[1])
else
    redis.call('DEL', KEYS[1])
    redis.call('ZREM', KEYS[2], ARGV[1])
end
return 1
"""
_RELEASE = f"""{NOW}{JOIN}{_OWNED}
redis.call('ZREM', KEYS[2], ARGV[1])
redis.call('HDEL', KEYS[1], 'owner', 'lapses')
redis.call('HSET', KEYS[1], 'queue', ARGV[3], 'attempts', ARGV[5], 'held', 1)
redis.call('ZADD', '{keys.QUEUE}' .. ARGV[3], now + ARGV[4], ARGV[1])
join(ARGV[3], ARGV[1], redis.call('HGET', KEYS[1], 'repo'), now + ARGV[4])
return 1
"""


@dataclass(frozen=True)
class Item:
    kind: str
    subject: str
    payload: bytes
    queue: Queue
    attempts: int  # this one included
    owner: str
    lapses: int = 0  # leases in a row that ran out; those are not counted as attempts

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.subject}"


class Ledger:
    def __init__(self, client: redis.Redis, wake: Callable[[Queue], None]) -> None:
        self.redis = client
        self.wake = wake
        self._submit = client.register_script(f"{SUBMIT}return submit(unpack(ARGV))")
        self._claim = client.register_script(_CLAIM)
        self._renew = client.register_script(_RENEW)
        self._complete = client.register_script(_COMPLETE)
        self._release = client.register_script(_RELEASE)

    def submit(
        self,
        queue: Queue,
        kind: str,
        subject: str,
        payload: bytes = b"",
        delay: float = 0,
        repository: str = "",
    ) -> bool:
        """Queue a task, unless it is waiting already. If it is running, it will run once more.

        Tasks that name a `repository` take turns with those of other repositories.
        """
        is_new = bool(self._submit(args=[queue, f"{kind}:{subject}", payload, delay, repository]))
        if not delay:
            self.wake(queue)
        return is_new

    def has(self, kind: str, subject: str) -> bool:
        return bool(self.redis.exists(f"{keys.WORK}{kind}:{subject}"))

    def claim(self, queue: Queue, lease: float) -> Item | None:
        owner = secrets.token_hex(8)
        row = self._claim(keys=[keys.QUEUE + queue], args=[owner, lease, queue])
        if row is None:
            return None
        kind, _, subject = row[0].decode().partition(":")
        return Item(kind, subject, row[1], queue, row[2], owner, row[3])

    def renew(self, item: Item, lease: float) -> bool:
        """Extend this worker's claim on a task by `lease` seconds. False if another has it."""
        return bool(self._renew(keys=_keys(item), args=[item.id, item.owner, lease]))

    def complete(self, item: Item) -> None:
        self._complete(keys=_keys(item), args=[item.id, item.owner])

    def release(self, item: Item, delay: float, queue: Queue, counts: bool) -> None:
        """Put a claimed task back on `queue`, due after `delay`. `counts` uses up one attempt."""
        attempts = item.attempts if counts else item.attempts - 1
        self._release(keys=_keys(item), args=[item.id, item.owner, queue, delay, attempts])
        if not delay:
            self.wake(queue)

    def ready(self, queue: Queue) -> int:
        seconds, microseconds = self.redis.time()
        now = seconds + microseconds / 1e6
        return self.redis.zcount(keys.QUEUE + queue, "-inf", now)

    def announce(self, queue: str, worker: str, slots: int) -> None:
        """Record that a worker is alive, and how many tasks it runs at once."""
        now = self.redis.time()[0]
        self.redis.zadd(keys.WORKERS + queue, {f"{slots}:{worker}": now})
        self.redis.zremrangebyscore(keys.WORKERS + queue, "-inf", now - _SECONDS_UNTIL_DEAD)

    def workers(self, queue: str) -> list[int]:
        """List how many tasks each live worker on the queue can run at once."""
        since = self.redis.time()[0] - _SECONDS_UNTIL_DEAD
        alive = cast(list[bytes], self.redis.zrangebyscore(keys.WORKERS + queue, since, "+inf"))
        return [int(each.partition(b":")[0]) for each in alive]

    def slots(self, queue: Queue) -> int:
        return sum(self.workers(queue)) or 1

    def size(self, queue: Queue) -> int:
        return self.redis.zcard(keys.QUEUE + queue)

    def count(self, group: str, label: str) -> None:
        self.redis.hincrby(keys.COUNTERS, f"{group}:{label}")

    def counts(self, group: str) -> dict[str, int]:
        rows = cast(dict[bytes, bytes], self.redis.hgetall(keys.COUNTERS))
        names = {name: name.decode().partition(":") for name in rows}
        return {label: int(rows[name]) for name, (own, _, label) in names.items() if own == group}


def _keys(item: Item) -> list[str]:
    return [keys.WORK + item.id, keys.QUEUE + item.queue]
