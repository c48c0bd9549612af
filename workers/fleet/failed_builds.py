"""The builds that have failed lately: a list for the operator, and logs for the pages."""

import zlib
from typing import cast

import msgspec
import structlog

from compiler.build.failures import read_log
from compiler.build.revision import Build, Revision
from workers.fleet import redis_keys as keys
from workers.fleet.jobs import Jobs
from workers.fleet.ledger import Ledger

_KEPT = 100
_DAY = 86400


class FailedBuild(msgspec.Struct, frozen=True):
    repository: str
    sha: str
    error: str
    at: int
    format: int = 1


def note_failure(ledger: Ledger, revision: Revision, error: str) -> None:
    log = structlog.get_logger()
    log.warning("build failed", repository=revision.repository, commit=revision.sha, error=error)
    ledger.count("failed_builds", "branch" if revision.trusted else "pull")
    failure = FailedBuild(revision.repository, revision.sha, error, ledger.redis.time()[0])
    ledger.redis.lpush(keys.FAILED_BUILDS, msgspec.json.encode(failure))
    ledger.redis.ltrim(keys.FAILED_BUILDS, 0, _KEPT - 1)


def failures_of_the_day(ledger: Ledger) -> list[FailedBuild]:
    """List the builds that failed in the last day, the latest first."""
    rows = cast(list[bytes], ledger.redis.lrange(keys.FAILED_BUILDS, 0, -1))
    since = ledger.redis.time()[0] - _DAY
    failures = (msgspec.json.decode(row, type=FailedBuild) for row in rows)
    return [failure for failure in failures if failure.at > since]


def share_log(jobs: Jobs, build: Build) -> None:
    """Copy a failed build's log for the web service, which has no worker's disk."""
    if text := read_log(build):
        key = f"{keys.BUILD_LOG}{build.log_file}"
        held = jobs.large.put(zlib.compress(text.encode()))
        with jobs.redis.pipeline() as both:
            both.hset(key, mapping={"format": 1, "text": held})
            both.expire(key, jobs.retention)
            both.execute()


def shared_log(jobs: Jobs, build: Build) -> str:
    held = cast(bytes | None, jobs.redis.hget(f"{keys.BUILD_LOG}{build.log_file}", "text"))
    data = jobs.large.get(held)
    return zlib.decompress(data).decode() if data else ""
