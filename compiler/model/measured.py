"""How two compilers differ on an input that both compile: in their output, and in their time."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from compiler.model.problem import Measured, measured
from compiler.model.trace import DiffLine, Pass, Trace

CHANGED_OUTPUT, SLOWDOWN = "changed-output", "slowdown"
WHOLE_FILE = "whole-file"  # the run of all of a test's parts at once, and the digest that it gives
Which = Literal["base", "head", "both"]


def which(base: bool, head: bool) -> Which:
    return "both" if base and head else "base" if base else "head"


class Varies(Struct, frozen=True):
    """A compiler's output that is not the same in every run."""

    side: Which
    pass_: Pass | None = field(default=None, name="pass")  # from which two such runs stay apart


class Measurement(Struct, frozen=True, tag="measurement"):
    """What a closer look at two compilers found, for a kind that has no more to show."""

    regression: Measured | None


class Divergence(Struct, frozen=True, kw_only=True, tag="parting"):
    """Whether two compilers make the same IR, and from which pass they do not."""

    output: Literal["same", "changed"] | None  # None if it varies
    pass_: Pass | None = field(default=None, name="pass")  # of the head
    removed: Pass | None = None  # or a pass of the base, for lack of which the head stays apart
    # Why no pass is named.
    absent: (
        Literal["input", "after-passes", "constants", "no-dumps", "out-of-time", "unmixable"] | None
    ) = None
    varies: Varies | None = None
    ops: tuple[int, int] | None = None  # in the final IR of the base and of the head
    op_changes: dict[str, int] = {}  # the largest, by the op's name
    diff: list[DiffLine] = []  # from the base's IR to the head's, where they part
    is_diff_cut: bool = False
    breaks_test: bool = False  # a red test was seen to fail because of this very difference
    # An earlier pass from which the IR differs too, in a way that the red test accepts.
    harmless: Pass | None = None

    @property
    def guilty(self) -> Pass | None:
        return self.pass_ or self.removed

    def regression_from(self, base_digests: Mapping[str, str]) -> Measured:
        return replace(measured(CHANGED_OUTPUT, self.guilty, base_digests), pass_=self.pass_)

    @property
    def regression(self) -> Measured | None:
        return self.regression_from({}) if self.output == "changed" else None


class PassTime(Struct, frozen=True):
    pass_: Pass = field(name="pass")  # of the head
    base: float  # seconds; 0 for a pass that the base lacks
    head: float


class Slower(Struct, frozen=True, kw_only=True):
    ratio: float
    pass_: Pass | None = field(default=None, name="pass")  # None if no one pass takes most of it
    fed_by: Pass | None = None
    ops: tuple[int, int] | None = None  # that the pass gets, on the base and on the head
    # What shows whether the pass itself got slower. None: nothing does.
    cause: Literal["same-input", "same-work", "more-work", "other-work", "added"] | None = None


class Timing(Struct, frozen=True, kw_only=True, tag="timing"):
    """CPU time, from runs of the two sides in turn."""

    ratio: float
    interval: tuple[float, float]  # of the ratio, with a confidence of 99.8%
    runs: int  # of each side
    seconds: tuple[float, float]  # of the base and of the head
    peak_memory: tuple[int, int]  # in bytes
    verdict: Literal["slower", "faster", "same", "unsettled"]
    slower: Slower | None = None
    passes: list[PassTime] = []

    @property
    def regression(self) -> Measured | None:
        amounts = {"base": self.seconds[0], "head": self.seconds[1], "ratio": self.ratio}
        slower = self.slower
        return measured(SLOWDOWN, slower.fed_by or slower.pass_, amounts) if slower else None


def output_of(base: Trace, head: Trace) -> Literal["same", "changed"] | None:
    """Say whether two traces ended with the same IR, or return None if that was not recorded."""
    if not base.output_digests or not head.output_digests:
        return None
    return "same" if base.output_digests.items() & head.output_digests.items() else "changed"


Located = Measurement | Divergence | Timing
