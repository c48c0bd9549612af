"""Is one compiler slower than another? Noise must never say so.

The two run in turn, so that a busy spell hits both, and each pair of runs gives a ratio of CPU
times. Pairs are added until an interval for the mean of their logarithms settles the question.
"""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from compiler.backends.backend import Backend
from compiler.model.measured import Timing
from compiler.support.errors import PassblameError

# Student's t at 99.9%, by the number of pairs.
_T = {
    3: 22.33,
    4: 10.21,
    5: 7.17,
    6: 5.89,
    7: 5.21,
    8: 4.79,
    10: 4.30,
    12: 4.02,
    16: 3.73,
    20: 3.58,
}
_MOST_PAIRS, _FEWEST_BEFORE_GIVING_UP = 30, 5
# Slower is surely by a twentieth, probably by a tenth, and by a time that somebody could notice.
_SURELY, _PROBABLY, NOTICEABLE = 1.05, 1.1, 0.05
# A compile that ends sooner even with dumps is not worth a run of its own.
WORTH_TIMING = 0.15
# Not slower is surely by less than a quarter.
_RULED_OUT = 1.25


class Usage(NamedTuple):
    seconds: float
    memory: int


def usage_of(stages: Sequence[Backend]) -> Usage:
    runs = []
    for stage in stages:
        stage.runner.start_clock()
        runs.append(stage.timed())
        if not runs[-1].ok:
            raise PassblameError(f"{stage.runner.compiler.label} succeeded and then failed.")
    seconds = sum(run.cpu_seconds for run in runs)
    return Usage(max(seconds, 1e-3), max(run.peak_memory for run in runs))


def compare_times(
    base: Callable[[], Usage],
    head: Callable[[], Usage],
    budget: float,
    against: float | None = None,
) -> Timing:
    """Time base and head in turn until it is clear which is slower, or `budget` seconds pass.

    With `against`, decide instead whether head/base is above or below that ratio.
    """
    pairs: list[tuple[Usage, Usage]] = []
    deadline = time.monotonic() + budget
    while True:
        # Whichever runs second finds the caches warm.
        pairs.append((base(), head()) if len(pairs) % 2 else (head(), base())[::-1])
        if len(pairs) < min(_T):
            continue
        timing = _summary(pairs, against)
        is_late = len(pairs) >= _FEWEST_BEFORE_GIVING_UP and time.monotonic() > deadline
        if timing.verdict != "unsettled" or len(pairs) == _MOST_PAIRS or is_late:
            return timing


def _summary(pairs: Sequence[tuple[Usage, Usage]], against: float | None) -> Timing:
    logs = [math.log(new.seconds / old.seconds) for old, new in pairs]
    t = _T[max(count for count in _T if count <= len(pairs))]
    # The kernel counts in ticks, so equal times are not as exact as they seem.
    spread = t * max(statistics.stdev(logs), 0.01) / math.sqrt(len(pairs))
    ratio, low, high = (math.exp(statistics.fmean(logs) + each) for each in (0, -spread, spread))
    olds, news = zip(*pairs, strict=True)
    old, new = (statistics.median(each.seconds for each in side) for side in (olds, news))
    verdict: Literal["slower", "faster", "same", "unsettled"]
    if against is not None:
        verdict = "slower" if low > against else "same" if high < against else "unsettled"
    elif low > _SURELY and ratio > _PROBABLY and new - old >= NOTICEABLE:
        verdict = "slower"
    elif high < 1 / _SURELY and ratio < 1 / _PROBABLY and old - new >= NOTICEABLE:
        verdict = "faster"
    else:
        is_slight = max(abs(b.seconds - a.seconds) for a, b in pairs) < NOTICEABLE
        is_ruled_out = high < _RULED_OUT and low > 1 / _RULED_OUT**2
        verdict = "same" if is_slight or is_ruled_out else "unsettled"
    return Timing(
        ratio=round(ratio, 2),
        interval=(math.floor(low * 100) / 100, math.ceil(high * 100) / 100),
        runs=len(pairs),
        seconds=(round(old, 3), round(new, 3)),
        peak_memory=(max(each.memory for each in olds), max(each.memory for each in news)),
        verdict=verdict,
    )
