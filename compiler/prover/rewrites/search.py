"""Let a pass do only the first steps of its work, and find the step that brings the problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from compiler.backends.flags import WHOLE_IR
from compiler.backends.opt_tool import OptTool
from compiler.commands.pipeline import PipelinePass
from compiler.ir.scanner import Ir

Shows = bool | None  # whether a run has the problem; None if it went wrong in another way


@dataclass(frozen=True)
class Case:
    """A pass that shows a problem alone on a file, and how to recognize that problem."""

    tool: OptTool
    pass_: PipelinePass
    file: Path
    shows: Callable[[PipelinePass, Sequence[str], Path], Shows]

    def read(self) -> Ir:
        """Return the input in generic form, as the tool prints it."""
        return Ir(self.tool.ir_after([], WHOLE_IR, self.file) or "")

    def shows_on(self, text: str, pass_: PipelinePass, flags: Sequence[str] = ()) -> Shows:
        with self.tool.runner.file_with(text) as file:
            return self.shows(pass_, flags, file)


class Onset(NamedTuple):
    steps: int  # with so many the problem is there
    is_sharp: bool  # and with one fewer all is well


def find_onset(after: Callable[[int], Shows], most: int) -> Onset | None:
    good, at_good, bad = 0, after(0), min(1, most)
    if at_good:
        return Onset(0, False)
    # Growing strides find an early violation even if a later step deletes it.
    while not (verdict := after(bad)):
        if bad == most:
            return None
        good, at_good, bad = bad, verdict, min(bad * 4, most)
    while bad - good > 1:
        middle = (good + bad) // 2
        verdict = after(middle)
        good, at_good, bad = (good, at_good, middle) if verdict else (middle, verdict, bad)
    return Onset(bad, at_good is False)
