"""The kept runs of bases, in Redis, where every worker finds them."""

from typing import cast

from redis import Redis

from workers.fleet import redis_keys as keys
from workers.flows.base_runs import KEPT_SECONDS


class RedisRunCache:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def read(self, name: str) -> bytes | None:
        return cast(bytes | None, self._redis.get(keys.BASE_RUNS + name))

    def write(self, name: str, record: bytes) -> None:
        self._redis.set(keys.BASE_RUNS + name, record, ex=KEPT_SECONDS)
