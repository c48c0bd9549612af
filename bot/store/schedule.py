"""The times at which a repository's schedule comes due."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice, takewhile

from croniter import croniter

MOST_COUNTED = 100


def slot_before(schedule: str, now: float) -> float | None:
    try:
        return float(_from(schedule, now).get_prev(float))
    except ValueError:  # such as the 30th of February
        return None


def slots_after(schedule: str, start: float) -> Iterator[float]:
    times = _from(schedule, start)
    with contextlib.suppress(ValueError):
        while True:
            yield float(times.get_next(float))


def slots_between(schedule: str | None, last: float, until: float) -> list[float]:
    """List the first times at which a schedule came due after its `last` sweep, if any."""
    slots = slots_after(schedule, last) if schedule and last else iter(())
    return list(islice(takewhile(lambda slot: slot < until, slots), MOST_COUNTED))


def _from(schedule: str, start: float) -> croniter:
    return croniter(schedule, datetime.fromtimestamp(start, UTC))
