"""Redis never evicts, so nothing in it may grow without bound."""

import requests

from bot.store.records import Records
from tests.bot.service.conversation import ask, open_fix
from tests.bot.service.memory import unbounded_keys
from tests.helpers import Project, wait_until
from workers.fleet import redis_keys as keys
from workers.fleet.broker import MOST_WAITING
from workers.fleet.large_values import LargeValues
from workers.fleet.store import FolderStore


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


def test_a_large_comparison_leaves_little_in_redis(new_fleet, project):
    fleet = new_fleet().start("")
    # A few long names take as much room as many tests, and far less time.
    folder = "tests/" + f"{'long' * 50}/" * 12
    tests = {f"{folder}{number}.mlir": "func.func private @f()" for number in range(5)}
    config = Project.CONFIG.replace("tests/*", "tests/**/*")
    arguments = {".passblame.toml": f'{config}args = ["--cse"]'}
    pull, client = open_fix(fleet, project, tests | arguments), fleet.redis_client()
    for _ in range(2):
        assert ask(pull, "/passblame compare").startswith("**Fixed:**")
    fleet.settle()

    def size(key):
        return sum(
            map(len, client.hvals(key) if client.type(key) == b"hash" else [client.get(key)])
        )

    jobs = [key for key in client.keys(f"{keys.JOB}*") if client.hget(key, "report")]
    assert max(map(size, [*jobs, *client.keys(f"{keys.VERDICTS}*")])) < 4000
    page = f"{fleet.url}/jobs/{jobs[0].decode().removeprefix(keys.JOB)}"
    assert "duplicate-function-elimination" in requests.get(page).text
    for record in fleet.artifacts.glob("record-*"):
        record.unlink()
    assert "not in the artifact store" in requests.get(page).text


def test_a_large_value_outlasts_eviction_but_not_its_retention(tmp_path):
    store, value = FolderStore(tmp_path / "store", capacity=10), bytes(range(256)) * 100
    expired = LargeValues(store, retention=-7200).put(value)
    held = LargeValues(store, retention=60).put(value)
    store.write("build-a", b"x" * 100)

    assert len(held) < 100
    assert list(map(LargeValues(store, 60).get, (expired, held))) == [None, value]


def test_a_large_value_stays_in_redis_when_the_store_is_out_of_order(tmp_path):
    (tmp_path / "file").touch()
    values = LargeValues(FolderStore(tmp_path / "file/store", 1 << 20), retention=60)
    assert values.get(values.put(b"x" * 100_000)) == b"x" * 100_000


def test_what_a_crash_or_a_late_writer_leaves_has_an_expiry(new_fleet):
    fleet = new_fleet()
    fleet.start_redis()
    jobs = fleet.jobs()

    assert jobs.add_waiter("job", "a-step-that-is-never-submitted")
    jobs.set_field("expired", "check-in-doubt", 1)
    jobs.set_fields("expired", {"concluded": b"1"})
    Records(jobs).reply("expired").doubt()

    assert unbounded_keys(jobs.redis) == []
