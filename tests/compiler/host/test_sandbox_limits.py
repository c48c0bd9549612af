"""Each limit of the sandbox, met by a real program."""

import subprocess

import pytest

from compiler.dumps.diagnostics import describe
from compiler.host.process import Command
from compiler.host.sandbox import Sandbox
from compiler.model.signature import signature
from compiler.support.errors import LimitExceeded
from tests.helpers import corpus_case, passblame, script

SMALL = Sandbox(memory=100 << 20, file_size=2 << 20, processes=20, scratch=1 << 20)
SOURCE = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int count, char **words) {
    char *block = malloc(8);
    if (!strcmp(words[1], "overflow")) return block[8];
    free(block);
    if (!strcmp(words[1], "use-after-free")) return block[0];
    if (!strcmp(words[1], "eat")) { memset(block = malloc(200 << 20), 1, 200 << 20); pause(); }
    return 0;
}
"""


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    program = tmp_path_factory.mktemp("asan") / "program"
    build = ["gcc", "-fsanitize=address", "-w", "-xc", "-", "-o", program]
    subprocess.run(build, input=SOURCE.encode(), check=True)
    return lambda deed: SMALL(Command([str(program), deed], timeout=60, readable=[program]))


def shell(text, timeout=60, **more):
    return SMALL(Command(["sh", "-c", text], timeout=timeout, **more))


def test_a_sanitized_program_runs_until_it_really_uses_too_much(sanitized):
    finished = sanitized("nothing")
    assert (finished.status, finished.output) == (0, "")
    with pytest.raises(LimitExceeded, match=r"0\.0977 GiB of memory.*PASSBLAME_SANDBOX_MEMORY_GB"):
        sanitized("eat")


def test_a_sanitizers_report_is_a_crash_of_its_own_kind(sanitized):
    runs = map(sanitized, ["overflow", "overflow", "use-after-free"])
    assert [signature(describe(each, each.output)) for each in runs] == [
        ("crash", None, "AddressSanitizer: heap-buffer-overflow"),
        ("crash", None, "AddressSanitizer: heap-buffer-overflow"),
        ("crash", None, "AddressSanitizer: heap-use-after-free"),
    ]


@pytest.mark.parametrize("dumps", ["files", "stream"])
def test_a_sanitizers_report_is_traced_to_its_pass(dumps):
    file, pipeline = corpus_case("alloca-unmapped-memory-space")
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    # With 2, the sanitizer keeps the signal from LLVM's own handler.
    env = f"LD_PRELOAD={runtime} ASAN_OPTIONS=handle_segv=2:detect_leaks=0"
    tool = script("asan-opt", f'{env} exec mlir-opt-19 "$@"')
    plain, found = (
        passblame("trace", file, "--tool", each, "--json", "--dumps", dumps, "--", pipeline).json
        for each in ("mlir-opt-19", tool)
    )
    outcome = found["outcome"]
    assert (outcome["kind"], outcome["message"]) == ("crash", "AddressSanitizer: SEGV")
    assert outcome["pass"] == plain["outcome"]["pass"] is not None


def test_a_file_has_a_largest_size(tmp_path):
    assert not shell("head -c 3M /dev/zero > large", cwd=tmp_path).ok
    assert (tmp_path / "large").stat().st_size == 2 << 20


@pytest.mark.parametrize(
    ("folder", "said"), [("/tmp", "No space"), ("/dev/shm", "No space"), ("/dev", "Read-only")]
)
def test_files_in_memory_are_limited(folder, said):
    assert said in shell(f"head -c 1500K /dev/zero > {folder}/large").output


def test_processes_are_limited():
    # The kernel refuses an ordinary user's, and the watchdog stops root's.
    try:
        said = shell("for each in $(seq 40); do sleep 99 & done; wait").output
    except LimitExceeded as error:
        said = str(error)
    assert "more than 20 processes" in said or "Cannot fork" in said


def test_time_is_limited():
    assert shell("sleep 99", timeout=0.2).timed_out


def test_output_is_limited():
    with pytest.raises(Exception, match="printed more than 1 MiB"):
        shell("yes >&2", most_output=1 << 20)
