"""One level below the pass: the rewrite pattern at fault, from an unmodified release build."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from compiler.backends.flags import FOR_CHECKS, ONE_THREAD
from compiler.backends.opt_tool import OptTool
from compiler.backends.runner import read_ir
from compiler.checks.base import Check
from compiler.commands.pipeline import PipelinePass
from compiler.ir.lexer import closing
from compiler.ir.scanner import Ir
from compiler.model.signature import normalize
from compiler.model.trace import Outcome, Rewrite
from compiler.support.text import shorten

_BEGINS = re.compile(r"begins .*?Action `apply-pattern pattern: (.*)")
_COMPLETED = "completed `apply-pattern`"
_MOST_ATTEMPTS = 1 << 24


class _Enough(Exception):
    pass


def rewrite_behind_finding(
    check: Check, function: str | None, tool: OptTool, pass_: PipelinePass, file: Path
) -> Rewrite:
    """In the finding's own function: elsewhere a violation may come and go within the pass."""

    def has_it(flags: Sequence[str]) -> bool | None:
        finished, output = tool.compile([pass_], [*FOR_CHECKS, *flags], file)
        ir = Ir(read_ir(output))
        tally = check.tally(ir)
        marks = (op for key, op in check.marks(ir) if check.offends(key, tally))
        is_there = any(function in (None, op.function) for op in marks)
        return is_there if finished.ok else None

    return _first_bad_attempt(tool, pass_, file, has_it)


def rewrite_behind_failure(
    outcome: Outcome, tool: OptTool, pass_: PipelinePass, file: Path
) -> Rewrite:
    if outcome.kind == "crash":
        return _attempt_that_crashed(tool, pass_, file)
    if outcome.kind != "verifier":
        return Rewrite(absent="not-one-rewrite")

    def has_it(flags: Sequence[str]) -> bool | None:
        finished, output = tool.compile([pass_], [ONE_THREAD, *flags], file)
        output.unlink()
        return (
            False
            if finished.ok
            else normalize(outcome.message) in normalize(finished.output) or None
        )

    return _first_bad_attempt(tool, pass_, file, has_it)


def _first_bad_attempt(
    tool: OptTool, pass_: PipelinePass, file: Path, has_it: Callable[[Sequence[str]], bool | None]
) -> Rewrite:
    """Allow only the first N attempts, and search for the N that brings the problem."""
    if not tool.can_log_rewrites or not tool.only_rewrites(0):
        return Rewrite(absent="no-flags")

    def after(count: int) -> bool | None:
        return has_it(tool.only_rewrites(count) or ())

    good, at_good, bad = 0, after(0), 1
    if at_good:
        return Rewrite(absent="no-pattern")
    # Growing strides find an early violation even if a later rewrite deletes it.
    while not (verdict := after(bad)):
        good, at_good, bad = bad, verdict, bad * 4
        if bad > _MOST_ATTEMPTS:
            return Rewrite(absent="not-one-rewrite")
    while bad - good > 1:
        middle = (good + bad) // 2
        verdict = after(middle)
        good, at_good, bad = (good, at_good, middle) if verdict else (middle, verdict, bad)
    # A conversion fails unless it runs to its end, so its last pattern would always seem guilty.
    if at_good is None:
        return Rewrite(absent="conversion")
    observed = 0

    def count(line: str) -> None:
        nonlocal observed
        observed += _BEGINS.search(line) is not None
        if observed == bad:
            raise _Enough(line)

    try:
        _follow_log(tool, pass_, file, count)
    except _Enough as enough:
        return _parse(str(enough))
    return Rewrite(absent="not-one-rewrite")


def _attempt_that_crashed(tool: OptTool, pass_: PipelinePass, file: Path) -> Rewrite:
    if not tool.can_log_rewrites:
        return Rewrite(absent="no-flags")
    running: list[str] = []

    def follow(line: str) -> None:
        if _BEGINS.search(line):
            running.append(line)
        elif _COMPLETED in line and running:
            running.pop()

    has_crashed = _follow_log(tool, pass_, file, follow)
    # A line that never ended means that it was the printing of the op that crashed.
    if not has_crashed or (running and not running[-1].endswith("`")):
        return Rewrite(absent="not-one-rewrite")
    return _parse(running[-1]) if running else Rewrite(absent="no-pattern")


def _follow_log(
    tool: OptTool, pass_: PipelinePass, file: Path, on_line: Callable[[str], None]
) -> bool:
    """True if the compiler crashed."""
    rest = b""

    def feed(data: bytes) -> None:
        nonlocal rest
        *lines, rest = (rest + data).split(b"\n")
        rest = rest[: 1 << 16]
        for line in lines:
            on_line(line.decode("utf-8", "replace"))

    finished = tool.log_rewrites(pass_, file, feed)
    feed(b"\n")
    return finished.signal is not None


def _parse(line: str) -> Rewrite:
    """`NAME (OP)`, where the name may hold parentheses too, or be empty."""
    match = _BEGINS.search(line)
    assert match is not None
    text = match.group(1).removesuffix("`")
    starts = [found.start() for found in re.finditer(r"(?:^| )\((?!anonymous namespace)", text)]
    start = next((at for at in starts if text[:at].count("<") == text[:at].count(">")), len(text))
    opening = text.find("(", start)
    op = text[opening + 1 : closing(text, opening)] if opening >= 0 else ""
    name = text[:start].strip()
    return Rewrite(name=name or None, op=shorten(op, 400), absent=None if name else "unnamed")
