"""What was not looked at is never clean, and fails the command if the user asked for it."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import Project, corpus_case, corpus_test, passblame, script
from tests.support.compilers import HOISTS, LOWER, RUNNER

EMPTY = "func.func @f() { return }\n"
HEALTHY = f"// RUN: opt %s --cse\n{EMPTY}"
FOLDS = """// RUN: opt %s --canonicalize | FileCheck %s
// CHECK: arith.constant 3
func.func @f() -> i32 {
  %a = arith.constant 1 : i32
  %b = arith.constant 2 : i32
  %c = arith.addi %a, %b : i32
  return %c : i32
}
"""
RACY = 'case "$*" in *help*|*version*|*disable-threading*) ;; *cse*) kill -SEGV $$;; esac'
ZERO, ZERO_PIPELINE = corpus_case("zero-canonicalize-divui")


def write(text, name="a.mlir"):
    Path(name).write_text(text)
    return name


def left_out(run):
    return [each["what"] for each in run.json["unchecked"]]


def compare(project, *flags):
    return passblame(
        "compare", "--repo", project.folder, "--base", "HEAD~1", "--head", "HEAD", *flags
    )


def test_a_healthy_compile_is_clean_and_leaves_nothing_out():
    args = ["trace", write(HEALTHY), "--tool", "mlir-opt-22"]
    assert passblame(*args).first_line.startswith("Clean: ")
    assert passblame(*args, "--json").json["unchecked"] == []


def test_a_large_input_is_run_as_it_was_given():
    file = write("".join(EMPTY.replace("@f", f"@function_number_{n}") for n in range(7000)))
    assert Path(file).stat().st_size > 256 << 10
    bytecode = ["--cse", "--emit-bytecode", "--emit-bytecode-version=99"]
    assert passblame("trace", file, "--tool", "mlir-opt-22", "--", *bytecode).status == 1

    racy = script("racy-opt", f'{RACY}\nexec mlir-opt-22 "$@"')
    outcome = passblame("trace", file, "--tool", racy, "--json", "--", "--cse").json["outcome"]
    assert (outcome["kind"], outcome["pass"]) == ("crash", None)


def test_a_driver_is_run_as_it_was_given():
    body = 'case "$*" in *before-all*) ;; *) kill -SEGV $$;; esac\nexec mlir-opt-22 --cse "$@"'
    write('[driver]\nargs = ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]', "c.toml")
    args = ["--tool", script("cc", body), "--config", "c.toml", "--json"]
    assert passblame("trace", write(EMPTY), *args).json["outcome"]["kind"] == "crash"


def test_a_sweep_finds_a_crash_that_needs_threads(project):
    build = "mkdir -p build && install -m755 opt.sh build/opt"
    files = {"build.sh": build, "tests/a.mlir": HEALTHY}
    project.commit(files=files | {"opt.sh": '#!/bin/sh\nexec mlir-opt-22 "$@"'})
    assert passblame("sweep", "--repo", project.folder).status == 0
    racy = project.commit(files={"opt.sh": f'#!/bin/sh\n{RACY}\nexec mlir-opt-22 "$@"'})
    run = passblame("sweep", "--repo", project.folder, "--json")
    assert (run.status, run.json["events"][0]["bisect"]["culprit"]) == (1, racy)


@pytest.mark.parametrize("paths", ['"test/*.mlir"', '"tests/*.mlir", "test/*.mlir"'])
def test_a_glob_that_matches_nothing_is_not_checked(project, paths):
    config = project.CONFIG.replace('"tests/*.mlir"', paths)
    project.commit(22, {".passblame.toml": config, "tests/a.mlir": HEALTHY})
    project.commit(files={"other/b.mlir": HEALTHY})
    run = compare(project, "--json")
    assert (run.status, left_out(run)) == (2, ["test/*.mlir"])
    headline = compare(project).first_line
    assert "Inconclusive:" in headline and "Not checked: test/*.mlir" in headline


@pytest.mark.parametrize("text", [EMPTY, HEALTHY.replace("--cse", "--cse=%nothing%")])
def test_a_configured_reproducer_that_is_skipped_is_not_checked(project, text):
    project.commit(22, {"tests/a.mlir": HEALTHY, "tests/b.mlir": text})
    project.commit(files={"README": "text"})
    sweep = passblame("sweep", "--repo", project.folder, "--json")
    for run in (compare(project, "--json"), sweep):
        assert (run.status, left_out(run)) == (2, ["tests/b.mlir"])


def test_what_is_no_test_or_is_unsupported_changes_no_status(project):
    config = project.CONFIG.replace("tests/*", "tests/**/*")
    files = {".passblame.toml": config, "tests/a.mlir": HEALTHY, "tests/Inputs/lib.mlir": EMPTY}
    project.commit(22, files)
    unsupported = "// REQUIRES: gpu\n" + HEALTHY.replace("--cse", "--to-gpu")
    project.commit(files={"docs/example.mlir": EMPTY, "tests/gpu.mlir": unsupported})
    assert compare(project).status == 0


def test_a_change_is_not_cleared_by_inputs_that_do_not_parse(project):
    tools = ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"]
    stale = write(HEALTHY.replace("return", "no.such_op"), "stale.mlir")
    run = passblame("compare", stale, *tools, "--json")
    assert (run.status, left_out(run)) == (2, [stale])
    assert passblame("compare", stale, write(HEALTHY), *tools).status == 0


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (FOLDS, FOLDS.replace("constant 3", "constant 4"), 1),
        (None, FOLDS.replace("constant 3", "constant 4"), 1),
        (FOLDS.replace("constant 3", "constant 5"), FOLDS.replace("constant 3", "constant 4"), 0),
        (None, FOLDS.replace("| FileCheck", "| no-such-tool | FileCheck"), 2),
    ],
    ids=["edited", "added", "was-red", "cannot-start"],
)
def test_a_changes_own_test_decides(project, before, after, status):
    project.commit(22, {"tests/a.mlir": HEALTHY} | ({"lit/b.mlir": before} if before else {}))
    project.commit(files={"lit/b.mlir": after})
    run = compare(project)
    assert (run.status, run.first_line.startswith("Red test: lit/b.mlir")) == (status, status == 1)


def test_a_change_that_breaks_the_test_it_edits_is_worse(project):
    wrapper = '#!/bin/bash\nexec mlir-opt-22 "${@/#--canonicalize/--%s}"'
    files = {"build.sh": "mkdir -p build && install -m755 opt.sh build/opt", "tests/a.mlir": FOLDS}
    project.commit(files=files | {"opt.sh": wrapper % "canonicalize"})
    project.commit(files={"opt.sh": wrapper % "cse", "tests/a.mlir": f"{FOLDS}// edited\n"})
    run = compare(project)
    assert (run.status, "red on the head and green on the base" in run.first_line) == (1, True)


def test_a_misspelt_from_is_not_checked():
    write('[checks.zero-dim]\nfrom = "canonicalise"', ".passblame.toml")
    run = passblame("trace", ZERO, "--tool", "mlir-opt-22", "--json", "--", ZERO_PIPELINE)
    assert (run.status, left_out(run)) == (2, ["zero-dim"])
    assert "Did you mean 'canonicalize'?" in run.json["unchecked"][0]["why"]


def test_a_misspelt_until_raises_no_false_alarm():
    write('[checks.zero-dim]\nuntil = "canonicalise"', ".passblame.toml")
    run = passblame("trace", ZERO, "--tool", "mlir-opt-22", "--", ZERO_PIPELINE)
    assert (run.status, "Did you mean 'canonicalize'?" in run.err) == (2, True)


@pytest.mark.parametrize(("start", "status"), [("canonicalize", 0), ("canonicalise", 2)])
def test_a_check_that_some_reproducer_reaches_has_run(start, status):
    write(f'[checks.zero-dim]\nfrom = "{start}"', ".passblame.toml")
    tools = ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"]
    run = passblame("compare", write(HEALTHY), write(FOLDS, "b.mlir"), *tools)
    assert (run.status, "Clean" in run.first_line) == (status, False)


def test_a_tool_that_shows_no_mlir_is_not_clean():
    file = write("define i32 @f(i32 %x) {\n  %a = add i32 %x, 0\n  ret i32 %a\n}\n", "a.ll")
    args = ["trace", file, "--tool", "opt-22"]
    run = passblame(*args, "--", "-passes=instcombine")
    assert (run.status, run.first_line[:9], "no passes" in run.out) == (0, "Compiles:", False)
    named = passblame(*args, "--check", "zero-dim", "--json", "--", "-passes=instcombine")
    assert (named.status, left_out(named)) == (2, ["zero-dim"])


def test_a_check_of_locations_needs_some():
    args = ["--check", "duplicate-location", "--json"]
    run = passblame("trace", write(HEALTHY), "--tool", "mlir-opt-22", *args)
    assert (run.status, left_out(run)) == (2, ["duplicate-location"])


def test_a_run_lines_translator_is_never_replaced_by_the_opt_tool():
    Path("bin").mkdir()
    tool = script("bin/my-opt", 'exec mlir-opt-22 "$@"')
    file = write(f"// RUN: my-translate %s\n{EMPTY}")
    run = passblame("trace", file, "--tool", tool)
    assert (run.status, "the RUN line is for my-translate" in run.err) == (2, True)

    script("bin/my-translate", 'exec mlir-translate-22 --mlir-to-llvmir "$@"')
    run = passblame("trace", file, "--tool", tool, "--json")
    assert (run.status, "cannot be converted" in run.json["outcome"]["message"]) == (1, True)


@pytest.mark.parametrize("line", ["my-translate %s", "opt %s --cse | my-translate"])
def test_a_run_line_that_cannot_be_started_is_not_checked(line):
    run = passblame("trace", write(f"{HEALTHY}// RUN: {line}\n"), "--tool", "mlir-opt-22")
    assert (run.status, run.first_line[:13], "my-translate" in run.out) == (
        2,
        "Inconclusive:",
        True,
    )


def test_a_last_step_that_prints_no_result_is_not_taken_for_a_runner():
    returns = HOISTS.replace("@main()", "@body()") + (
        "func.func @main() -> i32 {\n call @body() : () -> ()\n"
        " %zero = arith.constant 0 : i32\n return %zero : i32\n}\n"
    )
    lower = f"mlir-opt-22 {write(returns)} --affine-loop-invariant-code-motion {LOWER}"
    translate = f"{lower} | mlir-translate-22 --mlir-to-llvmir"
    run = passblame("trace", "--json", "--command", f"{translate} > a.ll && nl a.ll")
    assert (run.status, left_out(run)) == (2, ["the program's result"])
    assert passblame("trace", "--command", translate).status == 0


@pytest.mark.parametrize(("passes", "status"), [("arith-expand", 2), ("cse,arith-expand", 0)])
def test_a_result_is_not_cleared_by_a_lowering_that_shares_the_pass(monkeypatch, passes, status):
    Path("bin").mkdir()
    Path("lib").symlink_to("/usr/lib/llvm-22/lib")
    script("bin/mlir-opt", f'exec {shutil.which("mlir-opt-19")} "$@"')
    script("bin/mlir-cpu-runner", f'exec {shutil.which("mlir-runner-22")} "$@"')
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    file, _ = corpus_case("ceildiv-smallest-int")
    args = ["--run", "upstream", "--", f"--pass-pipeline=builtin.module({passes})"]
    run = passblame("trace", file, "--tool", "mlir-opt", *args)
    assert (run.status, "Not checked: " in run.first_line) == (status, True)
    assert "no pass changes" not in run.first_line


def test_a_commands_own_runner_needs_a_reference_too():
    varying = HOISTS.replace("affine.store %start, %cell[0] : memref<1xi32>", "")
    run = passblame("trace", "--command", f"mlir-opt-22 {write(varying)} {LOWER} | {RUNNER}")
    assert (run.status, run.first_line[:13]) == (2, "Inconclusive:")


def test_a_part_that_cannot_be_run_hides_no_other():
    crash = corpus_test("unroll-zero-step") + "// RUN: mlir-opt %s --no-such-pass\n"
    run = passblame("trace", write(crash), "--tool", "mlir-opt-22", "--json")
    assert (run.status, left_out(run)) == (1, ["a.mlir (RUN 2)"])


def test_a_sweep_names_what_it_could_not_run(project):
    config = Project.CONFIG.replace('"tests/*.mlir"', '"tests/*.mlir", "tset/*.mlir"')
    test = "// RUN: opt %s --cse\nfunc.func @f() { return }\n"
    project.commit(22, {".passblame.toml": config, "tests/a.mlir": test})
    first = passblame("sweep", "--repo", project.folder, "--json")
    project.commit()
    second = passblame("sweep", "--repo", project.folder)

    assert (first.status, [each["what"] for each in first.json["unchecked"]]) == (
        2,
        ["tset/*.mlir"],
    )
    assert (second.status, "Not checked: tset/*.mlir" in second.first_line) == (2, True)


def test_a_command_that_changes_folder_compiles_the_file_there():
    file, pipeline = corpus_case("zero-canonicalize-divui")
    Path("a.mlir").write_text(EMPTY)
    Path("sub").mkdir()
    shutil.copy(file, "sub/a.mlir")
    there = passblame("trace", "--command", f"cd sub && mlir-opt-22 a.mlir '{pipeline}'")
    here = passblame("trace", "--command", f"mlir-opt-22 sbu/a.mlir '{pipeline}'")
    assert (there.status, here.status) == (1, 0)
    assert "no 'sbu/a.mlir' here, so 'a.mlir'" in here.err


def test_a_flag_that_llvm_takes_for_help_is_refused():
    Path("a.mlir").write_text(EMPTY)
    run = passblame("trace", "a.mlir", "--tool", "mlir-opt-22", "--", "--hoist-all")
    assert (run.status, "--hoist-all, and compiles nothing" in run.err) == (2, True)


def test_a_runner_whose_pipe_hides_that_it_never_ran_checks_no_result():
    Path("a.mlir").write_text(HOISTS)
    runner = script("run", 'mlir-runer-22 "$1" | tail -1')
    run = passblame("trace", "a.mlir", "--tool", "mlir-opt-22", "--run", runner, "--", "--cse")
    assert (run.status, "mlir-runer-22: not found" in run.out) == (2, True)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("bash: line 1: 4711 Killed    mlir-opt a.mlir", "stopped"),
        ("terminate called after throwing an instance of 'std::bad_alloc'", "stopped"),
        ("##[error]Process completed with exit code 139.", "stopped"),
        ("make: *** [Makefile:3: model] Error 139", "stopped"),
        ("free(): invalid pointer", "crash"),
        ("terminate called without an active exception", "crash"),
        ("Process completed with exit code 0.", "ok"),
    ],
)
def test_a_log_that_ends_in_a_death_is_not_clean(line, kind):
    flags = ["--cse", "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]
    made = subprocess.run(["mlir-opt-22", *flags], input=EMPTY.encode(), capture_output=True)
    found = passblame("trace", "--log", "-", "--json", stdin=made.stderr + f"{line}\n".encode())
    assert (found.json["outcome"]["kind"], found.json["outcome"]["pass"]) == (kind, None)
    assert (found.status == 0) == (kind == "ok")


def breaking_recipe():
    return {".passblame.toml": Project.CONFIG.replace("sh build", "echo 19 > release; sh build")}


def test_a_changes_own_recipe_is_named_as_not_checked(project):
    base = project.commit(22, {"tests/a.mlir": corpus_test("dead-values-external-call")})
    sides = ["--base", base, "--head", project.commit(files=breaking_recipe())]
    headline = passblame("compare", "--repo", project.folder, *sides).first_line
    assert headline.startswith("Compiles:") and "the change's own [build] table" in headline


def test_a_sweep_raises_a_crash_that_comes_with_a_new_recipe_and_blames_no_commit(project):
    project.commit(22, {"tests/a.mlir": corpus_test("dead-values-external-call")})
    passblame("sweep", "--repo", project.folder)
    project.commit(files=breaking_recipe())
    run = passblame("sweep", "--repo", project.folder, "--json")
    [event] = run.json["events"]
    assert (run.status, event["kind"], event["bisect"]) == (1, "new", None)


def test_a_comparison_of_diverged_revisions_names_their_fork_point(project):
    fork = project.commit(22, {"tests/a.mlir": HEALTHY})
    base = project.commit(message="On main")
    project.git("checkout", "--quiet", fork)
    sides = ["--base", base, "--head", project.commit(message="On a branch")]
    assert f"give --base {fork[:10]}" in passblame("compare", "--repo", project.folder, *sides).err
