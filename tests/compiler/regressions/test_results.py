"""Wrong results: the pass after which a program prints something else."""

import json
import subprocess
from pathlib import Path

import pytest

from compiler.model.results import is_alike, masked
from compiler.model.trace import Printed
from tests.helpers import CORPUS, corpus_case, passblame, script
from tests.support.compilers import (
    HOISTS,
    LOWER,
    PIPELINE,
    RIGHT,
    RUN,
    RUNNER,
    WRONG,
    with_pipeline,
)

HOISTING = "affine-loop-invariant-code-motion"


def cases():
    for folder in sorted(CORPUS.glob("results/*/")):
        for run in json.loads((folder / "case.json").read_text())["runs"]:
            for runner in (RUN, "upstream"):
                name = f"{folder.name}-{run['tool']}-{Path(runner).name}"
                yield pytest.param(folder.name, run, runner, id=name)


def trace(text, *flags, passes=WRONG, tool="mlir-opt-22"):
    Path("a.mlir").write_text(text)
    args = ["--", f"--pass-pipeline=builtin.module({passes})"] if passes else []
    return passblame("trace", "a.mlir", "--tool", tool, *flags, *args)


def blame(run):
    outcome = run.json["outcome"]
    return outcome["kind"], outcome["pass"] and tuple(outcome["pass"].values())


@pytest.mark.parametrize(("name", "expected", "runner"), list(cases()))
def test_corpus(name, expected, runner):
    file, pipeline = corpus_case(name)
    run = passblame(
        "trace", file, "--tool", expected["tool"], "--run", runner, "--json", "--", pipeline
    )
    guilty = expected["pass"] and (expected["pass"], expected["position"])
    assert (blame(run), run.status) == ((expected["outcome"], guilty), int(bool(guilty)))
    if guilty:
        wrong = run.json["outcome"]["wrong"]
        assert wrong["varies"] == (expected["prints"] is None)
        assert expected["prints"] in (None, wrong["actual"]["text"])
        assert run.json["outcome"]["replay"]["confirmed"]


@pytest.mark.parametrize(
    ("first", "second", "tolerance", "expected"),
    [
        ("0.00400001", "0.00400004", None, True),
        ("0.00400001", "0.00400004", 0, False),
        ("( 1.5, 2 )", "( 1.50001,   2 )", None, True),
        ("1000000", "1000001", None, False),
        ("9007199254740992", "9007199254740993", 0, False),
        ("1000000", "1000001", 1e-3, True),
        ("0", "-1.2e-09", None, True),
        ("1e-09", "2e-09", None, False),
        ("nan -0", "-nan 0", None, True),
        ("nan", "1", None, False),
        ("1\n2", "1", None, False),
        ("25", "-25", None, False),
        ("base@ = 0x1a2b3c0 [5]", "base@ = 0x55d0c0ffee00 [5]", None, True),
        ("0xdeadbeef", "0xdeadbeee", None, False),
    ],
)
def test_what_counts_as_the_same_result(first, second, tolerance, expected):
    assert is_alike(Printed(masked(first)), Printed(masked(second)), tolerance) == expected


def test_a_command_that_ends_in_a_runner_needs_no_run():
    Path("a.mlir").write_text(HOISTS)
    theirs = RUNNER.replace("/usr/lib/llvm-22/lib", "/home/reporter/build/lib")
    command = f"mlir-opt-22 a.mlir --cse | mlir-opt-22 --{HOISTING} {LOWER} | {theirs}"
    assert passblame("trace", "--command", command).first_line == (
        f"Wrong result: {HOISTING} (pass 2 of 7) changes the program's result: "
        "it prints 9 in place of 4."
    )


def test_an_input_whose_own_result_varies_gets_no_blame():
    run = trace(
        HOISTS.replace("affine.store %start, %cell[0] : memref<1xi32>", ""), "--run", "upstream"
    )
    assert (run.status, run.first_line[:13]) == (2, "Inconclusive:")
    assert "own result varies" in run.out


@pytest.mark.parametrize(
    ("deed", "ending"), [("kill -SEGV $$", "SIGSEGV"), ("sleep 60", "hang"), ("yes", "flood")]
)
def test_a_crash_or_a_hang_of_the_program_is_a_result(deed, ending):
    runner = script("run", f'result=$({RUN} "$1") || exit; [ "$result" = 4 ] || {deed}; echo 4')
    run = trace(HOISTS, "--run", runner, "--timeout", "3", "--json")
    assert blame(run) == ("wrong-result", (HOISTING, 2))
    assert run.json["outcome"]["wrong"]["actual"]["ending"] == ending


def test_ir_that_cannot_be_run_midway_gives_a_range():
    empty_loop = """grep -A1 -E '(affine|scf).for' "$1" | grep -qE '^ *(}|"affine.yield.*)$'"""
    runner = script(
        "run", f'{empty_loop} && exit 125; grep -q \'"builtin\' "$1" && exit 125; {RUN} "$1"'
    )
    passes = f"func.func({HOISTING}),lower-affine,convert-scf-to-cf"
    run = trace(HOISTS, "--run", runner, "--json", passes=passes)
    assert blame(run) == ("wrong-result", None)
    names = [each["name"] for each in run.json["outcome"]["wrong"]["candidates"]]
    assert (names[0], names[-1]) == (HOISTING, "convert-scf-to-cf")


def test_large_constants_are_run_whole():
    table = f'memref.global "private" constant @t : memref<300xi32> = dense<{list(range(300))}>\n'
    read = """%t = memref.get_global @t : memref<300xi32>
      %last = affine.load %t[299] : memref<300xi32>
      vector.print %last : i32
      vector.print %seen"""
    run = trace(table + HOISTS.replace("vector.print %seen", read), "--run", "upstream", "--json")
    assert blame(run) == ("wrong-result", (HOISTING, 2))
    assert run.json["outcome"]["wrong"]["actual"]["text"] == "299\n9"


SAME_BUG = f"""lowered=$(mktemp)
"$PASSBLAME_TOOL" "$1" --arith-expand -o "$lowered" && exec {RUN} "$lowered"
"""


def test_only_an_expected_output_shows_a_bug_that_the_lowering_shares():
    file, pipeline = corpus_case("ceildiv-smallest-int")
    runner = script("run", SAME_BUG)
    blind = trace(file.read_text(), "--run", runner, passes="arith-expand", tool="mlir-opt-19")
    assert (blind.status, "Not checked: the program's result" in blind.first_line) == (2, True)

    line = "// RUN: mlir-opt %s --arith-expand > %t && run %t | FileCheck %s"
    test = f"{line}\n// CHECK: -25\n{file.read_text()}"
    run = trace(test, "--run", runner, "--json", passes=None, tool="mlir-opt-19")
    assert blame(run) == ("wrong-result", None)
    assert trace(test, "--run", runner, passes=None).status == 0

    tools = ["--base-tool", "mlir-opt-22", "--head-tool", "mlir-opt-19"]
    [result] = passblame("compare", file, *tools, "--run", runner, "--json", "--", pipeline).json[
        "results"
    ]
    assert (result["verdict"], result["head"]["outcome"]["wrong"]["expected_from"]) == (
        "regressed",
        "base",
    )


def test_check_lines_allow_for_rounding():
    source = corpus_case("rounding-only")[0].read_text()
    runner = "mlir-cpu-runner -e main -entry-point-result=void -shared-libs=%mlir_c_runner_utils"
    test = f"// RUN: mlir-opt %s --math-expand-ops {LOWER} | {runner} | FileCheck %s\n{source}"
    assert (
        "no pass changes the program's result"
        in trace(f"{test}// CHECK: 0.00400002", passes=None).first_line
    )
    assert "what its CHECK lines expect" in trace(f"{test}// CHECK: 0.005", passes=None).first_line


def test_a_module_that_cannot_be_run_is_not_cleared():
    run = trace("func.func @f() { return }", "--run", "upstream")
    assert (run.status, "entry point not found" in run.out) == (2, True)
    run = trace(HOISTS, "--run", "no-such-runner")
    assert (run.status, "the runner 'no-such-runner' was not found" in run.err) == (2, True)


@pytest.mark.parametrize("runner", ["upstream", RUN])
def test_reduce_keeps_the_wrong_result_and_writes_a_test(runner):
    padding = (
        "func.func @unused(%x: i32) -> i32 {\n%y = arith.muli %x, %x : i32\nreturn %y : i32}\n"
    )
    Path("a.mlir").write_text(padding + HOISTS)
    flags = ["--run", runner, "-o", "out.mlir", "--lit", "--json"]
    found = passblame(
        "reduce",
        "a.mlir",
        "--tool",
        "mlir-opt-22",
        *flags,
        "--",
        f"--pass-pipeline=builtin.module({WRONG})",
    ).json

    assert found["pipeline"] == f"builtin.module(func.func({HOISTING}))"
    assert found["ops_after"] < found["ops_before"] and found["test"]["is_red_on_bad"]
    # The test expects what the reduced program prints when no pass has touched it.
    printed = subprocess.run([RUN, "out.mlir"], capture_output=True, text=True).stdout
    assert f"// CHECK: {printed}" in Path("out.mlir").read_text()


def test_bisect_and_sweep_follow_a_wrong_result(project):
    config = f'{project.CONFIG}\nrun = "tools/run.sh"'
    files = {
        "tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{HOISTS}",
        "tools/run.sh": RUN.read_text(),
    }
    first = project.commit(files=files | {".passblame.toml": config} | with_pipeline(RIGHT))
    passblame("sweep", "--repo", project.folder)
    commits = [project.commit(files=with_pipeline(each)) for each in (RIGHT, WRONG, WRONG)]

    found = passblame(
        "bisect", "tests/a.mlir", "--repo", project.folder, "--old", first, "--json"
    ).json
    assert (found["culprit"], found["pass"]["name"]) == (commits[1], HOISTING)
    [event] = passblame("sweep", "--repo", project.folder, "--json").json["events"]
    assert (event["problem"]["kind"], event["bisect"]["culprit"]) == ("wrong-result", commits[1])
    fix = project.commit(files=with_pipeline(RIGHT))
    assert f"with {fix[:10]}" in passblame("sweep", "--repo", project.folder).first_line


def test_the_examples_wrong_result(quantc):
    ends = ["--base", "with-interpreter", "--head", "pr/slice-scale-once"]
    run = passblame("compare", "test/regressions/small_projection.mlir", "--repo", quantc, *ends)
    assert run.first_line.startswith(
        "Regressed: now unroll-group-quantize (pass 8 of 15) changes the program's result"
    )


@pytest.mark.parametrize(
    ("tool", "guilty"), [("mlir-opt-19", ("arith-expand", 1)), ("mlir-opt-22", None)]
)
def test_an_old_runners_lowering_does_not_turn_the_verdict_around(tool, guilty):
    Path("a.mlir").write_text("""func.func @f() -> i32 {
      %smallest = arith.constant -2147483648 : i32
      %n = call @up(%smallest) : (i32) -> i32
      return %n : i32
    }
    func.func @up(%x: i32) -> i32 {
      %seven = arith.constant 7 : i32
      %n = arith.ceildivsi %x, %seven : i32
      return %n : i32
    }""")
    passes = "--arith-expand --convert-arith-to-llvm --convert-func-to-llvm"
    command = f"{tool} a.mlir {passes} | timeout 10 mlir-cpu-runner-19 -e f -entry-point-result=i32"
    assert blame(passblame("trace", "--json", "--command", command))[1] == guilty


def test_the_ready_runner_takes_tosa_and_prints_tensors():
    text = """func.func private @printMemrefF32(tensor<*xf32>)
    func.func @main() {
      %a = "tosa.const"() <{values = dense<[1.5, 2.0]> : tensor<2xf32>}> : () -> tensor<2xf32>
      %b = tosa.add %a, %a : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      %c = tensor.cast %b : tensor<2xf32> to tensor<*xf32>
      call @printMemrefF32(%c) : (tensor<*xf32>) -> ()
      return
    }"""
    run = trace(text, "--run", "upstream", "--json", passes="cse")
    assert (run.status, run.json["result"]["text"].endswith("[3,  4]")) == (0, True)
