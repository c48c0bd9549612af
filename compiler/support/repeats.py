"""Repeat a run for as long as that is cheap."""

import time
from collections.abc import Iterator


def repeats(fewest: int, most: int, seconds: float) -> Iterator[int]:
    """Yield 0, 1, 2 up to `most` times, but stop after `fewest` once `seconds` have passed."""
    deadline = time.monotonic() + seconds
    for count in range(most):
        if count >= fewest and time.monotonic() > deadline:
            return
        yield count
