"""What a report says of a problem is what the runs showed: no less, and no more."""

import subprocess
from pathlib import Path

import pytest

from tests.helpers import BIN, CORPUS, INPUTS, corpus_case, passblame, script

ZERO, ZERO_PIPELINE = corpus_case("zero-canonicalize-divui")
ELSEWHERE = "func.func @other(%a: tensor<2xf32>) -> tensor<?xf32> {\n" + (
    "  %c = arith.constant 0 : index\n  %e = tensor.empty(%c) : tensor<?xf32>\n"
    "  return %e : tensor<?xf32>\n}\n"
)
# With this after it, the scope survives `canonicalize`.
CALL = "func.call @guarded(%go) : (i1) -> ()"


def trace(file, tool, *args):
    return passblame("trace", file, "--tool", tool, "--json", "--", *args).json


def log_of(*command):
    with Path("log").open("w") as log:
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=log)
    return passblame("trace", "--log", "log", "--json").json


@pytest.mark.parametrize(
    ("type_", "count"),
    [
        ("!torch.vtensor<[0,8],f32>", 1),
        ("!torch.list<vtensor<[?,0],unk>>", 1),
        ("!secret.secret<tensor<0x4xi16>>", 1),
        ("tuple<i32, tensor<0xf32>>", 1),
        ("!torch.vtensor<[10,8],f32>", 0),
        ("!d.permutation<[0, 1], i32>", 0),
        ("tensor<4xf32, #d.encoding<tensor<0xf32>>>", 0),
        ('!d.opaque<"tensor<0xf32>">', 0),
    ],
)
def test_a_zero_dimension_is_seen_wherever_a_type_holds_it(type_, count):
    Path("a.mlir").write_text(f"func.func @f(%a: {type_}) {{\n  return\n}}")
    found = trace("a.mlir", "mlir-opt-22", "--allow-unregistered-dialect", "--cse")
    assert [(each["origin"], each["count"]) for each in found["findings"]] == [("input", 1)] * count


def test_an_error_from_a_compile_that_succeeds_leads_the_report():
    file, pipeline = corpus_case("dead-values-error-exit-zero")
    run = passblame("trace", file, "--tool", "mlir-opt-19", "--", pipeline)
    assert run.status == 0
    assert run.first_line.startswith("Error ignored: remove-dead-values prints an error")

    tools = ["--base-tool", "mlir-opt-22", "--head-tool", "mlir-opt-19"]
    assert (
        "remove-dead-values prints an error"
        in passblame("compare", file, *tools, "--", pipeline).first_line
    )


@pytest.mark.parametrize("anchored", ["func.func(canonicalize,{})", "canonicalize,{}"])
def test_a_finding_in_another_function_does_not_explain_a_failure(anchored):
    file, _ = corpus_case("alloca-scope-multi-block")
    Path("a.mlir").write_text(ELSEWHERE + file.read_text().replace("  return", f"{CALL}\n  return"))
    args = ["--", "-p", f"builtin.module({anchored.format('convert-scf-to-cf')})"]
    run = passblame("trace", "a.mlir", "--tool", "mlir-opt-22", *args)
    assert run.first_line.startswith("Verifier error") and "Earlier" not in run.first_line

    found = passblame(
        "reduce", "a.mlir", "--tool", "mlir-opt-22", "-o", "out.mlir", "--json", *args
    )
    assert found.json["problem"]["kind"] == "verifier"


def test_a_one_pass_run_that_never_starts_proves_nothing():
    refuses = 'case "$*" in *func.func\\(canonicalize\\)\\)*) echo no licence >&2; exit 1;; esac'
    tool = script("opt", f'{refuses}\nexec mlir-opt-22 "$@"')
    run = passblame("trace", ZERO, "--tool", tool, "--", ZERO_PIPELINE)
    assert 'could not be run alone ("no licence")' in run.out
    assert "depends on something" not in run.out


def test_ir_whose_custom_form_does_not_parse_is_replayed_in_generic_form():
    file = CORPUS / "typed/replay-file-unparsable/input.mlir"
    found = trace(file, "mlir-opt-22", "-cse", "-generate-runtime-verification")
    assert found["outcome"]["replay"]["confirmed"]


def test_an_error_that_is_printed_last_is_still_the_failing_pass_s():
    sort = "awk '/error:/ {held = held $0 RS; next} 1; END {printf \"%s\", held}' $out >&2"
    body = f'out=$(mktemp); mlir-opt-22 "$@" 2> $out; status=$?; {sort}; rm $out; exit $status'
    file, pipeline = corpus_case("wide-int-vector-op")
    tool = script("opt", body)
    outcome = trace(file, tool, pipeline)["outcome"]
    assert outcome["message"].startswith("failed to legalize") and outcome["replay"]["confirmed"]
    assert passblame("reduce", file, "--tool", tool, "-o", "out.mlir", "--", pipeline).status == 0


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_log_with_threads_blames_the_function_that_stopped(when):
    file, pipeline = corpus_case("two-functions-two-passes")
    outcome = log_of("mlir-opt-22", file, pipeline, f"--mlir-print-ir-{when}-all")["outcome"]
    assert outcome["pass"] in (None, {"name": "tosa-to-linalg", "position": 5})
    assert outcome["message"] == "failed to legalize operation 'tosa.minimum'"


def test_a_log_calls_an_illegal_op_what_the_live_trace_does():
    file = CORPUS / "compilers/iree-nested-pass-alone/input.mlir"
    command = [BIN / "iree-compile", file, "--iree-hal-target-device=local"]
    command += ["--iree-hal-local-target-device-backends=vmvx"]
    dumps = ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-disable-threading"]
    logged = log_of(*command, *dumps)["outcome"]
    live = passblame(
        "trace", file, "--tool", command[0], "--check", "none", "--json", "--", *command[2:]
    )
    assert (logged["kind"], logged["pass"]) == ("pass-failure", live.json["outcome"]["pass"])


def test_each_kernel_of_a_log_is_a_compile_and_an_assembler_is_no_pass():
    flags = ["--cse", "--canonicalize", "--symbol-dce", "--mlir-print-ir-before-all"]
    assembler = (
        "ptxas /tmp/a.ptx, line 44; error   : Not a name of any known instruction: 'nosuch'\n"
        "triton.runtime.errors.PTXASError: PTXAS error: Internal Triton PTX codegen error\n"
    )
    logs = (
        subprocess.run(["mlir-opt-22", file, *flags], capture_output=True, text=True).stderr
        for file in (ZERO, INPUTS / "matmul.mlir")
    )
    Path("log").write_text("".join([*logs, assembler]))
    first, second = passblame("trace", "--log", "log", "--check", "zero-dim", "--json").json[
        "parts"
    ]

    assert (first["outcome"]["kind"], len(first["findings"]), len(second["passes"])) == ("ok", 1, 3)
    assert (second["outcome"]["kind"], second["outcome"]["pass"]) == ("stage-failure", None)
    assert "nosuch" in second["outcome"]["message"]


def test_the_fix_of_a_failure_is_not_masked_by_a_finding_in_another_function():
    file, pipeline = corpus_case("dedupe-function-constant")
    Path("a.mlir").write_text(
        f"func.func @other(%a: tensor<0xf32>) {{\n  return\n}}\n{file.read_text()}"
    )
    tools = ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"]
    found = passblame(
        "compare", "a.mlir", *tools, "--check=zero-dim", "--json", "--", pipeline
    ).json
    assert found["results"][0]["verdict"] == "improved"
