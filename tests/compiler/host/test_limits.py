"""A compiler that takes too much is stopped, and reported as that."""

import sys
from pathlib import Path

import pytest

from compiler.config import Limits
from compiler.host.limits import Watchdog
from compiler.host.process import Command, run_directly
from compiler.host.sandbox import Sandbox
from tests.helpers import corpus_case, passblame, script

ZERO, _ = corpus_case("zero-canonicalize-divui")
EATER = f"{sys.executable} -c 'import time; kept = b\"x\" * (300 << 20); time.sleep(99)'"


@pytest.mark.parametrize(
    ("deed", "said"),
    [
        (EATER, "used more than 0.2 GiB of memory"),
        ('head -c 30M /dev/zero > "$TMPDIR/junk"; sleep 99', "more than 0.02 GiB of scratch"),
        ("yes", "more than 0.02 GiB of scratch"),
        ("yes >&2", "printed more than 256 MiB"),
    ],
)
def test_a_greedy_compiler_is_stopped(tmp_path, monkeypatch, deed, said):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    Path(".passblame.toml").write_text("[limits]\nmemory-gb = 0.2\nscratch-gb = 0.02")
    tool = script("greedy", f'case "$*" in *help*) exec mlir-opt-22 "$@";; esac\n{deed}')
    run = passblame("trace", ZERO, "--tool", tool, "--config", ".passblame.toml", "--", "--cse")

    assert (run.status, run.out) == (2, "")
    assert "was stopped" in run.err
    assert said in run.err
    assert list(scratch.iterdir()) == []


def test_an_endless_input_is_refused():
    run = passblame("trace", "/dev/zero", "--tool", "mlir-opt-22", "--", "--cse")
    assert (run.status, "over 32 MiB" in run.err) == (2, True)
    run = passblame("trace", "--log", "/dev/zero")
    assert (run.status, "line of over 64 MiB" in run.err) == (2, True)


@pytest.mark.parametrize("launch", [run_directly, Sandbox()], ids=["directly", "sandbox"])
def test_waiting_is_told_from_work(tmp_path, launch):
    # The loop ends by the CPU clock that the watchdog reads, however busy the machine is.
    deed = "sleep 0.3; perl -e '1 while (times)[0] + (times)[1] < 1'; sleep 0.3"
    watchdog = Watchdog(Limits(), tmp_path, None)
    finished = launch(Command(["sh", "-c", deed], timeout=90, watchdog=watchdog))
    assert 0 < watchdog.waited < finished.seconds - 0.9
