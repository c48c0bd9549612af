import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
CORPUS = ROOT / "tests/corpus"
INPUTS = ROOT / "tests/inputs"
BIN = Path(sys.executable).parent
PASSBLAME = BIN / "passblame"
FOR_THE_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def first_line(self):
        return self.out.partition("\n")[0]


def passblame(*args, stdin=None, program=PASSBLAME):
    done = subprocess.run([program, *map(str, args)], input=stdin, capture_output=True)
    run = Run(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert "Traceback" not in run.err, run.err
    return run


def start_passblame(*args):
    """In the background, and open to Ctrl-C even where the tests themselves ignore it."""

    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [PASSBLAME, *map(str, args)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed_interrupts)


def corpus_case(name):
    """The case's input, and its pipeline as a flag."""
    [folder] = CORPUS.glob(f"*/{name}")
    pipeline = json.loads((folder / "case.json").read_text())["pipeline"]
    return folder / "input.mlir", f"--pass-pipeline={pipeline}"


def value_at(document, path):
    """What a case's `expect` names in a JSON document. Past the end of a list, that is None."""
    for step in path.split("."):
        document = next(iter(document[int(step) :]), None) if step.isdigit() else document[step]
    return document


def corpus_test(name):
    """The case as a LIT test."""
    file, pipeline = corpus_case(name)
    return f"// RUN: mlir-opt %s '{pipeline}'\n{file.read_text()}"


def doc_block(page, words):
    """The fenced block of a page that holds these words."""
    blocks = (ROOT / "docs" / page).read_text().split("```")[1::2]
    return next(block for block in blocks if words in block).partition("\n")[2]


def script(path, body):
    path = Path(path).absolute()
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def share_templates(home):
    """Compiling them takes longer than most traces. Jinja notices a template that has changed."""
    shared = ROOT / ".pytest_cache/templates"
    shared.mkdir(parents=True, exist_ok=True)
    (home / "cache").mkdir(parents=True)
    (home / "cache/templates").symlink_to(shared)


def wait_until(condition, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return result


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def quantc_opt(repository, revision):
    """The example compiler's binary at a revision."""
    file = "test/regressions/language_model.mlir"
    ends = ["--repo", repository, "--base", revision, "--head", revision]
    key = passblame("compare", file, *ends, "--json").json["head"]["build"]["key"]
    return Path(os.environ["PASSBLAME_HOME"], "cache/builds", key, "files/build/bin/quantc-opt")


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", folder, *identity, "-c", "protocol.file.allow=always", *args]
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=env
    ).stdout.strip()


class Project:
    """A compiler project whose build takes no time: it picks one of Debian's real compilers."""

    BUILD = """
        set -e
        test "$(cat release)" != broken || { echo 'error: this does not compile'; exit 1; }
        mkdir -p build
        printf '#!/bin/sh\\nexec mlir-opt-%s "$@"\\n' "$(cat release)" > build/opt
        chmod +x build/opt
    """
    CONFIG = """
        [build]
        command = "sh build.sh"
        tool = "build/opt"
        [reproducers]
        paths = ["tests/*.mlir"]
    """

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        git(folder, "init", "--quiet", "--initial-branch=main")
        self.write({"build.sh": self.BUILD, ".passblame.toml": self.CONFIG})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def commit(self, release=None, files=None, message="Change something"):
        self.write((files or {}) | ({"release": str(release)} if release else {}))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def git(self, *args):
        return git(self.folder, *args)
