"""A project's LIT suite: a test that turns red is a regression, and nothing else is news."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.helpers import PASSBLAME, Project, corpus_case, passblame, wait_until
from tests.support.suites import (
    EMPTY,
    EXPECTING,
    FOLDS,
    STOPS_FOLDING,
    VERIFIES,
    compare_last,
    compiler,
    verdicts,
)

HEALTHY = {f"tests/{name}.mlir": text for name, text in EXPECTING.items()}
FOLDING = {f"tests/folds-{n}.mlir": FOLDS for n in range(3)}
PLAIN = f"// RUN: opt %s --cse | FileCheck %s\n// CHECK: @f\n{EMPTY}"
TRANSLATOR = """#!/bin/sh
while [ $# != 0 ]; do case $1 in -o) out=$2; shift;; -*) ;; *) in=$1;; esac; shift; done
[ -n "$out" ] && [ -n "$in" ] || { echo 'usage: tool INPUT -o OUTPUT' >&2; exit 1; }
cp "$in" "$out"
"""
DUPLICATES = "duplicate-location"


def sweep(project, *flags):
    return passblame("sweep", "--repo", project.folder, *flags)


def test_tests_that_turn_red_from_one_pass_are_one_item(project):
    always_red = {"tests/red.mlir": PLAIN.replace("CHECK: @f", "CHECK: @g")}
    project.commit(files=compiler() | HEALTHY | FOLDING | always_red)
    project.commit(files=compiler(STOPS_FOLDING))
    run, text = compare_last(project, "--json"), compare_last(project).out

    worse = [each for each in run.json["results"] if each["verdict"] == "regressed"]
    assert [each["reproducer"] for each in worse] == [f"{name}:5" for name in FOLDING]
    assert (run.status, {each["diverges"]["name"] for each in worse}) == (1, {"cse"})
    assert verdicts(run)["tests/red.mlir"] == "unchanged"
    assert "// CHECK: arith.constant 3" in text.partition("\n")[0]
    assert "3 tests turn red, all from cse" in text and "arith.addi" in text
    assert (text.count("Evidence for"), re.findall("tests/(?:red|verifies)", text)) == (1, [])


def test_a_test_that_one_pass_breaks_in_another_way_is_not_hidden_in_its_group(project):
    def script(**bodies):
        sequences = (
            f"transform.named_sequence @{name}(%op: !transform.any_op) {{ {body} transform.yield }}"
            for name, body in bodies.items()
        )
        return f"module attributes {{transform.with_named_sequence}} {{ {' '.join(sequences)} }}\n"

    run = "// RUN: opt %s --verify-diagnostics --transform-interpreter"
    tags = script(__transform_main='transform.annotate %op "my.tag" : !transform.any_op', other="")
    bare = script(other="")
    tests = {
        "tests/a.mlir": f"{run} | FileCheck %s\n// CHECK: attributes {{my.tag\n{tags}",
        "tests/b.mlir": f"{run}\n// expected-error @below {{{{could not find}}}}\n{bare}",
    }
    project.commit(files=compiler() | tests)
    swaps = {"--transform-interpreter": "--transform-interpreter=entry-point=other"}
    project.commit(files=compiler(swaps))
    text = compare_last(project).out
    assert "2 tests turn red, all from transform-interpreter" in text
    assert re.search(r"In tests/b.mlir, .* in another way: line 2 fails", text)


HARMLESS = {"--symbol-dce": "--symbol-dce --symbol-privatize"}
IN_TWO_STAGES = FOLDS.replace("--symbol-dce", "--symbol-dce --split-input-file | opt")
WITH_PREFIX = FOLDS.replace("FileCheck %s", "FileCheck --check-prefix=OWN %s").replace(
    "// CHECK", "// OWN"
)


@pytest.mark.parametrize("test", [FOLDS, IN_TWO_STAGES, WITH_PREFIX], ids=["one", "pipe", "prefix"])
def test_a_red_test_is_not_laid_on_an_earlier_pass_whose_change_it_accepts(project, test):
    project.commit(files=compiler() | {"tests/a.mlir": test})
    project.commit(files=compiler(HARMLESS | STOPS_FOLDING))
    run, text = compare_last(project, "--json"), compare_last(project).out

    [worse] = [each for each in run.json["results"] if each["verdict"] == "regressed"]
    assert worse["measured"][0]["problem"]["pass_name"] == "canonicalize"
    assert worse["diverges"]["name"] == worse["parting"]["harmless"]["name"] == "symbol-privatize"
    assert (
        "on the base, because canonicalize (pass 2 of the base) no longer runs."
        in text.partition("\n")[0]
    )
    assert "The IR already differs at symbol-privatize, but the test passes with that" in text
    changed = [line[1] for line in worse["parting"]["diff"] if line[0] in "+-"]
    assert "arith.addi" in str(changed) and "private" not in str(changed)


def test_a_red_test_stays_on_the_first_pass_if_a_later_change_is_the_harmless_one(project):
    test = FOLDS.replace("--symbol-dce --canonicalize", "--canonicalize --symbol-dce --sccp")
    test = test.replace("// CHECK: arith.constant 3", "// CHECK-NOT: private")
    test = test.replace("CHECK-LABEL: @folded", "CHECK: func.func @folded")
    project.commit(files=compiler() | {"tests/a.mlir": test})
    project.commit(files=compiler(HARMLESS | {"--sccp": "--sccp --convert-arith-to-llvm"}))
    run = compare_last(project, "--json")

    [worse] = [each for each in run.json["results"] if each["verdict"] == "regressed"]
    assert worse["measured"][0]["problem"]["pass_name"] == "symbol-privatize"
    assert (worse["parting"]["breaks_test"], worse["parting"]["harmless"]) == (True, None)
    assert "Later passes may have changed" not in compare_last(project).out


def test_a_change_of_nothing_gets_a_few_lines_and_two_runs_of_each_command(project, tmp_path):
    log = tmp_path / "runs"
    project.commit(files=compiler(log=log) | HEALTHY | FOLDING)
    project.commit(files={"README": "text"})
    run = compare_last(project)

    assert (run.status, "no locations" in run.out, "Evidence" in run.out) == (0, False, False)
    assert len(log.read_text().split()) <= 2 * 2 * len(HEALTHY | FOLDING)


@pytest.mark.parametrize(
    ("case", "makes", "hides", "check"),
    [
        ("zero-canonicalize-divui", "canonicalize", "symbol-privatize,symbol-dce", "zero-dim"),
        (
            "dup-loop-unroll",
            "func.func(affine-loop-unroll)",
            "strip-debuginfo",
            "duplicate-location",
        ),
    ],
)
def test_a_difference_between_two_passes_is_not_lost(project, case, makes, hides, check):
    def running(passes):
        return compiler({"--cse": f"'-p=builtin.module({passes},symbol-privatize,symbol-dce)'"})

    ir = corpus_case(case)[0].read_text()
    text = f"// RUN: opt %s --split-input-file --cse\n{EMPTY}// -----\n{ir}"
    project.commit(files=running(hides) | {"tests/a.mlir": text})
    project.commit(files=running(f"{makes},{hides}"))
    run = compare_last(project, "--json", *[f"--check={check}"] * (check != "zero-dim"))

    assert (run.status, verdicts(run)["tests/a.mlir:4"]) == (1, "regressed")
    assert run.json["results"][1]["output"] == "same"


def with_second_tool(swaps=None):
    """A project with two `opt` tools, of which only the second knows `--canonicalize`."""
    config = Project.CONFIG.replace("[build]", '[build]\nartifacts = ["build/second-opt"]')
    files = compiler({"--canonicalize": "--not-registered"})
    files["build.sh"] += " && install -m755 second.sh build/second-opt"
    second = compiler(swaps)["opt.sh"]
    return files | {".passblame.toml": config, "second.sh": second}


def test_a_projects_second_opt_tool_runs_its_own_tests(project):
    test = FOLDS.replace("RUN: opt", "RUN: second-opt")
    project.commit(files=with_second_tool() | {"tests/a.mlir": test, "tests/b.mlir": PLAIN})
    sweep(project)
    culprit = project.commit(files=with_second_tool(STOPS_FOLDING))

    run = compare_last(project, "--json")
    [worse] = [each for each in run.json["results"] if each["verdict"] == "regressed"]
    assert (worse["reproducer"], worse["diverges"]["name"]) == ("tests/a.mlir:5", "cse")
    found = passblame("bisect", "tests/a.mlir", "--repo", project.folder, "--json").json
    assert (found["culprit"], found["pass"]["name"]) == (culprit, "cse")
    [event] = sweep(project, "--json").json["events"]
    assert (event["bisect"]["culprit"], event["problem"]["pass_name"]) == (culprit, "cse")


@pytest.mark.parametrize("tool", ["second-opt", "second-translate"])
def test_a_change_may_add_a_tool_with_its_test(project, tool):
    files = {name: it.replace("second-opt", tool) for name, it in with_second_tool().items()}
    project.commit(files=compiler({"--canonicalize": "--not-registered"}) | {"tests/b.mlir": PLAIN})
    project.commit(files=files | {"tests/a.mlir": FOLDS.replace("RUN: opt", f"RUN: {tool}")})
    run = compare_last(project)
    assert (run.status, "Not checked: tests/a.mlir" in run.first_line) == (0, True)


@pytest.mark.parametrize("tool", ["own-translate", "own-objdump"])
def test_the_passes_before_a_tool_that_insists_on_a_file_are_traced(project, tool):
    files = with_second_tool() | {"second.sh": TRANSLATOR, "opt.sh": compiler()["opt.sh"]}
    files = {name: it.replace("second-opt", tool) for name, it in files.items()}
    test = FOLDS.replace(
        " | FileCheck %s",
        f" -o %t.mlir\n// RUN: {tool} %t.mlir -o %t.bin\n// RUN: FileCheck %s < %t.bin",
    )
    project.commit(files=files | {"tests/a.mlir": test})
    project.commit()
    assert compare_last(project).status == 0
    project.commit(files={"opt.sh": compiler(STOPS_FOLDING)["opt.sh"]})
    run = compare_last(project)
    assert ("differs after cse" in run.first_line, "Not checked" in run.out) == (True, False)


def test_a_red_test_says_which_tool_stood_in_for_one_that_is_not_kept(project):
    project.commit(files=compiler({"--canonicalize": "--not-registered"}) | {"tests/b.mlir": PLAIN})
    project.commit(files={"tests/a.mlir": FOLDS.replace("RUN: opt", "RUN: second-opt")})
    assert "with opt in place of second-opt" in compare_last(project).first_line


def test_a_test_for_the_other_tool_beside_a_named_one_is_not_called_unchanged():
    for side in ("old", "new"):
        Path(side).mkdir()
        for tool in ("first-opt", "second-opt"):
            Path(side, tool).write_text(compiler()["opt.sh"])
            Path(side, tool).chmod(0o755)
    Path("a.mlir").write_text(PLAIN.replace("RUN: opt", "RUN: second-opt") + "second.op\n")
    Path("b.mlir").write_text(PLAIN)
    sides = ["--base-tool", "old/first-opt", "--head-tool", "new/first-opt"]
    run = passblame("compare", "a.mlir", "b.mlir", *sides)
    assert "Not checked" in run.first_line
    assert "it is for second-opt, so give that as the tool" in run.out


def test_a_headline_names_the_tests_that_were_red_already(project):
    red = {"tests/red.mlir": PLAIN.replace("CHECK: @f", "CHECK: @g")}
    project.commit(files=compiler() | red | {"tests/b.mlir": PLAIN})
    assert "Already there: 0 problems and 1 red test." in sweep(project).first_line
    project.commit(files=compiler(log="/dev/zero"))
    assert "there is still a problem in tests/red.mlir." in compare_last(project).first_line


@pytest.mark.parametrize("text", [FOLDS, f"// RUN: opt %s --canonicalize\n{EMPTY}"])
def test_nothing_stands_in_for_a_tool_that_is_built_and_not_kept(project, text):
    test, config = text.replace("RUN: opt", "RUN: second-opt"), {".passblame.toml": Project.CONFIG}
    second = with_second_tool() | config | {"opt.sh": compiler()["opt.sh"]}
    project.commit(files=second | {"tests/a.mlir": test, "tests/b.mlir": PLAIN})
    project.commit(files={"second.sh": compiler(STOPS_FOLDING)["opt.sh"]})
    for run in (compare_last(project), sweep(project)):
        assert (run.status, "needs second-opt, which neither [build] artifacts" in run.out) == (
            2,
            True,
        )


def test_traces_get_the_variables_of_the_suite(project):
    ir = corpus_case("zero-canonicalize-divui")[0].read_text()
    files = {"tests/lit.cfg.py": "config.environment['MODE'] = '--canonicalize'"}
    files["tests/a.mlir"] = f"// RUN: opt %s --split-input-file --sccp\n{EMPTY}// -----\n{ir}"
    project.commit(files=compiler({"--sccp": "--cse"}) | files)
    sweep(project)
    culprit = project.commit(files=compiler({"--sccp": "${MODE:---cse}"}))

    assert verdicts(compare_last(project, "--json"))["tests/a.mlir:4"] == "regressed"
    [event] = sweep(project, "--json").json["events"]
    assert (event["bisect"]["culprit"], event["problem"]["pass_name"]) == (culprit, "canonicalize")
    found = passblame("bisect", "tests/a.mlir", "--repo", project.folder, "--json").json
    assert found["culprit"] == culprit


def test_a_red_test_that_fails_at_an_earlier_run_line_has_regressed(project):
    test = f"{FOLDS}// RUN: opt %s --split-input-file --sccp | grep never-printed\n"
    project.commit(files=compiler() | {"tests/a.mlir": test})
    sweep(project)
    culprit = project.commit(files=compiler(STOPS_FOLDING))

    run = compare_last(project)
    assert (run.status, "at a RUN line that the base passes" in run.first_line) == (1, True)
    found = passblame("bisect", "tests/a.mlir", "--repo", project.folder, "--json").json
    assert (found["culprit"], found["pass"]["name"]) == (culprit, "cse")
    [event] = sweep(project, "--json").json["events"]
    assert (event["bisect"]["culprit"], event["problem"]["pass_name"]) == (culprit, "cse")
    project.commit(files=compiler())
    assert compare_last(project).status == 0


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("constant 3", "constant 4", 1),
        ("--symbol-dce", "--misspelt", 1),
        ("// RUN: opt %s --cse\n", "", 0),
        ("never-printed", "nor-this", 0),
    ],
)
def test_an_edit_of_a_red_test_is_worse_only_if_it_fails_sooner(project, old, new, status):
    test = f"{FOLDS}// RUN: opt %s --cse\n// RUN: opt %s --sccp | grep never-printed\n"
    project.commit(files=compiler() | {"tests/a.mlir": test})
    project.commit(files={"tests/a.mlir": test.replace(old, new)})
    run = compare_last(project)
    assert (run.status, run.first_line.startswith("Red test:")) == (status, bool(status))


def test_no_part_of_a_test_that_turns_red_has_a_row_that_says_clean(project):
    test = f"{FOLDS}// RUN: opt %s --split-input-file --canonicalize\n"
    project.commit(files=compiler() | {"tests/a.mlir": test})
    project.commit(files=compiler(STOPS_FOLDING))
    text = compare_last(project).out
    assert ("Clean" in text, 'at line 6: "// CHECK: arith.constant 3"' in text) == (False, True)


def test_a_sweep_lists_a_test_whose_compile_fails_as_red(project):
    project.commit(files=compiler() | {"tests/a.mlir": PLAIN.replace("return", "no.such_op")})
    project.commit(files={"tests/b.mlir": PLAIN})
    assert "Red now: tests/a.mlir." in sweep(project).out


def test_a_test_for_a_tool_on_the_suites_own_path_runs_that_tool(project):
    lacking = compiler({"--canonicalize": "--not-registered"})
    suite = {"tests/lit.cfg.py": "config.environment['PATH'] += ':/usr/lib/llvm-22/bin'"}
    project.commit(files=lacking | suite | {"tests/b.mlir": PLAIN})
    project.commit(files={"tests/a.mlir": FOLDS.replace("RUN: opt", "RUN: mlir-opt")})
    run = compare_last(project, "--json")
    assert (run.status, run.json["tests"][0]["verdict"]) == (0, "green-on-both")


def test_upstreams_tool_runs_as_itself_in_a_pipe_to_the_projects(project):
    test = FOLDS.replace("opt %s", "mlir-opt %s --split-input-file --strip-debuginfo | opt")
    lacking = {"--strip-debuginfo": "--not-registered"}
    project.commit(files=compiler(lacking) | {"tests/a.mlir": test})
    project.commit(files=compiler(lacking | STOPS_FOLDING))
    run = compare_last(project, "--json")
    assert (run.status, verdicts(run)["tests/a.mlir:5"]) == (1, "regressed")


def test_a_test_whose_pass_is_removed_turns_red(project):
    project.commit(files=compiler() | {"tests/a.mlir": PLAIN})
    project.commit(files=compiler({"--cse": "--no-longer-there"}))
    run = compare_last(project, "--json")
    assert (run.status, verdicts(run)) == (1, {"tests/a.mlir": "regressed"})


def test_an_expected_error_that_no_longer_comes_is_a_regression(project):
    project.commit(files=compiler() | {"tests/a.mlir": VERIFIES})
    project.commit(files=compiler({"--cse": "--mlir-very-unsafe-disable-verifier-on-parsing"}))
    run = compare_last(project)
    assert (run.status, run.first_line[:10]) == (1, "Regressed:")
    assert "line 3 fails" in run.first_line


def test_a_flaky_test_is_not_blamed(project, tmp_path):
    fails_once = f"opt --version | grep 'version 22' || ! mkdir {tmp_path}/seen"
    once = f'// RUN: opt %s --cse\n// RUN: sh -c "{fails_once}"\n'
    project.commit(files=compiler() | {"tests/a.mlir": once + EMPTY})
    project.commit(files=compiler(release=19))
    assert verdicts(compare_last(project, "--json")) == {"tests/a.mlir": "inconclusive"}


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("--cse", "--math-expand-ops"),
        PLAIN.replace(
            "{ return }", "{ %a = arith.constant 1.0 : f32\n %b = math.isnan %a : f32\n return }"
        ),
    ],
    ids=["pass", "op"],
)
def test_a_test_of_a_new_feature_is_new(project, text):
    project.commit(files=compiler(release=19) | {"tests/a.mlir": PLAIN})
    project.commit(files=compiler() | {"tests/b.mlir": text})
    run, report = compare_last(project, "--json"), compare_last(project).out

    assert (run.status, verdicts(run)) == (0, {"tests/a.mlir": "clean", "tests/b.mlir": "new"})
    assert report.startswith("New:") and not re.search("fix|regression", report)

    project.git("reset", "--quiet", "--soft", "HEAD~1")
    project.commit(files={"tests/b.mlir": text.replace("CHECK: @f", "CHECK: @g")})
    assert compare_last(project).status == 1


def test_a_new_diagnostic_with_its_test_is_nothing_worse(project):
    cast = "%b = builtin.unrealized_conversion_cast %a : i32 to f32"
    test = f"""// RUN: opt %s --verify-diagnostics --cse
    // expected-error @below {{{{could not find a nested named sequence}}}}
    module {{ func.func @f(%a: i32) -> f32 {{ {cast}
      return %b : f32 }} }}
    """
    project.commit(files=compiler() | {"tests/a.mlir": PLAIN.replace("cse", "sccp")})
    project.commit(files=compiler({"--cse": "--transform-interpreter"}) | {"tests/b.mlir": test})
    run = compare_last(project, "--json")
    assert (run.status, [each["intended"] for each in run.json["results"]]) == (0, [False, True])


def test_a_change_may_update_the_check_lines_that_it_breaks(project):
    project.commit(files=compiler() | {"tests/a.mlir": FOLDS, "tests/b.mlir": PLAIN})
    edited = FOLDS.replace("arith.constant 3", "arith.addi")
    project.commit(files=compiler(STOPS_FOLDING) | {"tests/a.mlir": edited})
    run = compare_last(project)
    assert (run.status, run.first_line[:17]) == (0, "New expectations:")
    assert (run.out.count("Evidence for"), "in 1 of 4 reproducers" in run.out) == (1, True)


def test_a_test_is_edited_when_a_file_that_it_reads_is(project):
    test = f"// RUN: opt %s --cse | FileCheck %S/Inputs/checks\n{EMPTY}"
    project.commit(files=compiler() | {"tests/a.mlir": test, "tests/Inputs/checks": "CHECK: @f"})
    sweep(project)
    project.commit(files={"tests/Inputs/checks": "CHECK: @g"})

    run = compare_last(project)
    assert (run.status, run.first_line[:22]) == (1, "Red test: tests/a.mlir")
    run = sweep(project)
    assert (run.status, run.first_line[:17]) == (1, "New: the red test")


def test_marking_a_broken_test_xfail_is_no_fix(project):
    project.commit(files=compiler() | {"tests/a.mlir": FOLDS})
    sweep(project)
    project.commit(files=compiler(STOPS_FOLDING))
    sweep(project)
    project.commit(files={"tests/a.mlir": FOLDS + "// XFAIL: *\n"})

    assert sweep(project).first_line.startswith("No longer tested")
    run = passblame("compare", "--repo", project.folder, "--base", "HEAD~2", "--head", "HEAD")
    assert (run.status, "marked XFAIL" in run.out, "Clean:" in run.first_line) == (0, True, False)


def test_switching_off_a_broken_test_is_not_clean(project):
    suite = {"tests/lit.cfg.py": "", "tests/a.mlir": FOLDS, "tests/b.mlir": PLAIN}
    base = project.commit(files=compiler() | suite)
    for files in (
        {"tests/a.mlir": f"{FOLDS}// REQUIRES: never\n"},
        {"tests/lit.cfg.py": "config.excludes = ['a.mlir']"},
    ):
        project.git("reset", "--quiet", "--hard", base)
        project.commit(files=compiler(STOPS_FOLDING) | files)
        run = compare_last(project)
        assert (run.status, "Clean:" in run.first_line) == (0, False)
        assert re.search(r"Not checked: (the test )?tests/a.mlir", run.first_line)


def test_deleting_a_broken_test_is_not_clean(project):
    project.commit(files=compiler() | {"tests/a.mlir": FOLDS, "tests/b.mlir": PLAIN})
    project.git("rm", "--quiet", "tests/a.mlir")
    project.commit(files=compiler(STOPS_FOLDING))
    run = compare_last(project)
    assert (run.status, "Not checked: the test tests/a.mlir" in run.first_line) == (0, True)


def test_a_new_test_that_only_the_head_passes_is_no_fix_by_itself(project):
    project.commit(files=compiler(STOPS_FOLDING) | {"tests/b.mlir": PLAIN})
    project.commit(files=compiler() | {"tests/a.mlir": FOLDS})
    assert compare_last(project).first_line.startswith("Turns green: tests/a.mlir")


def test_a_crash_that_xfail_allows_is_not_called_a_refusal(project):
    project.commit(files=compiler() | {"tests/a.mlir": f"// XFAIL: *\n{PLAIN}// CHECK: @g\n"})
    project.commit(files=compiler({"--cse": "--test-pass-crash"}))
    said = compare_last(project).first_line
    assert ("XFAIL" in said, "SIGABRT" in said, "refuses" in said) == (True, True, False)


@pytest.mark.parametrize("text", ["config.excludes = [", "config.suffixes = ['.mlr']", None])
def test_a_lit_configuration_that_no_longer_takes_the_tests_is_reported(project, text):
    project.commit(files=compiler() | {"tests/lit.cfg.py": "", "tests/a.mlir": FOLDS})
    sweep(project)
    project.git("rm", "--quiet", "tests/lit.cfg.py")
    project.commit(files={"tests/lit.cfg.py": text} if text else {})
    for run in (compare_last(project), sweep(project)):
        assert (run.status, "LIT configuration does not load" in run.out) == (2, True)
    project.commit(files={"README": "text"})
    assert compare_last(project).status == 0


def test_parts_that_are_printed_alike_are_not_traced_one_by_one(project, tmp_path):
    # The two releases differ in this op's generic form.
    part = "func.func @f(%a: i32) -> i8 { %b = arith.trunci %a : i32 to i8\n return %b : i8 }\n"
    log, parts = tmp_path / "runs", "// -----\n".join([part] * 20)
    test = f"// RUN: opt %s --split-input-file --cse\n{parts}"
    project.commit(files=compiler(log=log, release=19) | {"tests/a.mlir": test})
    project.commit(files=compiler(log=log))
    run = compare_last(project, "--json")
    assert [each["output"] for each in run.json["results"]] == ["same"] * 20
    assert len(log.read_text().split()) == 2 * 5


def test_many_old_findings_cost_one_more_run_each_and_a_new_one_is_still_proven(project, tmp_path):
    log, ir = tmp_path / "runs", corpus_case("zero-canonicalize-divui")[0].read_text()
    parts = "// -----\n".join([ir] * 30)
    files = {"tests/a.mlir": f"// RUN: opt %s --split-input-file --canonicalize\n{parts}"}
    files["tests/b.mlir"] = f"// RUN: opt %s --canonicalize --cse\n{ir}"
    project.commit(files=compiler({"--cse": "--symbol-privatize --symbol-dce"}, log) | files)
    project.commit(files=compiler(log=log))
    *old, last = compare_last(project, "--json").json["results"]

    assert [each["verdict"] for each in old] == ["unchanged"] * 30
    assert {each["head"]["findings"][0]["pass"]["name"] for each in old} == {"canonicalize"}
    assert (last["output"], last["head"]["findings"][0]["replay"]["confirmed"]) == ("changed", True)
    assert len(log.read_text().split()) < 2 * 30 * 4


def test_a_program_that_dumps_nothing_is_named_in_place_of_the_tool():
    Path("a.mlir").write_text("// RUN: mlir-translate --mlir-to-llvmir %s\nmodule {}\n")
    sides = "--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"
    for command in (["trace", "--tool", "mlir-opt-22"], ["compare", *sides]):
        whys = {each["why"] for each in passblame(*command, "a.mlir", "--json").json["unchecked"]}
        assert whys == {"mlir-translate dumps no MLIR"}


def test_an_odd_part_does_not_make_the_others_cost_more(project, tmp_path):
    log, parts = tmp_path / "runs", "// -----\n".join([EMPTY] * 20)
    test = f"// RUN: opt %s --split-input-file --cse\n{parts}// // -----\n{EMPTY}"
    project.commit(files=compiler(log=log) | {"tests/a.mlir": test})
    project.commit()
    assert list(verdicts(compare_last(project, "--json")).values()) == ["clean"] * 21
    assert len(log.read_text().split()) == 2 * 2


def test_a_zero_dim_between_the_passes_of_a_green_test_is_found():
    ir = corpus_case("zero-canonicalize-divui")[0].read_text()
    passes = "--split-input-file --canonicalize --symbol-privatize --symbol-dce"
    Path("a.mlir").write_text(f"// RUN: mlir-opt %s {passes}\n{EMPTY}// -----\n{ir}")
    run = passblame("trace", "a.mlir", "--tool", "mlir-opt-22")
    assert (run.status, "canonicalize" in run.first_line) == (1, True)


def test_a_sweep_follows_a_red_test_that_is_moved(project):
    project.commit(files=compiler() | {"tests/a.mlir": FOLDS})
    sweep(project)
    project.commit(files=compiler(STOPS_FOLDING))
    sweep(project)
    project.git("mv", "tests/a.mlir", "tests/b.mlir")
    project.commit()
    assert sweep(project, "--json").json["events"] == []
    project.commit(files=compiler())
    [event] = sweep(project, "--json").json["events"]
    assert (event["kind"], event["reproducers"]) == ("gone", ["tests/b.mlir:5"])


def test_renaming_a_red_test_is_no_news(project):
    project.commit(files=compiler(STOPS_FOLDING) | {"tests/a.mlir": FOLDS})
    project.git("mv", "tests/a.mlir", "tests/b.mlir")
    project.commit()
    run = compare_last(project)
    assert (run.status, "Unchanged:" in run.first_line) == (0, True)


def test_excluded_and_unsupported_files_are_not_run(project):
    config = Project.CONFIG.replace(
        '["tests/*.mlir"]', '["tests/**/*.mlir"]\nexclude = ["tests/old"]'
    )
    files = {".passblame.toml": config, "tests/lit.cfg.py": "config.excludes = ['Examples']"}
    files |= {"tests/a.mlir": PLAIN, "tests/old/a.mlir": FOLDS, "tests/Examples/a.mlir": FOLDS}
    files |= {"tests/Examples/b.mlir": EMPTY, "tests/gpu.mlir": f"// REQUIRES: gpu\n{FOLDS}"}
    project.commit(files=compiler() | files)
    project.commit(files=compiler(STOPS_FOLDING))

    for run in (compare_last(project, "--json"), sweep(project, "--json")):
        assert (run.status, list(verdicts(run))) == (0, ["tests/a.mlir"])
        assert run.json["unsupported"] == ["tests/gpu.mlir"]


def test_a_bisection_follows_a_red_test_unasked(project):
    old = project.commit(files=compiler() | HEALTHY | FOLDING)
    project.commit(files=compiler({"--symbol-dce": "--sccp --symbol-dce"}))
    project.commit(files=compiler())
    culprit = project.commit(files=compiler(STOPS_FOLDING))
    project.commit(files={"README": "text"})

    for flags in (["--old", old], ["--follow", "test"]):
        run = passblame("bisect", "tests/folds-0.mlir", "--repo", project.folder, "--json", *flags)
        found = run.json
        assert (found["culprit"], found["pass"]["name"], found["follow"]) == (
            culprit,
            "cse",
            "test",
        )
    text = passblame("bisect", "tests/folds-0.mlir", "--repo", project.folder).out
    assert "introduces the red test from cse" in text and "arith.constant 3" in text
    passing = passblame("bisect", "tests/verifies.mlir", "--repo", project.folder, "--old", old)
    assert passing.first_line.startswith("Fails on neither")


def test_a_sweep_raises_red_tests_once_and_closes_them(project):
    project.commit(files=compiler() | HEALTHY | FOLDING)
    assert "Already there: 0 problems" in sweep(project).out
    culprit = project.commit(files=compiler(STOPS_FOLDING))
    project.commit()

    run = sweep(project, "--json")
    [event] = run.json["events"]
    assert (run.status, event["kind"], len(event["reproducers"])) == (1, "new", 3)
    assert (event["bisect"]["culprit"], event["problem"]["pass_name"]) == (culprit, "cse")

    project.commit()
    run = sweep(project, "--json")
    assert (run.status, run.json["events"]) == (0, [])
    fix = project.commit(files=compiler())
    [event] = sweep(project, "--json").json["events"]
    assert (event["kind"], event["bisect"]["culprit"]) == ("gone", fix)


def test_a_sweep_closes_a_red_test_whose_check_lines_are_updated(project):
    project.commit(files=compiler() | {"tests/a.mlir": FOLDS})
    sweep(project)
    project.commit(files=compiler(STOPS_FOLDING))
    assert sweep(project).first_line.startswith("New: the red test from cse")
    edited = FOLDS.replace("arith.constant 3", "arith.addi").replace("// -----", "\n// -----")
    project.commit(files={"tests/a.mlir": edited})
    assert sweep(project).first_line.startswith("Gone: the red test")


def test_an_interrupted_comparison_prints_what_it_knows(project, tmp_path):
    project.commit(files=compiler() | {"tests/a.mlir": PLAIN})
    project.commit(
        files={"tests/b.mlir": f"// RUN: touch {tmp_path}/begun\n// RUN: sleep 100\n{PLAIN}"}
    )
    command = [PASSBLAME, "compare", "--repo", project.folder, "--base", "HEAD~1", "--head", "HEAD"]
    with subprocess.Popen([*command, "--jobs", "1"], stdout=subprocess.PIPE, text=True) as child:
        wait_until((tmp_path / "begun").exists)
        child.send_signal(signal.SIGTERM)
        report = child.communicate()[0]
    assert (child.returncode, "tests/a.mlir" in report) == (130, True)
    assert re.search("Not run: tests/b.mlir: .*was interrupted", report)


def test_a_narrow_terminal_gets_a_bar_and_a_count(project):
    project.commit(files=compiler() | FOLDING)
    project.commit()
    ours, theirs = os.openpty()
    command = [PASSBLAME, "compare", "--repo", project.folder, "--base", "HEAD~1", "--head", "HEAD"]
    env = os.environ | {"COLUMNS": "50", "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        # Reading a terminal fails once its last writer has gone.
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while data := terminal.read(1 << 16):
                shown += data
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode())
    assert re.search(r"━{20} (\d+)/\1 ", text)
