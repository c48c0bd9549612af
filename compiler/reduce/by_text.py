"""Shrink IR as text, where no tool can print it again without losing the problem.

Only whole statements go, and only those whose names nothing uses. So the input stays as well-formed
as it was, and a test made of it turns green with the fix.
"""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from compiler.backends.program import Compiler
from compiler.commands import arguments
from compiler.commands.options import TraceOptions
from compiler.commands.parts import parts_of
from compiler.ir.scanner import is_function
from compiler.ir.statements import Statement, statements_in
from compiler.model.problem import problem_of
from compiler.model.trace import Outcome, Trace
from compiler.reduce.narrowing import Subject
from compiler.reduce.shrink import Shrinker
from compiler.support.errors import PassblameError
from compiler.trace.tracer import trace

_COMMENT = r"(?m)^[ \t]*+(?://(?! *(?:expected-|-----)).*)?\n"
_NAME = r"[\w.$-]++"
_TERMINATOR = r"(?:return|yield|br|terminator|condition|switch|unreachable)$"
_RESULTS = r"(?<=\))\s*+->\s*+(?:\(.*\)|\S.*?)(?=\s+attributes\b|\s*+\{\s*+$)"


@dataclass
class ByText:
    subject: Subject
    options: TraceOptions
    target: Outcome

    @classmethod
    def is_needed(cls, target: Outcome) -> bool:
        is_first_stage = target.stage is None or target.stage.position == 1
        return is_first_stage and target.phase not in (None, "printer")

    def traced(self, text: str) -> Trace | None:
        """Return a smaller input's trace, if it has the problem on the bad compiler alone."""
        with contextlib.suppress(PassblameError):
            found, good = self._trace(self.subject.compiler, text), self.subject.good
            now, target = found.outcome, self.target
            if (problem_of(now), now.phase, now.op) != (
                problem_of(target),
                target.phase,
                target.op,
            ):
                return None
            # A compiler whose parser no longer crashes is right to refuse a bad input.
            known = self._trace(good, text).outcome if good else None
            return None if known and known.failed and known.kind != "rejected" else found
        return None

    def smallest(self, text: str, shrinker: Shrinker, on_better: Callable[[str], None]) -> str:
        def is_interesting(candidate: str) -> bool:
            return self.traced(candidate) is not None

        if is_interesting(bare := re.sub(_COMMENT, "", text)):
            text = bare
        before = ""
        while text != before and not shrinker.is_out_of_time:
            before = text
            judges = is_interesting, on_better
            text = shrinker.shrink(text, lambda it: len(_deletable(it)), _without, *judges)
            text = shrinker.shrink(
                text, lambda it: len(_functions(it)), _returning_nothing, *judges
            )
        return text

    def _trace(self, compiler: Compiler, text: str) -> Trace:
        whole = text.encode("latin-1") if self.target.phase == "whole-file" else b""
        reproducer = self.subject.reproducer
        first = parts_of(text, reproducer.args or ())[0][0].text.encode("latin-1")
        smaller = replace(reproducer, name="reduced.mlir", path=None, content=first)
        options = replace(self.options.quick(), checks=())
        return trace(compiler, replace(smaller, whole_file=whole), options, lambda file, _: file)


def count_statements(text: str) -> int:
    return sum(each.op not in ("", "module") for each in statements_in(text.split("\n")))


def _deletable(text: str) -> list[Statement]:
    return [it for it in statements_in(text.split("\n")) if not re.search(_TERMINATOR, it.op)]


def _without(text: str, span: slice) -> str | None:
    lines, doomed = text.split("\n"), _deletable(text)[span]
    while True:
        gone = {number for each in doomed for number in _with_expectations(lines, each)}
        kept = ["" if number in gone else line for number, line in enumerate(lines)]
        unused = [each for each in doomed if not _is_used(lines, each, kept)]
        if unused == doomed:
            break
        doomed = unused
    smaller = "\n".join(line for number, line in enumerate(lines) if number not in gone)
    marker = re.escape(arguments.USUAL_MARKER)
    return (
        re.sub(rf"(?m)^(?:{marker}\s*+){{2,}}", f"{arguments.USUAL_MARKER}\n", smaller)
        if gone
        else None
    )


def _with_expectations(lines: Sequence[str], statement: Statement) -> range:
    start = statement.lines.start
    while start and lines[start - 1].lstrip().startswith("// expected-"):
        start -= 1
    return range(start, statement.lines.stop) if statement.lines else statement.lines


def _is_used(lines: Sequence[str], statement: Statement, kept: Sequence[str]) -> bool:
    """Whether the lines that are kept name a value, an alias or a symbol that it defines."""
    head = lines[statement.lines.start].strip()
    if head[0] == "%":
        names = re.findall(rf"%{_NAME}", head.partition("=")[0])
        kept = kept[statement.lines.stop : statement.block_end]
    else:
        is_use = statement.op.endswith(("call", "launch_func"))
        names = [] if is_use else re.findall(rf"^[#!]{_NAME}|@{_NAME}", head)[:1]
    return not set(names).isdisjoint(re.findall(rf"[%#!@]{_NAME}", "\n".join(kept)))


def _functions(text: str) -> list[Statement]:
    """List the functions that return values, and that nothing calls."""
    lines = text.split("\n")

    def is_free(each: Statement) -> bool:
        others = [*lines[: each.lines.start], *lines[each.lines.stop :]]
        return bool(re.search(_RESULTS, lines[each.lines.start])) and not _is_used(
            lines, each, others
        )

    return [each for each in statements_in(lines) if is_function(each.op) and is_free(each)]


def _returning_nothing(text: str, span: slice) -> str:
    lines = text.split("\n")
    for function in _functions(text)[span]:
        first, *body = function.lines or [function.lines.start]
        lines[first] = re.sub(_RESULTS, "", lines[first], count=1)
        for number in body:
            lines[number] = re.sub(r"^(\s*+(?:func\.|llvm\.)?return) .*", r"\1", lines[number])
    return "\n".join(lines)
