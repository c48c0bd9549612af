"""docker-compose.yml, as far as it can be checked without a Docker engine."""

import json
import os
import re
import subprocess

import psutil
import pytest
import redis

from tests.bot.service.conversation import ask, open_fix
from tests.bot.service.processes import tool
from tests.helpers import BIN, ROOT


def services(tmp_path, settings):
    file = tmp_path / "settings.env"
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    command = [tool("docker-compose"), "--file", ROOT / "docker-compose.yml", "--env-file", file]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    done = subprocess.run([*command, "config", "--format", "json"], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


SECRETS = {"PASSBLAME_WEBHOOK_SECRET": "the-secret", "PASSBLAME_REDIS_PASSWORD": "open/sesame@#"}


def test_only_the_publisher_has_credentials_and_nothing_runs_as_root(tmp_path):
    found = services(tmp_path, SECRETS | {"PASSBLAME_GITHUB_TOKEN": "the-token"})

    def having(text):
        return [name for name, service in found.items() if text in json.dumps(service)]

    assert having("the-token") == having("app-key") == ["publisher"]
    assert having("the-secret") == having('"ports"') == ["web"]
    assert having("unconfined") == ["worker"]
    assert having("container_name") == []  # It would stop --scale.
    assert all(service["healthcheck"]["test"] for service in found.values())
    assert {service["user"] for service in found.values()} == {"10001", "redis"}


def test_a_projects_fetch_command_shares_a_network_with_no_other_service(tmp_path):
    found = services(tmp_path, SECRETS)

    assert found["redis"].get("network_mode") == "none"
    others = {name for each in ("web", "publisher") for name in found[each]["networks"]}
    assert others.isdisjoint(found["worker"]["networks"])
    assert found["scheduler"]["network_mode"] == "none"
    for service in found.values():  # `docker ps` and `ps` show these
        assert "sesame" not in json.dumps([service["command"], service["healthcheck"]])


def test_temporary_credentials_for_s3_reach_the_services_that_use_the_store(tmp_path):
    found = services(tmp_path, SECRETS | {"AWS_SESSION_TOKEN": "for-an-hour"})
    having = {name for name, service in found.items() if "for-an-hour" in json.dumps(service)}
    assert having == {"web", "publisher", "worker"}


@pytest.mark.parametrize("missing", SECRETS)
def test_it_refuses_to_start_without_a_secret(tmp_path, missing):
    with pytest.raises(AssertionError, match=missing):
        services(tmp_path, SECRETS | {missing: ""})


def test_its_commands_make_a_healthy_service_as_plain_processes(new_fleet, project, tmp_path):
    fleet = new_fleet()
    settings = fleet.github.environment()
    secret = {"PASSBLAME_WEBHOOK_SECRET": fleet.github.webhooks.secret}
    found, socket = services(tmp_path, SECRETS | settings | secret), tmp_path / "redis.sock"
    # What containers would supply: addresses, and mounted files.
    outside = {
        "/run/redis/redis.sock": str(socket),
        "$$": "$",  # `config` prints it escaped
        "0.0.0.0": "127.0.0.1",
        "8000": str(fleet.port),
        "/var/lib/passblame-artifacts": str(fleet.artifacts),
        "/run/secrets/app-key": settings["PASSBLAME_APP_KEY_FILE"],
    }

    def local(text):
        pattern = "|".join(map(re.escape, outside))
        return re.sub(pattern, lambda match: outside[match.group()], text)

    fleet.env = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    started = []
    for name in ("redis", "web", "publisher", "scheduler", "worker", "worker"):
        service = found[name]
        env = {key: local(value) for key, value in service.get("environment", {}).items() if value}
        started.append((name, fleet.launch(name, list(map(local, service["command"])), env)))
    for name, process in started:
        process.wait_until(socket.exists) if name == "redis" else process.wait_ready()
        kind, *words = map(local, found[name]["healthcheck"]["test"])
        subprocess.run(words, shell=kind == "CMD-SHELL", env=process.env, check=True)
    fleet.github.webhooks.url = f"{fleet.url}/webhook"

    assert ask(open_fix(fleet, project), "/passblame compare").startswith("**Fixed:**")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(unix_socket_path=str(socket), retry=None).ping()
    server = psutil.Process(started[0][1].popen.pid)
    assert server.net_connections("inet") == [] and "sesame" not in str(server.cmdline())
    assert not any("sesame" in process.log.read_text() for _, process in started)
