"""A build depends on its commit, its recipe and its toolchain, and on no other build."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from compiler.build.revision import Revision
from compiler.config import Recipe
from compiler.support.progress import silent
from tests.helpers import (
    Project,
    corpus_test,
    is_alive,
    passblame,
    script,
    start_passblame,
    wait_until,
)
from workers.perform import Machine

CMAKE = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(x NONE)
        set(VALUE default CACHE STRING "")
        configure_file(opt.in opt @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    """,
    "opt.in": "@VALUE@",
}
CONFIGURE = "cmake -G Ninja -B build"
TOOL = "mkdir -p build; echo {} > build/opt; chmod +x build/opt"
CRASH = {"tests/a.mlir": corpus_test("dead-values-external-call")}


@pytest.fixture
def build(project, home):
    """Builds a commit, and returns the text of its tool and the build."""

    def build(sha, command="sh build.sh"):
        recipe = Recipe(command, "build/opt")
        made = Machine().build(
            Revision(repository=str(project.folder), sha=sha, recipe=recipe), silent
        )
        assert made.error is None, made
        return (home / "cache/builds" / made.key / "files/build/opt").read_text().strip(), made

    return build


@pytest.mark.parametrize(
    ("script_text", "file", "other", "own"),
    [
        ("", "build.sh", f"{CONFIGURE} -DVALUE=other", CONFIGURE),
        (". ./more", "more", f"{CONFIGURE} -DVALUE=other", CONFIGURE),
        (f"{CONFIGURE} $(cat flags.txt)", "flags.txt", "-DVALUE=other", ""),
        ("[ -e made ] || cp value made;" + TOOL.format("$(cat made)"), "value", "other", "default"),
    ],
    ids=["script", "sourced", "flags", "generated"],
)
def test_what_another_commit_configured_does_not_stay(
    project, build, script_text, file, other, own
):
    first = project.commit(files=CMAKE | {"build.sh": script_text, file: other})
    second = project.commit(files={file: own})

    assert [build(first)[0], build(second)[0]] == ["other", "default"]


def test_a_header_that_make_does_not_track_is_not_missed(project, build):
    rules = "build/opt: a.i\n\tmkdir -p build; install a.i $@\na.i: a.c\n\tgcc -E -P a.c > $@"
    files = {"Makefile": rules, "a.c": '#include "a.h"'}
    commits = [project.commit(files=files | {"a.h": text}) for text in ("old", "new")]

    assert [build(sha, "make")[0] for sha in commits] == ["old", "new"]


def test_a_copy_of_a_deleted_module_does_not_stay(project, build):
    text = "mkdir -p out; cp lib/* out;" + TOOL.format("$(cat out/*)")
    first = project.commit(files={"build.sh": text, "lib/a.mlir": "a", "lib/b.mlir": "b"})
    project.git("rm", "--quiet", "lib/b.mlir")

    assert [build(first)[0], build(project.commit())[0]] == ["ab", "a"]


def test_a_patch_that_the_build_applies_once_is_not_lost(project, build):
    patch = "[ -e done ] || { echo patched > a.c; touch done; };" + TOOL.format("$(cat a.c)")
    commits = [project.commit(files={"build.sh": patch, "a.c": "", "b.c": n}) for n in "12"]

    assert [build(sha)[0] for sha in commits] == ["patched", "patched"]


def test_two_branches_start_from_the_clean_tree_and_not_from_each_other(project, build):
    files = {"build.sh": "cat a.c >> seen;" + TOOL.format("$(cat seen)")}
    main = project.commit(files=files | {"a.c": "main "})
    first, second = (project.commit(files={"a.c": text}) for text in ("first", "second"))

    assert [build(sha)[0] for sha in (main, first, second)] == ["main", "main first", "main second"]


@pytest.mark.parametrize(
    ("name", "reads"),
    [("MLIR_DIR", "$(printenv MLIR_$(echo DIR))"), ("FLAVOUR", "$FLAVOUR")],
    ids=["well-known", "named-by-the-script"],
)
def test_a_changed_variable_gives_another_build(project, build, monkeypatch, name, reads):
    sha = project.commit(files={"build.sh": TOOL.format(reads)})
    for value in ("old", "new"):
        monkeypatch.setenv(name, value)
        assert build(sha)[0] == value


def test_another_program_on_the_path_gives_another_build(project, build, monkeypatch):
    sha = project.commit(files={"build.sh": TOOL.format("$(my-tblgen)")})
    for value in ("old", "new"):
        Path(value).mkdir()
        monkeypatch.setenv("PATH", str(script(f"{value}/my-tblgen", f"echo {value}").parent), ":")
        assert build(sha)[0] == value


def test_a_variable_that_is_not_in_the_key_does_not_reach_the_build(project, build, monkeypatch):
    monkeypatch.setenv("UNNAMED", "set")
    sha = project.commit(files={"build.sh": TOOL.format("x$(printenv UN$(echo NAMED))")})
    assert build(sha)[0] == "x"


def test_harmless_variables_and_secrets_cost_no_build(project, build, home, monkeypatch):
    needs = 'test "$HF_TOKEN" -a "$SSH_AUTH_SOCK" -a "$GITHUB_RUN_ID" -a "$TERM" || exit\n'
    sha = project.commit(files={"build.sh": needs + TOOL.format("x")})
    names = "HF_TOKEN SSH_AUTH_SOCK GITHUB_RUN_ID GITHUB_PATH TERM SHLVL OLDPWD XDG_RUNTIME_DIR ANY"
    for value in ("first-value", "second-value"):
        for name in names.split():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PATH", f"/{value}", ":")
        assert build(sha)[1].cached == (value == "second-value")
    files = [file for file in home.rglob("*") if file.is_file()]
    assert not any(b"first-value" in file.read_bytes() for file in files)


def test_an_interrupted_bisection_starts_again_under_another_variable(
    project, tmp_path, monkeypatch
):
    pause = f"[ ! -e pause -o $OLD = 22 ] || {{ touch {tmp_path}/paused; sleep 600; }}"
    files = {"build.sh": f"{pause}; [ -e bug ] || echo $OLD > release\n{Project.BUILD}"}
    old = project.commit(22, CRASH | files | {"bug": ""})
    project.git("rm", "--quiet", "bug")
    project.commit(files={"pause": ""})
    project.git("rm", "--quiet", "pause")
    project.commit()
    command = ["bisect", "tests/a.mlir", "--repo", project.folder, "--old", old, "--json"]
    monkeypatch.setenv("OLD", "19")
    process = start_passblame(*command)
    wait_until(Path("paused").exists)
    process.send_signal(signal.SIGINT)
    process.wait()
    monkeypatch.setenv("OLD", "22")

    assert passblame(*command).json["status"] == "neither"


@pytest.fixture
def stuck(project, tmp_path):
    """passblame in the middle of a build, and the build's processes, which are hard to find."""
    wait = f"sh -c 'echo $$ >> {tmp_path}/pids; exec sleep 100'"
    text = f"setsid {wait} & env -i {wait} & {wait}"
    sha = project.commit(22, CRASH | {"build.sh": text})
    process = start_passblame("compare", "--repo", project.folder, "--base", sha, "--head", sha)
    wait_until(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 3)
    pids = Path("pids").read_text().split()
    yield process, pids
    for pid in filter(is_alive, pids):
        os.kill(int(pid), signal.SIGKILL)


def test_a_build_ends_when_passblame_is_killed(stuck):
    process, pids = stuck
    process.kill()
    process.wait()

    assert wait_until(lambda: not any(map(is_alive, pids)), 20)


def test_the_next_build_ends_one_whose_watcher_was_killed_too(stuck, project, build):
    process, pids = stuck
    for child in psutil.Process(process.pid).children():
        if "watcher" in child.cmdline():
            child.kill()
    process.kill()
    process.wait()

    build(project.commit(files={"build.sh": Project.BUILD}))
    assert not any(map(is_alive, pids))


def test_what_a_finished_build_left_running_in_its_tree_is_ended(project, build, tmp_path):
    stray = f"setsid sh -c 'echo $$ > {tmp_path}/pid; exec sleep 30' > /dev/null 2>&1 &"
    wait = f"until [ -s {tmp_path}/pid ]; do sleep 0.01; done;"
    build(project.commit(files={"build.sh": stray + wait + TOOL.format("x")}))

    assert wait_until(lambda: not is_alive(Path("pid").read_text()), 10)


def test_a_build_that_asks_for_a_key_is_made_again_once_there_is_one(project, build, monkeypatch):
    sha = project.commit(files={"build.sh": TOOL.format("${SDK_LICENSE_KEY:+licensed}")})
    made = []
    for key in ("", "made-up-1", "made-up-2"):
        monkeypatch.setenv("SDK_LICENSE_KEY", key)
        made.append(build(sha))
    assert [text for text, _ in made] == ["", "licensed", "licensed"]
    assert made[2][1].cached


def test_an_included_source_that_make_does_not_track_is_compiled_again(project, build):
    rules = "build/opt: main.o\n\tinstall -D main.o $@\nmain.o: main.c\n\tgcc -E -P -o $@ $<\n"
    files = {"Makefile": rules, "main.c": '#include "part.c"\n', "part.c": "old"}
    assert build(project.commit(files=files), "make")[0] == "old"
    assert build(project.commit(files={"part.c": "new"}), "make")[0] == "new"

    text, edited = build(project.commit(files={"main.c": "own"}), "make")
    assert (text, edited.is_clean) == ("own", False)
