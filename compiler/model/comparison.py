"""What became of one reproducer between two compilers."""

from collections.abc import Sequence
from typing import Literal, Self

from msgspec import Struct, field
from msgspec.structs import replace

from compiler.model.measured import Divergence, Slower, Timing, Varies, Which
from compiler.model.pipeline_changes import PipelineChange, pipeline_changes
from compiler.model.problem import Measured, Occurrence, Problem, occurrences_in, problems_in
from compiler.model.trace import Pass, Trace

# From the worst down: a report leads with the first that it holds.
Verdict = Literal[
    "regressed",
    "newly-rejected",
    "inconclusive",
    "masked",
    "shifted",
    "new",
    "fixed",
    "improved",
    "unchanged",
    "clean",
]
How = Literal["new", "higher", "uncovered", "different", "masking", "gone", "lower", "kept"]


class Difference(Struct, frozen=True, kw_only=True):
    """What became of one failure or finding between the base and the head."""

    how: How
    check: str | None = None  # None for the failure
    finding: int | None = None  # an index into the head's findings; if it is gone, the base's
    pass_: Pass | None = field(default=None, name="pass")  # where the counts differ
    base_count: int | None = None
    head_count: int | None = None
    is_remark: bool = False  # of a remark, so it decides no verdict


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
    divergence: Divergence | None = field(default=None, name="parting")
    timing: Timing | None = None
    expects_same: bool = False
    measured: list[Measured] = []

    @property
    def is_worse(self) -> bool:
        return self.verdict in ("regressed", "newly-rejected") and not self.intended

    @property
    def has_changed(self) -> bool:
        return self.verdict not in (None, "clean", "unchanged")

    @property
    def differs(self) -> bool:
        """Whether anything differs between the two traces, even a harmless finding."""
        return self.has_changed or any(each.how != "kept" for each in self.differences)

    @property
    def has_other_output(self) -> bool:
        return self.output == "changed" or self.varies is not None

    @property
    def breaks_promise(self) -> bool:
        """Whether the output has changed although it was to stay the same."""
        return self.expects_same and self.output == "changed"

    @property
    def turns_red(self) -> bool:
        """Whether its test fails in this part on the head, at a RUN line that the base passes."""
        base, head = self.base, self.head
        return bool(
            base and head and head.is_red and base.gets_further_than(head) and not self.doubt
        )

    @property
    def both_compile(self) -> bool:
        return all(each and each.outcome.compiles for each in (self.base, self.head))

    @property
    def measured_regressions(self) -> list[Measured]:
        """The changed output and the slowdown, if any, also for an older release's report."""
        slower = self.timing and self.timing.regression
        divergence = self.divergence or Divergence(output="changed")
        changed = self.breaks_promise and divergence.regression
        return self.measured or [each for each in (slower, changed) if each]

    def with_measured(self, regression: Measured | None) -> Self:
        return replace(self, measured=[*self.measured, regression]) if regression else self

    def in_doubt(self, doubt: Doubt) -> Self:
        return replace(self, verdict="inconclusive", doubt=doubt)

    def as_improvement(self) -> Self:
        """Return this result without its changed output or slowdown, which undo earlier ones."""
        verdict = "improved" if self.is_worse else self.verdict
        undone = replace(self, measured=[], expects_same=False, timing=None, slower=None)
        return replace(undone, verdict=verdict)

    @property
    def new_problems(self) -> list[Problem]:
        """Everything that makes the head worse, the most important first."""
        head, differences = self.head, self.differences
        traced = [*new_occurrences(head, differences), *rises(head, differences)] if head else []
        measured = (each.problem for each in self.measured_regressions)
        return [*dict.fromkeys(each.problem for each in traced), *measured]

    @property
    def pipeline_changes(self) -> list[PipelineChange]:
        return pipeline_changes(self.base, self.head) if self.base and self.head else []

    @property
    def base_problems(self) -> list[Problem]:
        return problems_in(self.base) if self.base else []


class Result(Compared, frozen=True, kw_only=True):
    verdict: Verdict


def rises(
    head: Trace, differences: Sequence[Difference], fully: bool = True, with_remarks: bool = False
) -> list[Occurrence]:
    """List the checks whose count is higher on the head, each with the count that defines it.

    That count is the head's if `fully`, and otherwise one more than the base's.
    """
    found = []
    for each in differences:
        if each.how == "higher" and each.check and (with_remarks or not each.is_remark):
            name, position = (each.pass_.name, each.pass_.position) if each.pass_ else (None, 0)
            problem = Problem(kind=each.check, pass_name=name, is_failure=False, is_rise=True)
            at_least = (each.head_count or 0) if fully else (each.base_count or 0) + 1
            found.append(Occurrence(problem, head, each.finding, position, at_least))
    return found


def new_occurrences(head: Trace, differences: Sequence[Difference]) -> list[Occurrence]:
    """List the problems that are new on the head, the most important first."""
    new = {each.finding for each in differences if each.how == "new"}
    return [each for each in occurrences_in(head) if each.finding in new]
