"""Inputs and compilers for changed output, wrong results and slow compiles."""

from tests.helpers import CORPUS

RUN = CORPUS / "results/run.sh"
LIBRARIES = (
    "/usr/lib/llvm-22/lib/libmlir_runner_utils.so,/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so"
)
RUNNER = f"mlir-runner-22 -e main --entry-point-result=void --shared-libs={LIBRARIES}"
LOWER = (
    "--lower-affine --convert-scf-to-cf --convert-vector-to-llvm --convert-to-llvm "
    "--reconcile-unrealized-casts"
)
HOISTS = (CORPUS / "results/hoist-from-empty-loop/input.mlir").read_text()
# Any registered name will do: the script gives it its passes.
PIPELINE = "--sparsifier"


def compiler_text(passes):
    """A compiler whose named pipeline has these passes."""
    return f"""for arg; do
  shift
  [ "$arg" = {PIPELINE} ] && arg='--pass-pipeline=builtin.module({passes})'
  set -- "$@" "$arg"
done
exec mlir-opt-22 "$@"
"""


def with_pipeline(passes):
    """The files that make a `Project`'s compiler that one."""
    build = "mkdir -p build && cp opt.sh build/opt && chmod +x build/opt"
    return {"build.sh": build, "opt.sh": f"#!/bin/sh\n{compiler_text(passes)}"}


def loops_in_a_row(count):
    loop = """  affine.for %i = 0 to 64 {
    %v = affine.load %a[%i] : memref<64xf32>
    %w = arith.addf %v, %x : f32
    affine.store %w, %a[%i] : memref<64xf32>
  }
"""
    return f"func.func @f(%a: memref<64xf32>, %x: f32) {{\n{loop * count}  return\n}}\n"


def loop_of_inserts(steps):
    tensor = f"tensor<{steps}xf32>"
    return f"""func.func @f(%t: {tensor}, %x: f32) -> {tensor} {{
  %r = affine.for %i = 0 to {steps} iter_args(%acc = %t) -> {tensor} {{
    %u = tensor.insert %x into %acc[%i] : {tensor}
    affine.yield %u : {tensor}
  }}
  return %r : {tensor}
}}
"""


BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
QUICK = f"func.func(cse),lower-affine,{BUFFERIZE}"
SLOW = f"func.func(cse,affine-loop-unroll{{unroll-factor=-1}}),lower-affine,{BUFFERIZE}"
RIGHT = "func.func(cse),symbol-dce"
WRONG = "func.func(cse,affine-loop-invariant-code-motion),symbol-dce"
OTHER_OUTPUT = "func.func(cse,lower-affine),symbol-dce"


def logging_compiler(log):
    """The files of a `Project` whose compiler logs each run's start and end, and if it is timed."""
    text = f"""#!/bin/sh
grep -q passblame-meter /proc/$PPID/cmdline && kind=timed || kind=other
echo start $kind >> {log}; mlir-opt-22 "$@"; status=$?; echo end $kind >> {log}; exit $status
"""
    tests = {f"tests/{n}.mlir": f"// RUN: opt %s --cse\n{loops_in_a_row(n)}" for n in (1, 2, 3)}
    return with_pipeline(RIGHT) | {"opt.sh": text} | tests


def runs_at_once_while_timing(log):
    running, counts = [], set()
    for event, kind in map(str.split, log.read_text().splitlines()):
        (running.append if event == "start" else running.remove)(kind)
        if "timed" in running:
            counts.add(len(running))
    return counts
