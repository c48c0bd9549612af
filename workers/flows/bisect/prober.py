"""Build revisions and run a reproducer on them, keeping a record of every one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from msgspec.structs import replace

from compiler.build.revision import Build, Revision
from compiler.commands.lit_test import LitTest
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, tests_in
from compiler.host.history import Commit
from compiler.model.trace import Trace
from compiler.regressions import MEASURED
from compiler.search import Search, range_left
from workers.flows.bisect.model import BisectSpec, Commits, ProbeRecord, Releases, SearchSoFar
from workers.flows.observations import Observations, gather
from workers.flows.sides import Side, build_one, confirm_builds
from workers.flows.suite import run_suite
from workers.flows.trace_report import BuiltSide
from workers.steps import (
    Built,
    CachedStep,
    CommitLine,
    HistoryStep,
    Listing,
    Prebuilt,
    Refused,
    RevertsStep,
    Source,
    TraceStep,
    Within,
)

_MOST_SUSPECTS = 10


@dataclass(frozen=True)
class Point:
    """One revision of the line, or one prebuilt compiler."""

    side: Side
    commit: Commit | None = None
    order: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.side.label

    def new_record(self) -> ProbeRecord:
        subject = self.commit.subject if self.commit else ""
        return ProbeRecord(revision=self.name, subject=subject, order=list(self.order))


class NoHistory(Exception):
    pass


@dataclass
class Prober:
    spec: BisectSpec
    observed: Observations
    records: dict[str, ProbeRecord] = field(default_factory=dict)
    builds: dict[str, Build] = field(default_factory=dict)
    # The revisions whose builds may come from a used checkout. None: any.
    warm: Collection[str] | None = None
    points: dict[str, Point] = field(default_factory=dict)
    # The revisions after a culprit that were probed to confirm it. The budget does not count them.
    confirming: set[str] = field(default_factory=set)
    suspected_reverts: set[str] = field(default_factory=set)
    # The ends, if the answer could be another with builds of them from an empty folder.
    deciding_ends: list[str] = field(default_factory=list)
    cut_at: str | None = None  # where a shallow clone's history stops
    narrowing: tuple[Sequence[Point], Search] | None = None  # the latest state of the search
    _batches: int = 0

    @property
    def within(self) -> Within | None:
        """The submodule being bisected, or None when it is the project itself."""
        return None

    def sides_to_try(self, point: Point) -> list[Side]:
        """List the ways to check out a revision. The first one that builds is used."""
        return [point.side]

    def tools(self) -> list[Point]:
        """List the prebuilt compilers or the releases, oldest first."""
        line = self.spec.line
        assert not isinstance(line, Commits)
        if isinstance(line, Releases):
            releases = (replace(line.like, version=each) for each in line.versions)
            sides = [Side(each.label, each) for each in releases]
        else:
            sides = [Side(each, Prebuilt(each)) for each in line.commands]
        return [Point(side, order=(index,)) for index, side in enumerate(sides)]

    def line(self, old: str | None, new: str, within: tuple[int, ...] = ()) -> list[Point]:
        """List the first-parent commits from `old` to `new`. `within` orders a merge's branch."""
        commits = self.spec.line
        assert isinstance(commits, Commits)
        step = HistoryStep(commits.new.repository, old, new, commits.trusted_from, self.within)
        line = self.observed.one(step, CommitLine)
        if isinstance(line, Refused):
            raise NoHistory(line.reason)
        if line.is_cut:
            self.cut_at = line.commits[0].sha
        points = []
        for index, commit in enumerate(line.commits):
            trusted = commits.new.trusted if commits.trusted_from is None else index < line.trusted
            own = replace(commits.new, sha=commit.sha, trusted=trusted)
            side = Side(commit.sha, replace(own, branches=()) if trusted else own)
            points.append(Point(side, commit, (*within, index - len(line.commits))))
        return points

    def reverts(self, suspects: Sequence[Point], old: Point, new: Point) -> list[str]:
        """List the commits from `old` to `new` that seem to revert one of the suspected commits."""
        if not isinstance(self.spec.line, Commits):
            return []
        names = [each.name for each in suspects[-_MOST_SUSPECTS:]]
        step = RevertsStep(self.spec.line.new.repository, names, old.name, new.name, self.within)
        found = self.observed.one(step, Listing)
        return [] if isinstance(found, Refused) else found.names

    def cached(self, points: Sequence[Point]) -> list[int]:
        """List the indices of the revisions that are in the build cache already."""
        revisions = [point.side.source for point in points]
        if not isinstance(self.spec.line, Commits):
            return []
        commits = [(each.sha, each.trusted) for each in revisions if isinstance(each, Revision)]
        step = CachedStep(self.spec.line.new, commits, self.warm is not None and not self.warm)
        found = self.observed.one(step, Listing)
        names = set() if isinstance(found, Refused) else set(found.names)
        return [index for index, point in enumerate(points) if point.name in names]

    def build(self, points: Sequence[Point], from_empty: bool = False) -> list[Build]:
        return gather([partial(self._build, point, from_empty) for point in points])

    def build_ends(self, old: Point, new: Point) -> list[Build]:
        """Build one end so that it can be believed, and the other in a copy of its tree.

        That is the new end, unless it is a pull request's, whose tree the old end may not use.
        """
        is_pull = [isinstance(it, Revision) and not it.trusted for it in self._sources(old, new)]
        first, second = (old, new) if is_pull == [False, True] else (new, old)
        [source] = self._sources(first)
        base = source if isinstance(source, Revision) else None
        return gather(
            [
                partial(self._build, first, allows_stale=False),
                partial(self._build, second, allows_stale=second is old, base=base),
            ]
        )

    def _sources(self, *points: Point) -> list[Source]:
        return [self.sides_to_try(each)[0].source for each in points]

    def _build(
        self,
        point: Point,
        from_empty: bool = False,
        allows_stale: bool = True,
        base: Revision | None = None,
    ) -> Build:
        if point.name not in self.builds:
            self.record(point)  # so that it shows as under way
            from_empty |= self.warm is not None and point.name not in self.warm
            from_empty &= isinstance(point.side.source, Revision)
            for side in self.sides_to_try(point):
                built = build_one(side, self.observed, from_empty, allows_stale, base)
                if not built.build.error:
                    break
            self.builds[point.name] = built.build
            self.points[point.name] = Point(side, point.commit, point.order)
        build, record = self.builds[point.name], self.record(point)
        if build.error:
            record.no_answer, record.detail = "build", build.error
        return build

    def stale(self, names: Sequence[str]) -> list[str]:
        """Rebuild these revisions from scratch, and list those whose binary comes out different."""
        # A prebuilt compiler has no folder.
        built = [n for n in names if isinstance(self.points[n].side.source, Revision)]
        used = [BuiltSide(name, name, self.builds[name]) for name in built]
        clean = confirm_builds([self.points[name].side for name in built], used, self.observed)
        return [each.label for each in clean if each.build.digest != self.builds[each.label].digest]

    def history(self) -> list[ProbeRecord]:
        """List a record for each tested revision, with `same_binary_as` set on identical builds."""
        groups = defaultdict[str, list[ProbeRecord]](list)
        for name, record in self.records.items():
            if record.hits or record.misses:
                groups[self.builds[name].digest].append(record)
        for first, *others in groups.values():
            if all(bool(each.hits) == bool(first.hits) for each in others):
                for each in others:
                    each.same_binary_as = first.revision
        return list(self.records.values())

    def so_far(self) -> SearchSoFar:
        inside = self.within.path if self.within else None
        history = list(self.records.values())
        found = SearchSoFar(history=history, follow=self.spec.follow, inside=inside)
        if self.narrowing is None:
            return found
        line, left = self.narrowing[0], range_left(self.narrowing[1])
        return replace(found, range=(line[left[0]].name, line[left[-1]].name), candidates=len(left))

    def record(self, point: Point) -> ProbeRecord:
        return self.records.setdefault(point.name, point.new_record())

    def new_batch(self) -> int:
        """Return the first of 1,000 unused attempt numbers, which make reruns distinct steps."""
        self._batches += 1
        return self._batches * 1000

    def built(self, point: Point) -> Built:
        return self.points[point.name].side.source, self.builds[point.name].key

    def run(
        self, point: Point, reproducer: Reproducer, options: TraceOptions, attempts: Iterable[int]
    ) -> list[Trace | Refused]:
        steps = [TraceStep(*self.built(point), reproducer, options, each) for each in attempts]
        given = self._tests_to_run, [reproducer], options, self.observed
        suite = run_suite(self.built(point), *given, traces=False)
        return [suite.judged(reproducer, each) for each in self.observed.traces(steps)]

    @cached_property
    def _tests_to_run(self) -> dict[str, LitTest]:
        """Where a test only has to compile, its traces say all that lit would."""
        is_followed = self.spec.follow and MEASURED[self.spec.follow].is_of_whole_test
        return {name: it for name, it in self.tests.items() if is_followed or it.has_expectations}

    @cached_property
    def tests(self) -> dict[str, LitTest]:
        return tests_in(self.spec.reproducers)
