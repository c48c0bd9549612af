"""A compiler that dumps nothing: only its own words can name a pass."""

from pathlib import Path

import pytest

from tests.helpers import CORPUS, passblame, script

LLVM_IR = CORPUS / "scripts/llvm-opt-crash/input.ll"
# These lines are from OpenVINO 2026.0.0 and 2026.5.0.
ABORT = """loc(fused<{name = "v_proj", type = "MatMul"}>["v_proj", "fc_decomposed", "matmul_0"]): \
error: Channels count of input tensor shape and filter shape must be the same: 0 != 8
LLVM ERROR: Failed to infer result type(s):
"IE.Convolution"(...) {} : (tensor<1x0x1x1xf16>, tensor<1x8x1x1xf16>) -> ( ??? )
"""
FAILED = """[ERROR] [vpux-compiler] OneShotBufferizeVPU2VPUIP failed : Unsupported configuration
[ERROR] [vpux-compiler] Failed Pass OneShotBufferizeVPU2VPUIP on Operation loc("module")
"""


def of_log(text, *flags):
    Path("log").write_text(text)
    return passblame("trace", "--log", "log", *flags)


def test_success_is_only_called_compiles():
    run = passblame("trace", LLVM_IR, "--tool", "opt-22", "--check", "none", "--", "-passes=sroa")
    assert (run.status, run.first_line.partition(":")[0]) == (0, "Compiles")


def test_llcs_stack_dump_names_its_pass():
    Path("a.ll").write_text(
        "declare i32 @llvm.amdgcn.workitem.id.x()\n"
        "define i32 @f() {\n %id = call i32 @llvm.amdgcn.workitem.id.x()\n ret i32 %id\n}\n"
    )
    run = passblame("trace", "--json", "--command", "llc-22 a.ll -mtriple=x86_64")
    outcome = run.json["outcome"]
    assert outcome["pass"] == {"name": "X86 DAG->DAG Instruction Selection", "position": None}
    assert (outcome["kind"], outcome["function"]) == ("crash", "f")


def test_a_crash_behind_clangs_driver_is_a_crash():
    Path("a.c").write_text("#pragma clang __debug crash\n")
    run = passblame("trace", "--json", "--command", "clang-22 -c a.c -fno-crash-diagnostics")
    assert (run.json["outcome"]["kind"], run.json["outcome"]["pass"]) == ("crash", None)


def test_a_pass_manager_in_a_stack_dump_is_no_pass():
    text = 'Stack dump:\n1.\tRunning pass "function(sroa,dce)" on module "a.ll"\n'
    assert of_log(text, "--json").json["outcome"]["pass"] is None


def test_an_abort_gives_the_diagnostic_the_type_and_leads(project):
    files = {
        "a.cpp": 'appendLoc(l, "matmul_{0}", i)',
        "b.cpp": '"fc_decomposed"',
        "c.cpp": "matmul",
    }
    project.commit(files=files)
    run = of_log(ABORT, "--repo", project.folder, "--json")
    assert run.json["leads"] == {"fc_decomposed": ["b.cpp"], "matmul_0": ["a.cpp"]}
    outcome = run.json["outcome"]
    assert (outcome["pass"], outcome["zero_sized"]) == (None, "tensor<1x0x1x1xf16>")
    assert outcome["message"].endswith("0 != 8")


@pytest.mark.parametrize(
    ("events", "name"),
    [("Start A,End A,Start B", "B"), ("Start A,End A", None), ("Start A,Start B", None)],
)
def test_the_npu_compilers_log_names_a_crash_only_where_that_is_sure(events, name):
    lines = "".join(f"{it.replace(' ', ' Pass ')} on Operation x\n" for it in events.split(","))
    guilty = of_log(lines + ABORT, "--json").json["outcome"]["pass"]
    assert (guilty and guilty["name"]) == name


def test_any_program_that_takes_a_model_has_a_history():
    Path("model.xml").write_text("<net/>")
    Path("failed").write_text(FAILED)
    Path("other").write_text(FAILED.replace("OneShotBufferizeVPU2VPUIP", "Tiling"))
    bodies = ["true", "cat failed; exit 1", "cat failed; exit 1", "cat other; exit 1", "true"]
    tools = [f"--tool={script(f'compile-{at}', body)}" for at, body in enumerate(bodies)]
    changes = passblame("bisect", "model.xml", *tools, "--every", "--json").json["changes"]
    story = [(it["revision"][-1], (it["outcome"]["pass"] or {}).get("name")) for it in changes]
    assert story == [("1", "OneShotBufferizeVPU2VPUIP"), ("3", "Tiling"), ("4", None)]
    assert passblame("bisect", "model.xml", *tools[:3], "--json").json["culprit"].endswith("-1")


def test_a_crash_that_loses_the_end_of_a_dump_file_is_named_by_the_log():
    Path("model.mlir").write_text("func.func @f() { return }")
    body = """mlir-opt-22 model.mlir --cse --sccp --mlir-print-ir-before-all \\
    --mlir-print-ir-after-all 2> "${IE_NPU_IR_PRINTING_FILE:-/dev/null}"
echo 'Start Pass Tiling on Operation x'; kill -SEGV $$"""
    run = passblame(
        "trace", "model.mlir", "--tool", script("compile", body), "--profile", "npu", "--json"
    )
    assert run.json["outcome"]["pass"] == {"name": "Tiling", "position": None}
