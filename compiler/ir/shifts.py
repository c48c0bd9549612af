"""Give the shifts in IR of the LLVM dialect a result even where they would give poison."""

import re

_VALUE = r"%[\w.$#-]++"
_SHIFT = re.compile(
    rf"(?m)^ *+(%\w++) = (llvm\.(?:shl|ashr|lshr) (?:exact )?{_VALUE}, ({_VALUE}).*?)"
    r" : (i(\d++)|vector<\d++xi(\d++)>)$"
)


def with_defined_shifts(ir: str, filler: int) -> str:
    """Make each shift by its bit width or more give `filler`."""

    def defined(shift: re.Match[str]) -> str:
        value, op, amount, type_, bits, vector_bits = shift.groups()
        own = f"%passblame_{value[1:]}"

        def constant(name: str, number: int) -> str:
            literal = f"dense<{number}>" if vector_bits else number
            return f"{own}_{name} = llvm.mlir.constant({literal} : {type_}) : {type_}\n"

        condition = re.sub(r"i\d+", "i1", type_)
        return (
            f"{own} = {op} : {type_}\n"
            + constant("most", int(bits or vector_bits) - 1)
            + constant("filler", filler)
            + f'{own}_over = llvm.icmp "ugt" {amount}, {own}_most : {type_}\n'
            + f"{value} = llvm.select {own}_over, {own}_filler, {own} : {condition}, {type_}"
        )

    return _SHIFT.sub(defined, ir)
