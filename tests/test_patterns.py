"""`--patterns`: one level below the pass, and the passes before it."""

import json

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
