"""Redis never evicts, so nothing in it may grow without bound."""

from bot.store.records import Records
from tests.bot.service.conversation import ask, open_fix
from tests.bot.service.memory import unbounded_keys
from tests.helpers import wait_until
from workers.fleet import redis_keys as keys
from workers.fleet.broker import MOST_WAITING


def test_wake_ups_do_not_pile_up_while_no_worker_listens(new_fleet, project):
    fleet = new_fleet().start()
    pull, client = open_fix(fleet, project), fleet.redis_client()
    for _ in range(3 * MOST_WAITING):
        pull.say("/passblame help")

    assert wait_until(lambda: client.llen(keys.WAKE_UPS + "publish") >= MOST_WAITING)
    assert client.llen(keys.WAKE_UPS + "publish") == MOST_WAITING
    fleet.start_worker("publish")
    fleet.settle()
    assert len(pull.replies) == 3 * MOST_WAITING


def test_all_that_a_job_leaves_has_an_expiry(new_fleet, project):
    fleet = new_fleet().start("")
    assert ask(open_fix(fleet, project), "/passblame compare").startswith("**Fixed:**")
    fleet.settle()
    assert unbounded_keys(fleet.redis_client()) == []


def test_what_a_crash_or_a_late_writer_leaves_has_an_expiry(new_fleet):
    fleet = new_fleet()
    fleet.start_redis()
    jobs = fleet.jobs()

    assert jobs.add_waiter("job", "a-step-that-is-never-submitted")
    jobs.set_field("expired", "check-in-doubt", 1)
    jobs.set_fields("expired", {"concluded": b"1"})
    Records(jobs).reply("expired").doubt()

    assert unbounded_keys(jobs.redis) == []
