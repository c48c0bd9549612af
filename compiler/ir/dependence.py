"""Which ops of a module a value's shape could spread to, as passes fold and inline."""

import re
from collections.abc import Callable

from compiler.ir.locations import trail
from compiler.ir.scanner import Ir, Op, is_function
from compiler.ir.types import shape

_VALUE = re.compile(r"%[\w$.-]++")
_SYMBOL = re.compile(r"@([\w$.-]++)")


def locations_independent_of(ir: Ir, is_source: Callable[[str], bool]) -> set[str]:
    """Return the locations of the ops whose shapes cannot depend on an op `is_source` accepts.

    A shape can spread to an op's operands, into regions, along calls, and along dynamic shapes.
    """
    reached: set[Op] = set()
    while more := _spread(ir, reached, is_source) - reached:
        reached |= more
    # An op with no results, such as a return, does not tie its operands' shapes together.
    users = (op for op in reached if _results(op) or is_source(op.text))
    values = {(op.function, name) for op in users for name in _VALUE.findall(op.text)}
    reached |= {op for op in ir.ops if any((op.function, name) in values for name in _results(op))}
    return _locations(set(ir.ops) - reached) - _locations(reached)


def _spread(ir: Ir, known: set[Op], is_source: Callable[[str], bool]) -> set[Op]:
    """Walk the IR once, and return the ops that a source's shape reaches, given those `known`."""
    holders = {op.function for op in known}
    callees = {name for op in known if op.labels is None for name in _SYMBOL.findall(op.text)}
    reached: set[Op] = set()
    values: set[tuple[str | None, str]] = set()
    for op in ir.ops:
        function, text, parent = op.function, op.text, op.parent
        for label in (text, *(op.labels or ())) if is_function(op.name) else ():
            arguments = re.findall(rf"({_VALUE.pattern}): ([^%]*+)", label)
            values |= {(function, name) for name, type_ in arguments if is_source(type_)}
        if (
            is_source(" ".join((text, *(op.labels or ()))))
            or function in callees
            or (parent in reached and parent is not None and parent.symbol is None)
            or (op.labels is None and not holders.isdisjoint(_SYMBOL.findall(text)))
            or any((function, name) in values for name in _VALUE.findall(text))
        ):
            reached.add(op)
            if any("?" in (shape(type_) or "?") or is_source(type_) for type_ in op.value_types()):
                values |= {(function, name) for name in _results(op)}
    return reached


def _results(op: Op) -> list[str]:
    return _VALUE.findall(op.text.partition(" = ")[0]) if op.text.startswith("%") else []


def _locations(ops: set[Op]) -> set[str]:
    return {part for op in ops for part in trail(op.location or "")}
