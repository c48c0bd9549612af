"""What a bisection is asked, and what it answers."""

from typing import Literal

from msgspec import Struct, field

from compiler.build.releases import Release
from compiler.build.revision import Build, Revision
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.host.history import ENDS_SWAPPED, Move
from compiler.model.comparison import Result
from compiler.model.problem import Problem
from compiler.model.trace import Outcome, Pass
from compiler.regressions import Follow

Direction = Literal["cause", "fix"]
WhyNoAnswer = Literal["build", "refused", "other-failure"]
Status = Literal[
    "found",
    "range",  # revisions that say nothing leave several candidates
    "unsure",  # the confidence is out of reach, or the budget is spent
    "both",
    "neither",
    "not-reproducible",
    "unconfirmed",  # the two sides of what the search found do not differ when compared
    "no-ends",  # an end cannot be built, or cannot run the reproducer
]


class Commits(Struct, frozen=True, kw_only=True, tag="commits"):
    new: Revision
    old: str | None = None  # without it, the search steps back to find one
    try_first: str | None = None  # the first old end to try
    # Commits from this one back are on the default branch. None: all are as trusted as `new`.
    trusted_from: str | None = None
    descend: bool = False  # go on inside a submodule that the culprit moved


class Tools(Struct, frozen=True, tag="tools"):
    commands: list[str]  # oldest first


class Releases(Struct, frozen=True, tag="releases"):
    like: Release
    versions: list[str]  # oldest first
    has_old_end: bool  # without one, the search steps back to find it


class BisectSpec(Struct, frozen=True, kw_only=True, tag="bisect"):
    line: Commits | Tools | Releases
    reproducers: list[Reproducer]  # the one whose ends differ is followed
    options: TraceOptions
    problem: Problem | None = None  # by default, the most important that differs
    workers: int = 1
    max_builds: int | None = None
    verify_revert: bool = False
    follow: Follow | None = None  # in place of a problem
    every: bool = False  # find each change of outcome


class ProbeRecord(Struct, kw_only=True):
    revision: str
    subject: str = ""
    hits: int = 0  # runs that showed the problem
    misses: int = 0
    # Why the revision is neither good nor bad, if it is.
    no_answer: WhyNoAnswer | None = field(default=None, name="silence")
    detail: str = ""
    same_binary_as: str | None = None
    probability: float = 0  # of being the culprit
    order: list[int] = []  # its place in history; inside a merge, the merge's comes first

    @property
    def has_swapped_ends(self) -> bool:
        """Whether the range was refused because its new end is older than its old end."""
        return ENDS_SWAPPED in self.detail


class SearchSoFar(Struct, frozen=True, kw_only=True):
    """A bisection that has not ended."""

    history: list[ProbeRecord]
    follow: Follow | None = None
    inside: str | None = None  # the submodule whose commits these are
    # Once the ends are known to differ: the first and last revisions that may be the culprit.
    range: tuple[str, str] | None = None
    candidates: int = 0

    @property
    def builds_left(self) -> int:
        return (self.candidates - 1).bit_length() if self.candidates else 0


class Culprit(Struct, frozen=True, kw_only=True):
    subject: str
    pull_request: int | None
    merged_by: str | None
    files: list[str]
    relevant_files: list[str]
    submodules: list[Move] = []
    date: str = ""  # of the commit, as 2025-01-31


class Inside(Struct, frozen=True, kw_only=True):
    """The answer within a submodule that the culprit moved."""

    path: str
    # `outside`: the submodule's commits make no difference while the project is held still.
    status: Literal["found", "range", "unsure", "outside", "inconclusive"]
    culprit: str | None = None
    candidates: list[str] = []
    confidence: float = 0
    probes: int = 0
    commit: Culprit | None = None
    held_at: list[str] = []  # the project's commit just before the candidates, and at the last
    may_be_outside: bool = False  # the project could not be held at one commit across them
    drops_commits: bool = False  # the old commit is no ancestor of the new, so the line forks
    history: list[ProbeRecord] = []
    untested: list[ProbeRecord] = []


class Stretch(Struct, frozen=True, kw_only=True):
    """The first of some revisions that behave alike, and how."""

    revision: str
    outcome: Outcome
    problems: list[Problem] = []
    is_red: bool = False
    subject: str = ""
    parent: str | None = None  # the last revision that is known to behave otherwise
    is_exact: bool = True  # no revision lies between the two


class BisectReport(Struct, frozen=True, kw_only=True, tag="bisect", tag_field="command"):
    schema: int = 1
    status: Status
    direction: Direction | None = None
    culprit: str | None = None
    candidates: list[str] = []
    parent: str | None = None  # the last revision before the candidates
    confidence: float = 0
    pass_: Pass | None = field(default=None, name="pass")
    probes: int = 0
    reproducer: str = ""
    problem: Problem | None = None
    rate: float = 1  # how often a bad revision shows the problem
    is_commits: bool = True
    is_releases: bool = False
    repository: str | None = None  # the address that the releases give for their source
    old: str = ""
    new: str = ""
    commit: Culprit | None = None
    change: Result | None = None  # across the culprit, or the range; without one, the two ends
    revert: Literal["undoes", "does-not-undo", "unknown"] | None = None
    is_budget_spent: bool = False
    counts: tuple[int, int] | None = None  # before and after, where a count is followed
    had_stale_builds: bool = False  # warm builds misled the search, so it was made on clean ones
    history: list[ProbeRecord] = []  # in the order of probing
    untested: list[ProbeRecord] = []  # the first of the candidates that were never probed
    undone: list[str] = []  # earlier revisions by which the same change had come, and was undone
    failed_build: Build | None = None
    inside: Inside | None = None
    follow: Follow | None = None
    overall: Result | None = None  # where output or time is followed: from end to end
    changes_earlier_too: bool = False  # the output had already left the old end's
    is_shallow: bool = False  # the old end is where a shallow clone's history stops
    # These three are the answer to `--every`.
    start: Stretch | None = None
    changes: list[Stretch] = []
    not_tested: int = 0

    @property
    def exit_status(self) -> int:
        is_found = self.candidates or self.changes
        return 2 if self.status in ("no-ends", "unconfirmed") else 0 if is_found else 1
