"""Job records. A job is its spec and its observations, so it can resume after any crash."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, cast

import msgspec

from compiler.build.store import Store
from workers.fleet import redis_keys as keys
from workers.fleet.large_values import LargeValues
from workers.fleet.ledger import SUBMIT, Ledger, Queue
from workers.flows.bisect.model import SearchSoFar
from workers.flows.catalog import Report, Spec
from workers.steps import Observation

State = Literal["accepted", "running", "done", "cancelled", "failed"]

# The item that tells the job's owner about it. Whoever owns jobs handles it.
NOTIFY = "notify"
FORMAT = 1
_REQUEST = "ticket"  # the stored name of `Job.request`

_CREATE = f"""{SUBMIT}
if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
redis.call('HSET', KEYS[1], 'format', {FORMAT}, 'state', 'accepted', '{_REQUEST}', ARGV[2])
redis.call('HSET', KEYS[1], 'created', now)
redis.call('SADD', '{keys.ACTIVE_JOBS}', ARGV[1])
redis.call('HINCRBY', '{keys.COUNTERS}', 'jobs:accepted', 1)
return submit(ARGV[3], ARGV[4] .. ':' .. ARGV[1], '', 0)
"""
_START = f"""{SUBMIT}
if redis.call('HGET', KEYS[1], 'state') ~= 'accepted' then return 0 end
redis.call('HSET', KEYS[1], 'state', 'running', 'spec', ARGV[2])
return submit('flow', 'advance:' .. ARGV[1], '', 0)
"""
_SET_REQUEST = f"""
local state = redis.call('HGET', KEYS[1], 'state')
if state and state ~= 'running' and state ~= 'done' then
    redis.call('HSET', KEYS[1], '{_REQUEST}', ARGV[1])
end
"""
# Once a job has expired, a plain HSET would bring its key back for good.
_SET_FIELDS = """
if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], unpack(ARGV)) end
"""
_END = f"""{SUBMIT}
if redis.call('SREM', '{keys.ACTIVE_JOBS}', ARGV[1]) == 0 then return 0 end
redis.call('HSET', KEYS[1], 'state', ARGV[2], ARGV[3], ARGV[4])
redis.call('HDEL', KEYS[1], 'spec')
redis.call('DEL', KEYS[1] .. '{keys.OBSERVATIONS}', KEYS[1] .. '{keys.AWAITED}')
redis.call('EXPIRE', KEYS[1], ARGV[5])
redis.call('HINCRBY', '{keys.COUNTERS}', 'jobs:' .. ARGV[2], 1)
submit('publish', '{NOTIFY}:' .. ARGV[1], '', 0)
return 1
"""


class JobProgress(msgspec.Struct, frozen=True):
    building: list[str] = []  # commits
    runs_left: int = 0
    steps_done: int = 0
    is_reducing: bool = False
    search: SearchSoFar | None = None


@dataclass(frozen=True)
class Job:
    id: str
    state: State
    created: float
    request: bytes  # the owner's own record: who asked, and where the answer goes
    progress: JobProgress
    reason: str  # why it failed, or was cancelled

    @property
    def is_active(self) -> bool:
        return self.state in ("accepted", "running")


class Jobs:
    def __init__(self, ledger: Ledger, retention: int, store: Store) -> None:
        self.large = LargeValues(store, retention)
        self.ledger = ledger
        self.redis = ledger.redis
        self.retention = retention
        self._create = self.redis.register_script(_CREATE)
        self._start = self.redis.register_script(_START)
        self._set_request = self.redis.register_script(_SET_REQUEST)
        self._set_fields = self.redis.register_script(_SET_FIELDS)
        self._end = self.redis.register_script(_END)

    def create(self, job_id: str, request: bytes, queue: Queue, kind: str) -> bool:
        """Store a new job and queue its first task, atomically. False if the job exists already."""
        is_new = bool(self._create(keys=[_key(job_id)], args=[job_id, request, queue, kind]))
        if is_new:
            self.ledger.wake(queue)
        return is_new

    def get(self, job_id: str) -> Job | None:
        names = ["state", "created", _REQUEST, "progress", "reason"]
        row = cast(list[bytes | None], self.redis.hmget(_key(job_id), names))
        state, created, request, progress, reason = row
        if state is None:
            return None
        return Job(
            id=job_id,
            state=cast(State, state.decode()),
            created=float(created or 0),
            request=request or b"",
            progress=msgspec.json.decode(progress or b"{}", type=JobProgress),
            reason=(reason or b"").decode(),
        )

    def active(self) -> list[str]:
        return [each.decode() for each in cast(set[bytes], self.redis.smembers(keys.ACTIVE_JOBS))]

    def active_jobs(self) -> list[Job]:
        return list(filter(None, map(self.get, self.active())))

    def is_active(self, job_id: str) -> bool:
        return bool(self.redis.sismember(keys.ACTIVE_JOBS, job_id))

    def field(self, job_id: str, name: str) -> bytes | None:
        return cast(bytes | None, self.redis.hget(_key(job_id), name))

    def set_field(self, job_id: str, name: str, value: bytes | str | float) -> None:
        self._set_fields(keys=[_key(job_id)], args=[name, value])

    def set_fields(self, job_id: str, fields: Mapping[str, bytes]) -> None:
        args = [part for pair in fields.items() for part in pair]
        self._set_fields(keys=[_key(job_id)], args=args)

    def set_request(self, job_id: str, request: bytes) -> None:
        """Replace a job's request, unless the job is running or done already."""
        self._set_request(keys=[_key(job_id)], args=[request])

    def shrink_request(self, job_id: str, request: bytes) -> None:
        """Replace an ended job's request with as much of it as is still of use."""
        self.set_field(job_id, _REQUEST, request)

    def start(self, job_id: str, spec: Spec) -> None:
        self._start(keys=[_key(job_id)], args=[job_id, msgspec.json.encode(spec)])
        self.ledger.wake("flow")

    def spec(self, job_id: str) -> Spec | None:
        data = self.field(job_id, "spec")
        return msgspec.json.decode(data, type=Spec) if data else None

    def report(self, job_id: str) -> Report | None:
        data = self.large.get(self.field(job_id, "report"))
        return msgspec.json.decode(data, type=Report) if data else None

    def report_field(self, report: Report) -> dict[str, bytes]:
        """Return the field that holds this report, for `set_fields`."""
        return {"report": self.large.put(msgspec.json.encode(report))}

    def finish(self, job_id: str, report: Report | None) -> None:
        held = self.report_field(report)["report"] if report else b""
        self._end_as(job_id, "done", "report", held)

    def finish_with_request(self, job_id: str, request: bytes) -> None:
        """End a job that has no report, storing its request, which now holds a short reply."""
        self._end_as(job_id, "done", _REQUEST, request)

    def fail(self, job_id: str, reason: str) -> None:
        self._end_as(job_id, "failed", "reason", reason.encode("utf-8", "replace"))

    def cancel(self, job_id: str, reason: str) -> bool:
        return self._end_as(job_id, "cancelled", "reason", reason.encode())

    def observations(self, job_id: str) -> dict[str, Observation]:
        rows = cast(dict[bytes, bytes], self.redis.hgetall(_key(job_id) + keys.OBSERVATIONS))
        decoder = msgspec.json.Decoder(Observation)
        return {key.decode(): decoder.decode(data) for key, data in rows.items()}

    def has_observed(self, job_id: str, step_key: str) -> bool:
        return bool(self.redis.hexists(_key(job_id) + keys.OBSERVATIONS, step_key))

    def await_steps(self, job_id: str, step_keys: Iterable[str]) -> None:
        with self.redis.pipeline() as pipe:
            pipe.delete(_key(job_id) + keys.AWAITED)
            pipe.sadd(_key(job_id) + keys.AWAITED, *step_keys)
            pipe.expire(_key(job_id) + keys.AWAITED, self.retention)
            pipe.execute()

    def add_waiter(self, job_id: str, step_key: str) -> bool:
        """Note that a job waits for a step. Returns False if it did already."""
        with self.redis.pipeline() as pipe:
            pipe.sadd(keys.WAITERS + step_key, job_id)
            pipe.expire(keys.WAITERS + step_key, self.retention)
            return bool(pipe.execute()[0])

    def awaited(self, job_id: str) -> list[str]:
        steps = cast(set[bytes], self.redis.smembers(_key(job_id) + keys.AWAITED))
        return [each.decode() for each in steps]

    def observe(self, job_id: str, step_key: str, observation: Observation) -> int:
        """Store a step's result. Returns how many steps the job still waits for."""
        key = _key(job_id)
        with self.redis.pipeline() as pipe:
            pipe.hsetnx(key + keys.OBSERVATIONS, step_key, msgspec.json.encode(observation))
            pipe.expire(key + keys.OBSERVATIONS, self.retention)
            pipe.srem(key + keys.AWAITED, step_key)
            pipe.scard(key + keys.AWAITED)
            return int(pipe.execute()[-1])

    def _end_as(self, job_id: str, state: State, name: str, value: bytes) -> bool:
        args: list[str | bytes | int] = [job_id, state, name, value, self.retention]
        has_ended = bool(self._end(keys=[_key(job_id)], args=args))
        self.ledger.wake("publish")
        return has_ended


def _key(job_id: str) -> str:
    return keys.JOB + job_id
