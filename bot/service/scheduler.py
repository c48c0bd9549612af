"""The clock. It only adds work to the publisher's queue, so it needs no credentials."""

import contextlib
import time

import redis

from bot.service.settings import Settings
from bot.service.sweeps.schedule import submit_due
from workers.fleet.ledger import Ledger


def tick_forever(settings: Settings, ledger: Ledger) -> None:
    periods = dict.fromkeys(["discover", "catch-up"], settings.catch_up)
    while True:
        for kind, seconds in periods.items():
            # Of several schedulers, the first to set the key has this period.
            with contextlib.suppress(redis.RedisError):
                if ledger.redis.set(f"pb:ticked:{kind}", 1, nx=True, px=int(seconds * 1000)):
                    ledger.submit("publish", kind, "all")
        with contextlib.suppress(redis.RedisError):
            submit_due(ledger)
        time.sleep(0.5)
