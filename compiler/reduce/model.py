"""What a reduction found."""

from typing import Literal

import msgspec

from compiler.commands.stages import Invocation, Stage
from compiler.model.problem import Problem
from compiler.model.trace import Trace

ReductionStatus = Literal[
    "reduced", "out-of-time", "no-problem", "rejected", "flaky", "fails-on-good"
]


class Reduction(msgspec.Struct, frozen=True, kw_only=True, tag="reduction"):
    status: ReductionStatus
    pipeline: str = ""
    args: list[str] = []  # the pipeline among them
    command: Invocation = ()  # every stage. One with no program is the tool's
    ir: str = ""
    ops_before: int = 0
    ops_after: int = 0
    passes_before: int = 0
    passes_after: int = 0
    runs: int = 0
    keeps_lowering: bool = False  # the last pass only checks that earlier ones lowered every op
    has_own_runner: bool = False  # the user's command ended in one, so the result's does too
    problem: Problem | None = None
    trace: Trace | None = None  # of the result; where there is none, of the input

    @property
    def stages(self) -> Invocation:
        return self.command or (Stage("", tuple(self.args)),)
