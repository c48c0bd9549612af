"""Drive a flow to its report in this process."""

import threading
from collections.abc import Callable, MutableMapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Protocol, TypeVar

from compiler.host.process import cancellation
from workers.flows.observations import Observations, Pending
from workers.perform import Machine
from workers.steps import Observation, Step, in_turns

Report = TypeVar("Report")


class StepListener(Protocol):
    """Is told about steps as they run, from any thread."""

    def queued(self, step: Step) -> None: ...

    def progressed(self, step: Step, message: str) -> None: ...

    def finished(self, step: Step, result: Observation) -> None: ...


def drive(
    flow: Callable[[Observations], Report],
    jobs: int,
    listener: StepListener,
    known: MutableMapping[str, Observation] | None = None,
    machine: Machine | None = None,
) -> Report:
    known = {} if known is None else known
    performer, cancelled = machine or Machine(), threading.Event()
    running: dict[Future[Observation], str] = {}

    def perform(step: Step) -> Observation:
        cancellation.set(cancelled)
        observation = performer.perform(step, lambda message: listener.progressed(step, message))
        listener.finished(step, observation)
        return observation

    pool = ThreadPoolExecutor(jobs)
    try:
        while True:
            try:
                return flow(Observations(known))
            except Pending as pending:
                turns = in_turns(pending.steps)
            for steps in turns:
                started = set(running.values())
                new = {key: step for key, step in steps.items() if key not in started}
                for step in new.values():
                    listener.queued(step)
                running |= {pool.submit(perform, step): key for key, step in new.items()}
                # Asking the flow again costs as much as its steps are many, so let the queue drain.
                while True:
                    oldest = list(islice(running, 2 * jobs))
                    for future in wait(oldest, return_when=FIRST_COMPLETED).done:
                        known[running.pop(future)] = future.result()
                    if len(running) < jobs:
                        break
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
