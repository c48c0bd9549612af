"""Reads logs of 1 GB, and measures the time and memory: python -m benchmarks.big_log"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.big_model import model, pipeline
from benchmarks.measure import measure
from tests.helpers import PASSBLAME

LOGS = {"80,000 ops": (640, 0), "1,000 ops and 5 MB of weights": (8, 5_000_000)}


def write_log(folder, layers, weights):
    """Through a tree of files, which is twenty times faster than the error stream."""
    source, tree, log = folder / "model.mlir", folder / "tree", folder / "log"
    source.write_text("\n".join(model(layers, 8, "middle", weights)))
    flags = ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-print-debuginfo"]
    flags += ["--mlir-disable-threading", f"--mlir-print-ir-tree-dir={tree}", "-o", "/dev/null"]
    subprocess.run(["mlir-opt-22", source, "-p", pipeline(), *flags], check=True)

    def order(file):
        counters = [int(word) for word in file.name.split("_")[:2] if word.isdecimal()]
        return counters[0], file.parent.name if counters[1:] else "", counters

    with log.open("wb") as stream:
        for file in sorted(tree.rglob("*.mlir"), key=order):
            stream.write(file.read_bytes())
            file.unlink()
    return log


def main():
    print("| the model has | log, MB | seconds | peak MB |\n|---|---|---|---|")
    for name, (layers, weights) in LOGS.items():
        with tempfile.TemporaryDirectory() as folder:
            log = write_log(Path(folder), layers, weights)
            cost = measure([PASSBLAME, "trace", "--log", log, "--json"], Path(folder))
            found = [
                each for each in json.loads(cost.out)["findings"] if each["check"] == "zero-dim"
            ]
            assert found[0]["pass"] == {"name": "canonicalize", "position": 31}, found
            size, memory = log.stat().st_size / 1e6, cost.own_memory / 1e6
            print(f"| {name} | {size:,.0f} | {cost.wall:.0f} | {memory:.0f} |")


if __name__ == "__main__":
    sys.exit(main())
