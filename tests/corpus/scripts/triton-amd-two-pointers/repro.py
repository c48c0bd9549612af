"""A choice between a pointer with a known range and one without. The pass runs on a function."""
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def pick(near, far, out, flag):
    source = near if flag > 0 else far
    tl.store(out + tl.arange(0, 64), tl.load(source + tl.arange(0, 64)))


types = {"near": "*fp16", "far": "*fp16", "out": "*fp16", "flag": "i32"}
source = ASTSource(pick, types, attrs={(0,): [["tt.pointer_range", 32]]})
triton.compile(source, target=GPUTarget("hip", "gfx942", 64))
