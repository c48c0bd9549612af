"""The patterns that a pass tries, as MLIR's action log tells them."""

import re
from collections.abc import Callable, Sequence

from compiler.ir.excerpt import shorten_op
from compiler.ir.lexer import closing
from compiler.model.trace import Rewrite
from compiler.prover.rewrites.search import Case

_BEGINS = re.compile(r"begins .*?Action `apply-pattern pattern: (.*)")
_COMPLETED = "completed `apply-pattern`"
# Only newer releases log these.
_CONVERSION_BEGINS = re.compile(r"begins [^`]*?Action apply-conversion")
_CONVERSION_COMPLETED = "completed `apply-conversion`"


class _Enough(Exception):
    pass


class ActionLog:
    """Follows which pattern attempts have begun and not yet completed."""

    def __init__(self) -> None:
        self.begun = 0
        self.running: list[str] = []
        self._conversions = 0

    def add(self, line: str) -> bool:
        """Parse one line of the action log. Returns whether a pattern begins on it."""
        if match := _BEGINS.search(line):
            self.begun += 1
            self.running.append(match.group(1))
        elif _COMPLETED in line and self.running:
            self.running.pop()
        elif _CONVERSION_BEGINS.search(line):
            self._conversions += 1
        elif _CONVERSION_COMPLETED in line:
            self._conversions -= 1
        return match is not None

    @property
    def latest(self) -> tuple[str, str]:
        """Return the running pattern's name, which may be empty, and the op that it rewrites."""
        text = self.running[-1].removesuffix("`")
        starts = (found.start() for found in re.finditer(r"(?:^| )\((?!anonymous namespace)", text))
        balanced = (at for at in starts if text[:at].count("<") == text[:at].count(">"))
        start = next(balanced, len(text))
        opening = text.find("(", start)
        op = text[opening + 1 : closing(text, opening)] if opening >= 0 else ""
        return text[:start].strip(), op

    def blame_latest(self) -> Rewrite:
        return pattern_rewrite(*self.latest, is_conversion=self._conversions > 0)


def pattern_rewrite(name: str, op: str, is_conversion: bool) -> Rewrite:
    return Rewrite(
        name=name or None,
        op=shorten_op(op, 300),
        kind="conversion" if is_conversion else "pattern",
        absent=None if name else "unnamed",
    )


def nth_attempt(case: Case, number: int) -> Rewrite:
    def stop_there(log: ActionLog) -> None:
        if log.begun == number:
            raise _Enough

    log = ActionLog()
    try:
        follow(case, log, stop_there)
    except _Enough:
        return log.blame_latest()
    return Rewrite(absent="not-one-rewrite")


def attempt_that_crashed(case: Case) -> Rewrite:
    log = ActionLog()
    has_crashed = follow(case, log, lambda _: None)
    # A line that never ended means that it was the printing of the op that crashed.
    if not has_crashed or (log.running and not log.running[-1].endswith("`")):
        return Rewrite(absent="not-one-rewrite")
    return log.blame_latest() if log.running else Rewrite(absent="no-pattern")


def follow(
    case: Case, log: ActionLog, on_attempt: Callable[[ActionLog], None], form: Sequence[str] = ()
) -> bool:
    """Run a pass with MLIR's action log, calling `on_attempt` at each pattern. True on a crash."""
    rest = b""

    def feed(data: bytes) -> None:
        nonlocal rest
        *lines, rest = (rest + data).split(b"\n")
        rest = rest[: 1 << 16]
        for line in lines:
            if log.add(line.decode("utf-8", "replace")):
                on_attempt(log)

    finished = case.tool.log_rewrites(case.pass_, case.file, feed, form)
    feed(b"\n")
    return finished.signal is not None
