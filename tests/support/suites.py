"""A project with a LIT suite, whose compiler is MLIR's with some flags changed."""

from tests.helpers import passblame

FOLDS = """// RUN: opt %s --symbol-dce --canonicalize --split-input-file | FileCheck %s
// CHECK-LABEL: @kept
func.func @kept() { return }
// -----
// CHECK-LABEL: @folded
// CHECK: arith.constant 3
func.func @folded() -> i32 {
  %a = arith.constant 1 : i32
  %b = arith.constant 2 : i32
  %c = arith.addi %a, %b : i32
  return %c : i32
}
"""
INVALID = """func.func @f(%a: i32) -> f32 {
  // expected-error @+1 {{doesn't match function result type}}
  return %a : i32
}
"""
VERIFIES = (
    f"// RUN: opt %s --split-input-file --verify-diagnostics --cse\n{INVALID}// -----\n{INVALID}"
)
EMPTY = "func.func @f() { return }\n"
STORED = f"""// RUN: opt %s --run-reproducer --dump-pass-pipeline 2>&1 | FileCheck %s
{EMPTY}{{-#
  external_resources: {{ mlir_reproducer: {{ pipeline: "builtin.module(cse)" }} }}
#-}}

// CHECK: cse
"""
EXPECTING = {
    "stored": STORED,
    "verifies": VERIFIES,
    "not": f"// RUN: not opt %s --cse 2>&1 | FileCheck %s\n// CHECK: match function\n{INVALID}",
    "option": f"// RUN: not opt %s --cse=no-such=1\n{EMPTY}",
    "xfail": f"// XFAIL: *\n// RUN: opt %s --cse\n{INVALID}",
    "nul": f"// RUN: opt %s --cse | FileCheck %s\n// CHECK: @f\n\0{EMPTY}",
    "written": f"// RUN: opt %s --cse -o %t\n// RUN: test -f %t\n{EMPTY}",
    "split": f"// RUN: split-file %s %t\n// RUN: opt %t/a.mlir --cse\n//--- a.mlir\n{EMPTY}",
}
STOPS_FOLDING = {"--canonicalize": "--cse"}


def compiler(swaps=None, log="/dev/null", release=22):
    """The files of a `Project` whose compiler logs its runs, and has some arguments replaced."""
    cases = "".join(f'{old}) set -- "$@" {new};; ' for old, new in (swaps or {}).items())
    text = f"""#!/bin/sh
case "$*" in *--help*|*--version*) ;; *) echo run >> {log};; esac
for arg; do shift; case "$arg" in {cases}*) set -- "$@" "$arg";; esac; done
exec mlir-opt-{release} "$@"
"""
    return {"build.sh": "mkdir -p build && install -m755 opt.sh build/opt", "opt.sh": text}


def compare_last(project, *flags):
    ends = ["--base", "HEAD~1", "--head", "HEAD"]
    return passblame("compare", "--repo", project.folder, *ends, *flags)


def verdicts(run):
    return {each["reproducer"]: each["verdict"] for each in run.json["results"]}
