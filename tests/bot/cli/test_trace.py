"""`passblame trace`, as a user runs it."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.helpers import (
    corpus_case,
    corpus_test,
    is_alive,
    passblame,
    script,
    start_passblame,
    wait_until,
)

ZERO, ZERO_PIPELINE = corpus_case("zero-canonicalize-divui")
CANONICALIZE = {"name": "canonicalize", "position": 3}


def trace(file, *args, tool="mlir-opt-22", flags=()):
    return passblame("trace", file, "--tool", tool, "--json", *flags, "--", *args)


def test_the_report_leads_with_the_answer_and_its_command_works():
    run = passblame("trace", ZERO, "--tool", "mlir-opt-22", "--", ZERO_PIPELINE)

    assert run.status == 1
    assert run.first_line.startswith("Found: canonicalize (pass 3 of 6) creates tensor<0x")
    replay = trace(ZERO, ZERO_PIPELINE).json["findings"][0]["replay"]
    assert "tensor<0x" not in Path(replay["file"]).read_text()
    assert b"tensor<0x" in subprocess.check_output(replay["command"], shell=True)


@pytest.mark.parametrize("tool", ["mlir-opt-15", "mlir-opt-16", "mlir-opt-19"])
def test_older_compilers_give_the_same_answer(tool):
    found = trace(*corpus_case("zero-dump-order-differs"), tool=tool).json
    assert found["findings"][0]["pass"] == CANONICALIZE


@pytest.mark.parametrize("dumps", ["files", "stream"])
@pytest.mark.parametrize(
    ("args", "position"),
    [
        (["-cse", "--symbol-dce", "-canonicalize"], 3),
        (["--pass-pipeline", "builtin.module(any(cse,cse),func.func(canonicalize))"], 3),
        (["--pass-pipeline=builtin.module(func.func(cse),func.func(cse,canonicalize))"], 3),
        (["--pass-pipeline=builtin.module(gpu.module(canonicalize),func.func(canonicalize))"], 2),
        (["--cse", "--tosa-to-linalg-pipeline"], 3),
    ],
)
def test_positions_follow_the_expanded_pipeline(args, position, dumps):
    found = trace(ZERO, *args, flags=["--dumps", dumps]).json
    assert found["findings"][0]["pass"] == {"name": "canonicalize", "position": position}
    assert found["findings"][0]["replay"]["confirmed"]


@pytest.mark.parametrize("dumps", ["files", "stream"])
def test_a_pass_that_runs_a_pipeline_of_its_own_takes_the_blame(dumps):
    pipeline = (
        "builtin.module(func.func(cse,composite-fixed-point-pass{pipeline=canonicalize},cse))"
    )
    found = trace(ZERO, f"--pass-pipeline={pipeline}", flags=["--dumps", dumps]).json
    assert found["findings"][0]["pass"] == {"name": "composite-fixed-point-pass", "position": 2}


@pytest.mark.parametrize("dumps", ["files", "stream"])
def test_first_stops_at_the_earliest_pass_not_the_earliest_dump(dumps):
    found = trace(*corpus_case("zero-dump-order-differs"), flags=["--first", "--dumps", dumps]).json
    assert found["outcome"]["kind"] == "stopped"
    assert [(each["pass"], each["at_end"]) for each in found["findings"]] == [(CANONICALIZE, None)]


def test_a_function_name_too_long_for_a_folder_loses_no_dump(tmp_path):
    file = tmp_path / "long.mlir"
    file.write_text(ZERO.read_text().replace("@fc", "@" + "f" * 300))
    found = trace(file, ZERO_PIPELINE, flags=["--dumps", "files"]).json
    assert found["findings"][0]["pass"] == CANONICALIZE


def test_a_wrapper_that_swallows_dumps_is_no_clean_result():
    wrapper = script(
        "quiet",
        'case "$*" in *help*) exec mlir-opt-22 "$@";; esac\nexec mlir-opt-22 "$@" 2>/dev/null',
    )
    run = trace(ZERO, ZERO_PIPELINE, tool=wrapper)
    assert (run.status, run.out) == (2, "")
    assert "incomplete" in run.err


@pytest.mark.parametrize(
    ("fails_if", "kind", "note"),
    [
        ("*help*|*disable-threading*) ;; *) kill -SEGV $$", "crash", "only-with-threads"),
        ('*print-ir-after*) mlir-opt-22 "$@"; kill -SEGV $$', "ok", "only-when-observed"),
    ],
)
def test_it_says_when_observing_changes_the_result(fails_if, kind, note):
    wrapper = script("moody", f'case "$*" in {fails_if};; esac\nexec mlir-opt-22 "$@"')
    found = trace(ZERO, "--cse", tool=wrapper).json
    assert (found["outcome"]["kind"], found["outcome"]["pass"]) == (kind, None)
    assert note in [each["code"] for each in found["notes"]]


def test_it_says_when_there_are_no_locations_to_check():
    file, pipeline = corpus_case("dedupe-function-constant")
    run = passblame("trace", file, "--tool", "mlir-opt-22", "--", pipeline)
    assert run.status == 0
    assert "no locations to check" in run.out


def test_a_failure_names_its_function():
    outcome = trace(*corpus_case("two-functions-two-passes")).json["outcome"]
    assert outcome["function"] == "clip"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_run_line_is_read_from_files_as_people_save_them(tmp_path, encoding):
    file = tmp_path / "un modèle.mlir"
    file.write_text(corpus_test("zero-canonicalize-divui"), encoding, newline="\r\n")
    found = passblame("trace", file, "--tool", "mlir-opt-22", "--json").json
    assert found["findings"][0]["pass"] == CANONICALIZE


@pytest.mark.parametrize("form", ["--emit-bytecode", "--mlir-print-op-generic"])
def test_bytecode_and_generic_form_give_the_same_answer(form):
    data = subprocess.check_output(["mlir-opt-22", ZERO, "--mlir-print-debuginfo", form])
    args = ["trace", "-", "--tool", "mlir-opt-22", "--json", "--", ZERO_PIPELINE]
    assert passblame(*args, stdin=data).json["findings"][0]["pass"] == CANONICALIZE


def test_passes_given_as_flags_run_on_a_compiler_that_tells_no_pipeline():
    file, _ = corpus_case("zero-dump-order-differs")
    found = trace(file, "-cse", "-symbol-dce", "-canonicalize", tool="mlir-opt-15").json
    assert (found["numbering"], found["findings"][0]["pass"]) == ("as-run", CANONICALIZE)


@pytest.mark.parametrize(
    "run_line",
    [
        "// RUN: not --crash my-opt %s --cse \\\n// RUN:   --canonicalize 2>&1 | FileCheck %s",
        "// RUN: rm -f %t\n// RUN: env A=1 my-opt -cse -canonicalize -o %t < %s && touch made",
        "// RUN: cat %s | my-opt -pass-pipeline='builtin.module(cse,canonicalize)' > %t",
    ],
)
def test_run_lines_are_parsed_not_run(run_line):
    text = f"{run_line}\n{ZERO.read_text()}".encode()
    found = passblame("trace", "-", "--tool", "mlir-opt-22", "--json", stdin=text).json
    assert found["passes"] == ["cse", "canonicalize"]
    assert not Path("made").exists()


@pytest.mark.parametrize("tool", ["mlir-opt-16", "mlir-opt-19"])
def test_a_crash_reproducer_brings_its_own_pipeline(tool):
    file, pipeline = corpus_case("alloca-scope-multi-block")
    subprocess.run([tool, file, pipeline, "--mlir-pass-pipeline-crash-reproducer=crash.mlir"])
    outcome = passblame("trace", "crash.mlir", "--tool", tool, "--json").json["outcome"]
    assert outcome["pass"] == {"name": "convert-scf-to-cf", "position": 4}


def test_each_part_of_a_split_test_has_its_result(tmp_path):
    file = tmp_path / "split.mlir"
    file.write_text(f"func.func private @f()\n// -----\n{ZERO.read_text()}")
    found = trace(file, "--split-input-file", ZERO_PIPELINE).json
    assert [len(part["findings"]) for part in found["parts"]] == [0, 1]
    assert found["reproducer"] == f"{file}:3"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["missing.mlir", "--tool", "mlir-opt-22", "--", "--cse"], "missing.mlir"),
        ([ZERO, "--tool", "no-such-opt", "--", "--cse"], "no-such-opt"),
        ([ZERO, "--tool", "", "--", "--cse"], "was not found"),
        ([ZERO, "--tool", "cat", "--", "--cse"], "not an MLIR compiler"),
        ([ZERO, "--tool", "mlir-opt-22"], "RUN"),
        ([ZERO, "--tool", "mlir-opt-22", "--", "--csee"], "--csee"),
        ([ZERO, "--tool", "mlir-opt-22", "--", "-p", "builtin.module(csee)"], "csee"),
        ([ZERO, "--tool", "mlir-opt-22", "--", "-p", "builtin.module(cse{x=1})"], "option x"),
        ([ZERO, "--tool", "mlir-opt-22", "--", "-p", "func.func(cse)"], "func.func"),
        ([ZERO, "--tool", "mlir-opt-22", "--", "-p", "builtin.module(cse"], "never closed"),
        ([ZERO, "--tool", "mlir-opt-22", "--check", "zerodim", "--", "--cse"], "'zero-dim'?"),
    ],
)
def test_bad_input_is_named(args, cause):
    run = passblame("trace", *args)
    assert (run.status, run.out) == (2, "")
    assert cause in run.err


@pytest.fixture
def hanging(tmp_path, monkeypatch):
    """A compiler that hangs and has a child in another session, and a scratch folder to watch."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    tool = script(
        "parent",
        f'case "$*" in *canon*) (setsid sleep 600 & echo $! $$ >> {tmp_path}/pids);; esac\n'
        'exec mlir-opt-22 "$@"',
    )
    file, _ = corpus_case("dead-loop-self-add-hang")
    yield lambda *flags: [
        "trace",
        file,
        "--tool",
        tool,
        *flags,
        "--",
        "--symbol-dce",
        "--convert-scf-to-cf",
        "--canonicalize",
    ]
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process_and_no_scratch(hanging, number):
    process = start_passblame(*hanging())
    pids = wait_until(lambda: Path("pids").exists() and Path("pids").read_text().split())
    process.send_signal(number)

    assert process.communicate()[1] == b"passblame: interrupted.\n"
    assert wait_until(lambda: not any(map(is_alive, pids)), 10)


def test_a_hung_compiler_is_ended_with_its_children(hanging):
    run = passblame(*hanging("--timeout", "1.5"))

    assert run.first_line.startswith("Hang: canonicalize (pass 3 of 3) hangs")
    assert wait_until(lambda: not any(map(is_alive, Path("pids").read_text().split())), 10)


def test_a_pass_that_runs_itself_keeps_the_blame():
    name = "composite-fixed-point-pass"
    inner = f'{name}{{pipeline="{name}{{pipeline=cse}},canonicalize"}}'
    found = trace(ZERO, "-p", f"builtin.module({inner},cse)", flags=["--dumps", "files"]).json
    assert found["findings"][0]["pass"]["position"] == 1


def test_every_run_line_is_traced_with_its_piped_stages():
    runs = "// RUN: opt %s --cse | opt --sccp\n// RUN: opt %s --canonicalize\n"
    text = (runs + ZERO.read_text()).encode()
    first, second = passblame("trace", "-", "--tool", "mlir-opt-22", "--json", stdin=text).json[
        "parts"
    ]
    assert first["passes"] == ["cse", "sccp"]
    assert second["findings"][0]["pass"]["name"] == "canonicalize"


def test_it_says_when_another_op_takes_over_a_finding(tmp_path):
    file = tmp_path / "two.mlir"
    file.write_text(
        ZERO.read_text().replace("  %c1 =", "  %d = tensor.empty() : tensor<0xf32>\n  %c1 =")
    )
    named = ["--tool", "mlir-opt-22", "--check=zero-dim", "--json"]
    [finding] = passblame("trace", file, *named, "--", "--canonicalize").json["findings"]
    assert (finding["origin"], finding["successor"]["pass"]["name"]) == ("input", "canonicalize")


def test_a_terminal_report_has_no_backticks_and_a_short_command_that_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PASSBLAME_HOME", str(tmp_path / "pb"))
    file, pipeline = corpus_case("zero-canonicalize-divui")

    report = passblame("trace", file, "--tool", "mlir-opt-22", "--", pipeline).out

    [command] = (line for line in report.splitlines() if line.startswith("    mlir-opt-22 "))
    assert "`" not in report
    assert re.fullmatch(r"~/pb/cache/\w{6}/before-3-canonicalize.mlir", command.split()[-1])
    assert "tensor<0x" in subprocess.check_output(command, shell=True, text=True)
