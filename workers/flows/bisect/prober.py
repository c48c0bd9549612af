"""Build revisions and run a reproducer on them, keeping a record of every one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from compiler.host.history import Commit
from compiler.host.revision import Build
from compiler.model import Trace
from compiler.reproducer import Reproducer
from compiler.trace.options import TraceOptions
from workers.flows.bisect.model import BisectSpec, Commits, ProbeRecord
from workers.flows.observations import Observations
from workers.flows.sides import Side, build_all
from workers.steps import (
    CachedStep,
    HistoryStep,
    Line,
    Listing,
    Prebuilt,
    Refused,
    Traced,
    TraceStep,
)


@dataclass(frozen=True)
class Point:
    """One revision of the line, or one prebuilt compiler."""

    side: Side
    commit: Commit | None = None
    order: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.side.label


class NoHistory(Exception):
    pass


@dataclass
class Prober:
    spec: BisectSpec
    seen: Observations
    records: dict[str, ProbeRecord] = field(default_factory=dict)
    builds: dict[str, Build] = field(default_factory=dict)
    _batches: int = 0

    def tools(self) -> list[Point]:
        assert not isinstance(self.spec.line, Commits)
        commands = enumerate(self.spec.line.commands)
        return [Point(Side(each, Prebuilt(each)), order=(index,)) for index, each in commands]

    def line(self, old: str | None, new: str, within: tuple[int, ...] = ()) -> list[Point]:
        """The first-parent line to `new`. `within` is the place of the merge that it belongs to."""
        commits = self.spec.line
        assert isinstance(commits, Commits)
        step = HistoryStep(commits.new.repository, old, new, commits.trusted_from)
        [line] = self.seen.need([step], Line)
        if isinstance(line, Refused):
            raise NoHistory(line.reason)
        points = []
        for index, commit in enumerate(line.commits):
            trusted = commits.new.trusted if commits.trusted_from is None else index < line.trusted
            source = replace(commits.new, sha=commit.sha, trusted=trusted)
            points.append(
                Point(Side(commit.sha, source), commit, (*within, index - len(line.commits)))
            )
        return points

    def cached(self, points: Sequence[Point]) -> list[int]:
        """The indices of the points that need no build."""
        revisions = [point.side.source for point in points]
        if not isinstance(self.spec.line, Commits):
            return []
        commits = [(each.sha, each.trusted) for each in revisions if not isinstance(each, Prebuilt)]
        [found] = self.seen.need([CachedStep(self.spec.line.new, commits)], Listing)
        names = set() if isinstance(found, Refused) else set(found.names)
        return [index for index, point in enumerate(points) if point.name in names]

    def build(self, points: Sequence[Point]) -> list[Build]:
        built = [each.build for each in build_all([point.side for point in points], self.seen)]
        for point, build in zip(points, built, strict=True):
            self.builds[point.name] = build
            record = self.record(point)
            if build.error:
                record.silence, record.detail = "build", build.error
        return built

    def record(self, point: Point) -> ProbeRecord:
        subject = point.commit.subject if point.commit else ""
        new = ProbeRecord(revision=point.name, subject=subject, order=list(point.order))
        return self.records.setdefault(point.name, new)

    def new_batch(self) -> int:
        """The first of some attempt numbers that no other run has, so that each run counts once."""
        self._batches += 1
        return self._batches * 1000

    def run(
        self, point: Point, reproducer: Reproducer, options: TraceOptions, attempts: range
    ) -> list[Trace | Refused]:
        source, key = point.side.source, self.builds[point.name].key
        steps = [
            TraceStep(
                source=source, build_key=key, reproducer=reproducer, options=options, attempt=n
            )
            for n in attempts
        ]
        results = self.seen.need(steps, Traced)
        return [each.trace if isinstance(each, Traced) else each for each in results]
