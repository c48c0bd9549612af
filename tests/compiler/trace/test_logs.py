"""`passblame trace --log`, on logs that real compilers wrote."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from compiler.commands.options import TraceOptions
from compiler.trace.log import trace_log
from tests.helpers import BIN, CORPUS, corpus_case, passblame

BEFORE, AFTER = "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"
ON_CHANGE, GENERIC = "--mlir-print-ir-after-change", "--mlir-print-op-generic"
MODULE = "--mlir-print-ir-module-scope"
CASES = {
    folder.name: json.loads((folder / "case.json").read_text())
    for folder in sorted((CORPUS / "invariants").iterdir())
}
ZERO = "zero-canonicalize-divui"
CANONICALIZE = {"name": "canonicalize", "position": 3}


def log_of(name, *flags, tool="mlir-opt-22"):
    command = [tool, *corpus_case(name), "--mlir-print-debuginfo", "--mlir-disable-threading"]
    done = subprocess.run([*command, *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout


def read(data, *checks):
    Path("log").write_bytes(data)
    return trace_log(
        "log", TraceOptions(checks=checks or ("zero-dim",)), lambda file, _: file, len
    )[-1]


def codes(trace):
    return {note.code for note in trace.notes}


@pytest.mark.parametrize("name", CASES)
def test_a_before_and_after_log_gives_the_pass_that_a_trace_gives(name):
    case = CASES[name]
    for form in ([], [GENERIC], [MODULE]):
        found = read(log_of(name, BEFORE, AFTER, *form, tool=case["tool"]), case["check"])

        assert (found.outcome.kind, found.numbering) == ("ok", "as-run")
        origins = [(f.origin, f.pass_ and (f.pass_.name, f.pass_.position)) for f in found.findings]
        blamed = case["pass"] and (case["pass"], case["position"])
        assert origins[:1] == ([] if case["origin"] == "none" else [(case["origin"], blamed)])
        if form == [GENERIC]:
            counts = [found.count_at(case["check"], at) for at in range(len(found.passes) + 1)]
            assert counts == case["counts"]


@pytest.mark.parametrize("name", CASES)
def test_a_log_that_shows_less_never_blames_another_pass(name):
    case = CASES[name]
    for flags in ([BEFORE], [AFTER], [BEFORE, AFTER, ON_CHANGE], [BEFORE, MODULE]):
        found = read(log_of(name, *flags, tool=case["tool"]), case["check"])

        assert bool(found.findings) == (case["origin"] != "none")
        if found.findings and found.findings[0].pass_:
            assert found.findings[0].pass_.name == case["pass"]
        elif case["pass"]:
            assert (case["pass"], "inside-inliner" in codes(found)) == ("inline", True)


def test_the_first_pass_cannot_be_told_from_the_input_without_its_dump():
    Path("log").write_bytes(log_of(ZERO, AFTER, ON_CHANGE))
    [finding] = passblame("trace", "--log", "log", "--check", "zero-dim", "--json").json["findings"]
    assert (finding["origin"], finding["pass"]) == ("unknown", None)
    assert BEFORE in passblame("trace", "--log", "log").out


def test_a_pass_that_the_log_leaves_out_is_not_blamed_on_another():
    found = read(log_of(ZERO, "--mlir-print-ir-before=cse", "--mlir-print-ir-after=cse"))
    assert [(each.origin, each.pass_) for each in found.findings] == [("pass", None)]


def with_noise(data):
    lines = data.splitlines(keepends=True)
    return b"".join(
        b"[info] tensor<0xf32> step\n" * (n % 7 == 3) + line for n, line in enumerate(lines)
    )


def prefixed(prefix):
    def convert(data):
        lines = enumerate(data.decode().splitlines())
        return "".join(f"{prefix.format(n)}{line}".rstrip() + "\n" for n, line in lines).encode()

    return convert


@pytest.mark.parametrize(
    "convert",
    [
        gzip.compress,
        with_noise,
        lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda data: gzip.compress(data.decode().encode("utf-8-sig")),
        lambda data: data.replace(b"// -----//", b"\x1b[1m// -----//"),
        lambda data: data.replace(b"// -----//", b"// ***").replace(b"//----- //", b"***"),
        prefixed("2026-01-02T03:04:{}.1234567Z "),
        prefixed("build\tRun tests\t[{:4}] "),
    ],
)
def test_a_log_is_read_as_it_comes(convert):
    data = log_of(ZERO, BEFORE, AFTER)
    found = passblame("trace", "--log", "-", "--json", stdin=convert(data)).json
    assert (found["outcome"]["kind"], found["findings"][0]["pass"]) == ("ok", CANONICALIZE)
    assert found["findings"][0]["count"] == read(data).findings[0].count


@pytest.mark.parametrize("folder", ["tree", "tree/builtin_module_no-symbol-name"])
def test_a_tree_of_dumps_is_read_and_left_alone(folder):
    log_of("zero-dump-order-differs", BEFORE, AFTER, "--mlir-print-ir-tree-dir=tree")
    files = sorted(Path("tree").rglob("*"))
    assert passblame("trace", "--log", folder, "--json").json["findings"][0]["pass"] == CANONICALIZE
    assert sorted(Path("tree").rglob("*")) == files


def test_a_tree_whose_files_were_written_over_is_no_clean_result():
    log_of("zero-anonymous-modules", BEFORE, AFTER, "--mlir-print-ir-tree-dir=tree")
    run = passblame("trace", "--log", "tree")
    assert (run.status, "write over each other" in run.out) == (2, True)


@pytest.mark.parametrize("flags", [[], [MODULE]])
def test_the_newer_headers_are_read(flags):
    found = read(log_of(ZERO, BEFORE, AFTER, *flags, tool=BIN / "iree-opt"))
    assert found.findings[0].pass_.name == "canonicalize"


@pytest.mark.parametrize(
    ("name", "tool", "flags", "kind", "blamed"),
    [
        ("unroll-zero-step", 22, [BEFORE], "crash", "affine-loop-unroll"),
        ("unroll-zero-step", 22, [AFTER], "crash", "affine-loop-unroll"),  # by its stack dump
        ("inline-hidden-canonicalize", 19, [AFTER], "crash", None),
        ("inline-hidden-canonicalize", 19, [BEFORE, AFTER], "crash", "inline"),
        ("inline-hidden-canonicalize", 19, [BEFORE], "crash", None),
        ("two-functions-two-passes", 22, [AFTER], "pass-failure", "tosa-to-linalg"),
        ("two-functions-two-passes", 22, [BEFORE], "pass-failure", "tosa-to-linalg"),
        ("dead-values-public-callee-arg", 22, [AFTER], "verifier", "remove-dead-values"),
        ("dead-values-error-exit-zero", 19, [BEFORE, AFTER], "ok", None),
    ],
)
def test_a_failure_is_blamed_only_where_the_log_shows_the_pass(name, tool, flags, kind, blamed):
    outcome = read(log_of(name, *flags, tool=f"mlir-opt-{tool}")).outcome
    assert (outcome.kind, outcome.pass_ and outcome.pass_.name) == (kind, blamed)


def test_a_log_cut_anywhere_blames_the_right_pass_or_none():
    data = log_of(ZERO, BEFORE, AFTER)
    traces = [read(data[:length]) for length in range(200, len(data), 97)]
    assert {f.pass_.position for trace in traces for f in trace.findings} == {3}
    assert "cut-off" in codes(traces[0])
    for length, trace in zip(range(200, len(data), 97), traces, strict=True):
        is_in_a_dump = length < data.rindex(b"IR Dump") and not data[:length].rstrip(b" ").endswith(
            (b"\n", b")", b"}")
        )
        assert trace.outcome.kind == "stopped" or not is_in_a_dump
    assert read(gzip.compress(data)[:-200]).outcome.kind == "stopped"
    assert (
        read(data[: data.rindex(b"\n\n\n", 0, data.rindex(b"IR Dump B"))].rstrip()).outcome.kind
        == "ok"
    )


def test_weights_are_left_out_as_they_are_read():
    weights = f'dense<"0x{"AB" * (40 << 20)}">'.encode()
    data = log_of(ZERO, BEFORE, AFTER).replace(b"arith.constant ", b"arith.constant " + weights, 1)
    assert read(data).findings[0].pass_.position == 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"no dumps here\n", "holds no IR dump"),
        (b"PK\3\4rest", "zip archive"),
        (b"\x1f\x8b\x08broken" * 9, "cannot read"),
        (b"// -----// IR Dump After A (a) //----- //\nmodule {\n%0 = d.a : i1\n}\n", "indentation"),
    ],
)
def test_a_bad_log_is_named(data, cause):
    run = passblame("trace", "--log", "-", stdin=data)
    assert (run.status, run.out, cause in run.err) == (2, "", True)


LOOP = """func.func @looping(%m: memref<16xf32>, %x: f32) {
  affine.for %i = 0 to 16 { affine.store %x, %m[%i] : memref<16xf32> }
  return
}
"""
UNROLL = "--affine-loop-unroll=unroll-factor=0"


@pytest.mark.parametrize(
    ("flags", "blamed"),
    [
        (["--cse", UNROLL, "--lower-affine"], None),
        (["--cse", "--affine-loop-normalize", UNROLL, "--lower-affine"], "affine-loop-unroll"),
    ],
)
def test_a_crash_on_a_later_function_is_not_laid_on_the_next_flag(flags, blamed):
    dumps = ["--mlir-print-ir-after-all", "--mlir-disable-threading"]
    source = f"func.func @first() {{ return }}\n{LOOP}"
    command = ["mlir-opt-19", "-", *flags, *dumps]
    done = subprocess.run(command, input=source.encode(), capture_output=True)
    outcome = passblame("trace", "--log", "-", "--json", stdin=done.stderr).json["outcome"]
    assert (outcome["kind"], outcome["pass"] and outcome["pass"]["name"]) == ("crash", blamed)
