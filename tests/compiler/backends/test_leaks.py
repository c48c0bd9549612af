"""A command's variables stay out of reports, and its flags and ours overwrite no file."""

import subprocess
from pathlib import Path

import pytest

from tests.helpers import PASSBLAME, passblame, script

EMPTY = "func.func @f() { return }\n"
CRASHES_19 = "func.func private @log_sample(i32, i32)\n"
COMPILE = "mlir-opt-19 a.mlir -cse -remove-dead-values"
TOKEN = "hf_made_up_123"


@pytest.mark.parametrize(
    "command",
    [
        f"HF_TOKEN=$HF_TOKEN {COMPILE}",
        f"HF_TOKEN={TOKEN} {COMPILE}",
        f"export HUB=$UNASSUMING; {COMPILE}",
        f"env URL=https://me:${{UNASSUMING}}@hub {COMPILE}",
        f"{COMPILE} --mlir-debug-counter=$HF_TOKEN-skip=1",
        f"{COMPILE} --mlir-debug-counter={TOKEN}-skip=1",
    ],
)
def test_a_variables_value_is_in_no_test_report_or_page(monkeypatch, command):
    Path("a.mlir").write_text(CRASHES_19)
    monkeypatch.setenv("UNASSUMING" if "UNASSUMING" in command else "HF_TOKEN", TOKEN)
    flags = ["--lit", "-o", "test.mlir", "--html", "page.html", "--command", command]
    runs = [passblame("reduce", "--json", *flags), passblame("trace", "-v", "--command", command)]
    assert [run.status for run in runs] == [0, 1]
    texts = [*(run.out for run in runs), *map(Path.read_text, map(Path, flags[2:5:2]))]
    assert [TOKEN in text for text in texts] == [False] * 4


def test_the_compiler_gets_the_value_and_so_does_the_command_in_the_report(monkeypatch):
    Path("a.mlir").write_text(CRASHES_19)
    monkeypatch.setenv("CHOICE", "mlir-opt-19")
    tool = script("my-opt", 'exec "${ENGINE:-mlir-opt-19}" "$@"')
    command = f"ENGINE=$CHOICE {tool} a.mlir -remove-dead-values"
    replay = passblame("trace", "--json", "--command", command).json["outcome"]["replay"]
    assert replay["command"].startswith('ENGINE="${CHOICE}" ')
    assert (
        b"Stack dump" in subprocess.run(["sh", "-c", replay["command"]], capture_output=True).stderr
    )


def test_a_run_line_gets_no_variable_by_naming_it(monkeypatch):
    monkeypatch.setenv("UNASSUMING", TOKEN)
    Path("a.mlir").write_text(f"// RUN: opt %s --cse --x${{UNASSUMING}}\n{EMPTY}")
    run = passblame("trace", "a.mlir", "--tool", "mlir-opt-22")
    assert ("--x${UNASSUMING}" in run.err, TOKEN in run.err) == (True, False)


def files():
    found = (each for each in Path().rglob("*") if each.is_file() and each.parts[0] != "home")
    return {str(each): each.read_text() for each in found}


@pytest.mark.parametrize(
    "flags",
    [
        "--profile-actions-to=mine.json",
        "--profile-actions-to mine.json",
        "--profile-actions-to=new.json",
        "--profile-actions-to=logs/mine",
        "--profile-actions-to='my notes.txt'",
        "--profile-actions-to=HERE/mine.json",
        "--profile-actions-to=logs/../mine.json",
        "--remarks-output-file=mine.json --remark-format=yaml",
        "--snapshot-op-locations=filename=a.mlir",
        "'--pass-pipeline=builtin.module(snapshot-op-locations{filename=HERE/logs/mine})'",
    ],
)
def test_a_commands_flags_leave_the_users_files_alone(flags):
    Path("logs").mkdir()
    for name in ("mine.json", "logs/mine", "my notes.txt"):
        Path(name).write_text("mine")
    Path("a.mlir").write_text(EMPTY)
    before = files()
    flags = flags.replace("HERE", str(Path.cwd())) + " --cse" * ("pipeline" not in flags)
    run = passblame("trace", "--command", f"mlir-opt-22 a.mlir {flags}")
    assert (run.status, files()) == (0, before)


def test_nor_do_a_run_lines_or_those_of_a_test_that_reduce_tries():
    flag = f"--profile-actions-to={Path.cwd()}/mine.json"
    Path("mine.json").write_text("mine")
    Path("a.mlir").write_text(f"// RUN: opt %s -remove-dead-values {flag}\n{CRASHES_19}")
    run = passblame("reduce", "a.mlir", "--tool", "mlir-opt-19", "--lit", "-o", "out.mlir")
    assert (run.status, Path("mine.json").read_text()) == (0, "mine")


LIBRARY = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.debug.emit_remark_at %root, "read" : !transform.any_op
    transform.yield
  }
}"""
PRELOAD = "--transform-preload-library=transform-library-paths={} --transform-interpreter"


@pytest.mark.parametrize("path", ["lib/library.mlir", "lib", "HERE/lib/library.mlir"])
def test_a_flag_still_reads_the_file_that_it_names(path):
    Path("lib").mkdir()
    Path("lib/library.mlir").write_text(LIBRARY)
    Path("a.mlir").write_text(EMPTY)
    flags = PRELOAD.format(path.replace("HERE", str(Path.cwd()))).split()
    assert passblame("trace", "a.mlir", "--tool", "mlir-opt-22", "--", *flags).status == 0


@pytest.mark.parametrize(
    "line",
    [
        "{reduce} - -o a.mlir -- -remove-dead-values < a.mlir",
        "cat a.mlir | {reduce} - -o a.mlir -- -remove-dead-values",
        "{reduce} - -o out.mlir --html notes -- -remove-dead-values < notes",
        "{reduce} a.mlir -o library.mlir --command 'opt a.mlir {preload} -remove-dead-values'",
        "{reduce} a.mlir -o library.mlir -- {preload},other.mlir",
        "{reduce} test.mlir -o library.mlir",
    ],
)
def test_reduce_writes_over_nothing_that_it_reads(line):
    preload = PRELOAD.format("library.mlir").split()[0]
    for name in ("a.mlir", "notes"):
        Path(name).write_text(CRASHES_19)
    Path("library.mlir").write_text(LIBRARY)
    Path("test.mlir").write_text(f"// RUN: opt %s {preload} -remove-dead-values\n{CRASHES_19}")
    before = files()
    line = line.format(reduce=f"{PASSBLAME} reduce --tool mlir-opt-19", preload=preload)
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True)
    assert (done.returncode, "so that nothing is lost" in done.stderr, files()) == (2, True, before)


@pytest.mark.parametrize("command", [["compare", "--base", "HEAD~", "--head", "HEAD"], ["sweep"]])
def test_arguments_for_a_projects_reproducers_keep_their_secret(project, monkeypatch, command):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    args = ["--", "-cse", "-remove-dead-values", f"--mlir-debug-counter={TOKEN}-skip=1"]
    project.commit(22, {"tests/a.mlir": CRASHES_19})
    passblame("sweep", "--repo", project.folder, *args)
    project.commit(19)
    run = passblame(*command, "--repo", project.folder, "--json", *args)
    assert (run.status, TOKEN in run.out, "HF_TOKEN" in run.out) == (1, False, True)


@pytest.mark.parametrize("ending", ["", '"quoted"', "back\\slash", "pässword"])
def test_a_secret_that_a_build_or_a_tool_repeats_is_hidden(project, monkeypatch, ending):
    monkeypatch.setenv("HF_TOKEN", TOKEN + ending)
    says = 'printf "error: 401 for %s\\n" "$HF_TOKEN" >&2; exit 1'
    base = project.commit(22, {"tests/a.mlir": f"// RUN: opt %s --cse\n{EMPTY}"})
    head = project.commit(files={"build.sh": f"seq 99; {says}"})
    sides = ["--repo", project.folder, "--base", base, "--head", head]
    built = passblame("compare", *sides, "--html", "page.html")
    file = project.folder / "tests/a.mlir"
    refused = passblame("trace", file, "--tool", script("bad-opt", says))
    late = script("late-opt", f'mlir-opt-22 "$@"; case "$*" in *cse*) {says};; esac')
    failed = passblame("trace", file, "--tool", late, "--json")

    for text in (built.out, Path("page.html").read_text(), refused.err, failed.out):
        assert ("401 for ${HF_TOKEN}" in text, TOKEN in text) == (True, False)


def test_a_secret_that_a_build_prints_in_pieces_is_hidden(project, monkeypatch, home):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    pieces = 'printf "401 for %s" "${HF_TOKEN%up*}"; sleep 0.3; echo "${HF_TOKEN#*made_}"'
    base = project.commit(22, {"tests/a.mlir": f"// RUN: opt %s --cse\n{EMPTY}"})
    head = project.commit(files={"build.sh": f"seq 99; {pieces}; printf 'ends in hf_'; exit 1"})
    passblame("compare", "--repo", project.folder, "--base", base, "--head", head)

    stored = b"".join(file.read_bytes() for file in home.rglob("*.log"))
    assert b"401 for ${HF_TOKEN}\nends in hf_" in stored


@pytest.mark.parametrize(
    "words",
    [
        ["a.mlir", "--tool", "mlir-opt-22", "--", "@flags.rsp"],
        ["--command", "mlir-opt-22 a.mlir @flags.rsp"],
        ["a.mlir", "--tool", "mlir-opt-22 @flags.rsp", "--"],
        ["a.mlir", "--tool", "mlir-opt-22 -o a.mlir", "--", "--cse"],
    ],
)
def test_an_output_in_a_response_file_or_in_the_tools_words_overwrites_nothing(words):
    Path("a.mlir").write_text(EMPTY)
    Path("flags.rsp").write_text("--cse\n-o a.mlir\n")
    before = files()
    assert passblame("trace", "--json", *words).json["passes"] == ["cse"]
    assert files() == before


def test_looking_for_secrets_takes_a_name_that_is_not_utf_8():
    dumps = ["--cse", "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]
    with Path("\udcff.log").open("wb") as log:
        subprocess.run(["mlir-opt-22", *dumps], input=EMPTY.encode(), stderr=log, check=True)
    assert passblame("trace", "--log", "\udcff.log").status == 0


def test_hiding_a_secret_changes_nothing_else_in_a_comparison(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    Path("a.mlir").write_text(CRASHES_19)
    head = script("head-opt", 'echo "warning: $HF_TOKEN" >&2; exec mlir-opt-19 "$@"')
    sides = [
        "--base-tool",
        "mlir-opt-22",
        "--head-tool",
        f"{head} --mlir-debug-counter={TOKEN}-skip=1",
    ]
    run = passblame("compare", "a.mlir", *sides, "--json", "--", "--cse", "--remove-dead-values")
    [result] = run.json["results"]
    assert (TOKEN in run.out, "${HF_TOKEN}" in run.json["head"]["label"]) == (False, True)
    assert (result["verdict"], result["head"]["outcome"]["pass"]["position"]) == ("regressed", 2)
