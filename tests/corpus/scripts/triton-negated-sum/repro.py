"""A loop carries the negation of a row's sum, where the pass expects an op of two operands."""
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def last_row_sums(table, sums):
    rows, columns = tl.arange(0, 16), tl.arange(0, 256)
    carried = tl.zeros((16,), tl.float32)
    for step in range(2):
        tile = tl.load(table + step * 4096 + rows[:, None] * 256 + columns[None, :])
        carried = -tl.sum(tile, axis=1)
    tl.store(sums + rows, carried)


aligned = {(0,): [["tt.divisibility", 16]]}
source = ASTSource(last_row_sums, {"table": "*fp32", "sums": "*fp32"}, attrs=aligned)
triton.compile(source, target=GPUTarget("cuda", 80, 32))
