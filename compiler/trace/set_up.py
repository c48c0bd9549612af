"""Failures of a command's later steps that come from this machine, and so are no bug to report."""

import re

from compiler.backends.program import Program
from compiler.commands.stages import without_version
from compiler.model.trace import Outcome
from compiler.support.errors import PassblameError

_UNRESOLVED = r"Symbols not found: \[ ([\w.]+)|undefined (?:reference to|symbol:) `?([\w.]+)"
_OF_MLIRS_RUNTIME = r"(?:_mlir_ciface_)?(?:print[A-Z]|memrefCopy|rtclock|mlirAsync|mgpu)"
_NOT_THERE = (
    r"(?:cannot find|unable to find library) (-l\S+?):?\s|no such file or directory: '(.+)'"
    r"|(\S+): cannot open shared object file|Failed to create MemoryBuffer for: (.+)"
)


def refuse_fault_of_set_up(failure: Outcome, step: Program, tool: Program) -> None:
    """Raise if a step fails for lack of a library or a file, or is too old for its input."""
    if failure.kind not in ("stage-failure", "rejected"):
        return
    name, said = step.stage.name, f"{failure.log}\n{failure.message}\n"
    symbols = ["".join(each) for each in re.findall(_UNRESOLVED, said)]
    lacking = ["".join(each) for each in re.findall(_NOT_THERE, said)]
    if lacking := (list(step.missing_libraries) if symbols else []) or lacking:
        raise PassblameError(
            f"{name} needs {', '.join(dict.fromkeys(lacking))}, which this machine lacks, so the "
            "program was not run. Install it, or give the path of your own copy in the command."
        )
    if symbols and all(re.match(_OF_MLIRS_RUNTIME, each) for each in symbols):
        raise PassblameError(
            f"the program calls {symbols[0]} of MLIR's runtime, and {name} is given no library "
            "that has it. Add that library to the command: for printing, these are "
            "libmlir_c_runner_utils.so and libmlir_runner_utils.so."
        )
    own, needed = (int(each.compiler.llvm_version or 0) for each in (step, tool))
    if 0 < own < needed and name == without_version(name):
        raise PassblameError(
            f"the {name} here is of LLVM {own}, and refuses what a compiler of LLVM {needed} "
            f"makes ({failure.message}). Install a newer one, or name it in the command."
        )
