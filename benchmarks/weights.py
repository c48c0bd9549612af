"""Measures passblame's own memory on a model with 300 MB of weights.

Run it from the repository's root: python -m benchmarks.weights
"""

import tempfile
from pathlib import Path

from benchmarks.big_model import model
from benchmarks.measure import measure
from tests.helpers import PASSBLAME

BYTES = 150_000_000  # each takes two digits
COMMANDS = {
    "trace": ["--tool", "mlir-opt-22"],
    "compare": ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"],
}


def main():
    with tempfile.TemporaryDirectory() as name:
        file = Path(name, "model.mlir")
        with file.open("w") as stream:
            stream.writelines(f"{line}\n" for line in model(16, 8, "none", BYTES))
        for command, tools in COMMANDS.items():
            cost = measure([PASSBLAME, command, file, *tools, "--", "--cse"], Path(name))
            assert cost.out.startswith("Clean"), cost.out
            print(f"{command}, with 300 MB of weights: {cost.own_memory / 1e6:.0f} MB of its own")


if __name__ == "__main__":
    main()
