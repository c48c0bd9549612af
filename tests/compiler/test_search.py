import math
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.bisection import History, random_history, with_passblame
from compiler.search import Conclusion, Evidence, Search, next_move


@st.composite
def histories(draw, broken=False):
    size = draw(st.integers(2, 300) | st.sampled_from([17, 65, 257]))
    unbuildable = draw(st.sets(st.integers(1, size), max_size=30)) if broken else set()
    return History(
        size,
        culprit=draw(st.integers(1, size - 1)),
        seeks_fix=draw(st.booleans()),
        broken=frozenset(index for index in unbuildable if index < size - 1),
    )


@given(histories())
def test_a_deterministic_bug_takes_no_more_builds_than_binary_search(history):
    attempt = with_passblame(history)
    assert attempt.candidates == [history.culprit]
    assert attempt.builds <= math.ceil(math.log2(history.size - 1))


@settings(max_examples=60)
@given(histories(broken=True), st.integers(1, 5))
def test_unbuildable_commits_leave_the_smallest_range(history, workers):
    assert with_passblame(history, workers).candidates == history.smallest_range()


def test_flaky_bugs_are_rarely_blamed_on_the_wrong_commit():
    flaky = [random_history(seed, 128) for seed in range(100)]
    assert sum(with_passblame(each).candidates == each.smallest_range() for each in flaky) >= 98


def test_cached_builds_are_tried_before_new_ones():
    assert with_passblame(History(1000, culprit=400), cached=(399, 400, 700)).builds <= 3


def test_more_workers_take_fewer_rounds():
    assert with_passblame(History(626, culprit=77), workers=4).rounds == 4


def test_a_bug_that_hardly_ever_shows_gets_no_culprit():
    assert with_passblame(History(50, 20, rate=0.005, chance=random.Random(1))).candidates == []


def test_a_spent_budget_gives_a_range_and_no_culprit():
    evidence = {0: Evidence(0, 30), 4: Evidence(9, 0), 8: Evidence(9, 0)}
    move = next_move(Search(9, False, evidence, builds_left=0))
    assert isinstance(move, Conclusion)
    assert (move.status, move.candidates) == ("unsure", [1, 2, 3, 4])


def test_a_bug_that_is_flaky_on_both_ends_gets_no_culprit():
    everywhere = [History(50, 0, rate=0.25, chance=random.Random(seed)) for seed in range(100)]
    assert not any(with_passblame(history).candidates for history in everywhere)
