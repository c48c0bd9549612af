"""Look whether a change was undone further on: a bug can come, be fixed, and come back."""

from collections.abc import Iterator, Sequence
from functools import partial

from compiler.search import Conclusion, in_widest_gaps
from workers.flows.bisect.narrow import probe
from workers.flows.bisect.prober import Point, Prober
from workers.flows.bisect.target import Target
from workers.steps import Prebuilt

_MOST_REVERTS = 5
# Where a revert says nothing, as when it does not build, the commits just after it stand in.
_TRIES_FOR_A_REVERT = 3


def undoing_revisions(
    prober: Prober, target: Target, line: Sequence[Point], found: Conclusion, suspects: list[Point]
) -> Iterator[int]:
    """Yield the indices of commits after the culprit at which its change is undone again.

    They are tested only as the caller asks for more, and those that need no build come first.
    """
    later = range(found.candidates[-1] + 1, len(line) - 1)
    undoing = partial(_undoing, prober, target, line, found.runs_to_settle)
    yield from undoing([at for at in later if _needs_no_build(prober, line[at])])
    if found.status == "unsure" or not later:
        return
    places = {line[at].name: at for at in later}
    reverts = prober.reverts(suspects, line[later.start - 1], line[-1])
    for revert in [places[name] for name in reverts if name in places][:_MOST_REVERTS]:
        for at in range(revert, later.stop)[:_TRIES_FOR_A_REVERT]:
            prober.confirming.add(line[at].name)
            prober.suspected_reverts.add(line[at].name)
            yield from undoing([at], from_empty=True)
            if not prober.record(line[at]).no_answer:
                break
    tested = [later.start - 1, *(at for at in later if line[at].name in prober.builds), later.stop]
    spread = in_widest_gaps(tested)
    prober.confirming.update(line[at].name for at in spread)
    yield from undoing(spread)


def _needs_no_build(prober: Prober, point: Point) -> bool:
    return point.name in prober.builds or isinstance(point.side.source, Prebuilt)


def _undoing(
    prober: Prober,
    target: Target,
    line: Sequence[Point],
    runs: int,
    indices: list[int],
    from_empty: bool = False,
) -> list[int]:
    """Test the revisions at these indices. Return those that act like the oldest, latest first."""

    def is_like_new_end(at: int) -> bool:
        record = prober.record(line[at])
        is_good = record.misses and not record.hits
        return bool(record.hits if target.direction == "cause" else is_good)

    def is_open(at: int) -> bool:
        return not prober.record(line[at]).no_answer and not is_like_new_end(at)

    probe(prober, target, [line[at] for at in indices if is_open(at)], runs, from_empty)
    return sorted(filter(is_open, indices), reverse=True)
