"""The clock. It only adds work to the publisher's queue, so it needs no credentials."""

import contextlib
import itertools
import secrets
import time

from bot.github.sweeps.schedule import submit_due
from bot.settings import Settings
from bot.store.records import Records, Unavailable
from workers.fleet.jobs import NOTIFY, Jobs

_LOOK_AT_JOBS_SECONDS = 60


def tick_forever(settings: Settings, jobs: Jobs) -> None:
    records, ledger = Records(jobs), jobs.ledger
    periods = dict.fromkeys(["discover", "catch-up"], settings.catch_up_seconds)
    name = secrets.token_hex(8)
    for turn in itertools.count():
        for kind, seconds in periods.items():
            with contextlib.suppress(Unavailable):
                if records.claim_period(kind, seconds):
                    ledger.submit("publish", kind, "all")
        with contextlib.suppress(Unavailable):
            if turn % 20 == 0:
                ledger.announce("schedule", name, 1)
            submit_due(records, ledger)
            if records.claim_period("progress", _LOOK_AT_JOBS_SECONDS):
                _look_at_jobs(jobs)
        time.sleep(0.5)


def _look_at_jobs(jobs: Jobs) -> None:
    """Have each running job's comment refreshed, as nothing else reports a dead worker."""
    for job in jobs.active_jobs():
        if job.state == "running":
            jobs.ledger.submit("publish", NOTIFY, job.id)
