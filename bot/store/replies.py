"""A reply is one comment of the bot. It is posted once, and shows the latest job that it got."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import redis

from bot.store.values import text
from workers.fleet import redis_keys as keys
from workers.fleet.jobs import Job

_ASSIGN = """
local old, since = unpack(redis.call('HMGET', KEYS[1], 'job', 'since'))
if since and tonumber(since) > tonumber(ARGV[2]) then return ARGV[1] end
redis.call('HSET', KEYS[1], 'format', 1, 'job', ARGV[1], 'since', ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[3])
return old ~= ARGV[1] and old
"""


@dataclass(frozen=True)
class Reply:
    job: str | None
    comment: int | None  # GitHub's id
    shown: str | None  # a digest of the comment's text, if that is certain
    posts: int = 0  # how often it was sent as a new comment, whatever came of that


class ReplyRecord:
    def __init__(self, client: redis.Redis, name: str, retention: int) -> None:
        self._redis, self._key, self._retention = client, keys.REPLY + name, retention

    def read(self) -> Reply:
        row = self._redis.hmget(self._key, ["job", "comment", "shown", "in-doubt", "posts"])
        job, comment, shown, in_doubt, posts = map(text, cast(list[bytes | None], row))
        shown = None if in_doubt else shown
        return Reply(job, int(comment) if comment else None, shown, int(posts or 0))

    def assign(self, job: Job) -> str | None:
        """Make the comment show the newer of its job and this one. Return the older one's id."""
        args = [job.id, str(job.created), str(self._retention)]
        return text(self._redis.register_script(_ASSIGN)(keys=[self._key], args=args))

    def begin_writing(self) -> None:
        """Forget the comment's last known text, since an edit may or may not go through."""
        self._redis.hdel(self._key, "shown", "in-doubt")

    def begin_posting(self) -> None:
        with self._changing() as pipe:
            pipe.hdel(self._key, "comment")
            pipe.hincrby(self._key, "posts")

    def set_written(self, comment: int, shown: str) -> None:
        with self._changing() as pipe:
            pipe.hset(self._key, mapping={"comment": comment, "shown": shown})

    def doubt(self) -> None:
        with self._changing() as pipe:
            pipe.hset(self._key, "in-doubt", 1)

    @contextmanager
    def _changing(self) -> Iterator[redis.client.Pipeline]:
        """Yield a transaction that also renews the record's expiry."""
        with self._redis.pipeline() as pipe:
            yield pipe
            pipe.expire(self._key, self._retention)
            pipe.execute()
