"""GitHub allows 500 writes an hour and 80 a minute, and reports must not wait for chatter."""

import msgspec

from bot.store.budget import Budget
from tests.bot.service.conversation import ask, open_fix, text_of
from tests.helpers import wait_until
from workers.fleet import redis_keys as keys
from workers.fleet.jobs import NOTIFY, JobProgress


def age_writes(client, key, seconds):
    for member in client.zrange(key, 0, -1):
        client.zincrby(key, -seconds, member)


def test_strangers_stop_first_then_progress_and_reports_last(fleet):
    client = fleet.redis_client()
    budget, spent = Budget(client, 500), []
    for priority in ("stranger", "progress", "report"):
        minutes = []
        while not minutes or minutes[-1]:
            age_writes(client, f"{keys.WRITES}1", 61)
            minutes.append(sum(budget.spend(1, priority) == 0 for _ in range(90)))
        spent.append((minutes[0], sum(minutes)))

    assert spent == [(16, 100), (16, 200), (76, 180)]
    age_writes(client, f"{keys.WRITES}1", 3600)
    assert budget.spend(1, "stranger") == 0


def test_in_a_burst_the_first_minutes_writes_go_to_replies(new_fleet, project):
    fleet = new_fleet(PASSBLAME_WRITES_PER_HOUR=500).start()
    pull = open_fix(fleet, project)
    for _ in range(100):
        pull.say("/passblame compare")
    fleet.start_worker("publish")

    wait_until(lambda: len(fleet.github.writes["example"]) >= 72)
    wait_until(lambda: len(pull.replies) >= 56)
    assert len(fleet.github.writes["example"]) - len(pull.replies) <= 16


def test_a_strangers_comment_draws_one_reply(fleet, project):
    pull = open_fix(fleet, project)

    assert "write access" in ask(pull, "/passblame compare\n" * 5, by="contributor")
    fleet.settle()

    assert len(pull.replies) == 1


def test_twenty_long_jobs_and_a_stranger_stay_within_githubs_limits(new_fleet, project):
    fleet = new_fleet(PASSBLAME_WRITES_PER_HOUR=500).start("publish")
    github, jobs, pull = fleet.github, fleet.jobs(), open_fix(fleet, project)
    github.write_limits = {60: 80, 3600: 500}
    client, chatter = jobs.redis, pull.repository.open_pull("fix~")

    def let_pass(seconds):
        """For the budget, for GitHub and for the queues. Then lets the publisher catch up."""
        with github.lock:
            for times in github.writes.values():
                times[:] = [at - seconds for at in times]
        age_writes(client, f"{keys.WRITES}{pull.repository.installation}", seconds)
        for key in client.keys(f"{keys.PACED}*"):
            client.pexpire(key, client.pttl(key) - seconds * 1000)
        fleet.hurry()
        names = [f'{name}_items{{role="publish"}}' for name in ("running", "waiting")]
        wait_until(lambda: not any(map(fleet.metrics().get, names * 2)))

    for _ in range(20):
        pull.say("/passblame compare")
    wait_until(lambda: [jobs.get(job).state for job in jobs.active()] == ["running"] * 20)
    running = jobs.active()
    while jobs.ledger.claim("flow", lease=3600):  # as a worker would, which the test now plays
        pass
    for minute in range(55):
        for job in running:
            jobs.set_field(job, "progress", msgspec.json.encode(JobProgress(runs_left=99 - minute)))
            jobs.ledger.submit("publish", NOTIFY, job)
        chatter.say("/passblame compare\n" * 5, by="contributor")
        let_pass(60)
    let_pass(61)
    before = len(github.writes["example"])
    for job in running:
        jobs.fail(job, "the end")

    # No time passes here, so the last words cannot have waited for room.
    wait_until(lambda: [text_of(r)[:10] for r in pull.replies] == ["**Failed:*"] * 20)
    wait_until(lambda: [run["status"] for run in pull.check_runs] == ["completed"] * 20)
    edits = [len(reply.history) for reply in pull.replies]
    assert before <= 300 and github.refused_writes == 0
    assert min(edits) >= 5 and 0 < len(chatter.replies) < 55
