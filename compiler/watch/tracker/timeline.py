"""The whole module pass by pass, from dumps that come function by function."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from compiler.checks.base import Check, Tally
from compiler.dumps.events import UnexpectedDump
from compiler.ir.locations import has_named_location
from compiler.ir.scanner import Ir, Key, identify
from compiler.model.trace import Finding, Note, Outcome, Pass, Trace
from compiler.watch.tracker.counts import CheckCount
from compiler.watch.tracker.diffs import DiffKeeper
from compiler.watch.tracker.evidence import is_beside_failure
from compiler.watch.tracker.units import Unit

# A check that comes and goes keeps the IR before its first findings, and before its latest.
_FIRST_CHECKPOINTS = 2
_MOST_FINDINGS = 1000


class _Step(Struct):
    """What one position changed, gathered from its units until all of them have run."""

    deltas: list[Tally]
    units: list[Unit] = []
    inner: dict[str, str] = {}
    doubted: set[str] = set()  # checks whose change may be another pass's


class Checkpoint(Struct, frozen=True):
    """The whole module between two passes, and the ops that the pass in question is nested on."""

    file: Path
    anchors: tuple[str, ...]


class Timeline:
    def __init__(
        self,
        checks: Sequence[Check],
        module: str,
        folder: Path,
        keeps_diffs: bool,
        keeps_snapshots: bool,
    ) -> None:
        self.checks = checks
        self.findings: list[Finding] = []
        self.checkpoints: dict[tuple[str, int], Checkpoint] = {}  # by check and position
        # If they are kept: the whole module at the start, and after each pass that changed it.
        self.snapshots: dict[int, Checkpoint] = {}
        self._keeps_snapshots = keeps_snapshots
        self.settled = 0  # every position up to this one is in the findings
        self.root = Unit(identify(module), None, None)
        self.root.add_version(0, module, folder)
        self._counts = [CheckCount(check, self.root.text_at) for check in checks]
        # A remark on the input must not hide what a pass makes elsewhere, so that is counted apart.
        self._apart = [CheckCount(check, self.root.text_at) for check in checks]
        self._independent: dict[str, Container[str]] = {}  # the lineages that are, by check
        self._diffs = DiffKeeper([*self._counts, *self._apart]) if keeps_diffs else None
        self._folder = folder
        self._notes: dict[Note, None] = {}
        self._steps: dict[int, _Step] = {}
        self._listed: dict[CheckCount, Finding] = {}
        self._last: Pass | None = None
        self._has_locations = False
        self._measured: tuple[int, list[Tally]] | None = None
        self._apply(_Step(self.measure(module)), is_cause=False)

    @property
    def unviolated(self) -> list[Check]:
        return [count.check for count in self._counts if count.open is None]

    @property
    def first_problem(self) -> Finding | None:
        checks = {check.name: check for check in self.checks}
        return next((it for it in self.findings if not checks[it.check].is_remark(it.origin)), None)

    def measure(self, text: str) -> list[Tally]:
        if self._measured is None or self._measured[0] != hash(text):
            ir = Ir(text)
            self._has_locations = self._has_locations or has_named_location(text)
            self._measured = hash(text), [check.tally(ir) for check in self.checks]
        return self._measured[1]

    def differs(self, unit: Unit, text: str) -> bool:
        """Whether a dump differs from the op's known IR, in its length or in any check's counts."""
        if hash(text) == unit.digest:
            return False
        return text.count("\n") != unit.line_count or any(self._deltas(unit, text))

    def catch_up(self, unit: Unit, text: str) -> None:
        """Record a change to an op that came between passes, so that no pass is blamed for it."""
        if hash(text) == unit.digest:
            return
        deltas = self._deltas(unit, text)
        has_adopted = any(child.span is None for child in unit.latest.known_children)
        if any(deltas) or has_adopted or text.count("\n") != unit.line_count:
            unit.add_version(self.settled, text, self._folder)
            unit.forget_before(self.settled)
            unit.digest = None
            self._apply(_Step(deltas), is_cause=False)
        self.trust(unit, text)

    def trust(self, unit: Unit, text: str) -> None:
        """Remember a dump as equal to the op's known IR, so that it is not scanned again."""
        if hash(text) != unit.digest:
            unit.digest = hash(text)
            unit.tallies = None if unit is self.root else self.measure(text)

    def adopt(self, key: Key, text: str = "") -> Unit:
        """Start tracking an op that no dump of the module had, without counting violations."""
        unit = Unit(key, self.root, None)
        unit.add_version(0, text, self._folder)
        self.root.latest.add_child(unit)
        return unit

    def record(
        self,
        position: int,
        unit: Unit,
        text: str,
        inner: Mapping[str, str] = {},
        doubted: Container[str] = (),
    ) -> None:
        """Record an op's IR after the pass at `position`, and how each check's counts changed."""
        unit.ran = position
        if hash(text) == unit.digest:
            return
        deltas = self._deltas(unit, text)
        if position <= self.settled:
            if any(deltas):
                raise UnexpectedDump("a pass ran on an op that the module did not have")
            return
        unit.add_version(position, text, self._folder)
        unit.tallies = None if unit is self.root else self.measure(text)
        step = self._steps.setdefault(position, _Step([Counter() for _ in self.checks]))
        step.units.append(unit)
        step.inner = {**inner, **step.inner}
        for check, total, delta in zip(self.checks, step.deltas, deltas, strict=True):
            total.update(delta)
            if delta and check.name in doubted:
                step.doubted.add(check.name)

    def doubt(self, position: int) -> None:
        """Mark the changes recorded for this pass as uncertain, so that it is not blamed."""
        if step := self._steps.get(position):
            step.doubted.update(check.name for check in self.checks)

    def settle(self, pass_name: str) -> None:
        """Update the findings for the next pass, now that it has run on every op."""
        if self._diffs and not self.settled:  # a driver's input is known only from its first dump
            self._diffs.add_input(self.root.text_at(0))
        for count in () if self.settled else self._counts:
            if count.open and count.check.is_remark(count.open.origin):
                source = Ir(self.root.text_at(0))
                self._independent[count.check.name] = count.check.independent_lineages(source)
        self.settled += 1
        self._last = Pass(pass_name, self.settled)
        for count in (*self._counts, *self._apart):
            count.range.advance(pass_name)
        step = self._steps.pop(self.settled, None) or _Step([Counter() for _ in self.checks])
        self._apply(step, is_cause=True)
        if self._diffs:
            self._diffs.add(self.settled, step.units)
        if self._keeps_snapshots and not self.snapshots:
            self.snapshots[0] = self._saved(0, self.root)
        if self._keeps_snapshots and step.units:
            self.snapshots[self.settled] = self._saved(self.settled, step.units[0])
        for unit in step.units:
            unit.forget_before(self.settled)

    def checkpoint(self, position: int, unit: Unit) -> Checkpoint:
        return self._saved(position - 1, unit)

    def _saved(self, position: int, unit: Unit) -> Checkpoint:
        file = self._folder / f"after-{position}.mlir"
        file.write_bytes(self.root.text_at(position).encode("latin-1") + b"\n")
        return Checkpoint(file, (self.root.key[0], *unit.path))

    def as_trace(self, outcome: Outcome, passes: list[str]) -> Trace:
        notes = list(self._notes)
        if self._diffs and self._diffs.input is None:
            self._diffs.add_input(self.root.text_at(0))
        checks = {check.name: check for check in self.checks}
        for finding in self.findings:
            finding.is_remark = checks[finding.check].is_remark(finding.origin)
        for count in (*self._counts, *self._apart):
            if count.open and outcome.pass_:
                module = self.root.text_at(self.settled)
                is_beside = is_beside_failure(count.check, count.tally, module, outcome)
                count.open.beside_failure = is_beside
        for count in self._counts:
            if count.check.compares_locations and not self._has_locations:
                notes.append(Note("no-locations"))
            missing = count.range.missing
            if missing and (outcome.kind == "ok" or not count.range.has_begun):
                code = "stretch-never-ended" if count.range.has_begun else "stretch-never-began"
                notes.append(Note(code, missing))
        return Trace(
            outcome=outcome,
            passes=passes,
            findings=sorted(self.findings, key=lambda finding: finding.first_seen),
            reached=self.settled,
            checks=[check.name for check in self.checks],
            unapplied=[each.check.name for each in self._counts if not each.range.has_begun],
            notes=notes,
            diffs=self._diffs.diffs if self._diffs else [],
            input_ir=self._diffs.input if self._diffs else None,
        )

    def _deltas(self, unit: Unit, text: str) -> list[Tally]:
        if not self.checks:
            return []
        if unit is self.root:
            pairs = zip(self._counts, self._apart, strict=True)
            before = [own.tally + apart.tally if apart.tally else own.tally for own, apart in pairs]
        else:
            before = unit.tallies = unit.tallies or self.measure(unit.text_at(math.inf))
        return list(map(_difference, self.measure(text), before))

    def _shares(self, deltas: list[Tally]) -> Iterator[tuple[CheckCount, Tally]]:
        """Split each check's change between the input's own violation and independent ops."""
        for count, apart, delta in zip(self._counts, self._apart, deltas, strict=True):
            if lineages := self._independent.get(count.check.name):
                is_apart = {key: count.check.lineage(key) in lineages for key in delta}
                yield apart, Counter({key: n for key, n in delta.items() if is_apart[key]})
                delta = Counter({key: n for key, n in delta.items() if not is_apart[key]})
            yield count, delta

    def _apply(self, step: _Step, is_cause: bool) -> None:
        for count, delta in self._shares(step.deltas):
            name, was_open = count.check.name, count.open
            is_sure = is_cause and name not in step.doubted
            if delta and count.apply(delta, self._last, is_sure):
                if not is_sure and self._last:
                    self._notes[Note("between-passes", name)] = None
                if count.open and not was_open and count.open.pass_:
                    count.open.inner = step.inner.get(name)
                    self._keep_checkpoint(name, step.units[0])
            is_stripped = count.check.compares_locations and not count.tally
            if is_stripped and was_open and self._last:
                self._notes[Note("locations-stripped", self._last.name)] = None
            self._list(count)

    def _list(self, count: CheckCount) -> None:
        """Add a check's current finding to `findings`, once the check's `from` pass has run."""
        finding = count.open
        if finding and count.range.has_begun and self._listed.get(count) is not finding:
            self._listed[count] = finding
            if len(self.findings) == _MOST_FINDINGS:
                self._notes[Note("too-many-findings", str(_MOST_FINDINGS))] = None
                self.findings.pop()
            self.findings.append(finding)

    def _keep_checkpoint(self, check_name: str, unit: Unit) -> None:
        kept = [key for key in self.checkpoints if key[0] == check_name]
        if len(kept) > _FIRST_CHECKPOINTS:
            dropped = self.checkpoints.pop(kept[-1])
            if dropped not in self.checkpoints.values():
                dropped.file.unlink()
        self.checkpoints[check_name, self.settled] = self.checkpoint(self.settled, unit)


def _difference(after: Tally, before: Tally) -> Tally:
    changed = {key for key, _ in after.items() ^ before.items()}
    return Counter({key: after[key] - before[key] for key in changed})
