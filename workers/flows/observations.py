"""What a flow knows so far, and how it asks for more."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from compiler.model.measured import Located
from compiler.model.trace import Trace
from compiler.support.errors import PassblameError
from workers.flows.bisect.model import SearchSoFar
from workers.steps import LocateStep, Observation, Refused, Step, Traced, TraceStep, key_of

Observed = TypeVar("Observed", bound=Observation)
Value = TypeVar("Value")


class Pending(Exception):
    """The flow can go on once these steps are done."""

    def __init__(self, steps: Sequence[Step], search: SearchSoFar | None = None) -> None:
        self.steps = list(steps)
        self.search = search  # of the bisection that needs them


class Observations:
    def __init__(self, by_key: Mapping[str, Observation]) -> None:
        self._by_key = by_key

    def get(self, step: Step, kind: type[Observed]) -> Observed | Refused | None:
        found = self._by_key.get(key_of(step))
        assert found is None or isinstance(found, kind | Refused)
        return found

    def need(self, steps: Sequence[Step], kind: type[Observed]) -> list[Observed | Refused]:
        """Return the results of these builds or runs, or raise `Pending` to have them done."""
        found = [self.get(step, kind) for step in steps]
        if missing := [step for step, each in zip(steps, found, strict=True) if each is None]:
            raise Pending(missing)
        return [each for each in found if each is not None]

    def one(self, step: Step, kind: type[Observed]) -> Observed | Refused:
        return self.need([step], kind)[0]

    def traces(self, steps: Sequence[TraceStep]) -> list[Trace | Refused]:
        return [it.trace if isinstance(it, Traced) else it for it in self.need(steps, Traced)]

    def locate(self, step: LocateStep, against: float | None = None) -> Located:
        """Return a step's measurement of two compilers, raising `PassblameError` if it failed."""
        return required(self.one(replace(step, against=against), cast(Any, Located)))  # type: ignore[no-any-return]


def required(found: Value | Refused) -> Value:
    if isinstance(found, Refused):
        raise PassblameError(found.reason)
    return found


def gather(parts: Sequence[Callable[[], Value]]) -> list[Value]:
    """Call each function and return their values. If some raise `Pending`, raise one for all.

    That lets the builds and runs that they are waiting for go on at the same time.
    """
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
