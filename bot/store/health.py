"""Whether a Redis server is fit to hold jobs."""

from typing import cast

import redis

from compiler.support.errors import PassblameError
from workers.fleet.broker import connect


def check_server(url: str) -> str:
    client = connect(url, patient=False)
    try:
        info = cast(dict[str, object], client.info())
    except redis.RedisError as error:
        raise PassblameError(f"{error} Check PASSBLAME_REDIS_URL and its password.") from None
    check_version(str(info.get("redis_version")))
    if not info.get("aof_enabled"):
        raise PassblameError("a restart would lose jobs. Start it with `--appendonly yes`.")
    if info.get("maxmemory_policy") != "noeviction":
        raise PassblameError("it may evict jobs. Start it with `--maxmemory-policy noeviction`.")
    return f"version {info.get('redis_version')}, persistent"


def check_version(version: str) -> None:
    """Refuse a Redis older than 6.2, which lacks the `ZADD LT` that the ledger uses."""
    if [int(part) for part in version.split(".")[:2]] < [6, 2]:
        raise PassblameError(f"it is version {version}, and passblame needs 6.2 or later.")
