"""A later push is compared with the runs that an earlier one made of the same base."""

from pathlib import Path

import pytest

from tests.helpers import Project, corpus_test, passblame

BUG = corpus_test("dedupe-function-constant")


@pytest.fixture
def logging(project):
    """Its compilers note each run of theirs, and take the release from a file if there is one."""
    log, override = Path("runs").absolute(), Path("override").absolute()
    launcher = f'echo %s >> {log}; exec mlir-opt-$(cat {override} 2>&- || echo %s) "$@"'
    build = Project.BUILD.replace('exec mlir-opt-%s "$@"', launcher)
    release = '"$(cat release)"'
    project.write({"build.sh": build.replace(f"{release} >", f"{release} {release} >")})
    return project


def compare(project, base, head):
    """The verdict, and the releases that ran."""
    Path("runs").write_text("")
    run = passblame("compare", "--repo", project.folder, "--base", base, "--head", head, "--json")
    return run.json["results"][0]["verdict"], set(Path("runs").read_text().split())


def test_a_second_push_does_not_run_the_base_and_a_repeat_does(logging):
    base = logging.commit(19, {"tests/bug.mlir": BUG})
    assert compare(logging, base, logging.commit(22)) == ("fixed", {"19", "22"})

    head = logging.commit(22, {"NEWS": "More"})

    assert compare(logging, base, head) == ("fixed", {"22"})
    assert compare(logging, base, head) == ("fixed", {"19", "22"})


def test_a_kept_run_that_no_longer_holds_blames_no_one(logging):
    base = logging.commit(22, {"tests/bug.mlir": BUG})
    assert compare(logging, base, logging.commit(22, {"NEWS": "1"}))[0] == "clean"

    Path("override").write_text("19")  # as if what the launchers start had been replaced

    assert compare(logging, base, logging.commit(22, {"NEWS": "2"}))[0] == "inconclusive"
    assert compare(logging, base, logging.commit(22, {"NEWS": "3"}))[0] == "unchanged"
