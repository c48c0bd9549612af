"""A script that survives an assertion in a pass, and then fails one of its own."""
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def lookup(table, index, out):
    values = tl.load(table + tl.arange(0, 256))
    where = tl.load(index + tl.arange(0, 1024))
    tl.store(out + tl.arange(0, 1024), tl.gather(values, where, 0))


try:
    triton.compile(ASTSource(lookup, {"table": "*fp32", "index": "*i32", "out": "*fp32"}), target=GPUTarget("cuda", 80, 32))
except RuntimeError:
    print("falling back")
assert 1 + 1 == 3
