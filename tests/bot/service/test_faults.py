"""No accepted job is lost, and no comment is posted twice."""

from collections import Counter

import pytest
import requests

from tests.bot.service.conversation import Gate, ask, open_fix, report_for, text_of
from tests.helpers import wait_until

POST = "issues/create-comment"


def assert_answered_once(fleet, command, start="**Fixed:**"):
    assert report_for(command).startswith(start)
    fleet.settle()
    assert len(command.issue.replies) == 1


def assert_no_step_was_repeated(fleet):
    """A step may be queued again just as it ends. Then no job waits, and it is not performed."""
    steps = [each for each in fleet.events("done") if each["work"].startswith("step:")]
    done = Counter(each["work"] for each in steps if each["job"])
    assert set(done.values()) == {1}


def test_a_delivery_comes_twice(fleet, project):
    command = open_fix(fleet, project).say("/passblame compare")

    fleet.github.webhooks.redeliver(command.delivery)
    report_for(command)
    fleet.github.webhooks.redeliver(command.delivery)

    assert_answered_once(fleet, command)


def test_github_answers_502_after_storing_the_comment_and_the_check_run(fleet, project):
    pull = open_fix(fleet, project)
    fleet.github.fail(POST, 502, when="after")
    fleet.github.fail("checks/create", 502, when="after")

    assert_answered_once(fleet, pull.say("/passblame compare"))
    assert [check["conclusion"] for check in pull.check_runs] == ["success"]


def test_the_bot_finds_its_comment_past_the_first_page_and_a_copied_marker(fleet, project):
    pull = open_fix(fleet, project)

    def crowd_in():
        own = pull.comments.pop()
        for _ in range(110):
            pull.store(own.body, "contributor")
        pull.comments.append(own)

    fleet.github.after(POST, lambda: crowd_in() or fleet.github.refuse(502))
    command = pull.say("/passblame help")

    assert_answered_once(fleet, command, "| Command |")
    assert [len(comment.history) for comment in pull.comments[1:-1]] == [1] * 110
    assert len(pull.replies[0].history) == 2


def test_a_deleted_comment_is_posted_again(fleet, project):
    gate = Gate(fleet, "deleted")
    pull = open_fix(fleet, project, gate.config, gate.build)
    command = pull.say("/passblame compare")

    pull.comments.remove(pull.wait_for("**Queued:**"))
    gate.open()

    assert_answered_once(fleet, command)


@pytest.mark.parametrize(("status", "primary"), [(403, True), (403, False), (429, False)])
def test_github_limits_the_rate(fleet, project, status, primary):
    pull = open_fix(fleet, project)
    fleet.github.limit_rate(POST, status, seconds=2, primary=primary)

    assert_answered_once(fleet, pull.say("/passblame help"), "| Command |")
    refused, accepted = fleet.github.times_of(POST)[-2:]
    assert accepted - refused >= 2


def test_github_fails_while_the_command_is_read_and_fetched(fleet, project):
    pull = open_fix(fleet, project)
    fleet.settle()
    for operation in ("pulls/get", "reactions/create-for-issue-comment", "git"):
        fleet.github.fail(operation, 502)

    assert_answered_once(fleet, pull.say("/passblame compare"))


def test_a_worker_is_killed_in_the_middle_of_a_build(new_fleet, project):
    fleet = new_fleet().start("publish run", "build", "build")
    gate = Gate(fleet, "killed")
    command = open_fix(fleet, project, gate.config, gate.build).say("/passblame compare")
    victim = gate.wait_for_build()
    wait_until(lambda: fleet.metrics().get('steps_total{queue="build"}') == 1)

    victim.kill()
    assert gate.wait_for_build() is not victim
    gate.open()

    assert_answered_once(fleet, command)
    assert_no_step_was_repeated(fleet)


def test_the_publisher_is_killed_just_after_posting(new_fleet, project):
    fleet = new_fleet().start("publish", "build run")
    publisher = fleet.workers[0]
    fleet.github.after(POST, publisher.kill)

    command = open_fix(fleet, project).say("/passblame compare")
    wait_until(lambda: publisher.popen.returncode)
    assert len(command.issue.replies) == 1
    fleet.start_worker("publish")

    assert_answered_once(fleet, command)


def test_redis_is_restarted_and_a_delivery_missed_meanwhile_is_fetched_again(new_fleet, project):
    fleet = new_fleet(PASSBLAME_CATCH_UP_SECONDS=1).start("publish schedule", "build run")
    gate = Gate(fleet, "restart")
    pull = open_fix(fleet, project, gate.config, gate.build)
    other = pull.repository.open_pull()
    accepted = pull.say("/passblame compare")
    gate.wait_for_build()

    fleet.redis.kill()
    missed = other.say("/passblame compare")
    assert missed.delivery.status == 503
    assert requests.get(f"{fleet.url}/healthz").status_code == 503
    gate.open()
    wait_until(lambda: not gate.holders())
    fleet.redis.start()

    assert_answered_once(fleet, accepted)
    assert_answered_once(fleet, missed)
    assert requests.get(f"{fleet.url}/healthz").status_code == 200


def test_webhooks_are_answered_without_workers_and_with_a_frozen_redis(new_fleet, project):
    fleet = new_fleet().start()
    pull = open_fix(fleet, project)
    command = pull.say("/passblame compare")
    assert command.delivery.status == 202

    with fleet.redis.frozen():
        assert pull.repository.open_pull().say("/passblame help").delivery.status == 503
    fleet.start_worker()

    assert_answered_once(fleet, command)


def test_a_job_that_keeps_failing_says_so(new_fleet, project):
    fleet = new_fleet().start("")
    pull = open_fix(fleet, project)
    fleet.artifacts.write_text("A file, where the store's folder should be")

    command = pull.say("/passblame compare")
    wait_until(lambda: fleet.hurry() or "**Failed:**" in pull.transcript())  # past the backoff

    assert_answered_once(fleet, command, "**Failed:**")
    assert "keeps failing" in text_of(pull.replies[0])
    [job] = {event["job"] for event in fleet.events("failed")}
    assert f"`{job}`" in pull.replies[0].body

    fleet.artifacts.unlink()
    assert ask(pull, "/passblame compare").startswith("**Fixed:**")
