"""Cron slots, on a real Redis."""

from types import SimpleNamespace

import pytest

from bot.github.sweeps.schedule import start_sweep, submit_due
from bot.store.records import Records
from bot.store.requests import Repo
from workers.fleet.broker import connect
from workers.fleet.worker import Later


@pytest.fixture
def context(new_fleet):
    fleet = new_fleet()
    fleet.start_redis()
    client = connect(fleet.env["PASSBLAME_REDIS_URL"], patient=False)
    jobs = fleet.jobs()
    records = Records(jobs)
    records.save_repo(Repo(name="a/b", clone_url="", default_branch="main", private=False), 0)
    client.hset("pb:schedules", "a/b", "0 0 1 1 *")
    return SimpleNamespace(redis=client, jobs=jobs, records=records)


def tick_twice(context):
    """As two schedulers would, with a publisher behind them."""
    ledger = context.jobs.ledger
    submit_due(context.records, ledger)
    submit_due(context.records, ledger)
    while item := ledger.claim("publish", lease=60):
        if item.kind == "start-sweep":
            start_sweep(context, item)
        ledger.complete(item)


def test_missed_slots_run_once_and_no_slot_runs_twice(context):
    context.redis.hset("pb:slots", "a/b", 1)  # decades of slots ago
    tick_twice(context)
    tick_twice(context)
    assert len(context.jobs.active()) == 1


def test_a_sweep_waits_for_the_one_before_it(context):
    tick_twice(context)
    context.redis.hset("pb:schedules", "a/b", "* * * * * *")
    with pytest.raises(Later):
        tick_twice(context)


def test_a_finished_job_expires_and_has_a_format(context):
    tick_twice(context)
    job = context.records.sweeps("a/b").latest_job()
    context.jobs.finish(job, None)
    assert 0 < context.redis.ttl(f"pb:job:{job}") <= context.jobs.retention
    assert context.jobs.field(job, "format") == b"1"
