"""Repeat a run for as long as that is cheap."""

import time
from collections.abc import Iterator


def repeats(fewest: int, most: int, seconds: float) -> Iterator[int]:
    """Count up to `most` runs, stopping after `fewest` once they have taken `seconds`."""
    deadline = time.monotonic() + seconds
    for count in range(most):
        if count >= fewest and time.monotonic() > deadline:
            return
        yield count
