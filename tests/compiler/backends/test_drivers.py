"""Compilers with no `opt` command line: IREE's, and one that only a project's settings can open."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.helpers import BIN, FOR_THE_CPU, INPUTS, ROOT, corpus_case, doc_block, passblame, script

IREE = BIN / "iree-compile"
ZERO, PIPELINE = corpus_case("zero-canonicalize-divui")


def test_a_healthy_model_gets_no_zero_dim_and_one_screen():
    args = ["trace", INPUTS / "matmul.mlir", "--tool", IREE]
    run = passblame(*args, "--", *FOR_THE_CPU, "-o", "model.vmfb")

    assert run.first_line.startswith("Compiles: ")
    assert (run.status, "Remark: iree-abi-wrap-entry-points (pass 7 of " in run.out) == (0, True)
    assert "zero-dim:" not in run.out
    assert len(run.out.splitlines()) <= 12
    assert not Path("model.vmfb").exists()

    named = passblame(*args, "--check=duplicate-location", "--", *FOR_THE_CPU)
    assert "peaks at 453" in named.out
    assert "iree-convert-to-llvm" in named.out
    assert len(named.out.splitlines()) <= 26


@pytest.mark.parametrize("dumps", ["files", "stream"])
def test_the_pass_inside_a_dynamic_pipeline_is_blamed_not_its_adaptor(dumps):
    flags = ["--check", "zero-dim", "--dumps", dumps, "--json"]
    args = ["--", *FOR_THE_CPU, "--compile-to=global-optimization"]
    found = passblame("trace", INPUTS / "empty_tail.mlir", "--tool", IREE, *flags, *args).json

    assert found["numbering"] == "as-run"
    assert found["findings"][0]["pass"]["name"] == "iree-flow-canonicalize"
    assert "tensor<0x" not in Path(found["findings"][0]["replay"]["file"]).read_text()


@pytest.mark.parametrize("dumps", ["files", "stream"])
def test_a_drivers_failure_names_its_pass(dumps):
    found = passblame(
        "trace",
        INPUTS / "matmul.mlir",
        "--tool",
        IREE,
        "--json",
        "--dumps",
        dumps,
        "--",
        "--iree-hal-target-device=nowhere",
    ).json
    assert (found["outcome"]["kind"], found["outcome"]["pass"]["name"]) == (
        "pass-failure",
        "iree-hal-resolve-device-aliases",
    )


def test_bisection_names_the_release_of_iree_that_fixed_a_crash():
    tools = [
        ROOT / f".tools/iree-{release}/iree/compiler/_mlir_libs/iree-opt"
        for release in ("3.0.0", "3.1.0")
    ]
    # The newest release no longer knows the input's op.
    flags = [word for tool in (*tools, BIN / "iree-opt") for word in ("--tool", tool)]
    file, pipeline = corpus_case("unpack-dynamic-sizes-iree")
    found = passblame("bisect", file, *flags, "--json", "--", pipeline).json
    assert (found["direction"], found["culprit"]) == ("fix", str(tools[1]))


def driver(name, dumps, pipeline=PIPELINE):
    """Takes `-m MODEL`, a JSON file that names the IR beside it, and knows none of MLIR's flags."""
    return script(
        name,
        f"""[ "$1" = -m ] || {{ echo "usage: compile -m MODEL"; exit 2; }}
        ir=$(dirname "$2")/$(sed -n 's/.*"ir": "\\(.*\\)".*/\\1/p' "$2")
        compile() {{ mlir-opt-22 "$ir" '{pipeline}' -o /dev/null "$@"; }}
        print="--mlir-print-ir-before-all --mlir-print-ir-after-all --mlir-print-debuginfo"
        print="$print --mlir-disable-threading"
        {dumps}""",
    )


@pytest.fixture
def model():
    Path("graph.mlir").write_bytes(ZERO.read_bytes())
    Path("model.json").write_text(json.dumps({"ir": "graph.mlir"}, indent=1), newline="\r\n")
    return "model.json"


TO_FILE = 'if [ "$MY_DUMP_FILE" ]; then compile $print 2> "$MY_DUMP_FILE"; else compile; fi'


@pytest.mark.parametrize(
    ("dumps", "settings"),
    [
        (TO_FILE, None),
        (
            'compile ${3:+$print --mlir-print-ir-tree-dir="$3"}',
            '[driver]\nargs = ["{dump-folder}"]',
        ),
        ("compile ${DUMP:+$print} 2>&1", '[driver]\nenv = { DUMP = "1" }'),
        (TO_FILE.replace("MY_DUMP_FILE", "IE_NPU_IR_PRINTING_FILE"), 'profile = "npu"'),
    ],
)
def test_a_project_says_how_its_driver_dumps(model, dumps, settings):
    Path(".passblame.toml").write_text(settings or doc_block("your-compiler.md", "[driver]"))
    run = passblame("trace", model, "--tool", driver("cc", dumps), "--json", "--", "-m", "{input}")
    assert run.json["findings"][0]["pass"] == {"name": "canonicalize", "position": 3}


def test_drivers_are_compared_and_bisected(model):
    Path(".passblame.toml").write_text(doc_block("your-compiler.md", "[driver]"))
    old, older = (driver(name, TO_FILE, "--cse") for name in ("old", "older"))
    new = driver("new", TO_FILE)

    compared = passblame("compare", model, "--base-tool", old, "--head-tool", new, "--json").json
    assert compared["results"][0]["verdict"] == "regressed"
    found = passblame("bisect", model, "--tool", older, "--tool", old, "--tool", new, "--json").json
    assert (found["culprit"], found["pass"]["name"]) == (str(new), "canonicalize")


def test_a_driver_that_dumps_nothing_is_no_clean_result(model):
    tool = driver("release-build", "compile")
    run = passblame("trace", model, "--tool", tool, "--profile", "npu", "--", "-m", "{input}")
    assert (run.status, "printed no dump" in run.err) == (2, True)


def test_a_drivers_dump_file_may_not_point_elsewhere(model):
    Path(".passblame.toml").write_text(doc_block("your-compiler.md", "[driver]"))
    tool = driver("linker", f'ln -s {INPUTS / "npu.log"} "$MY_DUMP_FILE"')
    run = passblame("trace", model, "--tool", tool)
    assert (run.status, "cannot be read" in run.err) == (2, True)


def test_a_drivers_threaded_log_keeps_its_nameless_modules_apart():
    text = (INPUTS / "matmul.mlir").read_text()
    Path("two.mlir").write_text(text + text.replace("@main", "@other").replace("16x", "24x"))
    flags = ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]
    flags += ["--compile-to=executable-targets"]
    done = subprocess.run([IREE, "two.mlir", *FOR_THE_CPU, *flags], capture_output=True)
    Path(".passblame.toml").write_text('[checks.fma]\nforbid-ops = ["llvm.intr.fmuladd"]')

    found = passblame("trace", "--log", "-", "--check", "fma", "--json", stdin=done.stderr).json
    assert [each["pass"]["name"] for each in found["findings"]] == ["iree-convert-to-llvm"]
