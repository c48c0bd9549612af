"""`--patterns`: one level below the pass, and the passes before it."""

import json
from pathlib import Path

import pytest

from tests.helpers import CORPUS, corpus_case, passblame

CASES = {
    f.name: json.loads((f / "case.json").read_text()) for f in (CORPUS / "invariants").iterdir()
}


def explain(name, tool, *flags):
    file, pipeline = corpus_case(name)
    return passblame(
        "trace", file, "--tool", tool, "--patterns", "--json", *flags, "--", pipeline
    ).json


@pytest.mark.parametrize("name", sorted(name for name, case in CASES.items() if case["pattern"]))
def test_each_corpus_pattern_is_named(name):
    case = CASES[name]
    finding = explain(name, case["tool"], "--check", case["check"])["findings"][0]
    assert finding["pattern"] == case["pattern"]
    assert " = " in finding["rewrite"]["op"]


@pytest.mark.parametrize(
    ("name", "tool", "why"),
    [
        ("dup-loop-unroll", "mlir-opt-22", "no-pattern"),
        ("zero-canonicalize-divui", "mlir-opt-16", "no-flags"),
    ],
)
def test_it_says_why_no_pattern_is_named(name, tool, why):
    finding = explain(name, tool)["findings"][0]
    assert (finding["pattern"], finding["rewrite"]["absent"]) == (None, why)


def test_the_pass_that_computed_the_value_is_named():
    finding = explain("zero-inline-then-canonicalize", "mlir-opt-22")["findings"][0]
    assert finding["enablers"] == [{"name": "inline", "position": 2}]
    outcome = explain("second-canonicalize-only", "mlir-opt-19")["outcome"]
    assert outcome["enablers"] == [{"name": "affine-scalrep", "position": 3}]
    # It crashes outside any pattern, but only after one has left a dangling value.
    assert outcome["rewrite"]["absent"] == "not-one-rewrite"


def test_the_patterns_behind_a_crash_and_invalid_ir_are_named(quantc):
    ends = ["--repo", quantc, "--base", "pr-base", "--head", "pr/fix-unpack"]
    files = ["test/regressions/language_model.mlir", "test/decompose-unpack-dynamic.mlir"]
    found = passblame("compare", *files, *ends, "--patterns", "--json").json

    patterns = [
        result["base"]["outcome"]["pattern"].rpartition("::")[2] for result in found["results"]
    ]
    assert patterns == ["FullyConnectedToConvolution", "UnpackToDma"]
    files = {place.partition(":")[0] for place in found["definitions"].values()}
    assert files == {"include/quantc/Passes.td", "lib/DecomposeUnpack.cpp"}


def test_a_violation_that_comes_and_goes_in_another_function_is_not_the_cause(tmp_path):
    file, _ = corpus_case("zero-canonicalize-divui")
    transient = """func.func @first() {
      %c0 = arith.constant 0 : index
      %m = memref.alloc(%c0) : memref<?xf32>
      memref.dealloc %m : memref<?xf32>
      return
    }
    """
    (tmp_path / "two.mlir").write_text(transient + file.read_text())
    run = passblame(
        "trace", "two.mlir", "--tool", "mlir-opt-22", "--patterns", "--json", "--", "--canonicalize"
    )
    assert "ExtractSliceOp" in run.json["findings"][0]["pattern"]


def below(ir, tool, *args):
    Path("a.mlir").write_text(ir)
    found = passblame("trace", "a.mlir", "--tool", tool, "--patterns", "--json", *args).json
    return (found["findings"] or [found["outcome"]])[0]["rewrite"]


# Neither op is legal, so the conversion fails until its last pattern, which is innocent.
TWO_OPS = """func.func @f(%a: i32, %b: i32) -> (i32, i32) {
  %c = arith.ceildivui %a, %b : i32 loc("first")
  %f = arith.floordivsi %a, %b : i32 loc("second")
  return %c, %f : i32, i32
}"""


def test_a_conversion_pattern_is_named_only_if_a_location_leads_to_it():
    found = below(TWO_OPS, "mlir-opt-19", "--", "--arith-expand")
    assert (found["kind"], "CeilDivUIOpConverter" in found["name"]) == ("conversion", True)

    Path(".passblame.toml").write_text('[checks.no-divui]\nforbid-ops = ["arith.divui"]')
    shared = TWO_OPS.replace("second", "first")
    found = below(shared, "mlir-opt-22", "--check", "no-divui", "--", "--arith-expand")
    assert (found["name"], found["absent"]) == (None, "conversion")


# The first fold is harmless, and the second overflows.
OVERFLOW = """func.func @f(%a: i32) -> (i32, index) {
  %zero = arith.subi %a, %a : i32
  %min = arith.constant -9223372036854775808 : index
  %n = arith.constant -1 : index
  %r = affine.apply affine_map<()[s0, s1] -> (s0 floordiv s1)>()[%min, %n]
  return %zero, %r : i32, index
}"""
# All three ops fold, but only the second to a constant.
FOLDS = """func.func @f(%a: i32, %b: i32) -> (i32, i32) {
  %same = arith.andi %a, %a : i32
  %zero = arith.subi %same, %a : i32
  %sum = arith.addi %b, %zero : i32
  return %zero, %sum : i32, i32
}"""


def test_a_fold_is_named_but_not_for_what_the_driver_does():
    found = below(OVERFLOW, "mlir-opt-19", "--", "--canonicalize")
    assert (found["kind"], found["name"]) == ("fold", "affine.apply")

    Path(".passblame.toml").write_text('[checks.no-constant]\nforbid-ops = ["arith.constant"]')
    found = below(FOLDS, "mlir-opt-22", "--check", "no-constant", "--", "--canonicalize")
    assert (found["kind"], found["name"]) == ("fold", "arith.subi")

    hoisted = (CORPUS / "typed/constant-location-erased/input.mlir").read_text()
    found = below(hoisted, "mlir-opt-19", "--check", "unknown-location", "--", "--canonicalize")
    assert (found["name"], found["absent"]) == (None, "no-pattern")


SCRIPT = """module attributes {transform.with_named_sequence} {
  func.func @f(%m: memref<4xf32>, %x: f32) {
    affine.for %i = 0 to 4 { affine.store %x, %m[%i] : memref<4xf32> loc("store") }
    return
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %loop = transform.structured.match ops{["affine.for"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.loop.unroll %TARGET {factor = 2} : !transform.any_op
    transform.annotate %root "my.done" : !transform.any_op
    transform.yield
  }
}"""


@pytest.mark.parametrize("target", ["loop", "root"], ids=["finding", "failure"])
def test_the_transform_op_is_named_with_its_line(target):
    found = below(SCRIPT.replace("TARGET", target), "mlir-opt-22", "--", "--transform-interpreter")
    assert (found["kind"], found["name"]) == ("transform", "transform.loop.unroll")
    assert found["op"].startswith("a.mlir:9:5: ")
