"""Each check's count over the whole module, pass by pass, and the findings that follow from it."""

import bisect
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compiler.checks.base import Check, Tally
from compiler.checks.duplicate_location import DuplicateLocation
from compiler.dumps.header import UnexpectedDump
from compiler.ir.scanner import Ir, identify
from compiler.model import Change, Diff, Finding, Note, Pass, Successor
from compiler.text import shorten
from compiler.trace.diffs import diff_lines
from compiler.trace.evidence import offenders, predecessor, view
from compiler.trace.units import Unit

# A check that comes and goes keeps the IR before its first findings, and before its latest.
_FIRST_CHECKPOINTS = 2
_DIFF_LINES, _DIFF_LINES_IN_ALL = 200, 6000


@dataclass
class _Step:
    """What one position changed, gathered from its units until all of them have run."""

    deltas: list[Tally]
    units: list[Unit] = field(default_factory=list)
    inner: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    """The whole module just before a pass."""

    file: Path
    anchors: tuple[str, ...]


class Timeline:
    def __init__(
        self, checks: Sequence[Check], module: str, folder: Path, keeps_diffs: bool
    ) -> None:
        self.diffs: list[Diff] = []
        self._diff_budget = _DIFF_LINES_IN_ALL if keeps_diffs else None
        self.checks = checks
        self.findings: list[Finding] = []
        self.checkpoints: dict[tuple[str, int], Checkpoint] = {}  # by check and position
        self.notes: list[Note] = []
        self.settled = 0  # every position up to this one is in the findings
        self.root = Unit(identify(module), None, None)
        self.root.add_version(0, module, folder)
        self._folder = folder
        self._steps: dict[int, _Step] = {}
        self._tallies: list[Tally] = [Counter() for _ in checks]
        self._open: dict[str, Finding] = {}
        self._lineages: dict[str, set[str]] = {}  # of each open finding's first ops
        self._last: Pass | None = None
        self._apply(_Step(self.measure(module)), None)
        self.has_locations = self._has_locations()

    def measure(self, text: str) -> list[Tally]:
        ir = Ir(text)
        tallies = [check.tally(ir) for check in self.checks]
        ir.forget()
        return tallies

    def start(self, unit: Unit, text: str) -> None:
        """Take in the dump from before a pass. What it shows anew, no pass that we saw has done."""
        if hash(text) == unit.digest or not self.checks:
            return
        tallies = self.measure(text)
        if unit is self.root:
            deltas = list(map(_difference, tallies, self._tallies))
            if any(deltas) or text.count("\n") != unit.line_count:
                self._take_unexplained(unit, text, deltas)
        else:
            unit.tallies = tallies
        unit.digest = hash(text)

    def adopt(self, text: str, ran: int, is_unexplained: bool) -> Unit:
        """Take in an op that no dump of the module has shown."""
        unit = Unit(identify(text), self.root, None)
        unit.ran = ran
        unit.add_version(0, text, self._folder)
        self.root.latest.children.append(unit)
        self.root.latest.by_key.setdefault(unit.key, []).append(unit)
        unit.tallies = self.measure(text)
        if is_unexplained:
            self._apply(_Step(unit.tallies), None, unit)
        return unit

    def record(self, position: int, unit: Unit, text: str, inner: dict[str, str]) -> None:
        """Take in the dump from after the pass at `position`."""
        unit.ran = position
        if hash(text) == unit.digest:
            return
        if unit is self.root:
            before = self._tallies
        else:
            before = unit.tallies or self.measure(unit.text_at(math.inf) if self.checks else "")
        after = self.measure(text)
        deltas = list(map(_difference, after, before))
        if position <= self.settled:
            if any(deltas):
                raise UnexpectedDump("a pass ran on an op that the module did not have")
            return
        unit.add_version(position, text, self._folder)
        unit.tallies = None if unit is self.root else after
        step = self._steps.setdefault(position, _Step([Counter() for _ in self.checks]))
        step.units.append(unit)
        step.inner = inner | step.inner
        for total, delta in zip(step.deltas, deltas, strict=True):
            total.update(delta)

    def settle(self, pass_name: str) -> None:
        """Close the next position: its pass has run on every unit."""
        self.settled += 1
        self._last = Pass(pass_name, self.settled)
        if step := self._steps.pop(self.settled, None):
            self._apply(step, self._last)
            self._keep_diff(step)
            for unit in step.units:
                unit.forget_before(self.settled)
            self.has_locations |= self._has_locations()

    def checkpoint(self, position: int, unit: Unit) -> Checkpoint:
        file = self._folder / f"before-{position}.mlir"
        file.write_bytes(self.root.text_at(position - 1).encode("latin-1") + b"\n")
        return Checkpoint(file, (self.root.key[0], *unit.path))

    def _take_unexplained(self, root: Unit, text: str, deltas: list[Tally]) -> None:
        root.add_version(self.settled, text, self._folder)
        root.forget_before(self.settled)
        self._apply(_Step(deltas), None)

    def _apply(self, step: _Step, cause: Pass | None, source: Unit | None = None) -> None:
        for check, tally, delta in zip(self.checks, self._tallies, step.deltas, strict=True):
            if not delta:
                continue
            for key, change in delta.items():
                tally[key] += change
                if tally[key] <= 0:
                    del tally[key]
            count, finding = check.count(tally), self._open.get(check.name)
            if finding and count and cause and finding.successor is None:
                self._look_for_successor(check, tally, finding, cause)
            if count == (finding.last_count if finding else 0):
                continue
            if cause is None and self._last is not None:
                self.notes.append(Note("between-passes", check.name))
            if finding is None:
                self._begin(check, tally, step, cause, source or self.root)
                continue
            if self._last is None:
                finding.count = count
            else:
                finding.changes.append(Change(self._last, count))
            if count == 0:
                finding.at_end = False
                del self._open[check.name]
                if isinstance(check, DuplicateLocation) and not tally and self._last:
                    self.notes.append(Note("locations-stripped", self._last.name))

    def _begin(
        self, check: Check, tally: Tally, step: _Step, cause: Pass | None, source: Unit
    ) -> None:
        after = Ir(source.text_at(self.settled))
        subject, ops = offenders(check, tally, after)
        finding = Finding(
            check=check.name,
            origin="pass" if self.settled else "input",
            pass_=cause,
            count=check.count(tally),
            first_seen=self.settled,
            subject=shorten(subject, 300),
            inner=step.inner.get(check.name),
            after=[view(op) for op in ops],
        )
        after.forget()
        if cause is not None:
            before = Ir(self.root.text_at(self.settled - 1))
            earlier = predecessor(ops[0], before) if ops else None
            finding.before = [view(earlier)] if earlier else []
            before.forget()
            self._keep_checkpoint(check.name, step.units[0])
        self._open[check.name] = finding
        self._lineages[check.name] = set(map(check.lineage, tally))
        self.findings.append(finding)

    def _look_for_successor(self, check: Check, tally: Tally, finding: Finding, at: Pass) -> None:
        if self._lineages[check.name].isdisjoint(map(check.lineage, tally)):
            ir = Ir(self.root.text_at(self.settled))
            ops = offenders(check, tally, ir)[1]
            finding.successor = Successor(at, view(ops[0])) if ops else None
            ir.forget()

    def _keep_diff(self, step: _Step) -> None:
        if self._diff_budget is None:
            return
        is_origin = any(finding.first_seen == self.settled for finding in self.findings[-9:])
        room = _DIFF_LINES if is_origin else min(_DIFF_LINES, self._diff_budget)
        pairs = (
            (unit.text_at(self.settled - 1), unit.text_at(self.settled)) for unit in step.units
        )
        diffs = (diff_lines(old, new, self._offending_lines(new)) for old, new in pairs)
        lines = list(itertools.islice(itertools.chain.from_iterable(diffs), room + 1))
        if lines:
            self.diffs.append(Diff(self.settled, lines[:room], is_cut=len(lines) > room))
            self._diff_budget = max(self._diff_budget - len(lines), 0)

    def _offending_lines(self, text: str) -> set[int]:
        ir = Ir(text)
        starts = {
            op.start
            for check, tally in zip(self.checks, self._tallies, strict=True)
            if check.name in self._open
            for key, op in check.marks(ir)
            if check.offends(key, tally)
        }
        ir.forget()
        breaks = [match.start() for match in re.finditer("\n", text)] if starts else []
        return {bisect.bisect(breaks, start) for start in starts}

    def _keep_checkpoint(self, check_name: str, unit: Unit) -> None:
        kept = [key for key in self.checkpoints if key[0] == check_name]
        if len(kept) > _FIRST_CHECKPOINTS:
            dropped = self.checkpoints.pop(kept[-1])
            if dropped not in self.checkpoints.values():
                dropped.file.unlink()
        self.checkpoints[check_name, self.settled] = self.checkpoint(self.settled, unit)

    def _has_locations(self) -> bool:
        pairs = zip(self.checks, self._tallies, strict=True)
        return all(tally for check, tally in pairs if isinstance(check, DuplicateLocation))


def _difference(after: Tally, before: Tally) -> Tally:
    changed = {key for key, _ in after.items() ^ before.items()}
    return Counter({key: after[key] - before[key] for key in changed})
