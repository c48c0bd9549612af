"""Which run of a pass is named for a slowdown."""

import pytest

from compiler.model.measured import PassTime
from compiler.model.trace import Pass
from compiler.questions.slow_pass import _slowest


@pytest.mark.parametrize(
    ("first", "second", "position"), [(0.21, 0.19, 9), (0.17, 0.23, 9), (0.02, 0.38, 14)]
)
def test_noise_does_not_choose_between_two_slow_runs(first, second, position):
    runs = {9: first, 14: second}
    times = [PassTime(Pass("verify", at), 0.01, it) for at, it in runs.items()]
    assert _slowest(times, 0.38).pass_.position == position
