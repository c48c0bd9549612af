"""Simulate bisections of flaky bugs, beside plain binary search. Seeded."""

import argparse
import random
from dataclasses import dataclass, field
from statistics import mean

from compiler.search import Conclusion, Evidence, Search, next_move


@dataclass
class History:
    size: int
    culprit: int
    rate: float = 1
    seeks_fix: bool = False
    broken: frozenset[int] = frozenset()
    chance: random.Random = field(default_factory=lambda: random.Random(0))

    def shows_problem(self, index: int) -> bool:
        is_bad = (index >= self.culprit) != self.seeks_fix
        return is_bad and self.chance.random() < self.rate

    def smallest_range(self) -> list[int]:
        first = last = self.culprit
        while first - 1 in self.broken:
            first -= 1
        while last in self.broken:
            last += 1
        return list(range(first, last + 1))


@dataclass
class Attempt:
    candidates: list[int]
    builds: int = 0  # the ends aside
    runs: int = 0
    rounds: int = 0  # of builds


def with_passblame(history: History, workers: int = 1, cached: tuple[int, ...] = ()) -> Attempt:
    evidence: dict[int, Evidence] = {}
    attempt = Attempt([])
    free = {0, history.size - 1, *cached}
    while True:
        move = next_move(Search(history.size, history.seeks_fix, evidence, cached, workers))
        if isinstance(move, Conclusion):
            attempt.candidates = move.candidates if move.status in ("found", "range") else []
            return attempt
        builds = {probe.revision for probe in move} - evidence.keys() - free
        attempt.builds += len(builds)
        attempt.rounds += bool(builds)
        for index, runs in move:
            seen = evidence.setdefault(index, Evidence())
            for _ in range(0 if index in history.broken else runs):
                attempt.runs += 1
                is_hit = history.shows_problem(index)
                evidence[index] = seen = Evidence(seen.hits + is_hit, seen.misses + (not is_hit))
                if is_hit:
                    break


def with_binary_search(history: History, runs: int) -> Attempt:
    """As `git bisect run` with a script that tries `runs` times, and skips what doesn't build."""
    low, high, skipped, attempt = 0, history.size - 1, set(), Attempt([])
    while untested := [index for index in range(low + 1, high) if index not in skipped]:
        index = min(untested, key=lambda each: abs(2 * each - low - high))
        attempt.builds += 1
        attempt.rounds += 1
        if index in history.broken:
            skipped.add(index)
            continue
        tries = next((n for n in range(1, runs + 1) if history.shows_problem(index)), 0)
        attempt.runs += tries or runs
        low, high = (low, index) if bool(tries) != history.seeks_fix else (index, high)
    attempt.candidates = list(range(low + 1, high + 1))
    return attempt


def random_history(seed: int, size: int) -> History:
    chance = random.Random(seed)
    return History(
        size=size,
        culprit=chance.randrange(1, size),
        rate=chance.choice([0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]),
        seeks_fix=chance.random() < 0.5,
        broken=frozenset(chance.sample(range(1, size - 1), size // 10)),
        chance=chance,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=1000)
    parser.add_argument("--commits", type=int, default=1024)
    options = parser.parse_args()
    methods = {
        "passblame, 1 worker": with_passblame,
        "passblame, 4 workers": lambda history: with_passblame(history, workers=4),
        "binary search, 1 run a commit": lambda history: with_binary_search(history, 1),
        "binary search, up to 10 runs": lambda history: with_binary_search(history, 10),
    }
    print("| method | wrong | exact | builds | runs | rounds of builds |\n" + "|---" * 6 + "|")
    for name, method in methods.items():
        histories = [random_history(seed, options.commits) for seed in range(options.histories)]
        pairs = [(history, method(history)) for history in histories]
        wrong = mean(bool(it.candidates) and h.culprit not in it.candidates for h, it in pairs)
        exact = mean(it.candidates == h.smallest_range() for h, it in pairs)
        costs = (
            mean(getattr(it, cost) for _, it in pairs) for cost in ("builds", "runs", "rounds")
        )
        print(
            f"| {name} | {wrong:.1%} | {exact:.1%} | "
            + " | ".join(f"{c:.1f}" for c in costs)
            + " |"
        )


if __name__ == "__main__":
    main()
