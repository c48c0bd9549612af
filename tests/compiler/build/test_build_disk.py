"""A stranger's build, under the sandbox's default limits, on a small disk of the test's own."""

import json
import subprocess
import sys

import pytest

from tests.helpers import ROOT

WORKER = """
import json, shutil, sys
from compiler.build.artifacts import BuildCache
from compiler.build.builder import Builder
from compiler.build.revision import Revision
from compiler.config import Recipe
from compiler.host.home import cache_folder
from compiler.host.sandbox import Sandbox
from tests.helpers import wait_until
from workers.perform import Machine

recipe = Recipe("sh build.sh", "opt")
revision = Revision(repository=sys.argv[1], sha=sys.argv[2], recipe=recipe, trusted=False)
builds = cache_folder("builds")
build = Machine(Builder(BuildCache(builds), Sandbox())).build(revision, lambda _: None)
wait_until(lambda: shutil.disk_usage(builds).used < 1 << 20, 10)
print(json.dumps([build.error, build.log]))
"""


@pytest.mark.parametrize(
    "build",
    [
        "for n in $(seq 100); do head -c 1M /dev/zero > $n; sleep 0.05; done",
        "exec 3> hidden; rm hidden; head -c 100M /dev/zero >&3; sleep 20",
        "truncate -s 40M opt; chmod +x opt",
    ],
    ids=["many-files", "deleted-file", "sparse-artifact"],
)
def test_a_build_is_stopped_before_the_disk_is_full(project, home, build):
    sha = project.commit(files={"build.sh": build})
    small_home = ["bwrap", "--dev-bind", "/", "/", "--size", str(64 << 20), "--tmpfs", home]
    command = [*small_home, sys.executable, "-c", WORKER, project.folder, sha]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=100)
    assert done.returncode == 0, done.stderr
    error, log = json.loads(done.stdout)

    assert "disk" in error and "No space" not in log
