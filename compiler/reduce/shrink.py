"""Delta debugging: try to drop large chunks of some targets, then ever smaller ones."""

import contextvars
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

State = TypeVar("State")


@dataclass
class Shrinker:
    jobs: int
    deadline: float
    is_out_of_time: bool = False

    def shrink(
        self,
        state: State,
        count: Callable[[State], int],
        without: Callable[[State, slice], State | None],
        is_interesting: Callable[[State], bool],
        on_better: Callable[[State], None] = lambda _: None,
    ) -> State:
        """Delta debugging: remove ever smaller slices of `state` while `is_interesting` holds.

        `count` says how many parts a state has. `without` removes a slice of them, or gives None.
        """
        total = size = count(state)
        with ThreadPoolExecutor(self.jobs) as pool:
            while size:
                start = 0
                while start < total:
                    if time.monotonic() > self.deadline:
                        self.is_out_of_time = True
                        return state
                    starts = range(start, total, size)[: self.jobs]
                    tries = [without(state, slice(at, at + size)) for at in starts]
                    futures = [
                        None
                        if each is None
                        else pool.submit(contextvars.copy_context().run, is_interesting, each)
                        for each in tries
                    ]
                    verdicts = [future is not None and future.result() for future in futures]
                    if True not in verdicts:
                        start = starts[-1] + size
                        continue
                    start, better = starts[verdicts.index(True)], tries[verdicts.index(True)]
                    assert better is not None
                    state, total = better, count(better)
                    on_better(state)
                size = min((size + 1) // 2, total) if size > 1 else 0
        return state
