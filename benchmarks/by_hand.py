"""How people find the guilty pass without passblame: python -m benchmarks.by_hand METHOD FILE

Prints the pass, as far as the method tells it.
"""

import re
import subprocess
import sys

from benchmarks.big_model import pipeline
from compiler.commands.pipeline import format_pipeline, parse_pipeline

ZERO = re.compile(rb"0x(?<=[<x]0x)")


def dump_and_grep(file):
    """Ends the compiler at the first hit, or takes the last header before a crash."""
    flags = ["--mlir-print-ir-before-all", "--mlir-print-debuginfo", "--mlir-disable-threading"]
    command = ["mlir-opt-22", file, "-p", pipeline(), "-o", "/dev/null", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as compiler:
        grep = ["grep", "-aoE", "--line-buffered", r"IR Dump Before .*\)|[<x]0x"]
        with subprocess.Popen(grep, stdin=compiler.stderr, stdout=subprocess.PIPE) as search:
            names = []
            for line in search.stdout:
                if not line.startswith(b"IR"):
                    compiler.kill()
                    return names[-2]
                names.append(line.decode().rpartition("(")[2].rstrip(")\n"))
    return names[-1] if compiler.returncode else None


def bisect_prefixes(file):
    leaves = parse_pipeline(pipeline())

    def is_bad(length):
        command = ["mlir-opt-22", file, "-p", format_pipeline(leaves[:length])]
        done = subprocess.run(command, capture_output=True)
        return done.returncode != 0 or ZERO.search(done.stdout) is not None

    good, bad = 0, len(leaves)
    if not is_bad(bad):
        return None
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if is_bad(middle) else (middle, bad)
    return leaves[bad - 1].name


if __name__ == "__main__":
    print({"grep": dump_and_grep, "bisect": bisect_prefixes}[sys.argv[1]](sys.argv[2]))
