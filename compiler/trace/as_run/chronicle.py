"""Work a pipeline out from dumps alone, and feed a timeline with it.

Every dump shows one op at one moment. What has changed since that op was last seen is the work of
the pass that an `After` header names; for a `Before` header, of the pass that began last and has
no `After` yet; and otherwise of no pass that can be named. So one reading serves logs with either
header or both. Each function takes its passes from one shared list, so that a nested pass has one
position, in whatever order the functions come.
"""

import re
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from compiler.checks.base import Check
from compiler.dumps.header import Dump
from compiler.ir.scanner import Key, identify, is_function
from compiler.model import Pass
from compiler.trace.as_run import matching
from compiler.trace.as_run.inliner import INNER_PASSES, Inlining, is_inliner
from compiler.trace.inner import InnerCulprits
from compiler.trace.timeline import Timeline
from compiler.trace.units import Unit

_MODULE = "builtin.module"
_NO_MODULE = "module {\n}"
_WRAPPER = re.compile("adaptor|fixed-point")
_DEEPEST = 16
_MOST_UNSETTLED = 2000


class Ending(NamedTuple):
    """The pass that failed, or that was running when the dumps ended."""

    unit: Unit
    pass_: Pass
    function: str | None
    reported: bool
    inner: str | None = None


class Chronicle:
    def __init__(
        self, checks: Sequence[Check], folder: Path, keeps_diffs: bool, module: str | None = None
    ) -> None:
        self.timeline = Timeline(checks, module or _NO_MODULE, folder, keeps_diffs)
        self.passes: list[str] = []
        self.failure: Ending | None = None
        self.has_module = module is not None
        self.has_before = self.has_after = False
        self.overwritten: set[Unit] = set()  # since the last dump of the module
        self.is_inliner_unclear = self.is_threaded = False
        self._root = self.timeline.root
        self._all = {check.name for check in checks}
        self._latest: Unit | None = None
        self._inlining: Inlining | None = None
        # A pass that is compiling a module of its own, as IREE's does to evaluate constants.
        self._aside: str | None = None
        self._after_inliner: int | None = None  # positions from here on may be its inner passes
        self._is_interleaved = self._omits_afters = self._has_idle_after = False
        self._unended = 0
        self._is_mixed_up = False  # among threads, a dump has shown an op that cannot be there

    def add(self, dump: Dump) -> None:
        self.has_before |= dump.is_before
        self._unended += 1 if dump.is_before else -1
        self.has_after |= not dump.is_before and not dump.failed
        if self._aside is not None:
            if dump.is_before or dump.pass_name != self._aside:
                return None
            self._aside = None
        if self._inlining is not None:
            is_held = self._inlining.holds(dump)
            if is_held and (self.has_after or self._inlining.only_canonicalizes):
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
                is_inside = self.has_after and inlining.only_canonicalizes
                if is_inside and inlining.last and (running := self._running()):
                    last = inlining.failed or (inlining.last if inlining.last.is_before else None)
                    return self._with_inner(running._replace(reported=bool(inlining.failed)), last)
                self._release(inlining)
        ending = self.failure or self._running()
        if ending and self._after_inliner is not None and self._is_all_inner(ending.pass_.position):
            self.is_inliner_unclear = True
            return None
        return ending

    @property
    def is_paired(self) -> bool:
        """Whether every pass that ends has an `After`, so that one without it did not end."""
        is_complete = self._has_idle_after or self._unended <= 1
        return self.has_before and self.has_after and is_complete and not self._omits_afters

    def running_now(self) -> Ending | None:
        return None if self._inlining else self._running()

    def settle_through(self, position: int) -> None:
        while (settled := self.timeline.settled) < position:
            if self._after_inliner is not None and self._is_all_inner(settled + 1):
                self._doubt_inner(settled + 1)
            if self._is_mixed_up:
                self.timeline.doubt(settled + 1)
            self.timeline.settle(self.passes[settled])

    def behind(self, ending: Ending) -> dict[str, int]:
        """The functions that had not reached the failing pass, and how far they had come."""
        parent, last = ending.unit.parent, ending.pass_.position - 1
        siblings = parent.latest.by_name.get(ending.unit.key[0], ()) if parent else ()
        return {unit.key[1]: unit.cursor for unit in siblings if unit.key[1] and unit.cursor < last}

    def _take(self, dump: Dump, inner: Mapping[str, str] = {}) -> None:
        if dump.scope is not None:
            dump = self._narrowed(dump)
        unit = self._unit_of(dump)
        if unit is None or (self.failure and self.failure.unit.is_within(unit)):
            return
        is_inside_a_pass = self._has_idle_after and unit.running[-1:] == [unit.floor]
        may_be_aside = unit is self._root and dump.is_before and is_inside_a_pass
        if may_be_aside and matching.is_another_module(unit, dump.text):
            self._aside = self.passes[unit.floor - 1]
            return
        self.is_threaded |= dump.folders is None and self.has_after and self._resumes(unit)
        self._is_interleaved |= dump.folders is not None or self._resumes(unit)
        self._latest = unit
        if dump.failed:
            self._fail(unit, dump)
        elif dump.is_before:
            self._see(unit, dump.text)
            unit.running = [*unit.running[-_DEEPEST:], self._place(unit, dump.pass_name)]
        else:
            self._finish(unit, dump, inner)
        if unit is self._root:
            self.overwritten.clear()
        self.settle_through(len(self.passes) - _MOST_UNSETTLED)

    def _see(self, unit: Unit, text: str) -> None:
        """Take in the state before a pass."""
        timeline, floor = self.timeline, unit.floor
        is_owned = floor > timeline.settled and self._is_running_at(unit, floor)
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
        timeline, position = self.timeline, self._pop(unit, dump.pass_name)
        self._has_idle_after |= position is not None and hash(dump.text) == unit.digest
        doubted: Container[str] = self._all if self.overwritten else ()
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
        position = position or self._place(unit, dump.pass_name)
        self.settle_through(position - 1 if unit.parent is None else 0)
        timeline.record(position, unit, dump.text, inner, doubted)
        return self.settle_through(position if unit.parent is None else 0)

    def _finish_children(self, parent: Unit, text: str) -> None:
        """Where dumps come only before passes, that of the module shows a function's last one."""
        waiting = [unit for unit in self._unfinished(parent) if unit is not parent]
        keys = [unit.key for unit in waiting]
        parts = list(matching.parts_named(text, set(keys))) if waiting else []
        for key in dict.fromkeys(keys):
            units = [unit for unit in waiting if unit.key == key]
            found = [part for part in parts if part.key == key]
            self._omits_afters |= self.has_after
            for unit, part in zip(units, found, strict=True) if len(units) == len(found) else ():
                if unit.floor > self.timeline.settled:
                    self.timeline.record(unit.floor, unit, text[part.start : part.end])

    def _fail(self, unit: Unit, dump: Dump) -> None:
        position = self._pop(unit, dump.pass_name) or self._place(unit, dump.pass_name)
        earlier = self.failure
        # The files of a tree are not in the order in which they were written.
        if not earlier or (dump.folders and unit.execution_order < earlier.unit.execution_order):
            self.failure = Ending(unit, Pass(dump.pass_name, position), _function(unit), True)

    def _place(self, unit: Unit, pass_name: str) -> int:
        """The next position with this name that the unit can still take; else a new one."""
        try:
            position = self.passes.index(pass_name, max(unit.floor, self.timeline.settled)) + 1
        except ValueError:
            self.passes.append(sys.intern(pass_name))
            position = len(self.passes)
        unit.begin(position)
        return position

    def _pop(self, unit: Unit, pass_name: str) -> int | None:
        for depth in reversed(range(len(unit.running))):
            if self.passes[(position := unit.running[depth]) - 1] == pass_name:
                self._omits_afters |= depth + 1 < len(unit.running)
                del unit.running[depth:]
                return position
        return None

    def _unit_of(self, dump: Dump) -> Unit | None:
        """None if the dump tells nothing more."""
        if not dump.text:  # cut off; only a failure's header is enough
            unit = self._latest if self._ends_latest(dump) else self._root
            return unit if dump.failed else None
        key, root = identify(dump.text), self._root
        found, is_shared = root.in_folders(dump.folders or ())
        if is_shared:
            self.overwritten.update(found)
            return None
        if dump.folders is None:
            unit = self._match(key, dump)
        else:
            unit = found[0] if found else matching.find_unit(root, key, dump.text, None)
            unit = None if unit is root and dump.folders else unit
        if dump.failed:
            return unit or self.timeline.adopt(key)
        if unit is root and not self.has_module:
            self._meet_module(dump)
        return unit or self._meet(key, dump)

    def _match(self, key: Key, dump: Dump) -> Unit | None:
        root, latest, ends_latest = self._root, self._latest, self._ends_latest(dump)
        is_container = self.has_module and not is_function(key[0])
        if is_container and (unit := matching.find_by_content(root, key, dump.text)):
            return unit
        if ends_latest and latest and latest.key == key:
            return latest
        unit = matching.find_unit(root, key, dump.text, latest if self.is_paired else None)
        if unit is None:
            return root if key[0] == _MODULE else latest if ends_latest else None
        if unit.span is not None or not unit.ran or not self.passes:
            return unit
        # Only the module's own dump tells two ops of one name apart. Without it, a second op
        # shows by starting the same passes again.
        if dump.pass_name != self.passes[0] or (unit is root and root.latest.by_key.get(key)):
            return unit
        if any(matching.parts_named(dump.text, {key})):
            return root
        return None if matching.is_namesake(unit, dump.text, dump.is_before) else unit

    def _ends_latest(self, dump: Dump) -> bool:
        running = self._latest.running[-1:] if self._latest else []
        return not dump.is_before and [self.passes[at - 1] for at in running] == [dump.pass_name]

    def _meet(self, key: Key, dump: Dump) -> Unit:
        """An op that no dump has shown, though one may have shown ops inside it."""
        timeline, known = self.timeline, self._root.latest.by_key
        inside = [] if self.has_module else matching.parts_named(dump.text, set(known))
        absorbed = [unit for part in inside for unit in known.pop(part.key, ())]
        unit = timeline.adopt(key)
        self._is_mixed_up |= self.is_threaded and self.has_module
        if not absorbed:
            self._take_first_sight(unit, dump.text, dump.is_before)
            return unit
        unit.ran = max(each.floor for each in absorbed)
        position = self._place(unit, dump.pass_name)
        for each, text in [*((each, "") for each in absorbed), (unit, dump.text)]:
            timeline.record(position, each, text, doubted=self._all)
        return unit

    def _meet_module(self, dump: Dump) -> None:
        """What the module has beside the ops seen so far was there from the start."""
        self.has_module, text = True, dump.text
        if not self.passes:
            return self._take_first_sight(self._root, text, dump.is_before)
        pieces, start = [], 0
        for part in matching.parts_named(text, set(self._root.latest.by_key)):
            pieces.append(text[start : part.start])
            start = part.end
        rest = "".join([*pieces, text[start:]])
        # After a pass, the rest may hold ops moved out of those seen. They must not count twice.
        if dump.is_before or any(check.count_in(rest) for check in self.timeline.checks):
            self._take_first_sight(self.timeline.adopt(("", None)), rest, dump.is_before)
        return None

    def _take_first_sight(self, unit: Unit, text: str, is_before: bool) -> None:
        known = len(self.timeline.findings)
        self.timeline.catch_up(unit, text)
        for finding in () if is_before else self.timeline.findings[known:]:
            finding.origin = "unknown"

    def _narrowed(self, dump: Dump) -> Dump:
        """From a dump in module scope, the op that the pass ran on."""
        assert dump.scope is not None
        parts = list(matching.parts_named(dump.text, {dump.scope}))
        whole = dump._replace(folders=None if dump.folders is None else (), scope=None)
        if len(parts) != 1 or identify(dump.text) == dump.scope:
            return whole._replace(folders=()) if dump.text else whole
        if not self.has_module:
            self._meet_module(whole)
        elif dump.is_before and not self.has_after:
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
        if not self.has_after:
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

    def _running(self) -> Ending | None:
        units = list(self._unfinished(self._root))
        if not self._is_interleaved and not self.is_paired:
            units = [unit for unit in units if unit is self._latest]
        if len(units) != 1:
            return None
        position = units[0].running[-1]
        return Ending(
            units[0], Pass(self.passes[position - 1], position), _function(units[0]), False
        )

    def _unfinished(self, unit: Unit) -> Iterator[Unit]:
        """The units whose last pass has no `After`, and has run no other inside itself."""
        if unit.running[-1:] == [unit.floor]:
            yield unit
        elif unit.ran_inside:
            for child in unit.latest.known_children:
                yield from self._unfinished(child)

    def _is_running_at(self, unit: Unit, position: int) -> bool:
        return any(each.running[-1:] == [position] for each in (unit, *unit.ancestors()))

    def _resumes(self, unit: Unit) -> bool:
        """Whether the unit goes on after a sibling came between, as happens with threads."""
        latest = self._latest
        is_sibling = latest is not None and latest is not unit and latest.parent is unit.parent
        return is_sibling and unit.parent is not None and unit.ran > unit.parent.cursor


def _function(unit: Unit) -> str | None:
    return unit.key[1] if unit.parent else None
