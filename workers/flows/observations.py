"""What a flow knows so far, and how it asks for more."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from workers.flows.bisect.model import SearchSoFar
from workers.steps import Observation, Refused, Step, key_of

Result = TypeVar("Result", bound=Observation)
Value = TypeVar("Value")


class Pending(Exception):
    """The flow can go on once these steps are done."""

    def __init__(self, steps: Sequence[Step], search: SearchSoFar | None = None) -> None:
        self.steps = list(steps)
        self.search = search  # of the bisection that needs them


class Observations:
    def __init__(self, by_key: Mapping[str, Observation]) -> None:
        self._by_key = by_key

    def get(self, step: Step, kind: type[Result]) -> Result | Refused | None:
        found = self._by_key.get(key_of(step))
        assert found is None or isinstance(found, kind | Refused)
        return found

    def need(self, steps: Sequence[Step], kind: type[Result]) -> list[Result | Refused]:
        """The steps' results. Until there is one for each, this ends the flow with `Pending`."""
        found = [self.get(step, kind) for step in steps]
        if missing := [step for step, each in zip(steps, found, strict=True) if each is None]:
            raise Pending(missing)
        return [each for each in found if each is not None]


def gather(parts: Sequence[Callable[[], Value]]) -> list[Value]:
    """Run parts of a flow side by side: the steps that any of them needs are asked for together."""
    values, waiting, search = [], [], None
    for part in parts:
        try:
            values.append(part())
        except Pending as pending:
            waiting += pending.steps
            search = search or pending.search
    if waiting:
        raise Pending(waiting, search)
    return values
