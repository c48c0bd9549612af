"""The cheap ways of observing give the answer that dumps around every pass give."""

import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.big_model import model, pipeline
from compiler.backends.program import Compiler
from compiler.commands.options import TraceOptions
from compiler.commands.reading import parse_reproducers
from compiler.config import Config
from compiler.trace.tracer import trace
from tests.helpers import INPUTS, corpus_case, passblame

COMPILER = Compiler.from_command("mlir-opt-22")
CRASH = corpus_case("int-range-affine-dynamic-bound")[0].read_text()
FUNCTIONS = corpus_case("zero-dump-order-differs")[0].read_text() + (
    corpus_case("zero-removed-then-reintroduced")[0].read_text().replace("@use", "@other_use")
)
NESTED = ["canonicalize", "cse", "sccp", "affine-loop-unroll{unroll-factor=2}"]
OUTER = ["canonicalize", "cse", "symbol-dce", "strip-debuginfo", "sccp"]
stretches = st.lists(st.sampled_from([*NESTED, "int-range-optimizations"]), min_size=1, max_size=4)
pipelines = st.lists(
    st.one_of(st.sampled_from(OUTER), stretches.map(lambda names: f"func.func({','.join(names)})")),
    min_size=1,
    max_size=5,
)


def run(text, passes, **options):
    [reproducer] = parse_reproducers("a.mlir", text.encode(), ["-p", passes], Config())
    return trace(COMPILER, reproducer, TraceOptions(plain_runs=0, **options), lambda file, _: file)


def story(found):
    findings = [(f.check, f.pass_, f.count, f.at_end, f.changes) for f in found.findings]
    return found.outcome.kind, found.outcome.pass_, found.outcome.function, findings


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(pipelines, st.booleans(), st.sampled_from([{}, {"first": True}, {"checks": ("none",)}]))
def test_any_pipeline_gets_the_same_story(groups, crashes, options):
    text, passes = FUNCTIONS + CRASH * crashes, f"builtin.module({','.join(groups)})"
    cheap, sure = (run(text, passes, dumps=way, **options) for way in ("files", "stream"))
    assert story(cheap) == story(sure)
    # Or the stream would only be compared with itself.
    assert (cheap.dumping in ("changes", "files", "headers"), sure.dumping) == (True, "stream")


@pytest.mark.parametrize(("guilty", "position"), [("early", 6), ("middle", 31), ("late", 55)])
def test_dumps_of_changes_tell_which_run_of_a_repeated_pass_it_was(guilty, position):
    text = "\n".join(model(4, 2, guilty, 4096))
    for first in (False, True):
        found = run(text, pipeline(), checks=("zero-dim",), first=first)
        assert (found.dumping, found.findings[0].pass_.position) == ("changes", position)
        assert found.findings[0].replay.confirmed


def test_a_value_that_comes_and_goes_is_seen_in_dumps_of_changes():
    file, passes = corpus_case("zero-removed-then-reintroduced")
    found = run(file.read_text(), passes.partition("=")[2], dumps="files", checks=("zero-dim",))
    assert (found.dumping, [each.at_end for each in found.findings]) == ("changes", [False, True])


def test_runs_of_a_pass_with_other_options_are_not_taken_for_each_other():
    unrolls = (f"affine-loop-unroll{{unroll-factor={factor}}}" for factor in (1, 2))
    found = run(FUNCTIONS, f"builtin.module(func.func({','.join(unrolls)}))", dumps="files")
    assert (found.dumping, found.findings[0].pass_.position) == ("files", 2)


def test_a_repeated_pass_that_runs_others_unannounced_keeps_the_blame():
    outer = "sparsification-and-bufferization"
    passes = f"builtin.module({outer},func.func(empty-tensor-to-alloc-tensor),{outer})"
    found = run((INPUTS / "insert_slice.mlir").read_text(), passes, dumps="files")
    assert [each.pass_.position for each in found.findings] == [1]


@pytest.mark.parametrize(("checks", "way"), [(["--check", "none"], "headers"), ([], "changes")])
def test_a_crash_in_a_large_model_is_named_and_confirmed(checks, way):
    *lines, end = model(8, 2, "none", 200_000)
    Path("model.mlir").write_text("\n".join([*lines, CRASH, end]))
    args = [
        "trace",
        "model.mlir",
        "--tool",
        "mlir-opt-22",
        *checks,
        "--json",
        "--",
        "-p",
        pipeline(),
    ]
    found = passblame(*args).json

    assert (found["way"], found["outcome"]["pass"]["position"]) == (way, 30)
    replay = found["outcome"]["replay"]
    status = subprocess.run(shlex.split(replay["command"])).returncode
    assert (replay["confirmed"], signal.Signals(-status).name) == (True, found["outcome"]["signal"])


def test_a_trace_imports_nothing_that_only_other_commands_need():
    file, passes = corpus_case("zero-canonicalize-divui")
    code = "import sys; from bot.cli.main import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, "trace", file, "--tool", "mlir-opt-22", "--", passes]
    modules = set(subprocess.check_output(command, text=True).splitlines()[-1].split())

    assert "compiler.trace.tracer" in modules
    assert modules.isdisjoint({"celery", "redis", "github", "numpy", "compiler.host.git"})


def test_a_small_input_that_grows_leaves_the_stream_and_gets_the_same_answer():
    Path("loop.mlir").write_text("""
        func.func @f(%a: memref<128xf32>, %x: f32) {
          affine.for %i = 0 to 128 {
            affine.store %x, %a[%i] : memref<128xf32> loc("store")
          }
          return
        }""")
    passes = f"builtin.module(func.func(affine-loop-unroll{{unroll-factor=-1}}{',cse' * 4}))"

    def traced(*flags):
        run = passblame(
            "trace", "loop.mlir", "--tool", "mlir-opt-22", "--json", *flags, "--", "-p", passes
        )
        return run.json["way"], [(f["pass"], f["count"]) for f in run.json["findings"]]

    (way, findings), streamed = traced(), traced("--dumps", "stream")

    assert (way, streamed) == ("changes", ("stream", findings))
    assert findings[0][0] == {"name": "affine-loop-unroll", "position": 1}
