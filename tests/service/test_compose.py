"""docker-compose.yml, as far as it can be checked without a Docker engine."""

import json
import os
import re
import subprocess

import pytest

from tests.helpers import BIN, ROOT
from tests.service.conversation import ask, open_fix
from tests.service.processes import tool


def services(tmp_path, settings):
    file = tmp_path / "settings.env"
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    command = [tool("docker-compose"), "--file", ROOT / "docker-compose.yml", "--env-file", file]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    done = subprocess.run([*command, "config", "--format", "json"], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_only_the_publisher_has_credentials_and_nothing_runs_as_root(tmp_path):
    settings = {"PASSBLAME_GITHUB_TOKEN": "the-token", "PASSBLAME_WEBHOOK_SECRET": "the-secret"}
    found = services(tmp_path, settings)

    def having(text):
        return [name for name, service in found.items() if text in json.dumps(service)]

    assert having("the-token") == having("app-key") == ["publisher"]
    assert having("the-secret") == having('"ports"') == ["web"]
    assert having("unconfined") == ["worker"]
    assert having("container_name") == []  # It would stop --scale.
    assert all(service["healthcheck"]["test"] for service in found.values())
    assert {service["user"] for service in found.values()} == {"10001", "redis"}


def test_it_refuses_to_start_without_a_webhook_secret(tmp_path):
    with pytest.raises(AssertionError, match="PASSBLAME_WEBHOOK_SECRET"):
        services(tmp_path, {})


@pytest.mark.extended
def test_its_commands_make_a_healthy_service_as_plain_processes(new_fleet, project, tmp_path):
    fleet = new_fleet()
    settings = fleet.github.environment()
    found = services(
        tmp_path, settings | {"PASSBLAME_WEBHOOK_SECRET": fleet.github.webhooks.secret}
    )
    # What containers would supply: addresses, and mounted files.
    outside = {
        "redis:6379": f"127.0.0.1:{fleet.redis_port}",
        "redis-cli": f"redis-cli -p {fleet.redis_port}",
        "0.0.0.0": "127.0.0.1",
        "8000": str(fleet.port),
        "/var/lib/passblame-artifacts": str(fleet.artifacts),
        "/run/secrets/app-key": settings["PASSBLAME_APP_KEY_FILE"],
    }

    def local(text):
        pattern = "|".join(map(re.escape, outside))
        return re.sub(pattern, lambda match: outside[match.group()], text)

    fleet.env = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    found["redis"]["command"] += ["--bind", "127.0.0.1", "--port", str(fleet.redis_port)]
    started = []
    for name in ("redis", "web", "publisher", "scheduler", "worker", "worker"):
        service = found[name]
        env = {key: local(value) for key, value in service.get("environment", {}).items() if value}
        command = service["command"] if name == "redis" else map(local, service["command"])
        started.append((name, fleet.launch(name, list(command), env)))
    for name, process in started:
        process.wait_until(fleet.redis_answers) if name == "redis" else process.wait_ready()
        kind, *words = map(local, found[name]["healthcheck"]["test"])
        subprocess.run(words, shell=kind == "CMD-SHELL", env=process.env, check=True)
    fleet.github.webhooks.url = f"{fleet.url}/webhook"

    assert ask(open_fix(fleet, project), "/passblame compare").startswith("**Fixed:**")
