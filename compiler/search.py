"""Find where a problem begins or ends in a line of revisions. Pure: it knows no compiler.

On one side of a boundary, runs show the problem at some unknown rate; on the other, none does.
The posterior is over the boundary and the rate together.
"""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

CONFIDENCE = 0.99
MOST_RUNS = 200  # of one revision
_PROBES_AFTER_THE_BOUNDARY = 2
_BEYOND_DOUBT = 1000  # as odds

# Half of all bugs are deterministic; the rest have any rate from 5% up.
_RATES = np.append(np.linspace(0.05, 0.95, 19), 1 - 1e-9)
_RATE_PRIOR = np.append(np.full(19, 0.5 / 19), 0.5)
# In builds.
_RERUN_COST, _CACHED_COST = 0.01, 0.1
# Runs that show the problem are what tells its rate, and so what a quiet run is worth.
_HITS_FOR_THE_RATE, _RUNS_FOR_THE_RATE = 6, 60
_IMPOSSIBLE = -1e6

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Evidence:
    """How many runs of one revision showed the problem, and how many did not."""

    hits: int = 0
    misses: int = 0

    @property
    def runs(self) -> int:
        return self.hits + self.misses


class Probe(NamedTuple):
    """A request to run a revision this often, or until it shows the problem."""

    revision: int
    runs: int


class Conclusion(NamedTuple):
    # `both`: the end that should be free of the problem has it. `rare`: the other hardly does.
    status: Literal["found", "range", "unsure", "both", "rare"]
    candidates: list[int]  # for the first revision that behaves as the last one does
    confidence: float
    probabilities: list[float]  # of each revision being that one
    rate: float
    runs_to_settle: int  # so many quiet runs put it beyond doubt that a revision is good


@dataclass(frozen=True)
class Search:
    size: int  # both ends included
    seeks_fix: bool
    evidence: Mapping[int, Evidence]
    cached: Collection[int] = ()
    workers: int = 1
    builds_left: float = math.inf
    is_steady: bool = False  # one answer settles a revision
    confidence: float = CONFIDENCE  # that an answer needs


def next_move(search: Search) -> list[Probe] | Conclusion:
    """Choose which revisions a bisection tests next, or return its conclusion."""
    bad, good = (0, search.size - 1) if search.seeks_fix else (search.size - 1, 0)
    if ends := [Probe(end, 1) for end in (good, bad) if end not in search.evidence]:
        return ends
    belief = _Belief(search)
    if _evidence(search, good).hits:
        return belief.conclude("both")
    at_bad = _evidence(search, bad)
    is_rate_unknown = at_bad.hits < _HITS_FOR_THE_RATE and 0 < at_bad.runs < _RUNS_FOR_THE_RATE
    if not search.is_steady and is_rate_unknown:
        return [Probe(bad, 10)] * (_HITS_FOR_THE_RATE - at_bad.hits)
    if at_bad.hits < 2 - search.is_steady:
        return belief.conclude("rare")
    # The posterior takes the good end for granted, so that must be beyond doubt.
    at_good = _evidence(search, good)
    if not at_good.runs:
        return belief.conclude("rare")
    if at_good.misses < (needed := belief.runs_to_settle(odds=_BEYOND_DOUBT)):
        return [Probe(good, needed - at_good.misses)]
    first, last, confidence = belief.likeliest_range()
    if confidence >= search.confidence:
        # Each side of the boundary must say the same on a rerun.
        unconfirmed = [at for at in (first - 1, last) if _needs_confirming(search, at)]
        if unconfirmed and not search.is_steady:
            return [Probe(at, belief.runs_to_settle()) for at in unconfirmed]
        return belief.conclude("found" if first == last else "range")
    return belief.best_probes() or belief.conclude("unsure")


def range_left(search: Search) -> list[int]:
    """List the indices of the revisions that may still be the culprit."""
    return _Belief(search).conclude("unsure").candidates


def in_widest_gaps(tested: Sequence[int]) -> list[int]:
    """Choose a few untested revisions, in the widest gaps between these sorted, tested ones."""
    widths = {start: end - start for start, end in itertools.pairwise(tested)}
    parts = dict.fromkeys(widths, 1)
    for _ in range(_PROBES_AFTER_THE_BOUNDARY):
        start = max(widths, key=lambda at: (math.ceil(widths[at] / parts[at]), widths[at], at))
        parts[start] += parts[start] < widths[start]
    return [at + round(widths[at] * n / parts[at]) for at in widths for n in range(1, parts[at])]


def _evidence(search: Search, index: int) -> Evidence:
    return search.evidence.get(index, Evidence())


def _needs_confirming(search: Search, index: int) -> bool:
    observed = _evidence(search, index)
    return (observed.hits or observed.misses) == 1 and observed.runs < MOST_RUNS


class _Belief:
    """The posterior over boundaries. Boundary `k` means that `k` first behaves as the last does."""

    def __init__(self, search: Search) -> None:
        self._search = search
        hits, misses = np.zeros(search.size), np.zeros(search.size)
        for index, observed in search.evidence.items():
            hits[index], misses[index] = observed.hits, observed.misses
        bad_hits, bad_misses = self._on_bad_side(hits), self._on_bad_side(misses)
        log = np.outer(bad_hits, np.log(_RATES)) + np.outer(bad_misses, np.log1p(-_RATES))
        log[:, :-1] += _IMPOSSIBLE * search.is_steady
        log += np.log(_RATE_PRIOR) + _IMPOSSIBLE * (hits.sum() - bad_hits)[:, None]
        log[0] += 10 * _IMPOSSIBLE
        joint = np.exp(log - log.max())
        self._joint: Vector = joint / joint.sum()
        self._boundary: Vector = self._joint.sum(axis=1)
        self._silent = [index for index in range(search.size) if self._says_nothing(index)]

    def _says_nothing(self, index: int) -> bool:
        return index in self._search.evidence and not _evidence(self._search, index).runs

    def _on_bad_side(self, counts: Vector) -> Vector:
        """For each possible culprit, sum the `counts` of the revisions that would then be bad."""
        before = np.cumsum(counts) - counts
        return before if self._search.seeks_fix else counts.sum() - before

    def _where_bad(self, weights: Vector) -> Vector:
        """For each revision, sum the `weights` of the possible culprits that would make it bad."""
        through = np.cumsum(weights)
        return np.maximum(through[-1] - through, 0) if self._search.seeks_fix else through

    def likeliest_range(self) -> tuple[int, int, float]:
        """Return the likeliest culprit's range, widened over untestable commits, and its chance."""
        first = last = int(self._boundary.argmax())
        while first > 1 and self._says_nothing(first - 1):
            first -= 1
        while last < self._search.size - 1 and self._says_nothing(last):
            last += 1
        return first, last, float(self._boundary[first : last + 1].sum())

    def runs_to_settle(self, odds: int = 100) -> int:
        """Return how many passing runs make it `odds` times less likely that a revision is bad."""
        rates = self._joint.sum(axis=0)
        return next((n for n in range(1, 100) if rates @ (1 - _RATES) ** n < 1 / odds), 100)

    def best_probes(self) -> list[Probe]:
        search, runs = self._search, self.runs_to_settle()
        reruns = self._rerun_gains()
        splits = self._split_gains()
        cached = {index: splits[index] / _CACHED_COST for index in search.cached}
        new = float(splits.max()) if search.builds_left >= 1 else 0
        cheap = {index: gain for index, gain in (cached | reruns).items() if gain > max(new, 1e-4)}
        if cheap:
            best = sorted(cheap, key=lambda index: -cheap[index])[: search.workers]
            return [Probe(index, runs) for index in best]
        if new <= 0:
            return []
        count = int(min(search.workers, search.builds_left))
        return [Probe(index, runs) for index in self._spread(splits, count)]

    def _rerun_gains(self) -> dict[int, float]:
        """Score rerunning each revision that looks good: information gained per unit of cost."""
        is_bad, hits = self._where_bad(self._boundary), self._where_bad(self._joint @ _RATES)
        gains = _entropy(hits) - is_bad * _entropy(hits / np.maximum(is_bad, 1e-300))
        return {
            index: float(gains[index]) / _RERUN_COST
            for index, observed in self._search.evidence.items()
            if not observed.hits and 0 < observed.misses < MOST_RUNS
        }

    def _plausible(self) -> Vector:
        """Return the cumulative probability of each revision being the culprit.

        Tiny ones are dropped. They would shift the midpoint, and cost one build more than plain
        bisection.
        """
        weights = np.where(self._boundary > self._boundary.max() / 200, self._boundary, 0)
        shares: Vector = np.round(np.cumsum(weights) / weights.sum(), 9)
        return shares

    def _split_gains(self) -> Vector:
        """Score testing each untested revision, by the information that it would give."""
        gains = _entropy(self._plausible())
        in_range = [index for index in self._silent if gains[index] > 0]
        if len(in_range) > 1:
            # A broken commit's neighbours tend to be broken too.
            reach = max(in_range[-1] - in_range[0], 1) if len(in_range) > 2 else 1
            distance = np.abs(np.arange(self._search.size)[:, None] - in_range).min(axis=1)
            gains *= 1 - 0.5 * np.exp(-distance / reach)
        gains[list(self._search.evidence)] = 0
        return gains

    def _spread(self, gains: Vector, count: int) -> Sequence[int]:
        if count == 1:
            return [int(gains.argmax())]
        shares, chosen = self._plausible(), list[int]()
        for part in range(1, count + 1):
            distance = np.where(gains > 0, np.abs(shares - part / (count + 1)), np.inf)
            distance[chosen] = np.inf
            if np.isfinite(distance.min()):
                chosen.append(int(distance.argmin()))
        return chosen

    def conclude(self, status: Literal["found", "range", "unsure", "both", "rare"]) -> Conclusion:
        first, last, confidence = self.likeliest_range()
        if status == "unsure":
            tail = (1 - self._search.confidence) / 2
            first, last = map(int, np.searchsorted(np.cumsum(self._boundary), [tail, 1 - tail]))
            confidence = float(self._boundary[first : last + 1].sum())
        is_answer = status in ("found", "range", "unsure")
        return Conclusion(
            status,
            list(range(first, last + 1)) if is_answer else [],
            confidence if is_answer else 0,
            self._boundary.tolist(),
            float(self._joint.sum(axis=0) @ _RATES),
            self.runs_to_settle(odds=_BEYOND_DOUBT),
        )


def _entropy(chance: Vector) -> Vector:
    inside = np.clip(chance, 1e-300, 1 - 1e-15)
    bits = -inside * np.log2(inside) - (1 - inside) * np.log2(1 - inside)
    return np.where((chance <= 0) | (chance >= 1 - 1e-12), 0, bits)
