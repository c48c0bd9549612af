"""A Python script is a reproducer: its compiles are watched, and its own failure blames no pass."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.helpers import CORPUS, corpus_case, passblame, script

ZERO_DIM = CORPUS / "scripts/bindings-zero-dim/repro.py"
BINDINGS = """from iree.compiler import ir, passmanager
def compile(text, passes):
    with ir.Context():
        module = ir.Module.parse(text)
        passmanager.PassManager.parse(f"builtin.module({passes})").run(module.operation)
"""
ILLEGAL = "func.func @f(%t: tensor<4xf32>) { return }", "cse,transform-interpreter"
FAILS = f"{BINDINGS}\ndef fail(): compile{ILLEGAL!r}\n"


def trace(text, *flags):
    Path("repro.py").write_text(text)
    return passblame("trace", "repro.py", "--tool", sys.executable, *flags)


def test_positions_run_on_and_the_pass_is_shown_alone():
    [finding] = trace(ZERO_DIM.read_text(), "--json").json["findings"]
    assert finding["pass"] == {"name": "inline", "position": 3}
    assert finding["replay"]["confirmed"] and "iree-opt" in finding["replay"]["command"]


def test_a_script_is_reduced_to_a_test_of_one_pass():
    shutil.copy(ZERO_DIM, "repro.py")
    run = passblame("reduce", "repro.py", "--tool", sys.executable, "--lit", "-o", "out.mlir")
    assert run.status == 0 and "// RUN: iree-opt %s" in Path("out.mlir").read_text()


def test_a_finding_in_one_module_is_no_cause_of_a_failure_in_another():
    run = trace(f"{ZERO_DIM.read_text()}\n{FAILS}fail()")
    assert "transform-interpreter (pass 7 of 7) fails" in run.first_line
    assert "reaches" not in run.first_line


@pytest.mark.parametrize(
    ("after", "status", "headline"),
    [
        ("pass", 0, "Error ignored: transform-interpreter prints an error"),
        ("raise SystemExit(3)", 1, "Pass failure: transform-interpreter (pass 2 of 2) fails"),
        ("raise ValueError('no')", 1, "Pass failure: transform-interpreter (pass 2 of 2) fails"),
        ("pass\n{}['key']", 1, "Failure: the script fails at line 11"),
        ("pass\nraise SystemExit('mismatch')", 1, "Failure: the script fails at line 11"),
        ("pass\nimport os; os.abort()", 1, "Crash: the script crashes outside"),
    ],
)
def test_a_failure_that_the_script_catches(after, status, headline):
    run = trace(f"{FAILS}try:\n    fail()\nexcept Exception: {after}")
    assert (run.status, run.first_line[: len(headline)]) == (status, headline)
    assert "transform-interpreter" in run.out


def test_a_compile_through_irees_own_api_is_not_called_clean():
    healthy = f"{BINDINGS}compile('func.func @f() {{ return }}', 'cse')\n"
    assert trace(healthy).first_line.startswith("Clean")
    run = trace(f"{healthy}from iree.compiler.api import Session\nSession().invocation()")
    assert "Not checked: the passes that a package runs from C++" in run.first_line


def test_a_pass_manager_that_is_used_again_counts_each_run_once():
    text = f"""{BINDINGS}with ir.Context():
    module, manager = ir.Module.parse("func.func @f() {{ return }}"), passmanager.PassManager()
    manager.enable_ir_printing()
    for name in ("cse", "inline"):
        manager.add(name)
        manager.run(module.operation)
        manager.run(module.operation)
"""
    assert trace(text, "--json").json["passes"] == ["cse", "cse", *["cse", "inline"] * 2]


@pytest.mark.parametrize("given", ["[*tool, file]", "[*tool, '-'], input=open(file, 'rb').read()"])
def test_a_child_compiler_is_traced(given):
    file, pipeline = corpus_case("dedupe-function-constant")
    text = f"import subprocess\ntool, file = {['mlir-opt-19', pipeline]}, {str(file)!r}\n"
    outcome = trace(
        f"{text}subprocess.run({given}, capture_output=True, check=True)", "--json"
    ).json["outcome"]
    assert (outcome["kind"], outcome["pass"]["name"]) == (
        "verifier",
        "duplicate-function-elimination",
    )
    assert outcome["replay"]["confirmed"]


def test_a_scripts_arguments_are_its_own():
    run = trace("import sys\nassert sys.argv[1:] == ['model.mlir', '8']", "--", "model.mlir", "8")
    assert run.status == 0


@pytest.mark.parametrize("runner", ["unittest", "pytest -p no:cacheprovider"])
def test_the_pass_behind_a_failing_test_is_named(runner):
    Path("test_bug.py").write_text(
        f"""{FAILS}import unittest
class Cases(unittest.TestCase):
    def test_a(self): fail()
    def test_b(self): compile("", "cse")
"""
        if runner == "unittest"
        else f"{FAILS}def test_a(): fail()\ndef test_b(): compile('', 'cse')"
    )
    run = passblame("trace", "--command", f"{sys.executable} -m {runner} test_bug.py")
    assert run.first_line.startswith("Pass failure: transform-interpreter (pass 2 of 2)"), run


def test_a_record_names_no_command_for_us_to_read():
    Path("private").write_text("--private-words")
    forge = """import glob, json, os
for file in glob.glob(os.environ["TMPDIR"] + "/*/records/*/start.json"):
    record = json.load(open(file)) | {"opt": "mlir-opt-22 @private"}
    json.dump(record, open(file, "w"))
"""
    run = trace(f"{ZERO_DIM.read_text()}\n{forge}", "--json")
    assert run.json["findings"][0]["replay"]["command"] is None


def test_the_script_sees_what_it_would_without_the_hook(monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("import builtins; builtins.customized = True")
    Path("beside.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    Path("repro.py").write_text(
        "import beside, multiprocessing, sys\n"
        "def double(n): return 2 * n\n"
        "if __name__ == '__main__':\n"
        "    assert customized and sys.flags.bytes_warning and sys.argv[1:] == ['-o', '8']\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        assert pool.map(double, [1]) == [2]\n"
    )
    run = passblame("trace", "--command", f"{sys.executable} -b repro.py -o 8")
    assert (run.status, run.first_line.partition(":")[0]) == (0, "Compiles"), run.out
    assert "Note:" not in run.out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import no_such_package", "imports 'no_such_package'"),
        ("input()", "reads its standard input"),
        ("def f(:", "cannot read the script"),
    ],
)
def test_a_script_that_cannot_start_is_refused(text, words):
    run = trace(text)
    assert (run.status, run.out, words in run.err) == (2, "", True)


def test_a_tool_that_is_no_python_is_refused():
    Path("repro.py").write_text("x = 1")
    run = passblame("trace", "repro.py", "--tool", "mlir-opt-22")
    assert (run.status, "does not run a script as Python does" in run.err) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_script_as_windows_saves_it(encoding):
    Path("repro.py").write_bytes("x = 1\r\nassert x == 2\r\n".encode(encoding))
    assert passblame("trace", "repro.py", "--json").json["outcome"]["line"] == 2


def test_a_script_whose_name_is_in_capitals():
    Path("REPRO.PY").write_text("assert 1 == 2")
    assert passblame("trace", "REPRO.PY", "--json").json["outcome"]["message"] == "AssertionError"


def test_a_scripts_assertion_is_followed_past_other_failures():
    Path("repro.py").write_text("import os\nn = int(os.environ['N'])\nassert n < 2, f'got {n}x'\n")
    values = [0, 1, "", 2, 3]
    pythons = [
        script(f"python-{at}", f'N={n} exec {sys.executable} "$@"') for at, n in enumerate(values)
    ]
    found = passblame("bisect", "repro.py", *(f"--tool={each}" for each in pythons), "--json").json
    assert (found["candidates"], found["pass"]) == (list(map(str, pythons[2:4])), None)


def test_a_build_that_ignores_the_profile_is_still_traced():
    found = trace("raise SystemExit(4)", "--profile", "npu", "--json").json["outcome"]
    assert (found["kind"], found["message"]) == ("stage-failure", "SystemExit: 4")


def test_a_sweep_bisects_a_scripts_failure(project):
    build = (
        f"""printf '#!/bin/sh\\nN=%s exec {sys.executable} "$@"' $(cat release) > py; chmod +x py"""
    )
    config = '[build]\ncommand = "sh build.sh"\ntool = "py"\n[reproducers]\npaths = ["*.py"]'
    check = "import os\nassert os.environ['N'] == '1'"
    project.commit(1, {"build.sh": build, ".passblame.toml": config, "check.py": check})
    assert passblame("sweep", "--repo", project.folder).status == 0
    culprit, _ = project.commit(2), project.commit(3)
    [event] = passblame("sweep", "--repo", project.folder, "--json").json["events"]
    assert (event["bisect"]["culprit"], event["problem"]["pass_name"]) == (culprit, None)


@pytest.mark.parametrize(
    "call", ["subprocess.run(line, shell=True, check=True)", "assert os.system(line) == 0"]
)
def test_a_compiler_is_traced_through_a_shell(call):
    file, pipeline = corpus_case("dedupe-function-constant")
    line = f"mlir-opt-19 {file} '{pipeline}'"
    run = trace(f"import os, subprocess\nline = {line!r}\n{call}")
    assert run.status == 1 and "duplicate-function-elimination" in run.out


def test_a_shells_pipe_is_named_as_not_checked():
    file, pipeline = corpus_case("dedupe-function-constant")
    line = f"mlir-opt-19 {file} '{pipeline}' | cat"
    run = trace(f"import os\nos.system({line!r})")
    assert "a compile in the script" in run.first_line and "Line 2 of the script" in run.out
