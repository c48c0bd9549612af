"""What healthy compiles have too is shown, but raises no alarm unless its check is named."""

from pathlib import Path

import pytest

from tests.helpers import Project, corpus_case, passblame, script
from tests.support.compilers import PIPELINE, with_pipeline
from tests.support.histories import State, make_history

SQUARES = """func.func private @square(%x: f32) -> f32 {
  %a = arith.mulf %x, %x : f32
  return %a : f32
}
func.func @main(%m: memref<4xf32>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf32>
    %b = func.call @square(%v) : (f32) -> f32
    affine.store %b, %m[%i] : memref<4xf32>
  }
  return
}
"""
INLINES, UNROLLS = "inline,func.func(cse)", "inline,func.func(affine-loop-unroll,cse)"
# The first slice is empty from the start. Only `canonicalize` can tell that the second is.
TWO_SLICES = """func.func @f(%x: tensor<8xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %none = tensor.extract_slice %x[0] [0] [1] : tensor<8xf32> to tensor<0xf32>
  %any = tensor.cast %none : tensor<0xf32> to tensor<?xf32>
  %c0 = arith.constant 0 : index
  %length = tensor.dim %any, %c0 : tensor<?xf32>
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %quotient = arith.divui %c8, %c32 : index
  %second = tensor.extract_slice %x[1] [SIZE] [1] : tensor<8xf32> to tensor<?xf32>
  return %any, %second : tensor<?xf32>, tensor<?xf32>
}
"""


def trace(text, passes, *flags):
    Path("a.mlir").write_text(text)
    pipeline = f"--pass-pipeline=builtin.module({passes})"
    return passblame("trace", "a.mlir", "--tool", "mlir-opt-22", *flags, "--", pipeline)


def test_duplicate_locations_are_placed_and_take_one_line():
    run = trace(SQUARES, UNROLLS)
    [line] = (each for each in run.out.splitlines() if "uplicate" in each)
    assert (run.status, line[:42]) == (0, "Remark: affine-loop-unroll (pass 2 of 3) c")
    [finding] = trace(SQUARES, UNROLLS, "--json").json["findings"]
    assert (finding["is_remark"], finding["replay"]["confirmed"]) == (True, True)


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        (["--check", "duplicate-location"], ""),
        ([], "[checks.duplicate-location]"),
        (["--profile", "npu"], ""),
    ],
)
def test_a_check_that_is_named_has_no_remarks(flags, config):
    Path(".passblame.toml").write_text(config)
    run = trace(SQUARES, UNROLLS, "--json", *flags)
    assert (run.status, run.json["findings"][0]["is_remark"]) == (1, False)


def test_a_zero_dim_of_the_input_is_a_remark():
    file, pipeline = corpus_case("zero-in-input-multiplied")
    args = ["trace", file, "--tool", "mlir-opt-22", "--json"]
    run = passblame(*args, "--", pipeline)
    assert (run.status, run.json["findings"][0]["is_remark"]) == (0, True)
    assert passblame(*args, "--check", "zero-dim", "--", pipeline).status == 1


@pytest.mark.parametrize(("size", "origins"), [("%length", []), ("%quotient", ["canonicalize"])])
def test_the_inputs_zero_dim_hides_none_that_a_pass_makes_by_itself(size, origins):
    run = trace(TWO_SLICES.replace("SIZE", size), "cse,canonicalize", "--json")
    problems = [each for each in run.json["findings"] if not each["is_remark"]]
    assert (run.status, [each["pass"]["name"] for each in problems]) == (len(origins), origins)
    assert all("offsets = array<i64: 1>" in each["after"][0]["text"] for each in problems)


def test_first_does_not_stop_at_a_remark():
    file, _ = corpus_case("zero-canonicalize-divui")
    run = trace(SQUARES + file.read_text().replace("@main", "@zero"), f"{UNROLLS},canonicalize")
    first = trace(Path("a.mlir").read_text(), f"{UNROLLS},canonicalize", "--first")
    assert (first.status, first.first_line[:30]) == (1, run.first_line[:30])
    assert trace(SQUARES, UNROLLS, "--first").first_line.startswith("Clean")


def test_a_remark_explains_a_failure_that_it_reaches(quantc):
    Path("default.toml").write_text(
        (quantc / ".passblame.toml").read_text().replace("[checks.", "# [checks.")
    )
    ends = ["--base", "pr/unique-slice-locations", "--head", "pr-base"]
    file = "test/regressions/shared_scale.mlir"
    run = passblame("compare", file, "--repo", quantc, *ends, "--config", "default.toml")
    assert "unroll-group-quantize (pass 8 of 15) now creates 40 duplicate" in run.first_line


def test_a_change_that_unrolls_is_not_worse_but_can_be_bisected(project):
    files = {"tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{SQUARES}"}
    first = project.commit(files=files | with_pipeline(INLINES))
    passblame("sweep", "--repo", project.folder)
    unrolls = project.commit(files=with_pipeline(UNROLLS))
    project.commit(files={"README": "text"})

    repo = ["--repo", project.folder, "--json"]
    compared = passblame("compare", *repo, "--base", first, "--head", "HEAD")
    assert (compared.status, compared.json["results"][0]["verdict"]) == (0, "clean")
    swept = passblame("sweep", *repo)
    assert (swept.status, swept.json["events"]) == (0, [])
    found = passblame("bisect", "tests/a.mlir", *repo, "--old", first).json
    assert (found["culprit"], found["problem"]["kind"]) == (unrolls, "duplicate-location")


def test_a_bisection_follows_a_crash_before_a_remark():
    file, pipeline = corpus_case("dedupe-function-constant")
    Path("a.mlir").write_text(SQUARES.replace("@main", "@loop") + file.read_text())

    def tool(name, release, passes):
        whole = pipeline.replace("builtin.module(", f"builtin.module({passes},", 1)
        return script(name, f"""exec mlir-opt-{release} '{whole}' "$@" """)

    tools = [tool("a", 22, "cse"), tool("b", 22, UNROLLS), tool("c", 19, "cse")]
    flags = [word for each in tools for word in ("--tool", each)]
    assert passblame("bisect", "a.mlir", *flags, "--json", "--").json["culprit"] == str(tools[2])


def test_a_fix_is_not_masked_by_a_remark():
    file, pipeline = corpus_case("dedupe-function-constant")
    Path("a.mlir").write_text(SQUARES.replace("@main", "@loop") + file.read_text())
    pipeline = pipeline.replace("builtin.module(", f"builtin.module({UNROLLS},", 1)
    tools = ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"]
    [result] = passblame("compare", "a.mlir", *tools, "--json", "--", pipeline).json["results"]
    assert (result["verdict"], bool(result["head"]["findings"])) == ("fixed", True)


def test_a_sweeps_problem_that_has_become_a_remark_stays_until_it_is_gone(project):
    named = {".passblame.toml": f"{Project.CONFIG}\n[checks.duplicate-location]"}
    test = {"tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{SQUARES}"}

    def events_after(files):
        project.commit(files=files)
        swept = passblame("sweep", "--repo", project.folder, "--json")
        return [each["kind"] for each in swept.json["events"]]

    assert events_after(named | test | with_pipeline("func.func(cse)")) == []
    assert events_after(with_pipeline(UNROLLS)) == ["new"]
    assert events_after({".passblame.toml": Project.CONFIG}) == []
    assert events_after(with_pipeline("func.func(cse)")) == ["gone"]


def test_stepping_back_passes_a_remark_for_the_crash_behind_it(tmp_path):
    repo = tmp_path / "repo"
    crashing = [State(crash="late", duplicates=count) for count in (1, 1, 1, 5)]
    commits = make_history(repo, [State(duplicates=1)] * 2 + crashing)
    assert passblame("bisect", "model.mlir", "--repo", repo, "--json").json["culprit"] == commits[2]
