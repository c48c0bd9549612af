"""Measures `passblame reduce` on a large model, and beside `mlir-reduce` on a smaller one.

Run it from the repository's root: python -m benchmarks.reduction
"""

import argparse
import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.big_model import model, pipeline
from tests.helpers import PASSBLAME, script

MLIR_REDUCE = "/usr/lib/llvm-22/bin/mlir-reduce"


def with_passblame(file):
    command = [PASSBLAME, "reduce", file, "--tool", "mlir-opt-22", "-o", file.with_suffix(".out")]
    env = {**os.environ, "PASSBLAME_HOME": str(file.parent / "home")}
    started = time.monotonic()
    output = subprocess.check_output([*command, "--json", "--", "-p", pipeline()], env=env)
    found = json.loads(output)
    assert (found["status"], found["problem"]["kind"]) == ("reduced", "zero-dim")
    return found, time.monotonic() - started


def with_mlir_reduce(file, limit):
    """It writes nothing until it ends, so its test notes the size of each input that it accepts."""
    sizes = file.with_suffix(".sizes")
    test = script(
        file.with_suffix(".sh"),
        'grep -q "tensor<0x" "$1" && exit 0\n'
        f'mlir-opt-22 "$1" -p {shlex.quote(pipeline())} 2> /dev/null |'
        ' grep -q "tensor<0x" || exit 0\n'
        f"""mlir-opt-22 "$1" --mlir-print-op-generic | grep -c '"(' >> {sizes}\nexit 1""",
    )
    command = [
        MLIR_REDUCE,
        file,
        f"--reduction-tree=traversal-mode=0 test={test}",
        "-o",
        os.devnull,
    ]
    started = time.monotonic()
    process = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(limit)
    has_ended = process.poll() is not None
    if not has_ended:
        os.killpg(process.pid, signal.SIGKILL)
    return min(map(int, sizes.read_text().split())) - 1, time.monotonic() - started, has_ended


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=120, help="seconds for mlir-reduce")
    limit = parser.parse_args().limit
    print("| ops | by | seconds | result |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for layers in (80, 16):
            file = Path(folder) / f"model-{layers}.mlir"
            file.write_text("\n".join(model(layers, 8, "middle", 0)))
            found, seconds = with_passblame(file)
            result = f"{found['passes_after']} pass, {found['ops_after']} ops, {found['runs']} runs"
            print(f"| {found['ops_before']:,} | passblame | {seconds:.1f} | {result} |", flush=True)
        ops, seconds, has_ended = with_mlir_reduce(file, limit)
        result = f"60 passes, {ops} ops{'' if has_ended else ' when it was stopped'}"
        print(f"| {found['ops_before']:,} | mlir-reduce | {seconds:.1f} | {result} |")


if __name__ == "__main__":
    main()
