"""What an operator uses: doctor, the logs, /metrics, and the webhook's answers."""

import json
import subprocess

import pytest
import redis
import requests

from bot.store.health import check_version
from compiler.support.errors import PassblameError
from tests.bot.service.conversation import ask, open_fix, report_for, text_of
from tests.helpers import PASSBLAME, wait_until


def doctor(fleet, *flags, **changes):
    env = fleet.env | fleet.github.environment() | {"PASSBLAME_WEBHOOK_SECRET": "secret"}
    env |= {"PASSBLAME_HOME": str(fleet.folder / "doctor")} | changes
    done = subprocess.run([PASSBLAME, "doctor", *flags], env=env, capture_output=True, text=True)
    assert done.stderr == ""
    assert done.returncode == ("FAILED" in done.stdout)
    return done.stdout


def test_doctor_checks_an_app(new_fleet, project):
    fleet = new_fleet()
    fleet.start_redis()
    assert "FAILED  GitHub: the App is not installed" in doctor(fleet, "--role", "publish")

    open_fix(fleet, project)
    healthy = doctor(fleet)
    assert "FAILED" not in healthy and "bubblewrap works" in healthy

    fleet.github.unaccepted_permissions = {"merge_queues"}
    assert "installation on example lacks merge_queues: read" in doctor(fleet, "--role", "publish")

    fleet.github.app_permissions["checks"] = "read"
    fleet.github.app_events.remove("pull_request_review")
    with redis.Redis("127.0.0.1", fleet.redis_port) as client:
        client.config_set("appendonly", "no")
    ailing = doctor(fleet, PASSBLAME_WEBHOOK_SECRET="")
    assert "the App lacks checks: write, the pull_request_review event" in ailing
    assert "--appendonly yes" in ailing and "set PASSBLAME_WEBHOOK_SECRET" in ailing


def test_doctor_checks_a_token(new_fleet, project):
    fleet = new_fleet(as_app=False)
    repository = open_fix(fleet, project).repository
    fleet.env["PASSBLAME_REPOSITORIES"] = repository.full_name

    found = doctor(fleet, "--role", "publish")
    assert "FAILED  Redis" in found and f"needs write access to {repository.full_name}" in found
    assert "answers 401" in doctor(fleet, "--role", "publish", PASSBLAME_GITHUB_TOKEN="wrong")
    repository.roles["passblame-account"] = "write"
    assert "ok      GitHub: the token of passblame-account" in doctor(fleet, "--role", "publish")


def test_a_job_shows_in_the_metrics_and_the_logs(fleet, project):
    pull = open_fix(fleet, project)
    fleet.settle()
    before = fleet.metrics()

    ask(pull, "/passblame compare")

    grown = {name: value - before.get(name, 0) for name, value in fleet.metrics().items()}
    assert grown['jobs_total{state="done"}'] == grown['webhooks_total{status="202"}'] == 1
    assert grown['steps_total{queue="build"}'] == 2
    job = fleet.web.events("accepted")[-1]["job"]
    kinds = {e["work"].partition(":")[0] for e in fleet.events("done") if e.get("job") == job}
    assert kinds >= {"intake", "prepare", "advance", "step"}
    for process in (fleet.web, *fleet.workers):
        log = process.log.read_text()
        assert all(json.loads(line)["event"] for line in log.splitlines())
        assert not any(token in log for token in fleet.github.credentials.callers)


@pytest.mark.parametrize(
    ("event", "body", "changes", "status"),
    [
        ("ping", b"{}", {}, 200),
        ("issue_comment", b"{}", {"X-Hub-Signature-256": "sha256=00"}, 401),
        ("issue_comment", b"{}", {"X-Hub-Signature-256": ""}, 401),
        ("issue_comment", b"{}", {"X-Hub-Signature-256": "é"}, 401),
        ("issue_comment", b"payload=%7B%7D", {}, 400),
        ("issue_comment", b'{"repository": 1}', {}, 400),
    ],
)
def test_the_webhook_refuses_what_github_did_not_send(fleet, event, body, changes, status):
    webhooks = fleet.github.webhooks
    assert webhooks.post(body, webhooks.headers("guid", event, body) | changes) == status
    if status != 200:
        logged = fleet.web.events("webhook refused")[-1]
        assert (logged["status"], logged["delivery"]) == (status, "guid")


def test_a_missing_builder_shows_everywhere(new_fleet, project):
    fleet = new_fleet().start("publish run schedule")
    pull = open_fix(fleet, project)

    command = pull.say("/passblame compare")
    reply = pull.wait_for("/passblame compare")
    wait_until(lambda: fleet.metrics()['waiting_items{role="build"}'] == 2)
    wait_until(lambda: fleet.hurry() or "with the `build` role" in reply.body)

    assert text_of(reply).startswith("**Waiting:**") and "None is alive" in reply.body
    health = requests.get(f"{fleet.url}/healthz")
    assert (health.status_code, health.json()["no_worker"]) == (200, ["build"])
    metrics = fleet.metrics()
    assert (metrics['workers{role="build"}'], metrics['workers{role="run"}']) == (0, 1)
    assert metrics['oldest_wait_seconds{role="build"}'] > 0
    assert "FAILED  build workers: 0 alive, 0 running, 2 waiting, the oldest" in doctor(fleet)

    fleet.start_worker("build")
    assert report_for(command).startswith("**Fixed:**")
    assert requests.get(f"{fleet.url}/healthz").json() == {"status": "ok"}


def test_redis_must_be_recent_enough():
    check_version("6.2.0"), check_version("10.0.1")
    with pytest.raises(PassblameError, match=r"version 6\.0\.16, and passblame needs 6\.2"):
        check_version("6.0.16")
