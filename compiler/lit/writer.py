"""Write a reproducer as a test."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from compiler.backends.executor import SCRIPTS
from compiler.backends.flags import WHOLE_IR
from compiler.checks.base import file_check_literal
from compiler.commands import arguments
from compiler.commands.spelling import chained, pipe_text, shell_line
from compiler.commands.stages import Invocation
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
    named = [replace(each, program=each.name or tool, args=_harmless(each.args)) for each in stages]
    first, *later = chained(named)
    # A driver may insist on its output.
    if arguments.find_flag(stages[-1].args, "o"):
        (later[-1] if later else first).extend(["-o", "{output}"])
    if not any("{input}" in word for word in arguments.without_output(first)):
        first.insert(first.index(named[0].program) + 1, "{input}")
    first = [re.sub(r"\{input\}(?!\.\d)", "{file}", word) for word in first]
    commands = [list(map(_substituted, words)) for words in (first, *later)]
    return f"// RUN: {shell_line(commands, '%t')}{pipe}\n\n{ir.strip()}\n"


def _harmless(args: Sequence[str]) -> tuple[str, ...]:
    output = arguments.find_flag(args, "o")
    kept = [*arguments.without_side_effects(args), *arguments.whole_file_flags(args)]
    return (*kept, *(output.words if output else ()))


def _substituted(word: str) -> str:
    for old, new in _SUBSTITUTIONS.items():
        word = word.replace(old, new)
    return word


def as_test(tool: str, stages: Invocation, ir: str, problem: Finding | Outcome) -> str | None:
    """Return a LIT test that fails until the problem is fixed. None if the input is at fault."""
    if isinstance(problem, Outcome) and problem.wrong:
        # lit cannot ask for one exit status, other than 0.
        is_status = bool(problem.wrong.expected.ending)
        return None if is_status else _test_of_result(tool, stages, ir, problem.wrong)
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
    if (stages[1:] and stages[-1].may_run_the_program(has_passes=False)) or not wrong.runner:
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
