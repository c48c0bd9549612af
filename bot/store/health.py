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
        raise PassblameError(f"{error} Check PASSBLAME_REDIS_URL.") from None
    if not info.get("aof_enabled"):
        raise PassblameError("a restart would lose jobs. Start it with `--appendonly yes`.")
    if info.get("maxmemory_policy") != "noeviction":
        raise PassblameError("it may evict jobs. Start it with `--maxmemory-policy noeviction`.")
    return f"version {info.get('redis_version')}, persistent"
