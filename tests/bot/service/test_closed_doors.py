"""Locked, archived and issueless repositories, and branches that cannot be swept."""

import pytest
import requests

from bot.store.records import Records
from bot.store.requests import SweepRequest, job_id, open_job
from tests.bot.service.conftest import QUICK
from tests.bot.service.conversation import BUG, BUGGY, FIXED, Gate, config, open_fix
from tests.bot.service.fleet import Fleet
from tests.bot.service.test_operating import doctor
from tests.helpers import Project, wait_until

YEARLY = config('[sweep]\nschedule = "0 0 1 1 *"\n')


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """With no scheduler, so that a sweep runs when a test says so, and only then."""
    with Fleet(tmp_path_factory.mktemp("closed"), **QUICK) as fleet:
        yield fleet.start("publish build run")


def discover(fleet):
    fleet.jobs().ledger.submit("publish", "discover", "all")
    fleet.settle()


def sweep(fleet, repository):
    repository.push()
    discover(fleet)
    jobs, name = fleet.jobs(), repository.full_name
    records, job = Records(jobs), job_id(fleet.github.next_id())
    records.sweeps(name).set_latest_job(job)
    open_job(jobs, job, SweepRequest(repo=records.repo(name)))
    fleet.settle()


@pytest.mark.parametrize("why", ["locked", "archived"])
def test_a_job_that_cannot_be_answered_ends(fleet, project, why):
    gate = Gate(fleet, why)
    pull = open_fix(fleet, project, gate.config, gate.build)
    setattr(pull if why == "locked" else pull.repository, why, True)

    pull.say("/passblame compare")
    job = fleet.web.events("accepted")[-1]["job"]
    wait_until(lambda: fleet.hurry() or not fleet.jobs().is_active(job))
    fleet.settle()

    ended = fleet.jobs().get(job)
    assert (ended.state, ended.reason, pull.replies) == ("cancelled", why, [])
    assert not [event for event in fleet.events("failed") if event.get("job") == job]


def test_schedules_are_read_without_cloning(fleet, project):
    project.commit(FIXED, YEARLY)
    scheduled, archived = (fleet.github.create_repository(project.folder) for _ in range(2))
    archived.archived = True
    project.git("rm", "--quiet", ".passblame.toml")
    project.git("commit", "--quiet", "--message", "No compiler")
    other = fleet.github.create_repository(project.folder, "HEAD")
    fetches = fleet.github.times_of("git")

    discover(fleet)

    records = Records(fleet.jobs())
    found = [records.sweeps(each.full_name).schedule() for each in (scheduled, archived, other)]
    assert found == ["0 0 1 1 *", None, None]
    assert fleet.github.times_of("git") == fetches


def test_a_branch_that_cannot_be_swept_has_one_issue_until_it_can(fleet, project):
    project.commit(FIXED, YEARLY | {"tests/bug.mlir": BUG})
    repository = fleet.github.create_repository(project.folder)
    broken = project.commit(FIXED, {"build.sh": "echo 'error: @someone <b>'; exit 3"})

    for _ in range(2):
        sweep(fleet, repository)

    [issue] = repository.issues.values()
    assert issue.title == "Sweeps have stopped: the default branch does not build"
    assert broken in issue.body and "```\nerror: @someone <b>\n```" in issue.body
    assert fleet.events("build failed")[-1]["commit"] == broken
    assert fleet.metrics()['failed_builds_total{of="branch"}'] == 2
    said = doctor(fleet, "--role", "schedule")
    assert f"The latest is {broken[:10]}" in said and f"{repository.full_name} cannot be" in said
    job = Records(fleet.jobs()).sweeps(repository.full_name).latest_job()
    assert "error: @someone &lt;b&gt;" in requests.get(f"{fleet.url}/jobs/{job}").text

    project.commit(FIXED, {"build.sh": Project.BUILD})
    sweep(fleet, repository)
    assert (issue.state, len(issue.replies)) == ("closed", 1)

    project.commit(FIXED, {".passblame.toml": "[build"})
    sweep(fleet, repository)
    _, second = repository.issues.values()
    assert second.title == "Sweeps have stopped: the configuration does not work"


def test_findings_wait_for_issues_to_be_turned_on_and_a_locked_issue_still_closes(fleet, project):
    project.commit(FIXED, YEARLY | {"tests/bug.mlir": BUG})
    repository = fleet.github.create_repository(project.folder)
    repository.has_issues = False
    sweep(fleet, repository)
    culprit = project.commit(BUGGY)
    sweep(fleet, repository)

    assert repository.issues == {} and fleet.metrics()["unheard_sweeps"] == 1
    assert fleet.events("a sweep cannot post")[-1]["why"] == "issues-off"
    assert f"{repository.full_name} has Issues turned off" in doctor(fleet, "--role", "schedule")
    assert "Issues are turned off" in requests.get(f"{fleet.url}/repos/{repository.full_name}").text

    repository.has_issues = True
    sweep(fleet, repository)
    [issue] = repository.issues.values()
    assert culprit[:10] in issue.body and fleet.metrics()["unheard_sweeps"] == 0

    issue.locked = True
    project.commit(FIXED)
    sweep(fleet, repository)
    assert (issue.state, issue.replies) == ("closed", [])
