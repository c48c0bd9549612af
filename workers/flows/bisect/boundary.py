"""Find the last place in a line where the behaviour changes, and go on into a merged branch."""

import dataclasses
from dataclasses import dataclass

from compiler.search import CONFIDENCE, Conclusion
from workers.flows.bisect.later import undoing_revisions
from workers.flows.bisect.narrow import budget_left, narrow
from workers.flows.bisect.prober import NoHistory, Point, Prober
from workers.flows.bisect.target import Target


@dataclass(frozen=True)
class Boundary:
    line: list[Point]  # the innermost that was searched
    conclusion: Conclusion  # its indices are those of `line`
    confidence: float  # of this search and of those around it together
    merge: Point | None = None  # the outermost merge that brought `line`
    undone: tuple[Point, ...] = ()  # revisions that had made the same change, which was undone

    @property
    def candidates(self) -> list[Point]:
        return [self.line[index] for index in self.conclusion.candidates]


def last_boundary(
    prober: Prober, target: Target, line: list[Point], ends: list[Point], needed: float = CONFIDENCE
) -> Boundary:
    """Bisect a line of commits for the last change in the problem, going into merged branches."""
    has_merges = any(point.commit and point.commit.parents[1:] for point in line[1:])
    # Confidences multiply, so half of the doubt is left for the search of a merged branch.
    own = (1 + needed) / 2 if has_merges else needed
    conclusion = narrow(prober, target, line, budget_left(prober, ends), own)
    here = Boundary(line, conclusion, conclusion.confidence)
    if not here.candidates:
        return here
    found = _in_branch(prober, target, here, ends, needed) or here
    suspects = [*found.candidates, *(here.candidates if found.merge else ())]
    for index in undoing_revisions(prober, target, line, conclusion, suspects):
        chances = {name: record.probability for name, record in prober.records.items()}
        for record in prober.records.values():
            record.probability = 0
        later = last_boundary(prober, target, line[index:], ends, needed)
        if later.conclusion.status != "both" or target.direction == "fix":
            return dataclasses.replace(later, undone=(found.candidates[-1], *later.undone))
        # That revision has the problem after all: a flaky one only stayed away for some runs.
        for name, record in prober.records.items():
            record.probability = chances.get(name, 0)
    return found


def _in_branch(
    prober: Prober, target: Target, outer: Boundary, ends: list[Point], needed: float
) -> Boundary | None:
    """If the culprit is a merge, bisect the branch that it merged. None if that finds nothing."""
    before, merge = outer.line[outer.conclusion.candidates[0] - 1], outer.candidates[0]
    is_found = outer.conclusion.status == "found"
    for parent in merge.commit.parents if merge.commit and is_found else ():
        if parent == before.name:
            continue
        try:
            branch = prober.line(before.name, parent, (*merge.order[:-1], merge.order[-1] - 1))
        except NoHistory:
            continue
        if len(branch) > 1:
            inner = last_boundary(prober, target, branch, ends, needed / outer.confidence)
            if inner.candidates:
                prober.record(merge).probability = 0
                confidence = outer.confidence * inner.confidence
                return dataclasses.replace(inner, confidence=confidence, merge=merge)
    return None
