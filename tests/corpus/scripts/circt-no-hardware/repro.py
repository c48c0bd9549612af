"""A pass that looks for the top hardware module, in a design that has none."""
import circt
from circt import ir, passmanager

with ir.Context() as context:
    circt.register_dialects(context)
    design = ir.Module.parse("sv.macro.decl @UNUSED")
    passes = "builtin.module(cse,sv-trace-iverilog,canonicalize)"
    passmanager.PassManager.parse(passes).run(design.operation)
