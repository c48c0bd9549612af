"""No output replaces an input, no finished work is thrown away, and nothing is left behind."""

import subprocess
from pathlib import Path

import pytest

from tests.helpers import (
    PASSBLAME,
    corpus_case,
    corpus_test,
    is_alive,
    passblame,
    script,
    start_passblame,
    wait_until,
)

ZERO, PIPELINE = corpus_case("zero-canonicalize-divui")
TOOL = ["--tool", "mlir-opt-22"]


@pytest.mark.parametrize(
    "args",
    [
        ["trace", "a.txt", *TOOL, "--html", "a.txt"],
        ["trace", "a.txt", *TOOL, "--html", "link"],
        ["trace", "--log", "a.txt", "--html", "./a.txt"],
        [
            "compare",
            "a.txt",
            "--base-tool",
            "mlir-opt-19",
            "--head-tool",
            "mlir-opt-22",
            "--html",
            "a.txt",
        ],
        ["reduce", ZERO, *TOOL, "-o", "a.txt", "--html", "a.txt", "--", PIPELINE],
    ],
)
def test_no_output_replaces_an_input(args):
    text = corpus_test("zero-canonicalize-divui")
    Path("a.txt").write_text(text)
    Path("link").symlink_to("a.txt")
    run = passblame(*args)
    assert (run.status, "names the input" in run.err) == (2, True)
    assert Path("a.txt").read_text() == text


def test_a_full_home_is_named_and_the_trace_is_kept(home, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    small_home = ["bwrap", "--dev-bind", "/", "/", "--size", "8192", "--tmpfs", home]
    fill = ["sh", "-c", f'cat /dev/zero > {home}/filler; exec "$@"', "-"]
    command = [*small_home, *fill, PASSBLAME, "trace", ZERO, *TOOL, "--", PIPELINE]
    run = subprocess.run(command, capture_output=True, text=True)

    assert run.stdout.startswith("Found: canonicalize")
    assert 'PASSBLAME_HOME cannot be written ("No space left on device")' in run.stdout
    assert Path(run.stdout.split()[-1]).is_file()


def test_a_child_in_another_session_ends_with_a_compiler_that_exits():
    body = 'setsid sleep 600 > /dev/null 2>&1 & echo $! >> pids\nexec mlir-opt-22 "$@"'
    assert passblame("trace", ZERO, "--tool", script("opt", body), "--", "--cse").status == 0
    assert wait_until(lambda: not any(map(is_alive, Path("pids").read_text().split())), 10)


def test_only_a_killed_run_has_its_scratch_folder_cleared_by_the_next(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    wait = f"touch waiting; while [ -e {tmp_path}/waiting ]; do sleep 0.1; done"
    tool = script("opt", f'case "$*" in *cse*) {wait};; esac\nexec mlir-opt-22 "$@"')
    victim = start_passblame("trace", ZERO, "--tool", tool, "--", "--cse")
    wait_until(Path("waiting").exists)

    passblame("trace", ZERO, *TOOL, "--", "--cse")
    assert len(list(scratch.iterdir())) == 1
    victim.kill()
    victim.wait()
    Path("waiting").unlink()
    passblame("trace", ZERO, *TOOL, "--", "--cse")
    assert list(scratch.iterdir()) == []
