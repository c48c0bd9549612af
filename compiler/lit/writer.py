"""Write a reproducer as a test."""

import re
import shlex
from collections.abc import Sequence

from compiler.backends.flags import WHOLE_IR
from compiler.model.trace import Finding, Outcome

_DIMENSIONS = r"((\[[0-9]+\]|[0-9?]+)x)*"
_ZERO_SHAPE = rf"([!\w.$]+)<{_DIMENSIONS}(0|\[0\])x"


def with_run_line(tool: str, args: Sequence[str], ir: str, pipe: str = "") -> str:
    quoted = shlex.join([tool, "%s", *(word.replace("%", "%%") for word in args)])
    return f"// RUN: {quoted}{pipe}\n\n{ir.strip()}\n"


def as_test(tool: str, args: Sequence[str], ir: str, problem: Finding | Outcome) -> str | None:
    """A test that passes only once the problem is gone. None for a problem of the input itself."""
    if isinstance(problem, Outcome):
        return with_run_line(tool, args, f"// This must compile.\n{ir}")
    if problem.origin == "input":
        return None
    if problem.check == "duplicate-location":
        args = [*args, *WHOLE_IR]
        # Naming the ops keeps an exempt one, such as a constant, from failing the test.
        ops = [
            f"{_name_of(op.text)}{_literal(f'loc({problem.subject})')}" for op in problem.after[:2]
        ]
        why, pattern = "No two ops may share this location.", "{{(.|[[:space:]])*}}".join(ops)
    elif problem.check == "zero-dim" and (zero := re.search(_ZERO_SHAPE, problem.subject)):
        kind = zero.group(1)
        why, pattern = "No dimension may be 0.", f"{kind}<{{{{{_DIMENSIONS}(0|\\[0\\])}}}}x"
    else:
        why, pattern = "This must not appear.", _literal(problem.subject)
    return with_run_line(tool, args, f"// {why}\n// CHECK-NOT: {pattern}\n{ir}", " | FileCheck %s")


def _name_of(op: str) -> str:
    """Nothing for an op with regions, whose location stands on another line than its name."""
    name = re.search(r'"[^"]+"', op)
    return f"{name.group()}{{{{.*}}}}" if name and "({" not in op else ""


def _literal(text: str) -> str:
    """`[[` and `{{` would begin a variable and a regular expression."""
    return re.sub(r"\[(?=\[)|\{(?=\{)", lambda match: f"{{{{[{match.group()}]}}}}", text)
