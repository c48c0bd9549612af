"""What is said of a build that fails, and how often it is tried."""

import json
import re
from pathlib import Path

import pytest

from compiler.build.builder import Wanted
from compiler.build.revision import Revision
from compiler.config import Recipe
from compiler.support.progress import silent
from tests.helpers import Project, passblame
from tests.support.submodules import BUG, GOOD
from workers.perform import Machine


def test_the_first_error_is_not_lost_behind_later_warnings(project):
    warnings = "seq 3000 | sed 's/.*/b.cpp:&:1: warning: unused [-Wno-error=unused]/'"
    build = f"{warnings}; echo 'int x = y;' > a.c; gcc -c a.c; {warnings}; exit 1"
    sha = project.commit(GOOD, {"tests/bug.mlir": BUG, "build.sh": build})
    run = passblame("compare", "--repo", project.folder, "--base", sha, "--head", sha)

    assert run.status == 2
    assert run.out.index("a.c:1:9: error:") < run.out.index("b.cpp:3000:1: warning")
    assert (run.out.count("a.c:1:9: error:"), "the same first error" in run.out) == (1, True)
    whole = Path(re.search(r"The whole log is in\s+`?([^`\s]+\.log)", run.out)[1]).read_text()
    assert whole.count("b.cpp:1:1: warning") == 2


@pytest.mark.parametrize(
    ("said", "tries"), [("error: no such member", 2), ("No space left on device", 4)]
)
def test_a_build_that_failed_twice_for_good_is_remembered(project, tmp_path, said, tries):
    recipe = Recipe(f"echo >> {tmp_path}/tries; echo '{said}'; false", "opt")
    revision = Revision(repository=str(project.folder), sha=project.commit(GOOD), recipe=recipe)

    def build():
        return Machine().build(revision, silent, Wanted(from_empty=True))

    builds = [build() for _ in range(4)]
    assert {(each.error, each.log) for each in builds} == {
        ("its command ended with status 1", said)
    }
    assert len(Path("tries").read_text()) == tries
    if builds[-1].remembered_in:
        record = Path(builds[-1].remembered_in)
        record.write_text(json.dumps(json.loads(record.read_text()) | {"at": 0}))
    assert (build().cached, len(Path("tries").read_text())) == (False, tries + 1)


def test_a_head_is_tried_again_once_the_machine_is_mended(project, tmp_path):
    build = f"test -e {tmp_path}/library || exit 1\n{Project.BUILD}"
    base = project.commit(GOOD, {"tests/bug.mlir": BUG, "build.sh": build})
    head = project.commit(files={"build.sh": f"{build}\n# edited"})
    command = ["compare", "--repo", project.folder, "--base", base, "--head", head]
    assert passblame(*command).status == 2
    Path("library").touch()
    assert passblame(*command).status == 0
