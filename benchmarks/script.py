"""What a whole trace of a Triton script costs, beside running that script."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure

_RUNS = 7
_SCRIPTS = Path(__file__).parent.parent / "tests/corpus/scripts"
# The first compiles, and the second crashes in a pass.
_CASES = ("triton-script-error", "triton-gather-assert")
_RELEASE = ["--pip", "triton==3.3.1", "--with", "setuptools"]


def main():
    passblame = Path(sys.executable).with_name("passblame")
    print("| script | plain, CPU | trace, CPU | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in _CASES:
            script = _SCRIPTS / case / "repro.py"
            trace = [passblame, "trace", script, "--tool", sys.executable]
            assert measure([*trace, *_RELEASE], folder).status == 1  # this installs the release
            [site] = folder.glob("home/cache/releases/*/site")
            # Users' packages have their bytecode, which makes the plain run quicker.
            env = [
                "env",
                "PYTHONDONTWRITEBYTECODE=",
                f"PYTHONPATH={site}",
                "TRITON_CACHE_DIR=cache",
            ]
            commands = [*env, sys.executable, script], [*env, *trace]
            runs = [[measure(each, folder).cpu for each in commands] for _ in range(_RUNS)]
            plain, traced = map(statistics.median, zip(*runs, strict=True))
            print(f"| {case} | {plain:.2f} s | {traced:.2f} s | {traced / plain:.1f} |")


if __name__ == "__main__":
    main()
