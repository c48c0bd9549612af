"""The steps that flows are made of. Each is idempotent, and keyed by its inputs."""

import hashlib
from collections.abc import Iterable
from pathlib import PurePath

import msgspec

from compiler.build.builder import Wanted
from compiler.build.releases import Release
from compiler.build.revision import Build, Revision
from compiler.commands.lit_test import LitTest
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.config import LitSettings
from compiler.host.history import Changes, Commit
from compiler.lit.first_pass import FirstPass
from compiler.model.lit_result import LitResult
from compiler.model.measured import Located
from compiler.model.trace import Trace
from compiler.reduce.model import Reduction
from compiler.regressions import MEASURED, Follow
from workers.keys import stable_bytes


class Prebuilt(msgspec.Struct, frozen=True, tag="prebuilt"):
    command: str


Source = Revision | Prebuilt | Release
Built = tuple[Source, str]  # and the key of its build


def tool_name(source: Source) -> str:
    if isinstance(source, Revision):
        command = source.recipe.tool
    else:
        command = source.tool if isinstance(source, Release) else source.command
    return PurePath(command.partition(" -")[0]).name


class BuildStep(msgspec.Struct, frozen=True, tag="build"):
    source: Source
    from_empty: bool = False  # a build from a used checkout will not do
    refuses_stale: bool = False  # nor will one in which another commit's build may show
    tree_of: Revision | None = None  # another commit of the job, whose tree could serve this one
    may_wait: bool = False  # that commit is being built, so the step may end as `Postponed`

    @property
    def wanted(self) -> Wanted:
        is_barred = isinstance(self.source, Revision) and not self.source.recipe.incremental
        return Wanted(
            self.from_empty or is_barred, not self.refuses_stale, self.tree_of, self.may_wait
        )


class _Run(msgspec.Struct, frozen=True):
    """A step that runs one build."""

    source: Source
    build_key: str


class TraceStep(_Run, frozen=True, tag="trace"):
    reproducer: Reproducer
    options: TraceOptions
    attempt: int = 0  # a rerun is another step


class BatchStep(_Run, frozen=True, tag="batch"):
    """Trace many small reproducers in one step."""

    reproducers: list[Reproducer]
    options: TraceOptions


class LitStep(_Run, frozen=True, tag="lit"):
    test: LitTest
    settings: LitSettings
    timeout: float
    attempt: int


class FirstPassStep(_Run, frozen=True, tag="first-pass"):
    """Run some LIT tests whole, and trace those of `parts` that are healthy."""

    tests: dict[str, LitTest]
    parts: list[Reproducer]  # without their text, which is the tests'
    options: TraceOptions
    attempt: int = 0


class ReduceStep(_Run, frozen=True, tag="reduce"):
    reproducer: Reproducer
    options: TraceOptions
    seconds: float
    good: Built | None = None  # a build that must take the result
    for_test: bool = False
    follow: Follow | None = None


class LocateStep(_Run, frozen=True, tag="time"):
    """Measure a build against its base. Both run on one machine, so that their times compare.

    Stored steps are found by their encoding, so the tag and the default kind are those of format 1.
    """

    base: Built
    reproducer: Reproducer
    options: TraceOptions
    against: float | None = None
    attempt: int = 0
    kind: str = "time"


class _Format1LocateStep(LocateStep, frozen=True, tag="parting"):
    kind: str = "output"


class DefaultOptionsStep(_Run, frozen=True, tag="default-options"):
    """Find the options that the reproducer's passes have in this build by default."""

    reproducer: Reproducer
    options: TraceOptions


class DefinitionsStep(msgspec.Struct, frozen=True, tag="definitions"):
    repository: str
    new: str
    passes: list[str]
    patterns: list[str]


class Within(msgspec.Struct, frozen=True):
    """The submodule that a step's commits belong to, by its path in a commit of the project."""

    sha: str
    path: str


class HistoryStep(msgspec.Struct, frozen=True, tag="history"):
    repository: str
    old: str | None
    new: str
    trusted_from: str | None
    within: Within | None = None


class ChangesStep(msgspec.Struct, frozen=True, tag="changes"):
    repository: str
    parent: str
    new: str
    pass_name: str | None
    with_patch: bool
    within: Within | None = None


class RevertsStep(msgspec.Struct, frozen=True, tag="reverts"):
    """Find the commits after `old` that revert one of the suspects."""

    repository: str
    suspects: list[str]
    old: str
    new: str
    within: Within | None = None


class CachedStep(msgspec.Struct, frozen=True, tag="cached"):
    """Find which of these commits, each trusted or not, have a build already."""

    like: Revision
    commits: list[tuple[str, bool]]
    from_empty: bool = False


GitStep = HistoryStep | ChangesStep | RevertsStep | DefinitionsStep
Step = (
    BuildStep
    | TraceStep
    | BatchStep
    | LitStep
    | FirstPassStep
    | ReduceStep
    | LocateStep
    | _Format1LocateStep
    | DefaultOptionsStep
    | GitStep
    | CachedStep
)


class CommitLine(msgspec.Struct, frozen=True, tag="line"):
    commits: list[Commit]
    trusted: int  # how many of the first are on the default branch
    is_cut: bool = False  # it starts where a shallow clone's history stops


class Listing(msgspec.Struct, frozen=True, tag="listing"):
    names: list[str]


class Traced(msgspec.Struct, frozen=True, tag="traced"):
    trace: Trace


class Refused(msgspec.Struct, frozen=True, tag="refused"):
    """The step could not be done with these inputs. That is never a finding."""

    reason: str


class Postponed(msgspec.Struct, frozen=True, tag="postponed"):
    """The commit will be quicker to build once the one in `tree_of` has been built."""


class TracedBatch(msgspec.Struct, frozen=True, tag="batch"):
    results: list[Traced | Refused]


class Definitions(msgspec.Struct, frozen=True, tag="definitions"):
    places: dict[str, str]


Observation = (
    LitResult
    | FirstPass
    | Reduction
    | Located
    | Definitions
    | Build
    | Postponed
    | Traced
    | TracedBatch
    | CommitLine
    | Changes
    | Listing
    | Refused
)


def repository_of(step: Step) -> str:
    """Return the repository for whose sake a step is done, or "" for a prebuilt compiler's."""
    if isinstance(step, GitStep):
        return step.repository
    source = step.like if isinstance(step, CachedStep) else step.source
    return source.repository if isinstance(source, Revision) else ""


def runs_in(step: Step) -> int:
    """Count the tests and reproducers that a step runs, as a measure of progress."""
    if isinstance(step, BatchStep | FirstPassStep):
        return len(step.reproducers if isinstance(step, BatchStep) else step.tests)
    return int(isinstance(step, TraceStep | LitStep | LocateStep))


def in_turns(steps: Iterable[Step]) -> list[dict[str, Step]]:
    """Split steps into batches that run one after another, each mapping a step's hash to it.

    Other work would skew a timing, so each timing is a batch of its own, once no other is left.
    """
    by_key = {key_of(step): step for step in steps}
    others = {
        key: it
        for key, it in by_key.items()
        if not (isinstance(it, LocateStep) and MEASURED[it.kind].runs_alone)
    }
    return [others] if others else [{key: step} for key, step in by_key.items()]


def key_of(step: Step) -> str:
    return hashlib.sha256(stable_bytes(step, sorts_dicts=True)).hexdigest()[:32]
