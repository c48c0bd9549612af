"""No pass is blamed for being the last one seen, or for a result that was never certain."""

import itertools
import re
import subprocess
from pathlib import Path

import pytest

from compiler.commands.options import TraceOptions
from compiler.trace.log import trace_log
from tests.helpers import corpus_case, passblame, script
from tests.support.compilers import LOWER, RUN, RUNNER

EMPTY = "func.func @f() { return }\n"
ZERO = corpus_case("zero-canonicalize-divui")[0]
CRASHES_19 = "func.func private @log_sample(i32, i32)\n"
AFTERWARDS = {
    "cp": 'cp ./missing-runtime.a "$TMPDIR/"',
    "translator": 'mlir-translate-22 --mlir-to-llvmir "$out"',
    "signal": "kill -SEGV $$",
    "other-crash": "mlir-opt-19 crash.mlir --remove-dead-values",
}


def log_of(*command):
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return done.stderr.decode()


def read(log):
    Path("log").write_text(log)
    return trace_log("log", TraceOptions(), lambda file, _: file, len)[-1]


def wrapper(afterwards):
    Path("a.mlir").write_text(EMPTY)
    Path("crash.mlir").write_text(CRASHES_19)
    return script(
        "compile",
        f"""case "$*" in *help*|*version*) exec mlir-opt-22 "$@";; esac
        out=$(mktemp); mlir-opt-22 "$@" > "$out" || exit; cat "$out"
        {AFTERWARDS[afterwards]}""",
    )


@pytest.mark.parametrize("afterwards", AFTERWARDS)
@pytest.mark.parametrize("passes", ["canonicalize,symbol-dce", "func.func(canonicalize,cse)"])
def test_a_wrapper_that_fails_after_a_good_compile_blames_no_pass(afterwards, passes):
    args = ["--json", "--", f"--pass-pipeline=builtin.module({passes})"]
    outcome = passblame("trace", "a.mlir", "--tool", wrapper(afterwards), *args).json["outcome"]
    assert (outcome["kind"] in ("stage-failure", "crash"), outcome["pass"]) == (True, None)


@pytest.mark.parametrize("afterwards", AFTERWARDS)
def test_nor_does_a_driver_that_dumps_only_before_passes(afterwards):
    Path(".passblame.toml").write_text('[driver]\nargs = ["--mlir-print-ir-before-all"]')
    driver = script("cc", f'[ "$1" = --help-hidden ] || exec {wrapper(afterwards)} -cse -sccp "$@"')
    run = passblame("trace", "a.mlir", "--tool", driver, "--json")
    assert (run.status, run.json["outcome"]["pass"]) == (1, None)
    assert read(log_of(driver, "a.mlir", "--mlir-print-ir-before-all")).outcome.pass_ is None


def test_such_a_driver_still_has_a_crash_inside_a_pass_blamed():
    Path(".passblame.toml").write_text('[driver]\nargs = ["--mlir-print-ir-before-all"]')
    Path("a.mlir").write_text(CRASHES_19)
    passes = "-cse -remove-dead-values"
    driver = script("cc", f'[ "$1" = --help-hidden ] || exec mlir-opt-19 {passes} "$@"')
    outcome = passblame("trace", "a.mlir", "--tool", driver, "--json").json["outcome"]
    assert outcome["pass"]["name"] == "remove-dead-values"


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(
    ("passes", "chosen"),
    [
        ("cse canonicalize cse", "cse"),
        ("sccp canonicalize sccp", "sccp"),
        ("cse canonicalize symbol-dce", "cse,symbol-dce"),
    ],
)
def test_a_log_of_chosen_passes_blames_none_for_a_finding(side, passes, chosen):
    flags = [f"--{each}" for each in passes.split()]
    found = read(log_of("mlir-opt-22", ZERO, *flags, f"--mlir-print-ir-{side}={chosen}"))
    assert [(each.check, each.pass_) for each in found.findings] == [("zero-dim", None)]


def test_a_log_of_chosen_passes_blames_none_for_a_failure():
    Path("a.mlir").write_text(CRASHES_19)
    flags = ["--sccp", "--cse", "--remove-dead-values", "--mlir-print-ir-before=sccp,cse"]
    outcome = read(log_of("mlir-opt-19", "a.mlir", *flags)).outcome
    assert (outcome.kind, outcome.pass_) == ("crash", None)

    file, pipeline = corpus_case("two-functions-two-passes")
    flags = ["--mlir-print-ir-before=lower-affine", "--mlir-disable-threading"]
    outcome = read(log_of("mlir-opt-22", file, pipeline, *flags)).outcome
    assert (outcome.failed, outcome.pass_) == (True, None)


def test_a_blame_from_dumps_on_one_side_says_what_it_rests_on():
    flags = ["--sccp", "--canonicalize", "--cse", "--mlir-print-ir-after-all"]
    Path("log").write_text(log_of("mlir-opt-22", ZERO, *flags))
    headline = passblame("trace", "--log", "log").first_line
    assert "canonicalize (pass 2 of 3)" in headline and "if no pass is missing" in headline


def test_a_log_without_locations_is_not_cleared_of_duplicates():
    Path("a.mlir").write_text(EMPTY)
    flags = ["--cse", "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]
    Path("log").write_text(log_of("mlir-opt-22", "a.mlir", *flags))
    run = passblame("trace", "--log", "log")
    assert (run.status, "Not checked: the check duplicate-location" in run.first_line) == (0, True)


def test_a_log_with_threads_gives_one_answer_in_whatever_order_they_ran():
    file, pipeline = corpus_case("two-functions-two-passes")
    log = log_of("mlir-opt-22", file, pipeline, "--mlir-print-ir-before-all")
    dumps, error = log[: log.index(str(file))], log[log.index(str(file)) :]
    module, *rest = re.split(r"(?=// -----// IR Dump)", dumps)[1:]
    threads = [[each for each in rest if name in each] for name in ("@clip", "@widths")]
    assert list(map(len, threads)) == [4, 5]
    blamed = set()
    for turns in itertools.combinations(range(len(rest)), 4):
        first, second = map(iter, threads)
        mixed = "".join(next(first if at in turns else second) for at in range(len(rest)))
        outcome = read(module + mixed + error).outcome
        blamed.add((outcome.kind, outcome.pass_ and outcome.pass_.name))
    assert blamed == {("pass-failure", "tosa-to-linalg")}


@pytest.mark.parametrize("name", ["(anonymous namespace)::Foo", "{anonymous}::Foo", "Foo<A<B>, C>"])
def test_the_failure_of_a_pass_with_no_argument_is_read(name):
    header = "// -----// IR Dump {} //----- //\nmodule {{\n}}\n\n"
    before = header.format(f"Before {name}: unknown<{name}>")
    after = header.format(f"After {name} Failed: unknown<{name}>")
    for log in (f"{before}a.mlir:1:1: error: no\n{after}", f"a.mlir:1:1: error: no\n{after}"):
        outcome = read(log).outcome
        assert (outcome.kind, outcome.pass_.name) == ("pass-failure", name)


POISON = """func.func @shift(%a: i32, %b: i32) -> i32 {
  %r = arith.shli %a, %b : i32
  return %r : i32
}
func.func @main() {
  %a = arith.constant 1 : i32
  %b = arith.constant 33 : i32
  %r = call @shift(%a, %b) : (i32, i32) -> i32
  vector.print %r : i32
  return
}"""
STACK = """func.func @dirty(%x: i32) {
  %m = memref.alloca() : memref<64xi32>
  linalg.fill ins(%x : i32) outs(%m : memref<64xi32>)
  return
}
func.func @read() -> i32 {
  %m = memref.alloca() : memref<64xi32>
  %c = arith.constant 30 : index
  %v = memref.load %m[%c] : memref<64xi32>
  return %v : i32
}
func.func @main() {
  %x = arith.constant 7 : i32
  call @dirty(%x) : (i32) -> ()
  %b = call @read() : () -> i32
  vector.print %b : i32
  return
}"""
SUM = """memref.global "private" constant @terms : memref<8xf32> =
    dense<[1.0e8, 1.0, 1.0, 1.0, -1.0e8, 1.0, 1.0, 1.0]>
func.func @main() {
  %terms = memref.get_global @terms : memref<8xf32>
  %zero = arith.constant 0.0 : f32
  %sum = affine.for %i = 0 to 8 iter_args(%so_far = %zero) -> f32 {
    %term = affine.load %terms[%i] : memref<8xf32>
    %next = arith.addf %so_far, %term fastmath<reassoc> : f32
    affine.yield %next : f32
  }
  vector.print %sum : f32
  return
}"""
VECTORIZES = "--affine-super-vectorize=virtual-vector-size=4 vectorize-reductions=true"


@pytest.mark.parametrize("runner", ["upstream", RUN], ids=["upstream", "script"])
@pytest.mark.parametrize(
    ("text", "flag"),
    [(POISON, "--inline"), (STACK, "--inline"), (SUM, VECTORIZES)],
    ids=["poison", "stack", "sum"],
)
def test_a_program_with_no_one_right_result_convicts_no_pass(text, flag, runner):
    Path("a.mlir").write_text(text)
    args = ["--tool", "mlir-opt-22", "--run", runner, "--json", "--", flag]
    run = passblame("trace", "a.mlir", *args)
    assert (run.status, run.json["outcome"]["kind"]) == (2, "ok")


def test_a_sum_that_must_keep_its_order_does():
    Path("a.mlir").write_text(SUM.replace("fastmath<reassoc>", ""))
    args = ["--tool", "mlir-opt-22", "--run", "upstream", "--json", "--", VECTORIZES]
    outcome = passblame("trace", "a.mlir", *args).json["outcome"]
    assert outcome["pass"]["name"] == "affine-super-vectorize"


@pytest.mark.parametrize("first", ["--cse", "--canonicalize"])
def test_an_edit_between_two_stages_convicts_no_pass(first):
    Path("a.mlir").write_text(
        "func.func @f(%a: i32, %b: i32) -> i32 {\n%c0 = arith.constant 0 : i32\n"
        "%0 = arith.subi %a, %b : i32\nreturn %0 : i32\n}\n"
        "func.func @main() {\n%a = arith.constant 7 : i32\n%b = arith.constant 2 : i32\n"
        "%0 = call @f(%a, %b) : (i32, i32) -> i32\nvector.print %0 : i32\nreturn\n}\n"
    )
    command = f"mlir-opt-22 a.mlir {first} | sed s/subi/addi/ | mlir-opt-22 {LOWER} | {RUNNER}"
    found = passblame("trace", "--json", "--command", command).json
    assert (found["outcome"]["kind"], found["outcome"]["pass"]) == ("wrong-result", None)
    assert "wrong-between-stages" in [each["code"] for each in found["notes"]]
