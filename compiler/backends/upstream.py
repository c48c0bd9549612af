"""The ready runner for the upstream dialects: a lowering that optimises nothing, and MLIR's JIT."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from compiler.backends.companions import companion
from compiler.backends.program import Compiler
from compiler.commands import arguments
from compiler.commands.pipeline import MODULE_OP, format_pipeline, parse_pipeline
from compiler.commands.stages import RUNNERS, without_version

UPSTREAM = "upstream"

_LIBRARIES = ("libmlir_runner_utils.so", "libmlir_c_runner_utils.so")
# What the IR must hold for the passes to be needed. Each release has only some of them.
_TRANSFORM_SCRIPT = ("transform.", "test-transform-dialect-erase-schedule")
_LOWERING = [
    _TRANSFORM_SCRIPT,
    (
        "tosa.",
        "tosa-to-scf,func.func(tosa-to-linalg-named,tosa-to-linalg),tosa-to-tensor,"
        "tosa-to-arith{include-apply-rescale}",
    ),
    (
        "tensor<",
        "convert-elementwise-to-linalg,convert-tensor-to-linalg,empty-tensor-to-alloc-tensor,"
        "one-shot-bufferize{bufferize-function-boundaries copy-before-write}",
    ),
    ("bufferization.", "convert-bufferization-to-memref"),
    ("memref.realloc", "expand-realloc"),
    ("scf.forall", "scf-forall-to-for"),
    ("vector.mask", "func.func(lower-vector-mask)"),
    ("complex.", "convert-complex-to-standard"),
    (
        "",
        "convert-vector-to-scf,func.func(convert-linalg-to-loops),memref-expand,"
        "expand-strided-metadata,lower-affine,convert-scf-to-cf,arith-expand,convert-vector-to-llvm",
    ),
    ("math.", "convert-math-to-llvm,convert-math-to-libm"),
    ("complex.", "convert-math-to-llvm,convert-math-to-libm,convert-complex-to-llvm"),
    (
        "",
        "finalize-memref-to-llvm,convert-memref-to-llvm,convert-func-to-llvm,convert-arith-to-llvm,"
        "convert-math-to-llvm,convert-cf-to-llvm,convert-index-to-llvm,convert-ub-to-llvm,"
        "reconcile-unrealized-casts",
    ),
]


def lowering(tool: Compiler, ir: str) -> list[str]:
    """Return the arguments with which the tool takes this IR to the LLVM dialect."""
    needed = ",".join(passes for sign, passes in _LOWERING if sign in ir)
    # No copy can be made of an unranked tensor, and without its analysis MLIR 22 crashes or hangs
    # at random on a call that takes a tensor.
    if re.search(r'tensor<\*|\bcall[ "].*tensor<', ir):
        needed = needed.replace(" copy-before-write", "")
    passes = parse_pipeline(f"{MODULE_OP}({needed})")
    known = [each for each in passes if each.name in tool.features.passes]
    return [arguments.pipeline_flag(format_pipeline(known) or f"{MODULE_OP}()")]


def erasing_scripts(tool: Compiler, ir: str) -> list[str]:
    """Return the arguments with which the tool erases the IR's transform script, if both fit."""
    sign, name = _TRANSFORM_SCRIPT
    return [f"--{name}"] if sign in ir and name in tool.features.passes else []


def entry_point(lowered: str) -> list[str]:
    result = re.search(r"llvm\.func @main\(\) -> (i32|i64|f32)\b", lowered)
    return ["-e", "main", f"--entry-point-result={result[1] if result else 'void'}"]


def runners(tool: Compiler) -> Iterator[tuple[Compiler, list[str]]]:
    """Yield each installed `mlir-runner`, with the flag that loads its runtime libraries."""
    folders = os.get_exec_path()
    found = {str(each) for folder in folders for each in Path(folder).glob("mlir-*runner*")}
    named = [each for each in found if without_version(each) in RUNNERS]
    candidates = filter(None, [*map(tool.another, sorted(named)), companion(tool, RUNNERS[0])])
    for runner in {_folder(each): each for each in candidates}.values():
        libraries = [_folder(runner).parent / "lib" / name for name in _LIBRARIES]
        if all(each.exists() for each in libraries):
            yield runner, [f"--shared-libs={','.join(map(str, libraries))}"]


def name_on_path(program: Compiler) -> str:
    """Return the name under which PATH has this program, such as Debian's `mlir-opt-19`."""
    own = program.path.resolve()
    names = (program.name, f"{own.name}-{program.llvm_version}")
    on_path = (each for each in names if Path(shutil.which(each) or "").resolve() == own)
    return next(on_path, program.name)


def _folder(program: Compiler) -> Path:
    return program.path.resolve().parent
