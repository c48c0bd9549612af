"""Run a module with its constants hidden behind calls.

A lowering folds ops as it converts them. So a folder's bug is in the reference result too, unless
the lowering sees no constants.
"""

import re
from collections.abc import Callable
from pathlib import Path

from compiler.backends.executor import CannotRun, Executor
from compiler.backends.flags import FOR_ANOTHER_RUN
from compiler.dumps.diagnostics import describe
from compiler.model.trace import Printed

# An index or a tensor often has to be a constant, as a bound or a shape.
_CONSTANT = re.compile(
    r'(?m)(%\w++) = ("(?:arith|complex)\.constant"\(\).* : \(\) -> '
    r"((?:vector<(?:\d++x)*+|complex<)?(?:i|b?f)\d++>?))(?= loc\(|$)"
)
_BODY = re.compile(r'(?m)^"builtin\.module"\(\).*\(\{\n')


class Unfolded(Executor):
    def __init__(self, inner: Executor) -> None:
        super().__init__(inner._like)
        self._inner, self.lowering_tool = inner, inner.lowering_tool
        self._printer = self._runner(inner.lowering_tool or inner._like.compiler)

    def run(self, file: Path, timeout: float) -> Printed:
        result = self._inner.run(self.as_it_is_run(file), timeout)
        self.seconds = self._inner.seconds
        return result

    def as_it_is_run(self, file: Path) -> Path:
        generic, functions = self._printer.new_path(), list[str]()
        if not (finished := self._printer.run(FOR_ANOTHER_RUN, file, stdout=generic)).ok:
            raise CannotRun(describe(finished).message)

        def called(constant: re.Match[str]) -> str:
            value, op, type_ = constant.groups()
            name = f"@passblame_constant_{len(functions)}"
            body = f"%0 = {op}\nfunc.return %0 : {type_}"
            functions.append(f"func.func private {name}() -> {type_} {{\n{body}\n}}\n")
            return f"{value} = func.call {name}() : () -> {type_}"

        text = _CONSTANT.sub(called, generic.read_bytes().decode("latin-1"))
        text = _BODY.sub(lambda start: start[0] + "".join(functions), text, count=1)
        generic.write_bytes(text.encode("latin-1"))
        return generic

    def editing(self, edit: Callable[[str], str]) -> Executor | None:
        return (inner := self._inner.editing(edit)) and Unfolded(inner)

    def ends_well(self, result: Printed) -> bool:
        return self._inner.ends_well(result)

    def commands(self, ir: str) -> list[list[str]]:
        return self._inner.commands(ir)

    def own_lowering(self, ir: str) -> str:
        return self._inner.own_lowering(ir)
