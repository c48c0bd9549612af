"""State that the release 98c254a wrote, and the means to put it back.

Keys hash two things that differ between machines, so the writer and the tests fix both: the
toolchain's fingerprint is a constant, and the command line sees its folder at `FOLDER`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from compiler.build.snapshot import pack
from tests.helpers import Project, Run
from tests.stand_in.model import Comment

HERE = Path(__file__).parent
FOLDER = "/srv"
ORIGIN = "https://github.example.invalid"
NAME = "example/compiler"
BUG = (HERE / "bug.mlir").read_text()

_PINNED = """
import sys, bot.cli.main, workers.journal, workers.perform
sys.modules[workers.perform.Builder.__module__].toolchain = lambda recipe: "pinned"
workers.journal.Journal.discard = lambda self: None  # as if interrupted at the last moment
raise SystemExit(bot.cli.main.main())
"""
_FILES = {
    ".passblame.toml": '[build]\ncommand = "sh build.sh"\ntool = "build/opt"\n'
    '[reproducers]\npaths = ["tests/*.mlir"]\n[sweep]\nschedule = "0 0 1 1 *"\n',
    "build.sh": "mkdir -p build\n"
    "printf '#!/bin/sh\\nexec mlir-opt-%s \"$@\" # %s\\n' $(cat release) $PASSBLAME_SHA"
    " > build/opt\n"
    "chmod +x build/opt\n",
    "tests/bug.mlir": BUG,
}
# Each commit's parent and MLIR release. 19 has the bug.
_HISTORY = {
    "good": (None, 22),
    "bad": ("good", 19),
    "still-bad": ("bad", 19),
    "fix": ("still-bad", 22),
    "after-fix": ("fix", 22),
    "other-fix": ("bad", 22),
    "regression": ("good", 19),
    "after-regression": ("regression", 19),
}


def program(python=sys.executable):
    return [python, "-c", _PINNED]


def make_history(folder):
    """The commits by name. They have the same SHAs wherever they are made."""
    project, commits = Project(folder), {}
    with patch.dict(
        os.environ, {f"GIT_{who}_DATE": "1700000000 +0000" for who in ("AUTHOR", "COMMITTER")}
    ):
        for name, (parent, release) in _HISTORY.items():
            if parent:
                project.git("checkout", "--quiet", "--detach", commits[parent])
            commits[name] = project.commit(release, _FILES, name)
    return commits


def run_in(folder, *args, python=sys.executable):
    """Runs passblame on `folder`/project, with `folder`/home as its home."""
    view = ["bwrap", "--dev-bind", "/", "/", "--bind", folder, FOLDER, "--chdir", FOLDER]
    command = [*view, *program(python), *args, "--repo", f"{FOLDER}/project"]
    env = {**os.environ, "PASSBLAME_HOME": f"{FOLDER}/home"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    return Run(done.returncode, done.stdout, done.stderr)


def as_data(text):
    """JSON within JSON is stored unquoted, to be readable."""
    return {"json": json.loads(text)} if text.startswith("{") else text


def as_text(data):
    return data if isinstance(data, str) else json.dumps(data["json"])


def read(name, origin=ORIGIN):
    return json.loads((HERE / name).read_text().replace(ORIGIN, origin))


def write_files(folder, files):
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(map(as_text, lines)))
        (folder / name).chmod(0o755)


def restore_service(fleet, source):
    """Fills Redis, the artifact store and GitHub. Returns the repository."""
    with fleet.redis_client() as client:
        for key, row in read("redis.json", fleet.github.origin).items():
            [(kind, value)] = row.items()
            if kind == "string":
                client.set(key, as_text(value))
            elif kind == "hash":
                client.hset(key, mapping={name: as_text(each) for name, each in value.items()})
            elif kind == "set":
                client.sadd(key, *value)
            else:  # a queue, whose items have all come due since
                client.zadd(key, dict.fromkeys(value, 0))

    fleet.artifacts.mkdir()
    for name, files in read("builds.json").items():
        write_files(fleet.folder / name, files)
        pack(fleet.folder / name, fleet.artifacts / name)

    github, stored = fleet.github, read("github.json")
    github.installations[NAME.partition("/")[0]] = stored["installation"]
    repository = github.create_repository(source, stored["main"], NAME)
    repository.check_runs = stored["check_runs"]
    for row in stored["issues"]:
        if row["head"]:
            issue = repository.open_pull(row["head"])
        else:
            issue = repository.open_issue(row["title"], row["body"], row["author"])
        issue.comments = [Comment(id_, issue, by, [body]) for id_, by, body in row["comments"]]
    while github.next_id() < stored["next_id"]:
        pass
    return repository
