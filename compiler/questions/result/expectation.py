"""What a program is expected to print, where something besides its own input says so."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from compiler.backends.companions import file_checker
from compiler.backends.runner import Runner
from compiler.commands.reproducer import Reproducer
from compiler.model.results import ADDRESS, NUMBER, are_close, is_alike
from compiler.model.trace import Printed

_MOST_NUMBERS = 300


@dataclass(frozen=True)
class BaseResult:
    shown: Printed
    tolerance: float | None
    source: Literal["base"] = "base"

    def accepts(self, result: Printed) -> bool:
        return is_alike(self.shown, result, self.tolerance)


@dataclass(frozen=True)
class CheckLines:
    """A test's CHECK lines, against which the real FileCheck checks a result."""

    shown: Printed
    tolerance: float | None
    checker: Runner
    flags: Sequence[str]
    source: Literal["check-lines"] = "check-lines"

    def accepts(self, result: Printed) -> bool:
        text = result.text.replace(ADDRESS, "0x55d0c0ffee00")
        return not result.ending and (
            self.status(text) == 0 or self.status(self._rounded(text)) == 0
        )

    def status(self, text: str) -> int:
        file = self.checker.new_path(".txt")
        file.write_text(f"{text}\n", "utf-8", "replace")
        return self.checker.run([*self.flags, f"--input-file={file}"], readable=[file]).status

    def _rounded(self, text: str) -> str:
        """Replace each number in `text` that is close to one in the CHECK lines with that one."""
        wanted = list(dict.fromkeys(re.findall(NUMBER, self.shown.text)))[:_MOST_NUMBERS]
        printed = [it for it in dict.fromkeys(re.findall(NUMBER, text)) if it not in wanted]
        pairs = [(want, got) for got in printed[:_MOST_NUMBERS] for want in wanted]
        close = are_close([a for a, _ in pairs], [b for _, b in pairs], self.tolerance)
        nearest = {got: want for want, got in itertools.compress(pairs, close)}
        return re.sub(NUMBER, lambda it: nearest.get(it[0], it[0]), text)


Expectation = BaseResult | CheckLines


def expectation_of(
    reproducer: Reproducer, flags: Sequence[str] | None, like: Runner, tolerance: float | None
) -> Expectation | None:
    """Return what the result must match: CHECK lines, the base's result, or nothing."""
    flags = reproducer.check_flags if flags is None else flags
    if reproducer.check_lines and flags is not None:
        lines = like.new_path(".txt")
        lines.write_text(f"{reproducer.check_lines}\n", "utf-8", "replace")
        checker = file_checker(like, lines)
        found = checker and CheckLines(Printed(reproducer.check_lines), tolerance, checker, flags)
        # Status 2 says that it has no lines with its prefix, or that they make no sense.
        if found and found.status("nothing") != 2:
            return found
    return BaseResult(reproducer.base_result, tolerance) if reproducer.base_result else None
