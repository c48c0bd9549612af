"""Go on through the commits of a submodule that the culprit moved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from compiler.build.revision import Revision
from compiler.host.history import Move
from compiler.host.pin import Pin
from workers.flows.bisect.model import BisectReport, BisectSpec, Commits, Inside
from workers.flows.bisect.prober import Point, Prober
from workers.flows.sides import Side
from workers.steps import Within

RunSearch = Callable[[Callable[..., Prober]], tuple[BisectReport, Prober]]


@dataclass(kw_only=True)
class SubmoduleProber(Prober):
    """Probes a submodule's commits, each built in the first outer commit that can take it."""

    move: Move
    outer: list[Revision]  # the culprit; then its parent, if they differ in more than the move

    @property
    def within(self) -> Within:
        return Within(self.outer[0].sha, self.move.path)

    def cached(self, points: Sequence[Point]) -> list[int]:
        return []

    def held_at(self, name: str) -> str:
        source = self.points[name].side.source
        assert isinstance(source, Revision)
        return source.sha

    def sides_to_try(self, point: Point) -> list[Side]:
        # A pull request chose these commits, so they are no more trusted than it is.
        trusted = all(each.trusted for each in self.outer)
        sha, pin = point.name, Pin(self.move.path, point.name)
        return [
            Side(sha, outer if sha == own else replace(outer, pin=pin, trusted=trusted))
            for outer, own in zip(self.outer, (self.move.new, self.move.old), strict=False)
        ]


def look_inside(report: BisectReport, prober: Prober, search: RunSearch) -> Inside | None:
    """Bisect inside each submodule that the culprit moved, and return the best answer."""
    answers = []
    for move in report.commit.submodules if report.commit else ():
        answers.append(_search_one(report, prober, move, search))
        if answers[-1].candidates and not answers[-1].may_be_outside:
            return answers[-1]
    return min(answers, key=lambda it: (not it.candidates, it.status == "outside"), default=None)


def _search_one(report: BisectReport, prober: Prober, move: Move, search: RunSearch) -> Inside:
    assert report.commit and report.culprit and report.parent
    names = [report.culprit, *([] if report.commit.files == [move.path] else [report.parent])]
    sources = (prober.points[name].side.source for name in names)
    outer = [each for each in sources if isinstance(each, Revision)]
    spec = BisectSpec(
        line=Commits(new=replace(outer[0], sha=move.new), old=move.old),
        reproducers=[each for each in prober.spec.reproducers if each.name == report.reproducer],
        options=prober.spec.options,
        problem=report.problem,
        follow=report.follow,
        workers=prober.spec.workers,
        max_builds=prober.spec.max_builds,
    )
    found, inner = search(partial(SubmoduleProber, spec, prober.observed, move=move, outer=outer))
    assert isinstance(inner, SubmoduleProber)
    inside = Inside(
        path=move.path,
        status="outside" if found.status in ("both", "neither") else "inconclusive",
        probes=found.probes,
        history=found.history,
        drops_commits=found.old not in ("", move.old),
    )
    if not found.candidates or found.parent is None or found.direction != report.direction:
        return inside
    if found.status == "unsure":  # its edges may never have been built
        held, may_be_outside = [], len({*map(inner.held_at, inner.points)}) > 1
    else:
        held = [inner.held_at(name) for name in (found.parent, found.candidates[-1])]
        # Across this boundary the outer project changes too, so that may be what did it.
        may_be_outside = held[0] != held[1]
    is_found = found.status == "found" and not may_be_outside
    return replace(
        inside,
        status="found" if is_found else "unsure" if found.status == "unsure" else "range",
        culprit=found.culprit if is_found else None,
        commit=found.commit if is_found else None,
        candidates=found.candidates,
        confidence=found.confidence,
        untested=found.untested,
        held_at=held,
        may_be_outside=may_be_outside,
    )
