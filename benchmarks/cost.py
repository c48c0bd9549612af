"""What an answer costs, beside a plain compile and the ways by hand: make bench"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.big_model import model, pipeline
from benchmarks.measure import Cost, measure
from benchmarks.sweep import make_project
from tests.helpers import BIN, FOR_THE_CPU, INPUTS, PASSBLAME, ROOT, corpus_case

GUILTY = {"early": 6, "middle": 31, "late": 55, "none": None}
LAYERS = {"10,000": 80, "100,000": 800}
WHOLE_TRACE = {80: 1.8, 800: 1.5}  # targets, by layers
WEIGHTS = 8 << 20
SWEPT = 1000
# Prints how long the compiler's runs took.
TIMED = (
    "from bot.cli.main import main; main(); import resource as r; "
    "print(sum(r.getrusage(r.RUSAGE_CHILDREN)[:2]))"
)


@dataclass
class Method:
    name: str
    command: list
    is_right: Callable[[Cost], bool]
    target: float | None = None
    is_slow: bool = False
    costs: list[Cost] = field(default_factory=list)


def trace(name, file, flags, is_right, target, tool="mlir-opt-22", args=None):
    args = args or ["-p", pipeline()]
    command = [PASSBLAME, "trace", file, "--tool", tool, "--json", *flags, "--", *args]
    return Method(name, command, lambda cost: is_right(json.loads(cost.out)), target)


def zero_dims(found):
    return [each["pass"]["position"] for each in found["findings"] if each["check"] == "zero-dim"]


def baselines(file, fails, guilty):
    def by_hand(name, method):
        command = [sys.executable, "-m", "benchmarks.by_hand", method, file]
        return Method(name, command, lambda cost: cost.out.strip() == str(guilty), is_slow=True)

    plain = ["mlir-opt-22", file, "-p", pipeline(), "-o", "/dev/null"]
    return [
        Method("plain compile", plain, lambda cost: (cost.status != 0) == fails),
        by_hand("dump and grep", "grep"),
        by_hand("prefix bisection", "bisect"),
    ]


def zero_dim_case(file, layers, guilty, weights=0):
    file.write_text("\n".join(model(layers, 8, guilty, weights)))
    expected = list(filter(None, [GUILTY[guilty]]))

    def is_right(found):
        return zero_dims(found) == expected

    target = 1.3 if guilty == "middle" else None
    return [
        *baselines(file, False, "canonicalize" if expected else None),
        trace(
            "`--check zero-dim --first`", file, ["--check", "zero-dim", "--first"], is_right, target
        ),
        trace("whole trace", file, [], is_right, WHOLE_TRACE[layers]),
    ]


def crash_case(file, layers):
    """The last function makes pass 30 crash."""
    *lines, end = model(layers, 8, "none", 0)
    crash = corpus_case("int-range-affine-dynamic-bound")[0].read_text()
    file.write_text("\n".join([*lines, crash, end]))

    def is_right(found):
        return (found["outcome"]["kind"], found["outcome"]["pass"]["position"]) == ("crash", 30)

    return [
        *baselines(file, True, "int-range-optimizations"),
        trace("`--check none`", file, ["--check", "none"], is_right, 2.5),
    ]


def iree_case():
    file, tool = INPUTS / "matmul.mlir", BIN / "iree-compile"

    def is_right(found):
        return [each["pass"]["name"] for each in found["findings"]] == [
            "iree-abi-wrap-entry-points"
        ]

    plain = [tool, file, *FOR_THE_CPU, "-o", "/dev/null"]
    return [
        Method("plain compile", plain, lambda cost: cost.status == 0),
        trace("whole trace", file, [], is_right, 3.0, tool, FOR_THE_CPU),
    ]


def growing_case(file, steps):
    """A loop is unrolled in full, and 15 passes clean up after that."""
    shape = f"memref<{steps}xf32>"
    file.write_text(f"""
        func.func @f(%a: {shape}, %x: f32) {{
          affine.for %i = 0 to {steps} {{
            %v = affine.load %a[%i] : {shape}
            %w = arith.mulf %v, %x : f32 loc("scale")
            affine.store %w, %a[%i] : {shape}
          }}
          return
        }}""")
    clean_up = ",canonicalize,cse,sccp" * 5
    args = ["-p", f"builtin.module(func.func(affine-loop-unroll{{unroll-factor=-1}}{clean_up}))"]

    def is_right(found):
        return [each["count"] for each in found["findings"]] == [steps - 1]

    plain = ["mlir-opt-22", file, *args, "-o", "/dev/null"]
    return [
        Method("plain compile", plain, lambda cost: cost.status == 0),
        trace("whole trace", file, [], is_right, 4.0, args=args),
    ]


def sweep_case(folder):
    project, runs = make_project(folder / "project", SWEPT)
    loop = folder / "loop.sh"
    loop.write_text("".join(shlex.join(["mlir-opt-22", *map(str, run)]) + "\n" for run in runs))
    sweep = [PASSBLAME, "sweep", "--repo", project.folder]
    return [
        Method("plain loop", ["sh", "-e", loop], lambda cost: cost.status == 0),
        Method("sweep", sweep, lambda cost: f"ran {SWEPT} reproducers" in cost.out, 1.3),
    ]


def cases(file, sizes):
    for size in sizes:
        layers = LAYERS[size]
        for guilty in GUILTY:
            yield f"{size} ops, guilty pass {guilty}", zero_dim_case(file, layers, guilty)
        yield f"{size} ops, middle, 8 MB of weights", zero_dim_case(file, layers, "middle", WEIGHTS)
        yield f"{size} ops, crash in pass 30", crash_case(file, layers)
    yield "a matmul through `iree-compile`", iree_case()
    for steps in (256, 2048):
        yield f"a loop of {steps:,} steps, unrolled", growing_case(file, steps)
    yield f"{SWEPT:,} small tests", sweep_case(file.parent)


def report(name, methods):
    """A ratio is the median over the rounds, each against that round's plain compile."""
    plain = methods[0].costs
    for method in (each for each in methods if each.costs):
        pairs = list(zip(method.costs, plain, strict=False))
        ratio = statistics.median(own.cpu / base.cpu for own, base in pairs)
        cpu, wall = (
            statistics.median(getattr(c, key) for c in method.costs) for key in ("cpu", "wall")
        )
        memory, own, scratch = (
            max(getattr(cost, key) for cost in method.costs) / 1e6
            for key in ("memory", "own_memory", "scratch")
        )
        verdict = (
            f"{method.target}: {'met' if ratio <= method.target else 'MISSED'}"
            if method.target
            else ""
        )
        own = f"{own:.0f}" if method.command[0] == PASSBLAME else ""
        cells = [name, method.name, f"{ratio:.2f}", verdict, f"{cpu:.1f}", f"{wall:.1f}"]
        print("|", " | ".join([*cells, f"{memory:.0f}", own, f"{scratch:.0f}"]), "|", flush=True)
        name = ""


def start_up(folder):
    file, passes = corpus_case("zero-canonicalize-divui")
    env = {**os.environ, "PASSBLAME_HOME": str(folder / "home")}

    def added(*args):
        started = time.monotonic()
        out = subprocess.run([sys.executable, "-c", *args], capture_output=True, env=env).stdout
        assert b"canonicalize" in out or not args[1:]
        return 1000 * (time.monotonic() - started - float(out.split()[-1]))

    trace = [TIMED, "trace", file, "--tool", "mlir-opt-22"]
    commands = [[*trace, "--", passes], [*trace, "--json", "--", passes], ["print(0)"]]
    rounds = [[added(*command) for command in commands] for _ in range(21)]
    text, document, python = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"\nOn a small file, passblame adds {text:.0f} ms to its runs, or {document:.0f} "
        f"ms with --json (target: 150). Starting and ending Python is {python:.0f} ms of that."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="10,000 ops only, and no ways by hand")
    quick = parser.parse_args().quick
    os.environ["PYTHONPATH"] = str(ROOT)
    columns = ["input", "method", "CPU, in compiles", "target", "CPU s", "wall s", "peak MB"]
    columns += ["passblame's MB", "scratch MB"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, methods in cases(folder / "model.mlir", list(LAYERS)[: 1 if quick else 2]):
            is_large = name.startswith(("100,000", f"{SWEPT:,} small"))
            by_hand = not quick and not is_large  # they take minutes on a large input
            for turn in range(1 if is_large else 3):
                for method in methods:
                    if not method.is_slow or (by_hand and turn == 0):
                        method.costs.append(cost := measure(method.command, folder))
                        assert method.is_right(cost), f"{name}: {method.name} says {cost.out[:999]}"
            report(name, methods)
        start_up(folder)


if __name__ == "__main__":
    main()
