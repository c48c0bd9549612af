"""How often `compare --time` cries wolf on a busy machine, and how often it misses a true 1.5x."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from compiler.backends.program import Compiler
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.questions.timing import compare_times, usage_of
from compiler.trace.tracer import open_backends
from tests.support.compilers import loops_in_a_row

# Bursts of work that streams through memory, as a build's does, and pauses between them.
LOAD = """
import random, time
data = bytearray(64 << 20)
while True:
    end = time.monotonic() + random.uniform(0.1, 2)
    while time.monotonic() < end:
        bytes(data)
    time.sleep(random.uniform(0, 1))
"""


def functions(count):
    """Each takes `affine-loop-fusion` the same time."""
    text = "".join(loops_in_a_row(16).replace("@f", f"@f{n}") for n in range(count))
    args = (
        "--pass-pipeline=builtin.module(func.func(affine-loop-fusion))",
        "--mlir-disable-threading",
    )
    return Reproducer(name="a.mlir", args=args, content=text.encode())


def comparisons(count, base, head):
    compiler, options = Compiler.from_command("mlir-opt-22"), TraceOptions()
    with (
        open_backends(compiler, base, options) as old,
        open_backends(compiler, head, options) as new,
    ):
        runs = partial(usage_of, old), partial(usage_of, new)
        found = [compare_times(*runs, 2 * options.timeout) for _ in range(count)]
    ratios, seconds = sorted(it.ratio for it in found), sorted(it.seconds[0] for it in found)
    print(
        f"{count} comparisons at {seconds[count // 2]:.2f} s:",
        f"{dict(Counter(it.verdict for it in found))};",
        f"ratios {ratios[0]} to {ratios[-1]}, median {ratios[count // 2]};",
        f"{sum(it.runs for it in found) / count:.1f} runs of each side on average",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=14, help="for a compile of a second")
    size = parser.parse_args().functions
    with contextlib.ExitStack() as stack:
        os.environ["PASSBLAME_HOME"] = str(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        for _ in range(os.cpu_count()):
            stack.callback(subprocess.Popen([sys.executable, "-c", LOAD]).kill)
        comparisons(20, functions(size), functions(size * 3 // 2))
        comparisons(200, functions(size // 4), functions(size // 4))


if __name__ == "__main__":
    main()
