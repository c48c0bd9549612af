"""What the key in each link opens. Redis holds only digests, so its data yields no link."""

import hashlib
import hmac
import time

import msgspec
import redis

from bot.store.values import record
from workers.fleet import redis_keys as keys


class Grant(msgspec.Struct, frozen=True):
    path: str  # of a job's page, or of a repository's
    expires: float  # in seconds since 1970
    format: int = 1


class Grants:
    def __init__(self, client: redis.Redis) -> None:
        self._redis = client

    def issue(self, secret: str, grant: Grant) -> str:
        """Store the right to see a page, and return the URL key for it, derived from `secret`."""
        key = hmac.new(secret.encode(), grant.path.encode(), hashlib.sha256).hexdigest()[:32]
        left = max(int((grant.expires - time.time()) * 1000), 1)
        self._redis.set(_name(key), msgspec.json.encode(grant), px=left)
        return key

    def find(self, key: str) -> Grant | None:
        return record(self._redis.get(_name(key)), Grant)


def _name(key: str) -> str:
    return keys.LINK + hashlib.sha256(key.encode()).hexdigest()
