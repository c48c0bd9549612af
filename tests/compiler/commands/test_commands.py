"""A whole command, as it is pasted or stands in a RUN line: every stage is run and followed."""

import subprocess
from pathlib import Path

import pytest

from compiler.backends.upstream import UPSTREAM
from compiler.commands.pasted import read_command
from compiler.commands.reading import parse_reproducers
from compiler.config import Config
from compiler.support.errors import PassblameError
from tests.helpers import BIN, CORPUS, passblame, script

TYPED = CORPUS / "typed"
PIPED_CRASH = TYPED / "crash-in-second-opt/input.mlir"
HEALTHY = "func.func @f(%x: i32) -> i32 {\n  return %x : i32\n}\n"


def stages(text, variables=None):
    [invocation] = read_command(text, variables or {}, None).invocations
    return [str(stage) for stage in invocation]


@pytest.mark.parametrize(
    "text",
    [
        "opt a.mlir -cse | translate -x",
        "$ opt a.mlir \\\r\n    -cse | translate -x\r\nSegmentation fault (core dumped)",
        "(venv) me@box:~/src$ opt -cse < a.mlir 2>&1 | translate -x > /dev/null",
        "```sh\ncat a.mlir | opt - -cse | tee kept.mlir | translate -x | head\n```",
        "opt a.mlir\n  -cse\n  | translate -x",
        "F=a.mlir; time opt $F \u201c-cse\u201d > b.mlir && translate -x b.mlir # fails",
        "0.\tProgram arguments: opt a.mlir -cse | translate -x",
        "opt a.mlir\n  # -canonicalize\n\n  -cse | translate -x",
        "opt a.mlir \\\n  # -canonicalize \\\n  -cse | translate -x",
        "reproduce with: `opt a.mlir -cse | translate -x`",
        "\u279c  src git:(main) \u2717 gdb -q --args opt a.mlir -cse | translate -x",
        "ninja && opt a.mlir -cse > b.mlir; cp b.mlir c.mlir; translate -x c.mlir",
        "bazel run //tools:opt -- a.mlir -cse | translate -x",
        "P='a.mlir -cse'; opt $P | translate -x",
        "$> opt a.mlir -cse | translate -x\nerror: opt has failed",
        ">opt a.mlir -cse | translate -x",
        "build \u27a4 opt a.mlir -cse > b.mlir\nsome output\nbuild \u27a4 translate -x b.mlir",
        "test \u03bb time opt a.mlir -cse | translate -x",
        "[12:03:04] (main) ~/llvm \u00bb opt a.mlir -cse | translate -x",
        "# opt a.mlir -cse > b.mlir\n# translate -x b.mlir",
        "# opt crashes on this\nopt a.mlir -cse | translate -x",
        "C:\\llvm\\build>opt a.mlir -cse | translate -x",
        "> $ opt a.mlir -cse | translate -x",
    ],
)
def test_a_command_reads_alike_however_it_is_pasted(text):
    assert stages(text) == ["opt -cse", "translate -x"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("opt a.mlir $(touch pwned)", "runs another inside itself"),
        ("opt a.mlir $FLAGS", r"\$FLAGS, which is not set"),
        ("opt a.mlir '-cse", "no closing quotation mark"),
        ("opt -cse <<EOF\nmodule {}\nEOF", "here-document"),
        ("cat a.mlir", "names no compiler"),
        ("2>log -cse a.mlir", "no program before '-cse'"),
    ],
)
def test_what_needs_a_shell_is_refused_by_name(text, cause):
    with pytest.raises(PassblameError, match=cause):
        stages(text)


def test_options_that_a_stack_dump_has_split_are_joined_again():
    line = "0.\tProgram arguments: opt a.mlir -p=m(cse, x{a=1 b=2}) -y=c=3 d=4"
    assert stages(line) == ["opt '-p=m(cse, x{a=1 b=2})' '-y=c=3 d=4'"]


def test_a_command_that_was_not_run_whole_is_not_clean():
    Path("a.mlir").write_text(HEALTHY)
    run = passblame("trace", "--command", "mlir-opt-22 a.mlir -cse; mlir-opt-22 b.mlir -cse")
    assert (run.status, run.first_line.partition(":")[0]) == (2, "Inconclusive")

    run = passblame("trace", "--command", "mlir-opt-22 a.mlir -cse | mlir-otp -cse")
    assert (run.status, "'mlir-otp' was not found" in run.err) == (2, True)


def test_a_crash_that_only_the_commands_own_dump_flags_cause_is_reported():
    Path("a.mlir").write_text(HEALTHY)
    flags = ["-mlir-print-ir-module-scope", "-mlir-print-ir-before=cse"]
    found = passblame("trace", "a.mlir", "--tool", "mlir-opt-16", "--json", "--", *flags).json

    assert (found["outcome"]["kind"], found["outcome"]["pass"]) == ("crash", None)


def test_an_old_release_that_cannot_parse_the_input_is_passed_over():
    Path("a.mlir").write_text(PIPED_CRASH.read_text().split("\n", 3)[3])
    old = script(
        "old",
        'case "$*" in *.mlir*) set -- -cse ' + f'{Path.cwd()}/b;; esac; exec mlir-opt-16 "$@"',
    )
    Path("b").write_text("no MLIR")
    tools = ["--tool", old, "--tool", "mlir-opt-19", "--tool", "mlir-opt-22"]
    found = passblame("bisect", "a.mlir", *tools, "--json", "--", "-generate-runtime-verification")

    assert (found.json["direction"], found.json["culprit"]) == ("cause", "mlir-opt-22")


def test_a_run_line_keeps_its_variables_and_its_files_between_commands():
    text = (
        f"// RUN: env A=1 opt %s -x='dir=%t.d' -o %t\n// RUN: opt %t -y | FileCheck %s\n{HEALTHY}"
    )
    [found] = parse_reproducers("a.mlir", text.encode(), None, Config())

    assert (found.env, found.args[0]) == ({"A": "1"}, "-x=dir={scratch}/t.d")
    assert [stage.args for stage in found.stages] == [("-y",)]


def test_a_run_line_starts_no_other_program_and_loads_no_code():
    script("elsewhere", "touch ran")
    tool = script("opt", 'echo "$A$LD_PRELOAD" >> ' + f'{Path.cwd()}/seen; exec mlir-opt-22 "$@"')
    line = "// RUN: env A=set LD_PRELOAD=x.so opt %s -cse | sh -c 'touch ran'\n"
    Path("a.mlir").write_text(line + HEALTHY)
    found = passblame("trace", "a.mlir", "--tool", tool, "--json").json

    assert {note["code"] for note in found["notes"]} >= {"later-stage", "variables-ignored"}
    assert "set" in Path("seen").read_text().split()
    assert not Path("ran").exists()


def test_a_later_stages_failure_is_compared_and_bisected():
    tools = ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"]
    [result] = passblame("compare", PIPED_CRASH, *tools, "--json").json["results"]
    assert (result["verdict"], result["head"]["outcome"]["stage"]["position"]) == ("regressed", 2)

    line = ["--tool", "mlir-opt-19", "--tool", "mlir-opt-22"]
    assert passblame("bisect", PIPED_CRASH, *line, "--json").json["culprit"] == "mlir-opt-22"


@pytest.mark.parametrize(
    ("case", "tool", "run_line"),
    [
        ("pipe-into-translate", "16", "mlir-translate %s --mlir-to-llvmir"),
        ("crash-in-second-opt", "22", "=builtin.module(generate-runtime-verification)'"),
        ("printed-form-unparsable-pipe", "22", "=builtin.module(cse)' | mlir-opt-22"),
        ("reproducer-verify-each-false", "16", "=builtin.module(linalg-fold-unit-extent-dims)'"),
    ],
)
def test_a_command_is_reduced_to_the_part_that_fails(case, tool, run_line):
    flags = ["--tool", f"mlir-opt-{tool}", "--lit", "-o", "t.mlir", "--budget", "2", "--json"]
    report = passblame("reduce", TYPED / case / "input.mlir", *flags).json

    assert report["test"]["is_red_on_bad"]
    assert Path("t.mlir").read_text().partition("\n")[0].endswith(run_line)


def test_a_drivers_pasted_command_becomes_a_test_of_one_pass():
    file = CORPUS / "compilers/iree-nested-pass-alone/input.mlir"
    flags = "--iree-hal-target-device=local --iree-hal-local-target-device-backends=vmvx"
    command = f"$ {BIN}/iree-compile {file} \\\n  {flags} -o model.vmfb"
    wanted = ["--check", "none", "--lit", "-o", "t.mlir", "--budget", "1", "--json"]
    report = passblame("reduce", "--command", command, *wanted).json

    assert (report["passes_after"], report["test"]["is_red_on_bad"]) == (1, True)
    assert Path("t.mlir").read_text().startswith("// RUN: iree-opt %s ")
    assert not Path("model.vmfb").exists()


def test_a_drivers_input_is_reduced_whole_where_no_pass_shows_it_alone():
    """The driver has a built-in pipeline, and an opt tool beside it that lacks the bug."""
    Path("bin").mkdir()
    Path("bin/my-opt").symlink_to("/usr/lib/llvm-19/bin/mlir-opt")
    driver = script(
        "bin/my-compile",
        """case "$*" in *--help*) mlir-opt-22 --help-hidden | grep -e '^  --mlir-'; exit;; esac
        exec mlir-opt-22 -cse -generate-runtime-verification "$@" """,
    )
    ir = PIPED_CRASH.read_text().split("\n", 3)[3]
    Path("a.mlir").write_text(ir + HEALTHY)
    report = passblame("reduce", "a.mlir", "--tool", driver, "--lit", "-o", "t.mlir", "--json").json

    assert report["test"]["is_red_on_bad"]
    assert Path("t.mlir").read_text().startswith("// RUN: my-compile %s\n")
    assert "@f(" not in report["ir"]


def test_a_test_is_verified_whatever_the_two_tools_are_called():
    bad, good = (script(name, f'exec mlir-opt-{n} "$@"') for name, n in (("new", 22), ("old", 19)))
    tools = ["--tool", bad, "--good-tool", good, "--budget", "1"]
    test = passblame("reduce", PIPED_CRASH, *tools, "--lit", "-o", "t.mlir", "--json").json["test"]

    assert (test["is_red_on_bad"], test["is_green_on_good"]) == (True, True)


def test_a_pass_that_needs_nesting_gets_its_pipeline_suggested():
    Path("a.mlir").write_text(HEALTHY)
    run = passblame("trace", "a.mlir", "--tool", "mlir-opt-22", "--", "-cse", "-tosa-to-linalg")

    assert run.status == 2
    assert "'--pass-pipeline=builtin.module(cse,func.func(tosa-to-linalg))'" in run.err


def test_an_option_with_another_value_than_its_default_is_never_dropped():
    text = (TYPED / "reproducer-option-drift/input.mlir").read_text()
    Path("a.mlir").write_text(text.replace("verbose-level=1", "verbose-level=0"))
    tools = ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"]
    [result] = passblame("compare", "a.mlir", *tools, "--json").json["results"]

    assert (result["verdict"], result["base"]) == ("inconclusive", None)
    assert "verbose-level" in result["doubt"]["detail"]


@pytest.mark.parametrize("tool", ["mlir-opt-22", BIN / "iree-opt"])
def test_the_known_defaults_are_the_compilers_own(tool):
    command = [tool, "-canonicalize", "--dump-pass-pipeline"]
    said = subprocess.run(command, input="", text=True, capture_output=True, check=True).stderr
    known = [each.partition("{")[2].rstrip("}") for each in UPSTREAM]
    has = [each for each in known if f"{each.partition('=')[0]}=" in said]

    assert len(has) >= 5
    assert [each for each in has if each not in said] == []


def test_pipelines_that_differ_are_told_near_the_top():
    Path("a.mlir").write_text(HEALTHY)
    base = "mlir-opt-22 -symbol-dce -canonicalize=top-down=true"
    head = "mlir-opt-22 -canonicalize=top-down=false -sccp"
    flags = ["a.mlir", "--base-tool", base, "--head-tool", head]
    report = passblame("compare", *flags, "--json", "--", "-cse").json

    assert report["pipeline_changes"] == [
        {"change": "removed", "pass": {"name": "symbol-dce", "position": 1}, "detail": ""},
        {
            "change": "options",
            "pass": {"name": "canonicalize", "position": 1},
            "detail": "top-down: true \u2192 false",
        },
        {"change": "added", "pass": {"name": "sccp", "position": 2}, "detail": ""},
    ]
    assert "symbol-dce (1) is removed" in passblame("compare", *flags, "--", "-cse").out[:400]


@pytest.mark.parametrize("lead", ["[me@box build] ", "1. ", "I ran this as "])
def test_the_users_own_command_begins_at_its_first_program(lead):
    [[stage]] = read_command(f"{lead}my-opt a.mlir -cse", {}, None, is_users=True).invocations
    assert str(stage) == "my-opt -cse"


def test_a_wrapper_on_path_is_no_prompt():
    command = read_command("$> prlimit mlir-opt a.mlir -cse", {}, None, is_users=True)
    assert command.invocations[0][0].program == "prlimit"


@pytest.mark.parametrize(
    "args",
    [
        ["a.mlir", "--tool", "mlir-opt-22", "--", "\u2013cse"],
        ["a.mlir", "--tool", "mlir-opt-22", "--", "--symbol\u2011dce"],
        ["a.mlir", "\u2014tool", "mlir-opt-22"],
        ["--command", "mlir-opt-22 a.mlir | mlir-opt-22 \u2212cse"],
    ],
)
def test_a_long_dash_is_named(args):
    Path("a.mlir").write_text(HEALTHY)
    run = passblame("trace", *args)
    assert (run.status, "has a long dash" in run.err) == (2, True)


@pytest.mark.parametrize("content", [b"", b" \r\n", b"\xef\xbb\xbf\n"])
def test_an_empty_input_is_not_clean(content):
    Path("a.mlir").write_bytes(content)
    for file in ("a.mlir", "-"):
        run = passblame("trace", file, "--tool", "mlir-opt-22", "--", "-cse", stdin=content)
        assert (run.status, "is empty" in run.err) == (2, True)
