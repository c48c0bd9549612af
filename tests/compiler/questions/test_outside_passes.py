"""Failures in no pass: in the parser, the verifier, a round trip, a split file or a later stage."""

from pathlib import Path

import pytest

from tests.helpers import CORPUS, corpus_case, passblame, script

REPORTED = CORPUS / "reported"
AROUND = """#map = affine_map<(i) -> (i)>
func.func @other(%x: i32) -> i32 {
  return %x : i32
}
func.func @f(%row: tensor<8xf32>, %init: tensor<f32>, %c: i1) -> (index, i32) {
  %one = arith.constant 1 : i32  // a { in a comment
  %i = arith.constant 1 : index
  %j = affine.apply #map(%i)
  %k = func.call @other(%one) : (i32) -> i32
  scf.if %c {
    %twice = arith.addi %k, %k : i32
    CULPRIT
  }
  return %j, %k : index, i32
}
"""
BAD_REDUCE = """%sum = linalg.reduce { arith.addf }
        ins(%row : tensor<8xf32>) outs(%init : tensor<f32>)
        dimensions = 0"""
SMALLEST = "%far = affine.apply affine_map<(d) -> (d - 9223372036854775807 - 1)>(%i)"
BAD_GPU = """gpu.module @kernels {
  "gpu.func"() ({
    "gpu.return"() : () -> ()
  }) {function_type = () -> (), sym_name = "f"} : () -> ()
}"""


def write(text):
    Path("a.mlir").write_text(text)


def outcome_of(command):
    return passblame("trace", "--json", "--command", command).json["outcome"]


def reduced(command):
    run = passblame("reduce", "--lit", "-o", "test.mlir", "--command", command)
    assert (run.status, "it was seen to fail there" in run.out) == (0, True)
    return Path("test.mlir").read_text()


def test_a_parser_crash_names_its_op_and_is_reduced():
    write(AROUND.replace("CULPRIT", BAD_REDUCE))
    outcome = outcome_of("mlir-opt-22 a.mlir -cse")
    assert (outcome["phase"], outcome["op"], outcome["pass"]) == ("parser", "linalg.reduce", None)

    test = reduced("mlir-opt-22 a.mlir")
    assert [word for word in ("#map", "@other", "arith.constant", "addi") if word in test] == []
    # With the op mended, the rest is still valid.
    write(test.replace("dimensions = 0", "dimensions = [0]"))
    assert outcome_of("mlir-opt-22 a.mlir -cse")["kind"] == "ok"


def test_a_verifier_crash_is_not_the_parsers():
    write(BAD_GPU)
    outcome = outcome_of("mlir-opt-15 a.mlir")
    assert (outcome["kind"], outcome["phase"]) == ("crash", "verifier")


def test_an_error_in_place_of_a_parser_crash_is_a_fix():
    write(AROUND.replace("CULPRIT", BAD_REDUCE))
    mended = 'case "$*" in *a.mlir*) echo "a.mlir:1:1: error: bad" >&2; exit 1;; esac'
    sides = [
        "--base-tool",
        "mlir-opt-22",
        "--head-tool",
        script("new-opt", f'{mended}; exec mlir-opt-22 "$@"'),
    ]
    run = passblame("compare", "a.mlir", *sides, "--", "-cse")
    assert (run.status, run.first_line) == (0, "Fixed: the crash is gone.")


def test_valid_ir_that_fails_its_round_trip_is_not_rejected_and_is_reduced():
    write(AROUND.replace("CULPRIT", SMALLEST))
    outcome = outcome_of("mlir-opt-22 --verify-roundtrip a.mlir")
    assert (outcome["kind"], outcome["phase"]) == ("unparsable", "round-trip")

    test = reduced("mlir-opt-22 --verify-roundtrip a.mlir")
    assert ("--verify-roundtrip" in test, "%far" in test, "@other" in test) == (True, True, False)


def test_invalid_ir_is_still_rejected_under_a_round_trip():
    write(AROUND.replace("CULPRIT", "%bad = arith.addi %k, %i : i32"))
    assert outcome_of("mlir-opt-22 --verify-roundtrip a.mlir")["kind"] == "rejected"


def test_a_failure_that_needs_the_split_is_reduced_with_it():
    text = (REPORTED / "fails-only-when-split/input.mlir").read_text()
    write(text + "// -----\nllvm.func @later() {\n  llvm.return\n}\n")
    test = reduced("mlir-translate-19 -mlir-to-llvmir --split-input-file a.mlir")
    assert ("--split-input-file" in test, "@later" in test) == (True, False)


EXPECTS = """func.func @fine() { return }
// -----
func.func @f(%c: i32) {
  // expected-error @+1 {{has 1 operands}}
  "func.return"(%c) : (i32) -> ()
}"""


@pytest.mark.parametrize(
    ("ir", "flags", "status", "phase"),
    [
        (EXPECTS, "-verify-diagnostics", 0, None),
        (EXPECTS, "", 1, None),
        (EXPECTS.replace("(%c) : (i32)", "() : ()"), "-verify-diagnostics", 1, "whole-file"),
    ],
)
def test_a_command_fails_if_and_only_if_it_does_as_given(ir, flags, status, phase):
    write(ir)
    run = passblame("trace", "--json", "--command", f"mlir-opt-22 a.mlir -split-input-file {flags}")
    assert (run.status, run.json["outcome"]["phase"]) == (status, phase)


LOOP = """func.func @f(%m: memref<4xi32>, %a: i32, %b: i32, %x: f32) {
  affine.for %i = 0 to 4 {
    OP
    %s = arith.addi %q, %a : i32
    affine.store %s, %m[%i] : memref<4xi32>
  }
  return
}"""
REST = (
    "-finalize-memref-to-llvm -convert-func-to-llvm -convert-cf-to-llvm -reconcile-unrealized-casts"
)


@pytest.mark.parametrize(
    ("op", "passes", "says"),
    [
        (
            "%small = arith.truncf %x : f32 to f8E5M2\n%q = arith.fptosi %small : f8E5M2 to i32",
            f"-lower-affine -convert-scf-to-cf -convert-arith-to-llvm {REST}",
            "It comes from the input; convert-arith-to-llvm (pass 3 of 7) lowers arith.",
        ),
        (
            "%q = arith.subi %a, %b : i32",
            "-lower-affine -convert-scf-to-cf -convert-arith-to-llvm -convert-func-to-llvm",
            "It comes from convert-scf-to-cf (pass 2 of 4), and no pass lowers such ops",
        ),
        (
            "%q = arith.muli %a, %b : i32",
            f"-arith-expand -convert-arith-to-llvm -lower-affine -convert-scf-to-cf {REST}",
            "It comes from lower-affine (pass 3 of 8), which runs only after convert-arith-to-llvm",
        ),
    ],
)
def test_an_op_that_was_left_unlowered_is_followed_back(op, passes, says):
    write(LOOP.replace("OP", op))
    lower = f"mlir-opt-22 a.mlir {passes}"
    run = passblame("trace", "--command", f"{lower} | mlir-translate-22 --mlir-to-llvmir")
    assert (run.status, says in run.first_line) == (1, True), run.first_line


def test_a_crash_without_the_verifier_names_the_earlier_pass_that_left_invalid_ir():
    file, _ = corpus_case("dedupe-function-constant")
    flags = ["--verify-each=false", "--duplicate-function-elimination", "--remove-dead-values"]
    run = passblame("trace", file, "--tool", "mlir-opt-19", "--", *flags)
    assert run.first_line.startswith("Crash: remove-dead-values")
    assert "the compile fails sooner, at duplicate-function-elimination" in run.out
