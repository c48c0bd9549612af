"""Races that would leave a comment saying "Queued" for good, each forced to happen."""

import threading

import pytest
import redis

from compiler.host.git import Repository, mirror_with
from tests.bot.service.conversation import Gate, ask, open_fix, report_for, text_of
from tests.helpers import wait_until
from workers.fleet.ledger import Ledger
from workers.fleet.worker import MOST_LAPSES

POST, EDIT = "issues/create-comment", "issues/update-comment"


def take_lease(fleet, kind):
    """As when Redis or the publisher stalls for longer than a lease."""
    with fleet.redis_client() as client:
        items = client.zrange("pb:queue:publish", 0, -1)
        [item] = (each for each in items if each.startswith(f"{kind}:".encode()))
        client.hset(b"pb:work:" + item, "owner", "nobody")
        client.zadd("pb:queue:publish", {item: 0})


def test_work_is_done_though_no_wake_up_arrives(new_fleet, project):
    fleet = new_fleet().start("publish")
    pull = open_fix(fleet, project)
    fleet.settle()
    with redis.Redis(port=fleet.redis_port) as client:
        client.execute_command("ACL", "SETUSER", "default", "-lpush")

    assert report_for(pull.say("/passblame help"), seconds=20).startswith("| Command |")


def test_an_edit_that_outlives_its_lease_does_not_replace_the_answer(fleet, project):
    gate = Gate(fleet, "late-edit")
    pull = open_fix(fleet, project, gate.config, gate.build)
    fleet.settle()
    is_held, may_land = threading.Event(), threading.Event()
    fleet.github.fail(POST, 502, when="after")  # so that the retry edits
    fleet.github.before(EDIT, lambda: is_held.set() or may_land.wait(60))
    command = pull.say("/passblame compare")
    assert is_held.wait(60)

    take_lease(fleet, "thread")
    pull.say("/passblame cancel")
    assert report_for(command).startswith("**Cancelled:**")
    fleet.settle()
    reply, edits = pull.replies[0], len(pull.replies[0].history)
    may_land.set()

    wait_until(lambda: reply.history[edits:] and text_of(reply).startswith("**Cancelled:**"), 20)


def test_an_intake_that_runs_again_does_not_erase_the_answer(fleet, project):
    pull = open_fix(fleet, project)
    fleet.settle()
    ledger = Ledger(redis.Redis(port=fleet.redis_port), lambda queue: None)
    has_read_its_request = threading.Event()

    def dawdle():
        has_read_its_request.set()
        pull.wait_for("**Not run:**")

    def repeat_intake():
        """As after a publisher that died before it could complete the item."""
        [job] = map(bytes.decode, ledger.redis.smembers("pb:active"))
        fleet.github.before("repos/get-collaborator-permission-level", dawdle)
        ledger.submit("publish", "intake", job)
        wait_until(lambda: has_read_its_request.is_set() or not ledger.has("intake", job))

    fleet.github.before("git", repeat_intake)
    ask(pull, "/passblame compare --check no-such-check")
    fleet.settle()

    assert text_of(pull.replies[0]).startswith("**Not run:**")


def test_a_mirror_recovers_from_a_killed_git(project):
    url = str(project.folder)
    mirror = mirror_with(url, project.commit())
    for lock in ("config.lock", "refs/heads/main.lock"):
        (mirror.folder / lock).touch()
    newer = project.commit()
    assert mirror_with(url, newer).resolve("main") == newer

    half_made = Repository.mirror(f"{url}/.git").folder
    (half_made / "objects").rename(half_made / "not-yet")  # `git init` writes HEAD first
    assert mirror_with(f"{url}/.git", newer).resolve("main") == newer


def test_a_post_that_outlives_its_lease_is_deleted(fleet, project):
    pull = open_fix(fleet, project)
    fleet.settle()
    fleet.github.before(POST, lambda: take_lease(fleet, "thread") or pull.wait_for("| Command |"))
    deletions = len(fleet.github.times_of("issues/delete-comment"))

    pull.say("/passblame help")
    first = pull.wait_for("| Command |")

    wait_until(lambda: fleet.github.times_of("issues/delete-comment")[deletions:], 20)
    fleet.settle()
    assert pull.replies == [first]


def test_a_publisher_that_has_lost_its_lease_makes_no_second_check_run(fleet, project):
    pull = open_fix(fleet, project)
    fleet.settle()

    def stall():
        take_lease(fleet, "check")
        wait_until(lambda: pull.check_runs)

    stops = len(fleet.events("cancelled"))
    fleet.github.after("checks/list-for-ref", stall)  # it has just seen that there is none
    ask(pull, "/passblame compare")

    wait_until(lambda: fleet.events("cancelled")[stops:] or pull.check_runs[1:])
    fleet.settle()
    assert [run["conclusion"] for run in pull.check_runs] == ["success"]


@pytest.mark.parametrize(
    ("deaths", "start"), [(MOST_LAPSES - 1, "**Fixed:**"), (MOST_LAPSES, "**Failed:**")]
)
def test_a_job_fails_only_if_many_workers_in_a_row_die_on_it(new_fleet, project, deaths, start):
    fleet = new_fleet().start("publish")
    command, ledger = open_fix(fleet, project).say("/passblame compare"), fleet.jobs().ledger
    for _ in range(deaths):
        wait_until(lambda: ledger.claim("flow", lease=0))
    fleet.start_worker("build run")

    assert report_for(command).startswith(start)


@pytest.mark.parametrize(("status", "conclusions"), [(502, ["success"]), (422, [])])
def test_a_check_run_outlasts_an_outage_but_not_a_refusal(fleet, project, status, conclusions):
    pull = open_fix(fleet, project)
    fleet.github.fail("checks/create", status, times=40)

    ask(pull, "/passblame compare")
    wait_until(lambda: fleet.hurry() or not fleet.metrics()['queue_items{queue="publish"}'])
    fleet.settle()

    assert [run["conclusion"] for run in pull.check_runs] == conclusions
