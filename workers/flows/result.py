"""What became of one reproducer between two compilers."""

from typing import Literal

from msgspec import Struct

from compiler.model.drift import Parting, Slower, Timing, Varies, Which
from compiler.model.pipeline_changes import PipelineChange, pipeline_changes
from compiler.model.problem import Problem, new_problems, problems_in
from compiler.model.trace import Pass, Trace
from compiler.model.verdict import Difference, Verdict


class Doubt(Struct, frozen=True):
    """Why a result is inconclusive."""

    reason: Literal[
        "build", "refused", "flaky", "partial", "slow", "same-binary", "not-run", "output"
    ]
    side: Which
    detail: str = ""


class Compared(Struct, frozen=True, kw_only=True):
    reproducer: str
    verdict: Verdict | None  # None in a sweep that has no base
    intended: bool = False
    base: Trace | None = None
    head: Trace | None = None
    differences: list[Difference] = []
    doubt: Doubt | None = None
    output: Literal["same", "changed"] | None = None
    diverges: Pass | None = None
    varies: Varies | None = None
    slower: Slower | None = None
    parting: Parting | None = None
    timing: Timing | None = None
    expects_same: bool = False

    @property
    def is_worse(self) -> bool:
        return self.verdict in ("regressed", "newly-rejected") and not self.intended

    @property
    def has_changed(self) -> bool:
        return self.verdict not in (None, "clean", "unchanged")

    @property
    def differs(self) -> bool:
        """Like `has_changed`, but a change in the remarks counts too."""
        return self.has_changed or any(each.how != "kept" for each in self.differences)

    @property
    def has_other_output(self) -> bool:
        return self.output == "changed" or self.varies is not None

    @property
    def breaks_promise(self) -> bool:
        """Its output was to stay the same."""
        return self.expects_same and self.output == "changed"

    @property
    def drifts(self) -> list[Problem]:
        """What makes the head worse although it compiles."""
        parting = self.parting or Parting(output="changed")
        return [
            *([self.slower.problem] if self.slower else []),
            *[parting.problem] * self.breaks_promise,
        ]

    @property
    def new_problems(self) -> list[Problem]:
        return [*(new_problems(self.head, self.differences) if self.head else []), *self.drifts]

    @property
    def pipeline_changes(self) -> list[PipelineChange]:
        return pipeline_changes(self.base, self.head) if self.base and self.head else []

    @property
    def base_problems(self) -> list[Problem]:
        return problems_in(self.base) if self.base else []


class Result(Compared, frozen=True, kw_only=True):
    verdict: Verdict
