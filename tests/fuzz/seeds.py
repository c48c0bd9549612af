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

ISSUE = b"""Run `mlir-opt a.mlir -cse | mlir-opt -inline` on this, and it crashes:
<details><summary>a.mlir</summary>
```
func.func @f() { return }
```
</details>

```console
me@host:~$ gdb --args mlir-opt --pass-pipeline='builtin.module(cse)' \\
  a.mlir -o b.mlir && mlir-translate --mlir-to-llvmir < b.mlir
Stack dump:
0.\tProgram arguments: mlir-opt -inline
```"""
MEMREF = b"Memref base@ = 0x55d2a0 rank = 1 data =\n[1,  -2.5e+3,  nan,  inf, 0]\n"
BUILD_LOG = b"[1/2] cc\r\x1b[31ma.cpp:1:2: error: no\x1b[0m\n  int x\nKilled\nCMake Error at x\n"


def opt(folder, *flags):
    command = ["timeout", "2", "mlir-opt-22", "-", *flags, "--mlir-disable-threading"]
    source = (folder / "input.mlir").read_bytes()
    return subprocess.run(command, input=source, capture_output=True)


def seeds(target):
    if target == "issue":
        yield ISSUE
    if target == "results":
        yield from (MEMREF + b"\0" + MEMREF.replace(b"2.5", new) for new in (b"2.50001", b"7"))
        yield b"1e308 -1e308 9007199254740993\n" * 50
    if target == "build_log":
        yield BUILD_LOG + b"a.cpp:3:4: warning: unused\n" * 10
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
                done = opt(folder, "-p", pipeline, *flags, "--mlir-print-debuginfo")
                yield done.stdout if target == "scanner" else done.stderr
        elif target == "canonical_form":
            yield opt(folder, "--mlir-print-debuginfo").stdout
            yield opt(folder, "--mlir-print-op-generic").stdout
        elif target == "diff":
            yield opt(folder).stdout + b"\0" + opt(folder, "--canonicalize").stdout
        elif target == "timing":
            yield opt(folder, "--inline", "--cse", "--mlir-timing").stderr
