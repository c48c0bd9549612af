"""What a bisection follows from revision to revision."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from compiler.commands.reproducer import Reproducer
from compiler.model.problem import Problem
from compiler.model.trace import Pass, Trace
from workers.flows.bisect.model import BisectReport, Direction, Status
from workers.flows.bisect.prober import Point, Prober
from workers.flows.result import Result


class Answer(NamedTuple):
    is_present: bool | None
    silence: Literal["refused", "other-failure"] | None = None  # why it is None
    detail: str = ""


class Target(ABC):
    is_steady: ClassVar[bool] = False  # one answer settles a revision
    reproducer: Reproducer
    direction: Direction

    @property
    @abstractmethod
    def problem(self) -> Problem: ...

    @property
    @abstractmethod
    def pass_(self) -> Pass | None: ...

    @abstractmethod
    def ask(self, prober: Prober, point: Point, attempts: range) -> list[Answer]: ...

    @abstractmethod
    def confirmed(
        self, prober: Prober, report: BisectReport, before: Point, after: Point
    ) -> BisectReport:
        """With the whole story on each side of the boundary, which must bear the search out."""


@dataclass(frozen=True)
class NoTarget:
    status: Status
    reproducer: Reproducer
    old: Trace | None = None
    new: Trace | None = None
    compared: Result | None = None
