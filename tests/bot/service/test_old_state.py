"""What the release 98c254a has stored opens whole, and its running jobs finish."""

import json

import pytest
import requests

from bot.store.records import Records
from bot.store.requests import request_of
from tests.bot.service import old_state
from tests.bot.service.conversation import ask, text_of
from tests.bot.service.old_state import NAME, run_in
from tests.helpers import wait_until


@pytest.fixture
def commits(tmp_path):
    return old_state.make_history(tmp_path / "project")


def test_the_next_sweep_compares_with_the_old_one(commits, tmp_path, home):
    old_state.write_files(home, old_state.read("home.json"))
    [state] = home.glob("state/sweeps/*.json")
    [problem] = json.loads(state.read_text())["problems"]

    found = run_in(tmp_path, "sweep", "--rev", commits["other-fix"], "--json").json

    assert [(each["kind"], each["id"]) for each in found["events"]] == [("gone", problem["id"])]


def test_a_bisection_goes_on_from_the_old_journal(commits, tmp_path, home):
    old_state.write_files(home, old_state.read("home.json"))
    [journal] = home.glob("state/bisections/*")
    before = journal.read_text()

    ends = ["--old", commits["bad"], "--new", commits["after-fix"]]
    run = run_in(tmp_path, "bisect", "tests/bug.mlir", *ends, "--json")

    assert "Going on with the bisection" in run.err
    assert run.json["culprit"] == commits["fix"]
    # What is new is the ends, the clean builds, and their runs. The search's probes are reused.
    added = journal.read_text().removeprefix(before).split("\n")[1:]
    made = [json.loads(line)["observation"] for line in added]
    assert {each["type"] for each in made} <= {"build", "postponed", "traced"}
    assert sum(not each.get("is_clean", True) for each in made) <= 1
    assert sum(each["type"] == "traced" for each in made) < before.count('"traced"')


def test_the_service_goes_on_from_the_old_records(new_fleet, commits, tmp_path):
    fleet = new_fleet(program=old_state.program())
    fleet.start_redis()
    repository = old_state.restore_service(fleet, tmp_path / "project")
    issue, fix, other, regression, pushed = repository.issues.values()
    client = fleet.redis_client()
    jobs = fleet.jobs()
    ids = [key.decode().split(":")[2] for key in client.keys("pb:job:" + "?" * 20)]
    observed = {f"step:{key}" for job in ids for key in jobs.observations(job)}
    comments = {each: list(each.replies) for each in repository.issues.values()}
    running = sorted(type(request_of(jobs.get(job))).__name__ for job in jobs.active())
    assert running == [*["CommentRequest"] * 3, "FollowUpRequest", "PushRequest"] and observed

    fleet.start_web()
    pages = [requests.get(f"{fleet.url}/jobs/{job}") for job in ids]
    assert {page.status_code for page in pages} == {200}
    assert sum("duplicate-function-elimination" in page.text for page in pages) >= 4
    home = requests.get(f"{fleet.url}/repos/{NAME}").text
    assert f">#{issue.number}</a>" in home and home.count('class="job"') == len(running)

    fleet.start_worker("publish build run")
    fleet.settle()

    assert text_of(fix.replies[-1]).startswith(f"**Gone:** `{commits['fix'][:10]}`")
    compared, helped = map(text_of, other.replies)
    assert compared.startswith("**Fixed:**") and helped.startswith("| Command |")
    assert "`comment-1.mlir`" in compared
    followed = text_of(regression.replies[-1])
    assert followed.startswith(f"**Cause:** `{commits['regression'][:10]}`")
    assert "started by itself" in followed
    comments[other].append(other.replies[-1])
    assert {each: each.replies for each in comments} == comments
    assert [run["conclusion"] for run in other.check_runs] == ["success"]
    assert pushed.replies == []
    performed = {event["work"] for event in fleet.events("done")}
    assert not performed & observed

    # The old sweep's issue is closed by a sweep that runs the watched reproducer too.
    assert ask(issue, "/passblame known").startswith("Marked as known")
    repository.push(commits["other-fix"])
    sweeps = Records(jobs).sweeps(NAME)
    sweeps.set_schedule("* * * * *")
    sweeps.set_last_slot(0)
    jobs.ledger.submit("publish", "start-sweep", NAME)
    wait_until(lambda: issue.state == "closed")
    assert sorted(name.partition("/")[0] for name in sweeps.state().records) == ["pr-2", "tests"]
