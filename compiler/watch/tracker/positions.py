"""The passes that the headers have shown so far: their positions, and which have not ended.

Each function takes its passes from one shared list, so that a nested pass has one position, in
whatever order the functions come.
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from compiler.dumps.events import Dump
from compiler.model.trace import Pass
from compiler.watch.tracker.known_pipeline import KnownPipeline
from compiler.watch.tracker.timeline import Timeline
from compiler.watch.tracker.units import Unit

_DEEPEST = 16


class LastPass(NamedTuple):
    """The pass that failed, or that was running when the dumps ended."""

    unit: Unit
    pass_: Pass
    function: str | None
    reported: bool
    inner: str | None = None


class Positions:
    def __init__(self, timeline: Timeline, pipeline: KnownPipeline | None) -> None:
        self.passes = [each.name for each in pipeline.passes] if pipeline else []
        self.latest: Unit | None = None  # of the last dump
        self.has_before = self.has_after = False
        self.has_idle_after = False  # one for a pass that changed nothing
        self.omits_afters = False
        self.is_threaded = False
        self._timeline = timeline
        self._pipeline = pipeline
        self._root = timeline.root
        self._is_interleaved = False
        self._unended = 0

    def count(self, dump: Dump) -> None:
        self.has_before |= dump.is_before
        self.has_after |= not dump.is_before and not dump.failed
        self._unended += 1 if dump.is_before else -1

    def turn_to(self, unit: Unit, dump: Dump) -> None:
        self.is_threaded |= dump.folders is None and self.has_after and self._resumes(unit)
        self._is_interleaved |= dump.folders is not None or self._resumes(unit)
        self.latest = unit

    def start(self, unit: Unit, pass_name: str) -> None:
        unit.running = [*unit.running[-_DEEPEST:], self.place(unit, pass_name)]

    @property
    def is_paired(self) -> bool:
        """Whether each pass has both dumps, so that a missing `After` means that it never ended."""
        is_complete = self.has_idle_after or self._unended <= 1
        return self.has_before and self.has_after and is_complete and not self.omits_afters

    def place(self, unit: Unit, pass_name: str) -> int:
        """Return the pipeline position of a pass that starts on an op, adding one if it is new."""
        if self._pipeline:
            position = self._pipeline.place(unit, pass_name)
        else:
            try:
                position = self.passes.index(pass_name, max(unit.floor, self._timeline.settled)) + 1
            except ValueError:
                self.passes.append(sys.intern(pass_name))
                position = len(self.passes)
        unit.begin(position)
        return position

    def pop(self, unit: Unit, pass_name: str) -> int | None:
        for depth in reversed(range(len(unit.running))):
            if self.passes[(position := unit.running[depth]) - 1] == pass_name or self._pipeline:
                self.omits_afters |= depth + 1 < len(unit.running)
                del unit.running[depth:]
                return position
        return None

    def ends_latest(self, dump: Dump) -> bool:
        return not dump.is_before and self.latest is not None and self.is_in(self.latest, dump)

    def is_in(self, unit: Unit, dump: Dump) -> bool:
        return [self.passes[at - 1] for at in unit.running[-1:]] == [dump.pass_name]

    def running(self) -> LastPass | None:
        if self._pipeline and self.has_before:
            return self._in_last_pass(self.latest) if self.latest and self.latest.running else None
        if self._pipeline:  # the first pass that left no dump
            unit, position = next(self._pipeline.pending(), (None, 0))
            return self.at(unit, position) if unit else None
        units = list(self.unfinished(self._root))
        if not self._is_interleaved and not self.is_paired:
            units = [unit for unit in units if unit is self.latest]
        return self._in_last_pass(units[0]) if len(units) == 1 else None

    def function_that_stopped(self) -> LastPass | None:
        """Find the function that stopped sooner than its siblings in a group of nested passes.

        With threads, errors are held back until every function is done. The one that failed is the
        one that did not get to the end, whichever left the last dump.
        """
        latest = self.latest
        parent = latest.parent if latest else None
        if latest is None or parent is None:
            return None
        siblings = parent.latest.by_name.get(latest.key[0], ())
        stopped = [unit for unit in siblings if unit.running and parent.cursor < unit.ran]
        first = min(stopped, key=lambda unit: unit.ran, default=latest)
        is_behind = any(first.ran < unit.ran for unit in stopped)
        return self._in_last_pass(first) if is_behind else None

    def _in_last_pass(self, unit: Unit) -> LastPass:
        return self.at(unit, unit.running[-1])

    def at(self, unit: Unit, position: int, reported: bool = False) -> LastPass:
        function = unit.key[1] if unit.parent else None
        return LastPass(unit, Pass(self.passes[position - 1], position), function, reported)

    def unfinished(self, unit: Unit) -> Iterator[Unit]:
        """Yield the ops in `unit` whose latest pass has a `Before` dump and no `After` dump."""
        if unit.running[-1:] == [unit.floor]:
            yield unit
        elif unit.ran_inside:
            for child in unit.latest.known_children:
                yield from self.unfinished(child)

    def is_running_at(self, unit: Unit, position: int) -> bool:
        return any(each.running[-1:] == [position] for each in (unit, *unit.ancestors()))

    def _resumes(self, unit: Unit) -> bool:
        """Whether dumps return to this function after another's, as they do with threads."""
        latest = self.latest
        is_sibling = latest is not None and latest is not unit and latest.parent is unit.parent
        return is_sibling and unit.parent is not None and unit.ran > unit.parent.cursor

    def behind(self, last_pass: LastPass) -> dict[str, int]:
        """Map each function that never reached the failing pass to the last pass run on it."""
        parent, last = last_pass.unit.parent, last_pass.pass_.position - 1
        if self._pipeline:
            waiting = ((unit.key[1], position) for unit, position in self._pipeline.pending())
            return {name: at - 1 for name, at in waiting if name and at <= last}
        siblings = parent.latest.by_name.get(last_pass.unit.key[0], ()) if parent else ()
        return {unit.key[1]: unit.cursor for unit in siblings if unit.key[1] and unit.cursor < last}
