"""Run an action's own steps as GitHub's runner does, and imitate the actions that it uses."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from tests.bot.cli.actions.action_file import read_action
from tests.helpers import BIN, ROOT, git


@dataclass
class Job:
    id: int
    status: int = 0
    log: str = ""
    summary: str = ""
    artifacts: dict = field(default_factory=dict)

    @property
    def commands(self):
        """What the runner would obey, as (name, properties, message)."""
        found, token = [], None
        for line in map(str.strip, re.split(r"[\r\n]", self.log)):
            command = re.match(r"::([\w-]+) ?(.*?)::(.*)", line)
            command = command or re.search(r"##\[([\w-]+) ?(.*?)\](.*)", line)
            if command and token:
                token = None if command[1] == token else token
            elif command and command[1] == "stop-commands":
                token = command[3]
            elif command:
                pairs = (pair.split("=", 1) for pair in command[2].split(",") if pair)
                found.append((command[1], {k: unquote(v) for k, v in pairs}, unquote(command[3])))
        assert token is None
        return found


class Runner:
    def __init__(self, folder, origin=None, api="", installs=False, in_container=False):
        self.folder, self.origin, self.api, self.installs = folder, origin, api, installs
        self.temp, self.workspace = folder / "machine/temp", folder / "machine/work"
        # Expressions give the host's paths, which a container has elsewhere.
        self.host_temp = "/home/runner/work/_temp" if in_container else str(self.temp)
        self.variables = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"} if in_container else {}
        self.token = "the-jobs-token"
        self.caches = []  # of (ref, key, folder), the newest first
        self.jobs = {}

    def run(self, action, event, ref="refs/heads/main", payload=None, **inputs):
        shutil.rmtree(self.folder / "machine", ignore_errors=True)
        self.temp.mkdir(parents=True)
        self.workspace.mkdir()
        self.ref, self.job = ref, Job(len(self.jobs) + 1)
        self.jobs[self.job.id] = self.job
        (self.temp / "event.json").write_text(json.dumps(payload or {}))
        (self.temp / "summary").touch()
        document = read_action(ROOT / action / "action.yml")
        inputs = {name: each["default"] for name, each in document["inputs"].items()} | inputs
        self.context = {
            "runner.temp": self.host_temp,
            "runner.arch": "X64",
            "github.event_name": event,
            "github.run_id": self.job.id,
            "github.run_attempt": 1,
            "github.token": self.token,
            "github.event.workflow_run.id": (payload or {}).get("workflow_run", {}).get("id"),
        }
        self.context |= {f"inputs.{name}": value for name, value in self._filled(inputs).items()}
        self.env = os.environ | {
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ACTION_PATH": str(ROOT / action),
            "GITHUB_API_URL": self.api,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_REPOSITORY": "acme/toy",
            "GITHUB_SERVER_URL": "https://github.invalid",
            "GITHUB_SHA": git(self.origin, "rev-parse", ref) if self.origin else "",
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary"),
            "GITHUB_OUTPUT": str(self.temp / "output"),
        }
        self.env |= self.variables
        for step in document["runs"]["steps"]:
            outcome = self._step(step) if self._applies(step.get("if")) else "skipped"
            self.context[f"steps.{step.get('id')}.outcome"] = outcome
        self.job.summary = (self.temp / "summary").read_text()
        assert "Traceback" not in self.job.log, self.job.log
        return self.job

    def _applies(self, condition):
        terms = condition.split(" && ") if condition else []
        pairs = (term.split(" == ") for term in terms if term != "always()")
        holds = all(f"'{self.context[name]}'" == value for name, value in pairs)
        return holds and ("always()" in terms or not self.job.status)

    def _filled(self, values):
        def fill(text):
            return re.sub(r"\$\{\{ (.*?) \}\}", lambda name: str(self.context[name[1]]), text)

        def translated(value):
            """The runner does this for a whole value, and not for each of its lines."""
            return re.sub(rf"\A{re.escape(self.host_temp)}(?=/|$)", str(self.temp), value)

        return {key: translated(fill(value)) for key, value in values.items()}

    def _step(self, step):
        if "uses" in step:
            name = re.sub(r"[/-]", "_", re.fullmatch(r"actions/(.*)@v\d+", step["uses"])[1])
            getattr(self, f"_{name}")(self._filled(step["with"]))
            return "success"
        assert "${{" not in step["run"], "an expression in a script would become shell code"
        env = self.env | self._filled(step["env"])
        code = step["run"]
        if step.get("id") == "install" and not self.installs:
            (self.temp / "passblame-venv").symlink_to(BIN.parent)
            code = re.sub(r"(?m)^sh .*install.sh.*", "", code)
        (self.temp / "output").write_text("")
        if env.get("PYTHON") == "python3":
            env["PYTHON"] = sys.executable
        done = subprocess.run(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", code],
            cwd=self.workspace,
            env=env,
            capture_output=True,
        )
        self.job.log += (done.stdout + done.stderr).decode()
        for line in (self.temp / "output").read_text().splitlines():
            name, _, value = line.partition("=")
            self.context[f"steps.{step['id']}.outputs.{name}"] = value
        self.job.status = self.job.status or done.returncode
        return "failure" if done.returncode else "success"

    def _checkout(self, given):
        git(self.workspace, "init", "--quiet")
        depth = f"--depth={given['fetch-depth']}"
        git(self.workspace, "remote", "add", "origin", f"file://{self.origin}")
        git(self.workspace, "fetch", depth, "origin", self.ref)
        git(self.workspace, "checkout", "--detach", "FETCH_HEAD")
        # The token lasts only for this step.
        secret = base64.b64encode(f"x-access-token:{given['token']}".encode()).decode()
        update = ["submodule", "update", "--init", "--recursive", depth]
        git(self.workspace, "-c", f"http.extraheader=Authorization: basic {secret}", *update)

    def _cache_restore(self, given):
        """A run sees its own ref's caches, and then the base branch's; never a sibling's."""
        for scope in (self.ref, "refs/heads/main"):
            for ref, key, folder in self.caches:
                if ref == scope and key.startswith(given["restore-keys"]):
                    for path in map(Path, given["path"].split()):
                        if (folder / path.name).exists():
                            shutil.copytree(folder / path.name, path)
                    return

    def _cache_save(self, given):
        assert all(key != given["key"] for _, key, _ in self.caches)
        paths = [path for path in map(Path, given["path"].split()) if path.exists()]
        folder = self.folder / f"cache-{self.job.id}"
        for path in paths:
            shutil.copytree(path, folder / path.name)
        if paths:
            self.caches.insert(0, (self.ref, given["key"], folder))

    def _upload_artifact(self, given):
        files = Path(given["path"]).glob("*")
        if found := {file.name: file.read_bytes() for file in files}:
            self.job.artifacts[given["name"]] = found

    def _download_artifact(self, given):
        Path(given["path"]).mkdir(parents=True)
        files = self.jobs[int(given["run-id"])].artifacts.get(given["pattern"], {})
        for name, data in files.items():
            Path(given["path"], name).write_bytes(data)
