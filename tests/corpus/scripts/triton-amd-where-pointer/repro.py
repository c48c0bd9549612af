"""Each row is read through one of two base pointers, which `tl.where` chooses."""
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def gather_rows(out, first, second):
    rows, columns = tl.arange(0, 4), tl.arange(0, 64)
    bases = tl.where(rows == 1, second, first + rows * 0)
    start = tl.program_id(0).to(tl.int64) * 64
    values = tl.load(bases[:, None] + (start + columns[None, :]))
    tl.store(out + rows[:, None] * 64 + columns[None, :], values)


types = {"out": "*fp32", "first": "*fp32", "second": "*fp32"}
small = {(at,): [["tt.pointer_range", 32]] for at in range(3)}
triton.compile(ASTSource(gather_rows, types, attrs=small), target=GPUTarget("hip", "gfx1150", 32))
