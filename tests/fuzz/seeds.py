"""Sound inputs for the fuzzer to start from."""

import json
import subprocess

from tests.helpers import CORPUS, ROOT, corpus_test

BEFORE, AFTER = "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"
WAYS = [
    [BEFORE, AFTER],
    [BEFORE, "--mlir-print-op-generic"],
    [AFTER, "--mlir-print-ir-module-scope"],
]


def seeds(target):
    if target == "comment":
        yield b"> /passblame help\n\n/passblame bisect a..b --check x -- --cse\n```mlir\nx\n```"
    if target == "command":
        yield b"$ B=1 opt $A -p 'm(cse)' \\\n -o b.mlir && opt < b.mlir 2>&1 | tee c | tr -x"
    if target == "reproducer":
        yield from (each.read_bytes() for each in sorted(CORPUS.glob("typed/reproducer-*/*.mlir")))
    if target == "config":
        yield (ROOT / "examples/quantc/project/.passblame.toml").read_bytes()
        yield b'profile = "npu"\n[checks.a]\nforbid-ops = ["x"]\n[sweep]\nschedule = "0 3 * * *"'
    if target == "dumps":
        yield from (bytes(range(start, 256, 7)) for start in range(7))
    for folder in sorted([*CORPUS.glob("failures/*"), *CORPUS.glob("invariants/*")]):
        pipeline = json.loads((folder / "case.json").read_text())["pipeline"]
        if target == "pipeline":
            yield pipeline.encode()
        elif target == "reproducer":
            yield corpus_test(folder.name).encode()
        elif target in ("scanner", "log", "message") and "hang" not in folder.name:
            for flags in WAYS:
                command = ["timeout", "2", "mlir-opt-22", "-", "-p", pipeline, *flags]
                command += ["--mlir-print-debuginfo", "--mlir-disable-threading"]
                source = (folder / "input.mlir").read_bytes()
                done = subprocess.run(command, input=source, capture_output=True)
                yield done.stdout if target == "scanner" else done.stderr
