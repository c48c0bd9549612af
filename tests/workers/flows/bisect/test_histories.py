"""Bisect generated histories: the answer is the culprit, a range that holds it, or none."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from tests.helpers import passblame
from tests.support.histories import State, kill_run, make_history

HISTORIES, CHUNK = 500, 25


def generate(chance):
    size = chance.randint(4, 16)
    place = chance.choice(["early", "late", "late"])
    bugs = {"zero_dim": (False, True), "crash": (None, place), "duplicates": (1, 5)}
    states = [State(duplicates=1)] * size

    def change(start, end, **fields):
        states[start:end] = [replace(each, **fields) for each in states[start:end]]

    names = chance.sample(sorted(bugs), 3)
    for name in names[: chance.choice([0, 1, 1, 1, 1, 1, 2, 2, 2, 2])]:
        at = chance.randrange(1, size)
        start, end = (at, size) if chance.random() < 0.6 else (0, at)
        change(start, end, **{name: bugs[name][1]})
    if chance.random() < 0.3:  # a bug that both ends have, or that comes and goes between them
        start = chance.randrange(1, size - 1)
        span = chance.choice([(0, size), (start, min(start + 2, size - 1))])
        change(*span, **{names[2]: bugs[names[2]][1]})
    if chance.random() < 0.5:
        change(chance.randrange(1, size), size, is_renamed=True)
    for _ in range(chance.choice([0, 0, 1, 2])):
        start = chance.randrange(1, size - 1)
        change(start, min(start + chance.randint(1, 2), size - 1), is_broken=True)
    if chance.random() < 0.5:
        states = [replace(each, stamp=str(number)) for number, each in enumerate(states)]
    return states


def truth(states, kind):
    """For each commit, whether it has the bug, and whether a run can tell."""
    has = {
        "zero-dim": lambda state: state.zero_dim,
        "crash": lambda state: bool(state.crash),
        "duplicate-location": lambda state: state.duplicates > 1,
    }[kind]
    tells = [not s.is_broken and (kind == "crash" or s.crash != "early") for s in states]
    return list(map(has, states)), tells


def grade(seed, folder):
    """`exact`, `missed` where an exact answer exists, `open` where none does, or `wrong`."""
    chance = random.Random(seed)
    states = generate(chance)
    commits = make_history(folder, states)
    if chance.random() < 0.5:
        kill_run(folder, chance.randrange(30), chance.uniform(0.001, 0.03))
    flags = ["--old", commits[0], "--jobs", chance.choice([1, 1, 2]), "--json"]
    found = passblame("bisect", "model.mlir", "--repo", folder, *flags).json

    changes = {}  # by kind of bug: the commit, and whether it can be told from its neighbours
    for kind in ("zero-dim", "crash", "duplicate-location"):
        has, tells = truth(states, kind)
        if has[0] != has[-1] and tells[0] and tells[-1]:
            at = has.index(has[-1])
            direction = "cause" if has[-1] else "fix"
            changes[kind] = commits[at], direction, tells[at - 1] and tells[at]
    if found["status"] in ("both", "neither"):
        return "wrong" if changes else "exact"
    if not found["candidates"]:
        return "missed" if not changes or any(each[2] for each in changes.values()) else "open"
    culprit, direction, is_plain = changes.get(found["problem"]["kind"], (None, None, False))
    if culprit not in found["candidates"] or direction != found["direction"]:
        return "wrong"
    return "exact" if found["culprit"] else "missed" if is_plain else "open"


def check(seeds, tmp_path):
    grades = {seed: grade(seed, tmp_path / str(seed)) for seed in seeds}
    tally = Counter(grades.values())
    print(dict(tally))
    assert [seed for seed in seeds if grades[seed] == "wrong"] == []
    missed = [seed for seed in seeds if grades[seed] == "missed"]
    assert tally["exact"] >= 0.95 * (tally["exact"] + len(missed)), missed


@pytest.mark.parametrize("seed", range(4))
def test_a_history_gets_no_wrong_blame(seed, tmp_path):
    check([seed], tmp_path)


@pytest.mark.soak
@pytest.mark.parametrize("start", range(0, HISTORIES, CHUNK))
def test_many_histories_get_no_wrong_blame(start, tmp_path):
    check(range(start, start + CHUNK), tmp_path)
