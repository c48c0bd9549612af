"""Tests with one command share a run, and each part gets the trace that it would get alone."""

import pytest

from compiler.backends.program import Compiler
from compiler.commands.options import TraceOptions
from compiler.commands.reading import parse_reproducers
from compiler.config import Config
from compiler.trace.joined_tests import WholeTest
from compiler.trace.whole_file import WholeFileTracer
from tests.helpers import corpus_case
from tests.support.suites import EMPTY, FOLDS, INVALID, compiler

SPLIT = "// RUN: opt %s -symbol-dce -canonicalize -split-input-file"
HEALTHY = [
    FOLDS,
    f"// RUN: opt %s -symbol-dce -canonicalize --mlir-print-op-generic\n\n{EMPTY}",
    f"{SPLIT}\n// -----\n{EMPTY}// -----\n// -----\n{EMPTY.strip()}",
    f"// RUN: opt %s --symbol-dce --canonicalize\n{EMPTY}// no newline",
]


@pytest.fixture(params=[16, 19, 22])
def traced(request, tmp_path):
    """Trace some tests together, and count the runs of the compiler."""
    tool, log = tmp_path / "opt", tmp_path / "runs"
    tool.write_text(compiler(log=log, release=request.param)["opt.sh"])
    tool.chmod(0o755)
    tracer = WholeFileTracer(Compiler(str(tool)), TraceOptions())

    def trace(texts):
        log.write_text("")
        files = {f"{hash(text)}.mlir": text.encode() for text in texts}
        tests = [WholeTest(it, parse_reproducers(n, it, None, Config())) for n, it in files.items()]
        return tracer.trace(tests), len(log.read_text().split())

    return trace


def alone(traced, texts):
    return [each for text in texts for each in traced([text])[0]]


def test_a_part_has_the_same_trace_wherever_it_lies(traced):
    expected = alone(traced, HEALTHY)
    assert len(expected) == 6
    assert traced(HEALTHY) == (expected, 1)
    assert traced(HEALTHY[::-1]) == (alone(traced, HEALTHY[::-1]), 1)


def test_a_difference_in_a_location_still_shows(traced):
    texts = [f"{SPLIT}\n{text}" for text in (EMPTY, f"\n{EMPTY}", f" {EMPTY}")]
    digests = [str(each.output_digests) for each in traced(texts)[0]]
    assert len(set(digests)) == 3


@pytest.mark.parametrize(
    "odd",
    [corpus_case("zero-canonicalize-divui")[0].read_text(), INVALID],
    ids=["finding", "error"],
)
def test_what_is_amiss_in_one_test_is_not_put_on_another(traced, odd):
    texts = [HEALTHY[0], f"{SPLIT}\n{EMPTY}// -----\n{odd}", HEALTHY[3]]
    found, _ = traced(texts)
    assert sorted(found, key=str) == sorted(alone(traced, texts), key=str)
    assert not any(each.reproducer.endswith(":4") for each in found)


def test_other_commands_and_a_marker_that_does_not_split_keep_a_test_alone(traced):
    whole = f"// RUN: opt %s --symbol-dce --canonicalize\n{EMPTY}// -----\nmodule {{}}\n"
    texts = [HEALTHY[0], whole, FOLDS.replace("--canonicalize", "--cse")]
    assert traced(texts) == (alone(traced, texts), 3)
