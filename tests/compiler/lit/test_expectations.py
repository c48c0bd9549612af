"""`trace` on a LIT test: what the test expects decides, and lit reads its RUN lines."""

from pathlib import Path

import pytest

from compiler.commands.reading import parse_reproducers
from compiler.config import Config, LitSettings
from tests.helpers import corpus_case, corpus_test, passblame
from tests.support.suites import EMPTY, EXPECTING, FOLDS, INVALID, STORED, VERIFIES

CRASH = corpus_test("unroll-zero-step")


def trace(text, *flags):
    Path("a.mlir").write_text(text)
    return passblame("trace", "a.mlir", "--tool", "mlir-opt-22", *flags)


@pytest.mark.parametrize(
    "text",
    [*EXPECTING.values(), FOLDS, CRASH.replace("RUN:", "RUN: not --crash")],
    ids=[*EXPECTING, "checks", "crash"],
)
def test_a_test_that_passes_is_no_problem(text):
    run = trace(text)
    assert run.status == 0
    assert run.first_line.startswith("Compiles:" if "split-file" in text else "Clean:")
    assert "split-file" in text or run.out == f"{run.first_line}\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERIFIES.replace("-> f32", "-> i32", 1), "line 3 fails"),
        (VERIFIES.replace("doesn't match", "another", 1), "unexpected error"),
        (FOLDS.replace("constant 3", "constant 4"), "// CHECK: arith.constant 4"),
        (STORED.replace("CHECK: cse", "CHECK: sccp"), "// CHECK: sccp"),
        (f"// RUN: not opt %s --cse\n{EMPTY}", "does not fail as the test expects"),
        (f"// XFAIL: *\n// RUN: opt %s --cse\n{EMPTY}", "marked XFAIL, but passes"),
    ],
    ids=["no-error", "other-error", "check", "stored", "not", "xpass"],
)
def test_an_expectation_that_is_not_met_is_a_failure(text, cause):
    run = trace(text)
    assert (run.status, run.first_line[:9], cause in run.first_line) == (1, "Red test:", True)


def test_a_crash_is_not_the_failure_that_not_expects():
    run = trace(CRASH.replace("RUN:", "RUN: not"), "--json")
    assert (run.status, run.json["outcome"]["kind"]) == (1, "crash")


def test_an_error_in_a_part_that_expects_none_is_traced():
    run = trace(f"{VERIFIES}// -----\n{INVALID.replace('expected-error', 'no')}", "--json")
    assert (run.status, run.json["reproducer"]) == (1, "a.mlir:12")


def test_a_zero_dim_is_found_in_one_part_of_a_passing_test():
    file, pipeline = corpus_case("zero-canonicalize-divui")
    lines = f"// RUN: opt %s --split-input-file '{pipeline}'\n{EMPTY}// -----\n"
    run = trace(lines + file.read_text(), "--json")
    assert (run.status, run.json["findings"][0]["pass"]["name"]) == (1, "canonicalize")


@pytest.mark.parametrize(
    "command",
    [
        "touch {}",
        "opt %s > {}",
        "opt %s -o{}",
        "opt %s | sh -c 'touch ran'",
        "opt %s # ; sh -c 'touch {}'",
        "cp %s %t/../../../../../..{}",
        "cp %s %{{fs-sep}}{}",
        "cp %s %S/../../../../../../..{}",
        "cp %s %S/in+/../../../../../../..{}",
    ],
)
def test_a_strangers_run_line_touches_no_file(command, tmp_path):
    lines = f"// RUN: opt %s | FileCheck %s\n// RUN: {command.format(tmp_path / 'ran')}\n"
    run = trace(f"{lines}// CHECK: @f\n{EMPTY}", "--json")
    assert (run.json["test"]["status"], Path("ran").exists()) == ("not-run", False)


@pytest.mark.parametrize(
    ("configured", "checks", "status"),
    [
        ("suite", "CHECK: @f", "green"),
        ("suite", "CHECK: @g", "red"),
        ("suite/a", "CHECK: @f", "not-run"),
        (None, "CHECK: @f", "not-run"),
    ],
)
def test_a_named_test_reads_the_files_of_its_own_suite_and_no_other(configured, checks, status):
    lines = "// RUN: opt %s | FileCheck %p/../b/checks\n// RUN: cat %S/../a/own %S/own\n"
    files = {"suite/a/a.mlir": lines + EMPTY, "suite/a/own": "", "suite/b/checks": checks}
    for name, text in (files | ({f"{configured}/lit.cfg.py": ""} if configured else {})).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    run = passblame("trace", "suite/a/a.mlir", "--tool", "mlir-opt-22", "--json")
    assert run.json["test"]["status"] == status


@pytest.mark.parametrize(
    ("lines", "args"),
    [
        ("RUN: opt %/s -a=%/t -b=%S%{fs-sep}x", ("-a={scratch}/t", "-b=dir/x")),
        ("RUN: opt %s %if npu %{ -a %} %else %{ -b %} %if gpu %{ -c %}", ("-a",)),
        ("DEFINE: %{a} = -x\n// REDEFINE: %{a} = -y=%(line)\n// RUN: opt %s %{a}", ("-y=2",)),
        ("RUN: opt %s -a=%%s %{own}\n// END.\n// RUN: opt %s -b", ("-a=%s", "-o1")),
    ],
)
def test_run_lines_are_read_as_lit_reads_them(lines, args):
    config = Config(lit=LitSettings({"%{own}": "-o1"}, ("npu",)))
    [found] = parse_reproducers("dir/a.mlir", f"// {lines}\n{EMPTY}".encode(), None, config)
    assert found.args == args


def test_a_strangers_run_line_gets_no_path_by_reading_it_from_its_test(tmp_path):
    lines = "// RUN: split-file %s %t\n// RUN: touch %%{readfile:%t/path}\n//--- path\n"
    trace(f"{lines}{tmp_path / 'ran'}")
    assert list(tmp_path.glob("ran*")) == []


def test_definitions_that_would_explode_are_refused():
    lines = [f"// DEFINE: %{{a{n + 1}}} = %{{a{n}}} %{{a{n}}}\n" for n in range(60)]
    run = trace(f"// DEFINE: %{{a0}} = x\n{''.join(lines)}// RUN: opt %s %{{a60}}\n{EMPTY}")
    assert (run.status, "DEFINE lines could expand" in run.err) == (2, True)
