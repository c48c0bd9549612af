"""Cron slots, on a real Redis."""

from types import SimpleNamespace

import pytest

from bot.service.sweeps.schedule import latest_job, start_sweep, submit_due
from bot.service.tickets import Repo, save
from workers.fleet.broker import connect
from workers.fleet.jobs import Jobs
from workers.fleet.ledger import Ledger
from workers.fleet.worker import Later


@pytest.fixture
def context(new_fleet):
    fleet = new_fleet()
    fleet.start_redis()
    client = connect(fleet.env["PASSBLAME_REDIS_URL"], patient=False)
    save(client, "repo:a/b", Repo(name="a/b", clone_url="", default_branch="main", private=False))
    client.hset("pb:schedules", "a/b", "0 0 1 1 *")
    return SimpleNamespace(redis=client, jobs=Jobs(Ledger(client, lambda _: None), retention=60))


def tick_twice(context):
    """As two schedulers would, with a publisher behind them."""
    ledger = context.jobs.ledger
    submit_due(ledger)
    submit_due(ledger)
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
    job = latest_job(context.redis, "a/b")
    context.jobs.finish(job, None)
    assert 0 < context.redis.ttl(f"pb:job:{job}") <= 60
    assert context.jobs.field(job, "format") == b"1"
