"""The clock. It only adds work to the publisher's queue, so it needs no credentials."""

import contextlib
import time

from bot.github.sweeps.schedule import submit_due
from bot.settings import Settings
from bot.store.records import Records, Unavailable
from workers.fleet.jobs import Jobs


def tick_forever(settings: Settings, jobs: Jobs) -> None:
    records, ledger = Records(jobs), jobs.ledger
    periods = dict.fromkeys(["discover", "catch-up"], settings.catch_up_seconds)
    while True:
        for kind, seconds in periods.items():
            with contextlib.suppress(Unavailable):
                if records.claim_period(kind, seconds):
                    ledger.submit("publish", kind, "all")
        with contextlib.suppress(Unavailable):
            submit_due(records, ledger)
        time.sleep(0.5)
