"""What a comparison of healthy tests costs, beside lit on both sides.

python -m benchmarks.suite FOLDER, where FOLDER is `mlir/test` of LLVM 19's sources.
"""

import json
import re
import shutil
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import measure
from tests.helpers import BIN, PASSBLAME

TESTS, TOOLS = 1000, "/usr/lib/llvm-19/bin"
CONFIGURATION = f"""
import lit.formats
config.test_format, config.suffixes = lit.formats.ShTest(), [".mlir"]
config.environment["PATH"] = "{TOOLS}:/usr/lib/llvm-22/bin:/usr/bin:/bin"
"""


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, suite = Path(name), Path(name, "test")
        shutil.copytree(sys.argv[1], suite, ignore=shutil.ignore_patterns("lit.*"))
        (suite / "lit.cfg.py").write_text(CONFIGURATION)
        files = [it for it in sorted(suite.rglob("*.mlir")) if "Integration" not in it.parts]
        files = [it for it in files if re.search(rb"RUN:.*mlir-opt.*%s", it.read_bytes())]
        tried = measure([BIN / "lit", *files], folder).out
        passing = sorted(re.findall(r"(?m)^PASS: .* :: (\S+)", tried))[:TESTS]
        healthy = [suite / each for each in passing]
        tools = ["--base-tool", "mlir-opt-19", "--head-tool", f"{TOOLS}/mlir-opt"]
        compare = [PASSBLAME, "compare", *healthy, *tools, "--json", "--jobs", "1"]
        # A virtual machine's speed drifts by a fifth within minutes, so the two run side by side.
        with ThreadPoolExecutor() as pool:
            running, lit_runs = pool.submit(measure, compare, folder), []
            while not running.done():
                lit_runs.append(measure([BIN / "lit", "--quiet", "-j1", *healthy], folder).cpu)
        ours, lit = running.result(), 2 * statistics.mean(lit_runs[:-1] or lit_runs)
    assert not any(each["verdict"] == "regressed" for each in json.loads(ours.out)["results"])
    print(f"{len(healthy)} tests: lit on both sides {lit:.0f} s of CPU, compare {ours.cpu:.0f} s")
    print(f"That is {ours.cpu / lit:.2f} times as much.")


if __name__ == "__main__":
    main()
