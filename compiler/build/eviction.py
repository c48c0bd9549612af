"""Keep a cache under its size: the least recently used go first."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Stored(NamedTuple):
    used: float
    name: str
    size: int


def evict(
    entries: Iterable[Stored], capacity: int, keep: str, discard: Callable[[str], bool | None]
) -> None:
    """Discard the least recently used entries until the rest fit. `discard` may refuse one."""
    entries = sorted(entries)
    excess = sum(entry.size for entry in entries) - capacity
    for entry in entries:
        if excess > 0 and entry.name != keep and discard(entry.name) is not False:
            excess -= entry.size
