"""Whatever runs the program is the runner, and a fault of the set-up is no bug."""

import subprocess
from pathlib import Path

import pytest

from tests.helpers import CORPUS, passblame, script

FUSES = (CORPUS / "reported/lli-prints-wrong-number/input.mlir").read_text()
EXITS = FUSES.replace("vector.print %third : i32", "").replace("return %blank", "return %third")
VOID = FUSES.replace(" -> i32 {", " {").replace("return %blank : i32", "return")
LIBRARY = "/home/author/llvm/build/lib/libmlir_c_runner_utils.so"
TRANSLATE = "mlir-translate --mlir-to-llvmir"
LLI = f"| {TRANSLATE} | lli --dlopen={LIBRARY}"
JIT = "| mlir-runner -e main -entry-point-result=void"
FUSION = {"name": "affine-loop-fusion", "position": 1}


def run(ir, steps, *flags, passes="-affine-loop-fusion", verb="trace", tool="mlir-opt-22"):
    Path("a.mlir").write_text(ir)
    command = f"mlir-opt a.mlir {passes} -test-lower-to-llvm {steps}"
    return passblame(verb, "--tool", tool, *flags, "--command", command)


@pytest.mark.parametrize(
    "steps",
    [
        f"| {TRANSLATE} -o a.ll; llc a.ll; clang -no-pie a.s {LIBRARY}; ./a.out",
        f"| {TRANSLATE} | clang-17 -x ir - -L/home/author/lib -lmlir_c_runner_utils -o p && ./p",
        "-o low.mlir && ./go.sh low.mlir",
    ],
)
def test_the_steps_after_the_last_pass_run_each_module(steps):
    lli = "lli-22 --dlopen=/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so"
    script("go.sh", f'mlir-translate-22 --mlir-to-llvmir "$1" | {lli}')
    outcome = run(FUSES, steps, "--json").json["outcome"]
    assert (outcome["kind"], outcome["pass"]) == ("wrong-result", FUSION)
    assert {each.name for each in Path().iterdir()}.isdisjoint({"a.ll", "a.s", "a.out", "p"})

    replayed = subprocess.run(outcome["replay"]["command"], shell=True, capture_output=True)
    assert replayed.stdout == b"0\n"


@pytest.mark.parametrize("value", [9, 127, 247])
def test_the_exit_status_is_the_result(value):
    ir = EXITS.replace("constant 9 ", f"constant {value} ")
    assert f"exit status 0 in place of exit status {value}." in run(ir, LLI).first_line
    assert run(ir, LLI, passes="-cse").status == 0


def test_a_main_that_returns_nothing_has_no_exit_status():
    found = run(VOID, LLI, "--json", passes="-cse")
    assert (found.status, found.json["result"]) == (0, {"text": "9", "ending": "", "is_cut": False})


def test_an_older_compiler_gets_an_lli_that_reads_its_output():
    assert run(FUSES, LLI, passes="-cse", tool="mlir-opt-19").status == 0


def test_a_wrong_exit_status_is_reduced():
    found = run(EXITS, LLI, "--json", "-o", "small.mlir", "--budget", "5", verb="reduce").json
    assert (found["problem"]["pass_name"], found["passes_after"]) == ("affine-loop-fusion", 1)
    assert "lli" in Path("small.mlir").read_text().partition("\n")[0]


def test_a_c_caller_with_its_own_calling_convention_convicts_no_pass():
    ir = """func.func @second(%m: memref<2xi32>, %n: i32) -> i32 {
      %v = affine.load %m[1] : memref<2xi32>
      return %n : i32
    }"""
    Path("main.c").write_text(
        "int second(int *, int); int main() { int m[] = {1, 2}; return second(m, 7); }"
    )
    passes = "-lower-affine -convert-func-to-llvm=use-bare-ptr-memref-call-conv"
    found = run(ir, f"| {TRANSLATE} > a.ll; clang a.ll main.c; ./a.out", "--json", passes=passes)
    assert (found.json["outcome"]["kind"], found.status != 1) == ("ok", True)


def test_an_optimiser_after_the_last_pass_is_not_cleared():
    found = run(FUSES, f"| {TRANSLATE} | opt -O2 | lli --dlopen={LIBRARY}", "--json", passes="")
    assert "the steps after the last pass" in [each["what"] for each in found.json["unchecked"]]


@pytest.mark.parametrize("libraries", ["=~/lib/mlir_c_runner", f" /a/libmlir_gone.dylib,{LIBRARY}"])
def test_a_missing_library_that_the_program_does_not_need_is_left_out(libraries):
    assert run(VOID, f"{JIT} -shared-libs{libraries}", "--json").json["outcome"]["pass"] == FUSION


NEEDS_MORE = "func.func private @more()\nfunc.func @main() {\n call @more() : () -> ()\n return\n}"


@pytest.mark.parametrize(
    ("ir", "steps", "cause"),
    [
        (NEEDS_MORE, f"{JIT} -shared-libs=/a/libmore.so", "needs /a/libmore.so"),
        (NEEDS_MORE, f"| {TRANSLATE} > a.ll; clang a.ll -lmore; ./a.out", "needs -lmore"),
        (NEEDS_MORE, f"| {TRANSLATE} > a.ll; clang a.ll more.c; ./a.out", "needs more.c"),
        (VOID, JIT, "of MLIR's runtime"),
    ],
)
def test_a_missing_library_is_no_bug(ir, steps, cause):
    found = run(ir, steps)
    assert (found.status, found.out, cause in found.err) == (2, "", True)


def test_a_missing_library_is_not_bisected():
    steps = f"{JIT} -shared-libs=/a/libmore.so"
    found = run(NEEDS_MORE, steps, "--tool", "mlir-opt-22", verb="bisect", tool="mlir-opt-19")
    assert (found.status, "libmore.so" in found.out + found.err) == (2, True)


def test_a_runner_of_the_users_gets_the_module_without_its_transform_script():
    file = CORPUS / "reported/transform-script-miscompiles/input.mlir"
    libraries = "/usr/lib/llvm-22/lib/libmlir_runner_utils.so"
    lower = "-one-shot-bufferize=bufferize-function-boundaries -test-lower-to-llvm"
    jit = f"mlir-runner-22 -entry-point-result=void -shared-libs={libraries}"
    runner = script("run.sh", f'mlir-opt-22 "$1" {lower} | {jit}')
    args = ["--run", runner, "--json", "--", "--transform-interpreter"]
    outcome = passblame("trace", file, "--tool", "mlir-opt-22", *args).json["outcome"]
    assert outcome["pass"] == {"name": "transform-interpreter", "position": 1}


ADDS_ZERO = """func.func @main() {
  %a = complex.constant [-0.0 : f32, 1.0 : f32] : complex<f32>
  %r = call @add_zero(%a) : (complex<f32>) -> complex<f32>
  %v = complex.re %r : complex<f32>
  vector.print %v : f32
  return
}
func.func @add_zero(%a: complex<f32>) -> complex<f32> {
  %z = complex.constant [0.0 : f32, 0.0 : f32] : complex<f32>
  %r = complex.add %a, %z : complex<f32>
  return %r : complex<f32>
}"""


@pytest.mark.parametrize(
    ("flags", "tolerance", "status"),
    [("", ["--tolerance", "0"], 1), ("", [], 0), (" fastmath<nsz>", ["--tolerance", "0"], 2)],
)
def test_a_fold_that_the_lowering_makes_too_loses_the_sign_of_a_zero(flags, tolerance, status):
    Path("a.mlir").write_text(ADDS_ZERO.replace("%a, %z", f"%a, %z{flags}"))
    args = ["--tool", "mlir-opt-22", "--run", "upstream", *tolerance, "--", "-canonicalize"]
    found = passblame("trace", "a.mlir", "--html", "page.html", *args)
    assert (found.status, "canonicalize (pass 1" in found.first_line) == (status, status == 1)


def test_a_result_that_is_wrong_only_in_some_runs_is_blamed_on_its_pass():
    # Only the marked IR prints the wrong number, and only in every third run.
    body = """grep -q 'arith.constant 2' "$1" || { echo 1; exit; }
        echo >> runs; [ $(($(wc -l < runs) % 3)) = 0 ] && echo 2 || echo 1"""
    runner = script("run.sh", body.replace("runs", str(Path("runs").absolute())))
    Path("a.mlir").write_text(
        "func.func @f() -> i32 {\n %a = arith.constant 1 : i32\n %u = arith.constant 1 : i32\n"
        " %b = arith.addi %a, %u : i32\n return %b : i32\n}"
    )
    passes = ["-cse", "-canonicalize", "-convert-func-to-llvm"]
    args = ["--tool", "mlir-opt-22", "--run", runner, "--json", "--", *passes]
    outcome = passblame("trace", "a.mlir", *args).json["outcome"]
    assert (outcome["pass"]["name"], outcome["wrong"]["varies"]) == ("canonicalize", True)


def test_a_script_may_pass_on_the_programs_exit_status():
    script("run.sh", 'exec lli-22 "$@"')
    steps = f"| {TRANSLATE} > a.ll && ./run.sh a.ll"
    assert run(EXITS, steps, "--json").json["outcome"]["pass"] == FUSION
    assert run(EXITS, steps, passes="-cse").status == 0


def test_a_script_that_is_only_named_like_a_runner_convicts_no_pass():
    script("run-stats.sh", 'wc -l < "$1"')
    assert run(FUSES, f"| {TRANSLATE} > a.ll && ./run-stats.sh a.ll").status == 2


def test_an_edit_of_llvm_ir_is_a_step_like_any_other():
    steps = f"| {TRANSLATE} | sed s/@start/@main/ | lli --dlopen={LIBRARY}"
    assert run(FUSES.replace("@main", "@start"), steps, "--json").json["outcome"]["pass"] == FUSION


@pytest.mark.parametrize(("amount", "status"), [(0, 1), (32, 2)])
def test_a_result_that_rests_on_a_poison_shift_convicts_no_pass(amount, status):
    shift = "%shifted = arith.shli %third, %by : i32\n vector.print %shifted"
    ir = FUSES.replace("@main()", "@start(%by: i32)").replace("vector.print %third", shift)
    ir += f"""func.func @entry() -> i32 {{
      %by = arith.constant {amount} : i32
      %r = call @start(%by) : (i32) -> i32
      return %r : i32
    }}"""
    # Without a `main`, no JIT can compare optimisation levels.
    found = run(ir, f"| {TRANSLATE} | lli --entry-function=entry --dlopen={LIBRARY}")
    assert (found.status, "a shift by the bit width" in found.out) == (status, status == 2)
