"""Work a pipeline out from dumps alone, and feed a timeline with it.

Every dump shows one op at one moment. What has changed since that op was last seen is the work of
the pass that an `After` header names; for a `Before` header, of the pass that began last and has
no `After` yet; and otherwise of no pass that can be named. So one reading serves logs with either
header or both.
"""

import re
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from compiler.checks.base import Check
from compiler.dumps.header import Dump
from compiler.ir.scanner import identify
from compiler.model import Pass
from compiler.trace.as_run import matching
from compiler.trace.as_run.inliner import INNER_PASSES, Inlining, is_inliner
from compiler.trace.as_run.runs import Ending, Runs, function_of
from compiler.trace.as_run.subjects import Subjects
from compiler.trace.inner import InnerCulprits
from compiler.trace.timeline import Timeline
from compiler.trace.units import Unit

_NO_MODULE = "module {\n}"
_WRAPPER = re.compile("adaptor|fixed-point")
_MOST_UNSETTLED = 2000


class Chronicle:
    def __init__(
        self, checks: Sequence[Check], folder: Path, keeps_diffs: bool, module: str | None = None
    ) -> None:
        self.timeline = Timeline(checks, module or _NO_MODULE, folder, keeps_diffs)
        self.runs = Runs(self.timeline)
        self.subjects = Subjects(self.timeline, self.runs, has_module=module is not None)
        self.passes = self.runs.passes
        self.failure: Ending | None = None
        self.is_inliner_unclear = False
        self._root = self.timeline.root
        self._all = {check.name for check in checks}
        self._inlining: Inlining | None = None
        self._after_inliner: int | None = None  # positions from here on may be its inner passes
        # A pass that is compiling a module of its own, as IREE's does to evaluate constants.
        self._aside: str | None = None

    def add(self, dump: Dump) -> None:
        self.runs.count(dump)
        if self._aside is not None:
            if dump.is_before or dump.pass_name != self._aside:
                return None
            self._aside = None
        if self._inlining is not None:
            is_held = self._inlining.holds(dump)
            if is_held and (self.runs.has_after or self._inlining.only_canonicalizes):
                return None
            with self._inlining as inlining:
                self._inlining = None
                if is_inliner(dump) and not dump.is_before:
                    return self._finish_inliner(dump, inlining)
                self._release(inlining)
            if is_held:
                return None
        self._take(dump)
        if dump.is_before and is_inliner(dump) and dump.text and self._aside is None:
            self._inlining = Inlining(dump)
        return None

    @cached_property
    def ending(self) -> Ending | None:
        """To be asked after the last dump."""
        if self._inlining is not None:
            with self._inlining as inlining:
                is_inside = self.runs.has_after and inlining.only_canonicalizes
                if is_inside and inlining.last and (running := self.runs.running()):
                    last = inlining.failed or (inlining.last if inlining.last.is_before else None)
                    return self._with_inner(running._replace(reported=bool(inlining.failed)), last)
                self._release(inlining)
        ending = self.failure or self.runs.running()
        if ending and self._after_inliner is not None and self._is_all_inner(ending.pass_.position):
            self.is_inliner_unclear = True
            return None
        return ending

    @property
    def is_idle(self) -> bool:
        """False while a pass on the module is known to run, and so may be compiling another."""
        return not (self.runs.is_paired and self._root.running) or self.failure is not None

    def running_now(self) -> Ending | None:
        return None if self._inlining else self.runs.straggler() or self.runs.running()

    def settle_through(self, position: int) -> None:
        while (settled := self.timeline.settled) < position:
            if self._after_inliner is not None and self._is_all_inner(settled + 1):
                self._doubt_inner(settled + 1)
            if self.subjects.is_mixed_up:
                self.timeline.doubt(settled + 1)
            self.timeline.settle(self.passes[settled])

    def _take(self, dump: Dump, inner: Mapping[str, str] = {}) -> None:
        if dump.scope is not None:
            dump = self._narrowed(dump)
        unit = self.subjects.unit_of(dump)
        if unit is None or (self.failure and self.failure.unit.is_within(unit)):
            return
        is_inside_a_pass = self.runs.has_idle_after and unit.running[-1:] == [unit.floor]
        may_be_aside = unit is self._root and dump.is_before and is_inside_a_pass
        if may_be_aside and matching.is_another_module(unit, dump.text):
            self._aside = self.passes[unit.floor - 1]
            return
        self.runs.turn_to(unit, dump)
        if dump.failed:
            self._fail(unit, dump)
        elif dump.is_before:
            self._see(unit, dump.text)
            self.runs.start(unit, dump.pass_name)
        else:
            self._finish(unit, dump, inner)
        if unit is self._root:
            self.subjects.overwritten.clear()
        self.settle_through(len(self.passes) - _MOST_UNSETTLED)

    def _see(self, unit: Unit, text: str) -> None:
        """Take in the state before a pass."""
        timeline, floor = self.timeline, unit.floor
        is_owned = floor > timeline.settled and self.runs.is_running_at(unit, floor)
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
        timeline, position = self.timeline, self.runs.pop(unit, dump.pass_name)
        self.runs.has_idle_after |= position is not None and hash(dump.text) == unit.digest
        doubted: Container[str] = self._all if self.subjects.overwritten else ()
        if position is None and _WRAPPER.search(dump.pass_name):
            doubted = self._all  # what it shows may be the work of a pass around it
        if position is None and is_inliner(dump):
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
        position = position or self.runs.place(unit, dump.pass_name)
        self.settle_through(position - 1 if unit.parent is None else 0)
        timeline.record(position, unit, dump.text, inner, doubted)
        return self.settle_through(position if unit.parent is None else 0)

    def _finish_children(self, parent: Unit, text: str) -> None:
        """Where dumps come only before passes, that of the module shows a function's last one."""
        waiting = [unit for unit in self.runs.unfinished(parent) if unit is not parent]
        keys = [unit.key for unit in waiting]
        parts = list(matching.parts_named(text, set(keys))) if waiting else []
        for key in dict.fromkeys(keys):
            units = [unit for unit in waiting if unit.key == key]
            found = [part for part in parts if part.key == key]
            self.runs.omits_afters |= self.runs.has_after
            for unit, part in zip(units, found, strict=True) if len(units) == len(found) else ():
                if unit.floor > self.timeline.settled:
                    self.timeline.record(unit.floor, unit, text[part.start : part.end])

    def _fail(self, unit: Unit, dump: Dump) -> None:
        position = self.runs.pop(unit, dump.pass_name) or self.runs.place(unit, dump.pass_name)
        earlier = self.failure
        # The files of a tree are not in the order in which they were written.
        if not earlier or (dump.folders and unit.execution_order < earlier.unit.execution_order):
            self.failure = Ending(unit, Pass(dump.pass_name, position), function_of(unit), True)

    def _narrowed(self, dump: Dump) -> Dump:
        """From a dump in module scope, the op that the pass ran on."""
        assert dump.scope is not None
        parts = list(matching.parts_named(dump.text, {dump.scope}))
        whole = dump._replace(folders=None if dump.folders is None else (), scope=None)
        if len(parts) != 1 or identify(dump.text) == dump.scope:
            return whole._replace(folders=()) if dump.text else whole
        if not self.subjects.has_module:
            self.subjects.meet_module(whole)
        elif dump.is_before and not self.runs.has_after:
            self._finish_children(self._root, dump.text)
        return dump._replace(text=dump.text[parts[0].start : parts[0].end], scope=None)

    def _finish_inliner(self, dump: Dump, inlining: Inlining) -> None:
        culprits = InnerCulprits(self.timeline.unviolated)
        for held in inlining.held():
            culprits.add(held)
        had_failed = self.failure is not None
        self._take(dump, culprits.by_check)
        if self.failure and not had_failed:
            self.failure = self._with_inner(self.failure, inlining.failed)

    def _release(self, inlining: Inlining) -> None:
        """No `After` came. In a log that has them, the inliner changed nothing."""
        if not self.runs.has_after:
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

    def _with_inner(self, ending: Ending, inner: Dump | None) -> Ending:
        if inner is None:
            return ending
        return ending._replace(
            inner=inner.pass_name, function=(inner.scope or identify(inner.text))[1]
        )
