"""Getting started: `passblame init`."""

from pathlib import Path

from compiler.config import parse_config
from tests.helpers import corpus_test, git, passblame, script
from tests.support.suites import compare_last, verdicts

CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(toy LANGUAGES C)
add_executable(toy-translate main.c)
add_executable(${PROJECT_NAME}-opt main.c)
"""
MAIN = '#include <unistd.h>\nint main(int n, char **words) { return execvp("mlir-opt-%s", words); }'


def test_what_it_writes_builds_and_compares_a_cmake_project(project):
    (project.folder / ".passblame.toml").unlink()
    test = corpus_test("dead-values-external-call").replace("mlir-opt", "toy-opt")
    project.commit(files={"CMakeLists.txt": CMAKE, "main.c": MAIN % 19, "test/a/crash.mlir": test})
    project.commit(files={"main.c": MAIN % 22})

    advice = passblame("init", "--repo", project.folder).out.splitlines()[-1]
    command = advice.partition(": passblame ")[2].split()
    found = passblame(*command, "--repo", project.folder, "--json").json
    assert [(r["reproducer"], r["verdict"]) for r in found["results"]] == [
        ("test/a/crash.mlir", "fixed")
    ]
    assert "--force" in passblame("init", "--repo", project.folder).err


def test_it_builds_every_tool_that_tests_call_where_a_commit_has_it(project):
    (project.folder / ".passblame.toml").unlink()
    files = {"main.c": MAIN % 22, "test/a.mlir": "// RUN: toy-opt %s --cse\nmodule {}\n"}
    project.commit(files=files | {"CMakeLists.txt": CMAKE.replace("add_executable(toy-t", "#")})
    uses_both = "// RUN: toy-opt %s --cse | toy-translate | FileCheck %s\n// CHECK: module\n"
    project.commit(files={"CMakeLists.txt": CMAKE, "test/b.mlir": uses_both})

    passblame("init", "--repo", project.folder)
    run = compare_last(project, "--json")
    assert (run.status, verdicts(run)) == (0, {"test/a.mlir": "clean", "test/b.mlir": "new"})


def test_it_finds_what_the_examples_own_settings_say(quantc):
    git(".", "clone", "--quiet", quantc, "copy")
    file = Path("copy/.passblame.toml")
    own = parse_config(file.read_bytes(), "own")
    passblame("init", "--repo", "copy", "--force")
    written = parse_config(file.read_bytes(), "written")
    assert (written.build.tool, written.lit) == (own.build.tool, own.lit)
    assert written.reproducers.paths == ("test/**/*.mlir", *own.reproducers.paths)


def test_it_says_what_it_could_not_find(project):
    run = passblame("init", "--repo", project.folder, "--force")
    assert "No CMake target" in run.out
    assert parse_config((project.folder / ".passblame.toml").read_bytes(), "written").build is None


def test_it_leaves_out_a_check_that_healthy_tests_break_all_over(project):
    cases = ["dup-loop-unroll", "zero-canonicalize-divui"] * 3
    project.write({f"test/{n}.mlir": corpus_test(case) for n, case in enumerate(cases)})
    project.write({"CMakeLists.txt": CMAKE})
    init = ["init", "--repo", project.folder, "--force"]
    assert "untried on your tests" in passblame(*init).out

    (project.folder / "build/bin").mkdir(parents=True)
    script(project.folder / "build/bin/toy-opt", 'exec mlir-opt-22 "$@"')
    assert "Left out zero-dim: 3 of 6" in passblame(*init).out
    checks = parse_config((project.folder / ".passblame.toml").read_bytes(), "written").checks
    assert {name: each.enabled for name, each in checks.items()} == {"zero-dim": False}
