"""A run that was killed shows nothing, and time spent on dumps is no pass's."""

from pathlib import Path

import pytest

from tests.helpers import CORPUS, corpus_case, passblame, script

ZERO, PIPELINE = corpus_case("zero-canonicalize-divui")
DUMPING = "*print-ir-after-all*"


def wrapper(name, pattern, action):
    return script(name, f'case "$*" in {pattern}) {action};; esac\nexec mlir-opt-22 "$@"')


def compare(base, head):
    return passblame(
        "compare", ZERO, "--base-tool", base, "--head-tool", head, "--json", "--", "--canonicalize"
    )


def test_a_head_that_is_killed_once_is_run_again():
    base = script("base", 'exec mlir-opt-22 $(echo "$@" | sed s/canonicalize/cse/)')
    head = wrapper("head", DUMPING, "mkdir killed 2> /dev/null && kill -KILL $$")
    run = compare(base, head)
    assert (run.status, run.json["results"][0]["verdict"]) == (1, "regressed")
    assert Path("killed").exists()


@pytest.mark.parametrize(
    "ending",
    [
        "kill -KILL $$",
        "exit 137",
        "echo 'LLVM ERROR: out of memory' >&2; exit 134",
        "kill -SEGV $$",
    ],
)
def test_a_head_whose_passes_are_never_seen_is_inconclusive(ending):
    run = compare("mlir-opt-22", wrapper("head", DUMPING, ending))
    assert (run.status, run.json["results"][0]["verdict"]) == (2, "inconclusive")


def test_a_kill_in_the_middle_of_a_pass_is_no_crash_of_it():
    tool = wrapper("opt", "*canonicalize*", 'mlir-opt-22 "$@" 2>&1 | head -n 30 >&2; kill -KILL $$')
    run = passblame("trace", ZERO, "--tool", tool, "--", PIPELINE)
    assert (run.status, run.out) == (2, "")
    assert "killed from outside" in run.err


def slow_dumps(seconds_with_ir, seconds_without):
    """Stalls after its second pass has begun, as a compiler does that prints a huge function."""
    return script(
        "opt",
        f"""case "$*" in
            *help*) exec mlir-opt-22 "$@";;
            *skip-regions*) sleep {seconds_without};;
            *print-ir-before-all*)
                mlir-opt-22 "$@" 2>&1 | awk '/Dump After/ && ++n == 2 {{exit}} 1' >&2
                sleep {seconds_with_ir};;
            *print-ir*) sleep {seconds_with_ir};;
            *sccp*) sleep {seconds_without};;
        esac
        exec mlir-opt-22 "$@" """,
    )


def trace_slow(tool):
    flags = [
        "--timeout",
        "1",
        "--check",
        "zero-dim",
        "--json",
        "--",
        "--cse",
        "--sccp",
        "--canonicalize",
    ]
    return passblame("trace", ZERO, "--tool", tool, *flags)


def test_a_slow_compile_is_no_hang_in_the_pass_that_was_being_dumped():
    found = trace_slow(slow_dumps(600, 1.2)).json
    assert (found["outcome"]["kind"], found["outcome"]["pass"]) == ("timeout", None)
    assert "slow-not-stuck" in [note["code"] for note in found["notes"]]


def test_dumps_that_never_end_give_a_partial_answer_and_no_clean_one():
    run = trace_slow(slow_dumps(600, 0))
    assert (run.status, run.json["outcome"]["kind"], run.json["partial"]) == (2, "ok", True)


def test_unrolls_whose_dumps_outlast_the_timeout_are_not_blamed():
    Path("loops.mlir").write_text("""
        func.func @f(%m: memref<512x512xf32>, %x: f32) {
          affine.for %i = 0 to 400 {
            affine.for %j = 0 to 400 {
              affine.store %x, %m[%i, %j] : memref<512x512xf32>
            }
          }
          return
        }""")
    unroll = "affine-loop-unroll{unroll-factor=-1}"
    pipeline = f"builtin.module(func.func({unroll},{unroll},canonicalize))"
    flags = ["--timeout", "3", "--json", "--", "-p", pipeline]
    outcome = passblame("trace", "loops.mlir", "--tool", "mlir-opt-22", *flags).json["outcome"]
    assert outcome["pass"] in (None, {"name": "canonicalize", "position": 3})


CYCLES = CORPUS / "reported/inliner-eats-memory/input.mlir"


def test_a_pass_that_meets_passblames_own_limit_of_memory_is_blamed():
    Path("limits.toml").write_text("[limits]\nmemory-gb = 0.15")
    args = ["--config", "limits.toml", "--json", "--", "-cse", "-inline"]
    run = passblame("trace", CYCLES, "--tool", "mlir-opt-19", *args)
    outcome = run.json["outcome"]
    assert (run.status, outcome["kind"], outcome["pass"]["position"]) == (1, "out-of-memory", 2)


def test_a_pass_that_stops_eating_memory_is_a_fix():
    old, new = (f"prlimit --as=700000000 mlir-opt-{version}" for version in (19, 22))
    run = passblame("compare", CYCLES, "--base-tool", old, "--head-tool", new, "--", "-inline")
    assert (run.status, run.first_line.partition(":")[0]) == (0, "Fixed")
