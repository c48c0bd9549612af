"""`passblame reduce`, and the tests that it writes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from compiler.backends.flags import WHOLE_IR
from compiler.dumps.diagnostics import describe
from compiler.host.process import Finished
from compiler.model.signature import normalize, signature
from compiler.reduce.shrink import Shrinker
from compiler.reduce.smallest_ir import smallest_ir
from compiler.reduce.tree import parse, render
from tests.helpers import BIN, CORPUS, ROOT, corpus_case, git, passblame, script


def reduce(file, tool, *flags, args=()):
    tail = ["--", *args] if args else []
    return passblame("reduce", file, "--tool", tool, "-o", "out.mlir", *flags, *tail)


def failures_with_a_pass():
    """Each case, on the newest of Debian's compilers that fails it."""
    for folder in sorted((CORPUS / "failures").iterdir()):
        runs = json.loads((folder / "case.json").read_text())["runs"]
        failing = [run for run in runs if run["pass"] and run["tool"].startswith("mlir-opt")]
        if failing:
            yield pytest.param(folder.name, failing[-1], id=folder.name)


@pytest.mark.parametrize(("name", "expected"), list(failures_with_a_pass()))
def test_a_failure_keeps_its_signature(name, expected):
    file, pipeline = corpus_case(name)
    limits = ["--timeout", "1", "--budget", "3"] if expected["outcome"] == "timeout" else []
    found = reduce(file, expected["tool"], "--json", *limits, args=[pipeline]).json
    again = passblame("trace", "out.mlir", "--tool", expected["tool"], "--json", *limits[:2]).json

    outcome = again["outcome"]
    assert (outcome["kind"], outcome["pass"]) == (
        expected["outcome"],
        {"name": expected["pass"], "position": 1},
    )
    assert normalize(outcome["message"]) == found["problem"]["message"]
    assert found["ops_after"] <= found["ops_before"] or name in LOWERED_FIRST
    assert found["command"] == "reduce"


# Earlier passes turn each op of these into several.
LOWERED_FIRST = {"dead-loop-self-add-hang", "leftover-cast-after-lowering"}


def test_a_model_reduces_to_one_pass_and_a_zero_that_the_input_lacks():
    generate = [sys.executable, ROOT / "benchmarks/big_model.py"]
    Path("model.mlir").write_bytes(subprocess.check_output([*generate, "--layers", "8"]))
    pipeline = subprocess.check_output([*generate, "--pipeline"], text=True).strip()
    found = reduce("model.mlir", "mlir-opt-22", "--json", args=["-p", pipeline]).json

    assert found["pipeline"] == "builtin.module(func.func(canonicalize))"
    assert found["ops_after"] <= 10 < found["ops_before"]
    assert "<0x" not in Path("out.mlir").read_text()


def test_the_best_so_far_is_on_disk_when_time_runs_out():
    file, pipeline = corpus_case("zero-canonicalize-divui")
    run = reduce(file, "mlir-opt-22", "--budget", "0.001", args=[pipeline])

    assert (run.status, "Time ran out" in run.first_line) == (0, True)
    assert passblame("trace", "out.mlir", "--tool", "mlir-opt-22").first_line.startswith("Found")


def test_a_clean_input_has_nothing_to_reduce():
    run = reduce(corpus_case("zero-clean-decoys")[0], "mlir-opt-22", args=["--cse"])
    assert (run.status, Path("out.mlir").exists()) == (1, False)


def test_it_does_not_overwrite_its_input():
    Path("out.mlir").write_text("// mine")
    assert reduce("out.mlir", "mlir-opt-22", args=["--cse"]).status == 2
    assert Path("out.mlir").read_text() == "// mine"


@pytest.mark.parametrize(
    "name", ["zero-clean-decoys", "zero-gone-within-one-pass", "alloca-scope-multi-block"]
)
def test_the_tree_prints_the_ir_that_it_read(name):
    def reprint(text):
        done = subprocess.run(
            ["mlir-opt-22", *WHOLE_IR], input=text, text=True, capture_output=True
        )
        return done.stdout

    text = reprint(corpus_case(name)[0].read_text())
    assert text and reprint(render(parse(text))) == text


@pytest.mark.parametrize(
    ("model", "fix"),
    [("language_model", "pr/fix-zero-dim"), ("shared_scale", "pr/unique-slice-locations")],
)
def test_a_generated_test_is_red_before_the_true_fix_and_green_after(quantc, model, fix):
    ends = ["--repo", quantc, "--base", "pr-base", "--head", fix]
    file = f"test/regressions/{model}.mlir"
    compared = passblame("compare", file, *ends, "--json").json
    builds = quantc.parent / "quantc-home/cache/builds"
    bad, good = (
        builds / compared[side]["build"]["key"] / "files/build" for side in ("base", "head")
    )
    tools = [bad / "bin/quantc-opt", "--good-tool", good / "bin/quantc-opt"]
    run = reduce(quantc / file, *tools, "--lit")
    assert "seen to fail there, and to pass on" in run.out

    # Under the example's own LIT configuration too.
    Path("lit.cfg.py").write_text(git(quantc, "show", "pr-base:test/lit.cfg.py"))
    statuses = [
        subprocess.run([BIN / "lit", "out.mlir", f"-Dbuild={build}"]).returncode
        for build in (bad, good)
    ]
    assert statuses == [1, 0]


def test_a_good_tool_keeps_the_reduction_to_what_it_compiles():
    file, pipeline = corpus_case("dedupe-function-constant")
    picky = 'for last; do :; done\n[ ! -f "$last" ] || grep -q "@keep" "$last" || exit 1'
    good = script("good-opt", f'{picky}\nexec mlir-opt-22 "$@"')
    Path("a.mlir").write_text(f"{file.read_text()}\nfunc.func @keep() {{\n  return\n}}\n")
    run = reduce("a.mlir", "mlir-opt-19", "--good-tool", good, "--json", args=[pipeline])

    assert (run.status, "@keep" in Path("out.mlir").read_text()) == (0, True)
    assert run.json["ops_after"] < run.json["ops_before"]


def test_no_test_is_written_for_a_problem_that_the_good_tool_has_too():
    file, pipeline = corpus_case("unroll-zero-step")
    run = reduce(file, "mlir-opt-22", "--good-tool", "mlir-opt-19", "--lit", args=[pipeline])
    assert (run.status, Path("out.mlir").exists()) == (1, False)


def test_a_test_of_a_missing_lowering_keeps_the_passes_that_should_lower():
    file, pipeline = corpus_case("leftover-cast-after-lowering")
    found = reduce(file, "mlir-opt-16", "--lit", "--json", args=[pipeline]).json
    assert found["pipeline"].endswith("convert-arith-to-llvm,reconcile-unrealized-casts)")
    assert "unrealized_conversion_cast" not in Path("out.mlir").read_text()


def test_an_attribute_over_several_lines_is_part_of_its_op():
    op = '"d.a"() {x = #d.list<[\n    1,\n    "two"\n]>} : () -> ()'
    [inner] = parse(f'"builtin.module"() ({{\n{op}\n}}) : () -> ()\n').blocks[0].ops
    assert inner.head == ' {x = #d.list<[ 1, "two" ]>}'


def test_a_wild_pointer_is_one_crash_whether_or_not_the_allocator_notices():
    """Each run ends in SIGSEGV, or in one of glibc's complaints."""
    ends = [(-11, ""), (-6, "realloc(): invalid pointer"), (-6, "free(): invalid size\n"), (-6, "")]
    found = [signature(describe(Finished(status, False, said, 0), said)) for status, said in ends]

    assert found[0] == found[1] == found[2] != found[3]


BRANCHES = """
func.func @f(%c: i1, %d: i1, %x: i32) -> i32 {
  cf.cond_br %c, ^loop, ^right(%x : i32)
^loop:
  cf.cond_br %d, ^loop, ^end(%x : i32)
^right(%y: i32):
  %z = arith.divui %y, %x : i32
  cf.br ^end(%z : i32)
^dead:
  %w = arith.muli %x, %x : i32
  cf.br ^also_dead
^also_dead:
  cf.br ^dead
^end(%r: i32):
  return %r : i32
}
"""


@pytest.mark.parametrize(("needed", "more_blocks"), [("arith.divui", 0), ("arith.muli", 1)])
def test_only_the_blocks_that_a_problem_needs_are_kept(needed, more_blocks):
    def printed(text, *flags):
        command = ["mlir-opt-22", *flags]
        return subprocess.run(command, input=text, text=True, capture_output=True).stdout

    small = smallest_ir(
        printed(BRANCHES, *WHOLE_IR),
        Shrinker(jobs=1, deadline=float("inf")),
        lambda text: needed in printed(text),
        lambda _: None,
    )
    assert needed in printed(small)
    assert printed(small).count("\n  ^bb") == more_blocks, printed(small)
