"""Write a reproducer as a test."""

import re
import shlex

from msgspec.structs import replace

from compiler.backends.executor import SCRIPTS, pipe_text
from compiler.backends.flags import WHOLE_IR
from compiler.checks.base import file_check_literal
from compiler.commands import arguments
from compiler.commands.stages import Invocation, Stage
from compiler.model.results import ADDRESS
from compiler.model.trace import Finding, Outcome, WrongResult

_SUBSTITUTIONS = {
    "%": "%%",
    "{scratch}/t": "%t",
    "{scratch}": "%T",
    "{file}": "%s",
    "{output}": "%t",
}
_MUST_COMPILE = "// This must compile.\n"
# The right fix for these is often to refuse the input.
_OR_REFUSE = "// If the fix refuses this input, expect its error with --verify-diagnostics.\n"
_MUST_NOT_FAIL = {
    "crash": f"// This must not crash.\n{_OR_REFUSE}",
    "verifier": f"// This must stay valid IR.\n{_OR_REFUSE}",
}


def with_run_line(tool: str, stages: Invocation, ir: str, pipe: str = "") -> str:
    """Put a RUN line for these piped programs above the IR. An unnamed program is `tool`."""
    lines = [_command(tool, each, number, len(stages)) for number, each in enumerate(stages, 1)]
    return f"// RUN: {' | '.join(lines)}{pipe}\n\n{ir.strip()}\n"


def _command(tool: str, stage: Stage, number: int, count: int) -> str:
    args = arguments.without_side_effects(stage.args)
    # A driver may insist on its output.
    args += ["-o", "{output}"] if number == count and arguments.find_flag(stage.args, "o") else []
    if not any("{input}" in word for word in args):
        args = ["{input}", *args] if number == 1 else args
    variables = [f"{name}={value}" for name, value in stage.env.items()]
    words = [*["env"] * bool(variables), *variables, stage.name or tool, *args]
    for old, new in {**_SUBSTITUTIONS, "{input}": "%s" if number == 1 else "-"}.items():
        words = [word.replace(old, new) for word in words]
    return shlex.join(words)


def as_test(tool: str, stages: Invocation, ir: str, problem: Finding | Outcome) -> str | None:
    """Return a LIT test that fails until the problem is fixed. None if the input is at fault."""
    if isinstance(problem, Outcome) and problem.wrong:
        return _test_of_result(tool, stages, ir, problem.wrong)
    if isinstance(problem, Outcome):
        return with_run_line(tool, stages, f"{_MUST_NOT_FAIL.get(problem.kind, _MUST_COMPILE)}{ir}")
    if problem.origin == "input":
        return None
    if problem.traits.needs_locations:
        stages = (*stages[:-1], replace(stages[-1], args=(*stages[-1].args, *WHOLE_IR)))
    ops = [op.text for op in problem.after]
    why, pattern = problem.traits.forbidden_by_test(problem.subject, ops)
    text = f"// {why}\n// CHECK-NOT: {pattern}\n{ir}"
    return with_run_line(tool, stages, text, " | FileCheck %s")


def running(wrong: WrongResult, stages: Invocation) -> str:
    """Return the end of a RUN line that lowers and executes what these programs output."""
    if stages[-1].runs_the_program or not wrong.runner:
        return ""
    commands = [[w.replace("%", "%%").replace(SCRIPTS, "%S/") for w in it] for it in wrong.runner]
    return pipe_text(commands, "%t")


def _test_of_result(tool: str, stages: Invocation, ir: str, wrong: WrongResult) -> str:
    expected, pipe = wrong.expected, running(wrong, stages)
    if not expected.text:
        return with_run_line(tool, stages, f"// This must run to its end.\n{ir}", pipe)
    checks = []
    for line in expected.text.split("\n"):
        pattern = re.sub(rf"{re.escape(ADDRESS)}| ?… ?", "{{.*}}", file_check_literal(line.strip()))
        checks += [f"// CHECK: {pattern}\n"] if pattern else []
    why = "// The passes must not change what this prints.\n"
    pipe += " | FileCheck %s --match-full-lines"
    return with_run_line(tool, stages, f"{why}{''.join(checks)}{ir}", pipe)
