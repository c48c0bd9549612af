"""`passblame register`, and where the secrets that it writes can get to."""

import html
import json
import re
import shutil
import socket
import stat
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from tests.bot.service.processes import Process
from tests.helpers import PASSBLAME, ROOT, git, wait_until

COMMAND = [PASSBLAME, "register", "--url", "https://bot.example.invalid", "--org", "example"]


@pytest.fixture
def fleet(new_fleet):
    return new_fleet(prefix="/api/v3")


def start(fleet, folder):
    env = fleet.env | {"PASSBLAME_GITHUB_URL": fleet.github.url}
    fleet.processes.append(Process(COMMAND, folder, env))
    return fleet.processes[-1]


def register(fleet, folder):
    github, process = fleet.github, start(fleet, folder)
    address = wait_until(lambda: re.search(r"Open (\S+)", process.log.read_text())).group(1)

    idle = socket.create_connection(("127.0.0.1", urlsplit(address).port))  # as browsers do
    form = requests.get(address, timeout=30).text
    action, value = map(html.unescape, re.findall(r'(?:action|value)="(.*?)"', form))
    github.manifests["the-code"] = manifest = json.loads(value)
    assert action.startswith(f"{github.origin}/organizations/example/settings/apps/new?")
    assert manifest["hook_attributes"]["url"] == "https://bot.example.invalid/webhook"
    assert manifest["default_permissions"] == github.app_permissions
    back = manifest["redirect_url"]
    assert requests.get(back, {"code": "another", "state": "wrong"}).status_code == 400
    requests.get(back, {"code": "the-code"} | parse_qs(urlsplit(action).query))

    assert process.popen.wait(30) == 0
    idle.close()
    process.log.unlink()
    fleet.processes.remove(process)


def test_register_creates_the_app_from_its_manifest(fleet, tmp_path):
    register(fleet, tmp_path / "new")

    key, settings = tmp_path / "new/passblame.pem", tmp_path / "new/.env"
    assert key.read_text() == fleet.github.credentials.pem
    assert f"PASSBLAME_WEBHOOK_SECRET={fleet.github.webhooks.secret}\n" in settings.read_text()
    assert re.search(r"^PASSBLAME_REDIS_PASSWORD=\w{64}$", settings.read_text(), re.MULTILINE)
    assert {stat.S_IMODE(file.stat().st_mode) for file in (key, settings)} == {0o600}
    git(tmp_path / "new", "init", "--quiet")
    assert git(tmp_path / "new", "status", "--short") == "?? .gitignore"


def test_our_own_clone_ignores_the_secrets_as_it_is(fleet, project):
    for name in (".gitignore", ".dockerignore"):
        shutil.copy(ROOT / name, project.folder)
    project.commit()
    register(fleet, project.folder)
    assert project.git("status", "--short") == ""


def test_another_clone_and_its_image_are_told_to_leave_them_out(fleet, project):
    project.commit(files={"deploy/.gitignore": "**/.env\n!.env", "Dockerfile": "COPY . /src"})
    register(fleet, project.folder / "deploy")

    project.git("add", "--all")
    assert project.git("diff", "--cached", "--name-only") == ".dockerignore\ndeploy/.gitignore"
    ignored = (project.folder / ".dockerignore").read_text().splitlines()
    assert ignored == ["**/.env", "**/passblame.pem"]


def test_a_file_that_git_tracks_is_not_given_a_secret(fleet, project):
    project.commit(files={".env": "# An example"})
    (project.folder / ".env").unlink()
    process = start(fleet, project.folder)
    assert "git rm --cached" in wait_until(process.log.read_text)
    assert process.popen.wait(30) == 2
