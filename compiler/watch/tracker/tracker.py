"""The one reading of events: it says which pass each dump belongs to, and feeds the timeline.

Every dump shows one op at one moment. What has changed since that op was last seen is the work of
the pass that an `After` header names; for a `Before` header, of the pass that began last and has
no `After` yet; and otherwise of no pass that can be named. So one reading serves runs with either
header or both. A pipeline that the compiler has told is a constraint on it; any other is worked out
as the dumps come.
"""

import re
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from compiler.checks.base import Check
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.events import Dump, Dumping, LostDumps
from compiler.dumps.nesting import Nesting
from compiler.ir.scanner import Key, identify
from compiler.watch.tracker import likeness
from compiler.watch.tracker.changes_only import ChangesOnly
from compiler.watch.tracker.inner_passes import INNER_PASSES, Inlining, InnerCulprits, is_inliner
from compiler.watch.tracker.known_pipeline import KnownPipeline
from compiler.watch.tracker.locator import Locator
from compiler.watch.tracker.positions import LastPass, Positions
from compiler.watch.tracker.timeline import Timeline
from compiler.watch.tracker.units import Unit

_NO_MODULE = "module {\n}"
_WRAPPER = re.compile("adaptor|fixed-point")
_MOST_UNSETTLED = 2000


class FoundFirst(Exception):
    """Ends a run that was asked for its first finding only."""


class Tracker:
    def __init__(
        self,
        checks: Sequence[Check],
        folder: Path,
        dumping: Dumping,
        *,
        module: str | None = None,
        passes: Sequence[PipelinePass] | None = None,
        keeps_diffs: bool = False,
        keeps_snapshots: bool = False,
        first_only: bool = False,
    ) -> None:
        self.timeline = Timeline(checks, module or _NO_MODULE, folder, keeps_diffs, keeps_snapshots)
        constraint = ChangesOnly if dumping is Dumping.CHANGES else KnownPipeline
        self.pipeline = None if passes is None else constraint(passes, self.timeline, dumping)
        self.positions = Positions(self.timeline, self.pipeline)
        self.locator = Locator(self.timeline, self.positions, has_module=module is not None)
        self.passes = self.positions.passes
        self.failure: LastPass | None = None
        self.is_inliner_unclear = False
        self._dumping = dumping
        self._first_only = first_only
        self._root = self.timeline.root
        self._all = {check.name for check in checks}
        self._nesting, self._inner = Nesting(), InnerCulprits([])
        self._inlining: Inlining | None = None
        self._after_inliner: int | None = None  # positions from here on may be its inner passes
        # A pass that is compiling a module of its own, as IREE's does to evaluate constants.
        self._inner_compile: str | None = None

    def add(self, dump: Dump) -> bool:
        """Add a dump to the timeline. False for one of an inner pass, or from after a failure."""
        if self.pipeline and self._dumping.has_ir_before_passes:
            is_own = self._add_unless_inner(dump)
        else:
            is_own = not self.pipeline or not self.failure or self._dumping.in_files
            if is_own:
                self.positions.count(dump)
                self._add_unless_inlining(dump)
        self.stop_at_finding()
        return is_own

    def catch_up(self) -> None:
        if self.pipeline:
            self._settle_complete(self.pipeline.catch_up())

    def finish(self, result: str) -> None:
        """Finish tracking a run that succeeded, checking the dumps against its output, `result`."""
        if self.pipeline:
            if self._dumping.has_ir and self._nesting.running():
                raise LostDumps(
                    f"no dump came after {self.passes[self.pipeline.last_position - 1]}"
                )
            self.pipeline.require_dumps_through(len(self.passes))
            self.stop_at_finding()
        self.settle_through(len(self.passes))
        if self._dumping is Dumping.CHANGES and self.timeline.differs(self._root, result):
            raise LostDumps("the dumps do not add up to the result")
        if result.startswith('"') and self._dumping is not Dumping.CHANGES:
            self.timeline.catch_up(self._root, result)

    def stop_in(self, key: Key, position: int, reported: bool) -> LastPass:
        """Record that the compile failed in the pass at `position` on op `key`, and return that."""
        assert self.pipeline is not None
        if position <= self.timeline.settled:
            raise LostDumps("a second run fails in another way")
        self.pipeline.require_dumps_through(position)
        self.stop_at_finding()
        return self.positions.at(self.pipeline.stop_at(key, position), position, reported)

    @cached_property
    def last_pass(self) -> LastPass | None:
        """Return the pass that failed, or that had not ended. Ask only after the last dump."""
        positions = self.positions
        if self._inlining is not None:
            with self._inlining as inlining:
                is_inside = positions.has_after and inlining.only_canonicalizes
                if is_inside and inlining.last and (running := positions.running()):
                    last = inlining.failed or (inlining.last if inlining.last.is_before else None)
                    return _with_inner(running._replace(reported=bool(inlining.failed)), last)
                self._release(inlining)
        found = self.failure or positions.running()
        if found and (run := self._nesting.failed or self._nesting.running()):
            return found._replace(inner=run.inner, function=run.function)
        if found and self._after_inliner is not None and self._is_all_inner(found.pass_.position):
            self.is_inliner_unclear = True
            return None
        return found

    @property
    def is_idle(self) -> bool:
        """Whether the compile has failed, or no pass is known to be running on the module."""
        return not (self.positions.is_paired and self._root.running) or self.failure is not None

    def running_now(self) -> LastPass | None:
        if self._inlining:
            return None
        return self.positions.function_that_stopped() or self.positions.running()

    def settle_through(self, position: int) -> None:
        while (settled := self.timeline.settled) < position:
            if self._after_inliner is not None and self._is_all_inner(settled + 1):
                self._doubt_inner(settled + 1)
            if self.locator.is_mixed_up:
                self.timeline.doubt(settled + 1)
            self.timeline.settle(self.passes[settled])
            if self.pipeline:
                self.stop_at_finding()

    def stop_at_finding(self) -> None:
        first = self.timeline.first_problem if self._first_only else None
        if first and (not self.pipeline or self.pipeline.is_certain(first.first_seen)):
            raise FoundFirst

    def _add_unless_inner(self, dump: Dump) -> bool:
        """Process a dump where the pipeline is known. Inner passes count as their outer pass."""
        if self.failure or not (dump.text or dump.failed):
            return False
        if not self._nesting.on_dump(dump):
            self._inner.add(dump)
            return False
        self.positions.count(dump)
        self._take(dump, self._inner.by_check)
        self._inner = InnerCulprits(self.timeline.unviolated)
        return True

    def _add_unless_inlining(self, dump: Dump) -> None:
        """Process a dump where no pipeline is known, holding back those from inside the inliner."""
        if self._inner_compile is not None:
            if dump.is_before or dump.pass_name != self._inner_compile:
                return None
            self._inner_compile = None
        if self._inlining is not None:
            is_held = self._inlining.holds(dump)
            if is_held and (self.positions.has_after or self._inlining.only_canonicalizes):
                return None
            with self._inlining as inlining:
                self._inlining = None
                if is_inliner(dump) and not dump.is_before:
                    return self._finish_inliner(dump, inlining)
                self._release(inlining)
            if is_held:
                return None
        self._take(dump)
        begins_inlining = dump.is_before and is_inliner(dump) and dump.text
        if begins_inlining and not (self._inner_compile or self.pipeline):
            self._inlining = Inlining(dump)
        return None

    def _take(self, dump: Dump, inner: Mapping[str, str] = {}) -> None:
        if dump.scope is not None:
            dump = self._narrowed(dump)
        unit = self._unit_of(dump)
        if unit is None or (self.failure and self.failure.unit.is_within(unit)):
            return
        self.positions.turn_to(unit, dump)
        if dump.failed:
            self._fail(unit, dump)
        elif dump.is_before:
            if self._dumping.has_ir:
                self._see(unit, dump.text)
            self.positions.start(unit, dump.pass_name)
        else:
            self._finish(unit, dump, inner)
        if unit is self._root:
            self.locator.overwritten.clear()
        self.settle_through(0 if self.pipeline else len(self.passes) - _MOST_UNSETTLED)

    def _unit_of(self, dump: Dump) -> Unit | None:
        if self.pipeline:
            return self.pipeline.unit_of(dump, self.positions.latest)
        unit = self.locator.unit_of(dump)
        if unit is self._root and dump.is_before and not self.failure:
            is_inside_a_pass = self.positions.has_idle_after and unit.running[-1:] == [unit.floor]
            if is_inside_a_pass and likeness.is_another_module(unit, dump.text):
                self._inner_compile = self.passes[unit.floor - 1]
                return None
        return unit

    def _settle_complete(self, last: int) -> None:
        """Update the findings for each pass up to `last` that has run on all its ops."""
        pipeline = self.pipeline
        while pipeline and (at := self.timeline.settled + 1) <= last and pipeline.is_complete(at):
            self.settle_through(at)

    def _see(self, unit: Unit, text: str) -> None:
        """Process an op's `Before` dump, crediting any change to the pass that ran on it last."""
        timeline, floor = self.timeline, unit.floor
        is_owned = floor > timeline.settled and self.positions.is_running_at(unit, floor)
        if unit.parent is None:
            self._finish_children(unit, text)
            self.settle_through(floor - is_owned)
        if is_owned and (unit.parent is None or unit.running[-1:] == [floor]):
            timeline.record(floor, unit, text)
            self.settle_through(floor if unit.parent is None else 0)
        elif floor <= timeline.settled:
            timeline.catch_up(unit, text)
        elif timeline.differs(unit, text):
            self._finish_children(unit, text)
            timeline.record(floor, unit, text, doubted=() if is_owned else self._all)
        else:
            timeline.trust(unit, text)

    def _finish(self, unit: Unit, dump: Dump, inner: Mapping[str, str]) -> None:
        timeline, position = self.timeline, self.positions.pop(unit, dump.pass_name)
        self.positions.has_idle_after |= position is not None and hash(dump.text) == unit.digest
        doubted: Container[str] = self._all if self.locator.overwritten else ()
        is_guessed = position is None and not self.pipeline
        if is_guessed and _WRAPPER.search(dump.pass_name):
            doubted = self._all  # what it shows may be the work of a pass around it
        if is_guessed and is_inliner(dump):
            for earlier in range(len(self.passes), timeline.settled, -1):
                if self.passes[earlier - 1] not in INNER_PASSES:
                    break
                self._doubt_inner(earlier)
        if position is not None and (position < unit.floor or position <= timeline.settled):
            # It has run passes inside itself, and what they did is theirs.
            self.settle_through(unit.floor if unit.parent is None else 0)
            if not timeline.differs(unit, dump.text):
                return self._see(unit, dump.text)
            position = None
            doubted = [check.name for check in timeline.unviolated if check.name in doubted]
        position = position or self.positions.place(unit, dump.pass_name)
        self.stop_at_finding()
        self.settle_through(position - 1 if unit.parent is None else 0)
        timeline.record(position, unit, dump.text, inner, doubted)
        self._settle_complete(position)
        return self.settle_through(position if unit.parent is None else 0)

    def _finish_children(self, parent: Unit, text: str) -> None:
        """Use a dump of the module as the missing `After` dump of each function in it."""
        waiting = [unit for unit in self.positions.unfinished(parent) if unit is not parent]
        keys = [unit.key for unit in waiting]
        parts = list(likeness.parts_named(text, set(keys))) if waiting else []
        for key in dict.fromkeys(keys):
            units = [unit for unit in waiting if unit.key == key]
            found = [part for part in parts if part.key == key]
            self.positions.omits_afters |= self.positions.has_after
            for unit, part in zip(units, found, strict=True) if len(units) == len(found) else ():
                if unit.floor > self.timeline.settled:
                    self.timeline.record(unit.floor, unit, text[part.start : part.end])

    def _fail(self, unit: Unit, dump: Dump) -> None:
        name = dump.pass_name
        position = self.positions.pop(unit, name) or self.positions.place(unit, name)
        earlier = self.failure
        # The files of a tree are not in the order in which they were written.
        if not earlier or (dump.folders and unit.execution_order < earlier.unit.execution_order):
            self.failure = self.positions.at(unit, position, reported=True)

    def _narrowed(self, dump: Dump) -> Dump:
        """Cut a dump of the whole module down to the op that the pass ran on."""
        assert dump.scope is not None
        parts = list(likeness.parts_named(dump.text, {dump.scope}))
        whole = dump._replace(folders=None if dump.folders is None else (), scope=None)
        if len(parts) != 1 or identify(dump.text) == dump.scope:
            return whole._replace(folders=()) if dump.text else whole
        if not self.locator.has_module:
            self.locator.meet_module(whole)
        elif dump.is_before and not self.positions.has_after:
            self._finish_children(self._root, dump.text)
        return dump._replace(text=dump.text[parts[0].start : parts[0].end], scope=None)

    def _finish_inliner(self, dump: Dump, inlining: Inlining) -> None:
        culprits = InnerCulprits(self.timeline.unviolated)
        for held in inlining.held():
            culprits.add(held)
        had_failed = self.failure is not None
        self._take(dump, culprits.by_check)
        if self.failure and not had_failed:
            self.failure = _with_inner(self.failure, inlining.failed)

    def _release(self, inlining: Inlining) -> None:
        """Process the dumps held back during an inliner run, whose `After` dump never came."""
        if not self.positions.has_after:
            self._after_inliner = len(self.passes)
        for held in inlining.held():
            self._take(held)

    def _is_all_inner(self, position: int) -> bool:
        start = self._after_inliner or 0
        names = self.passes[start : min(position, start + _MOST_UNSETTLED)]
        return bool(names) and all(name in INNER_PASSES for name in names)

    def _doubt_inner(self, position: int) -> None:
        self.timeline.doubt(position)
        self.is_inliner_unclear = True


def _with_inner(outer: LastPass, inner: Dump | None) -> LastPass:
    if inner is None:
        return outer
    return outer._replace(inner=inner.pass_name, function=(inner.scope or identify(inner.text))[1])
