"""A large output is compared without its weights in memory, and by all of their digits."""

import random
from pathlib import Path

import pytest

from compiler.ir.weights import WithoutWeights
from tests.helpers import passblame, script

MEBIBYTE = 1 << 20


@pytest.mark.parametrize("offset", [-300, -259, -258, -3, -1, 0])
def test_weights_come_back_wherever_a_chunk_ends(offset):
    digits = random.Random(offset).randbytes(2 * MEBIBYTE).hex().encode()
    strings = [digits[: MEBIBYTE - offset - 3], digits[:256], digits[:255], digits]
    data = b" " * (MEBIBYTE + offset) + b'">, '.join(b'"0x' + each for each in strings)
    Path("ir").write_bytes(data)
    ir = WithoutWeights(Path("ir"))

    assert len(ir.data.lstrip()) < 1200
    assert b"".join(ir.restored(ir.data)) == data


def test_one_digit_in_the_middle_of_the_weights_is_a_changed_output():
    half = "00" * (3 * MEBIBYTE // 2 - 2)
    constant = f'dense<"0x{half}ABCDEF01{half}"> : tensor<{3 * MEBIBYTE // 4}xi32>'
    Path("a.mlir").write_text(f"func.func private @f() attributes {{a.weights = {constant}}}")
    outputs = []
    for digits in ("ABCDEF01", "ABCDEF02"):
        head = script("head", f'mlir-opt-22 "$@" | sed s/ABCDEF01/{digits}/')
        tools = ["--base-tool", "mlir-opt-22", "--head-tool", head]
        found = passblame("compare", "a.mlir", *tools, "--json", "--", "--cse").json
        outputs.append(found["results"][0]["output"])
    assert outputs == ["same", "changed"]
