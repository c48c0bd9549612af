"""One check's count over the whole module, and the findings that follow from it."""

from collections import Counter
from collections.abc import Callable
from fnmatch import fnmatchcase

from compiler.checks.base import Check, Tally
from compiler.config import CheckSettings
from compiler.ir.scanner import Ir
from compiler.model.trace import CountChange, Finding, Pass, Successor
from compiler.watch.tracker.evidence import (
    offenders,
    offending_words,
    predecessor,
    subject_view,
    view,
)

# Bounds for a log of millions of passes.
_MOST_CHANGES = 10_000

ModuleAt = Callable[[int], str]


class CheckCount:
    """Follows one check along the pipeline."""

    def __init__(self, check: Check, module_at: ModuleAt) -> None:
        self.check = check
        self.tally: Tally = Counter()
        self.open: Finding | None = None
        self.range = PassRange(check.settings)
        self._module_at = module_at
        self._lineages: set[str] = set()  # of the open finding's first ops

    def apply(self, delta: Tally, last: Pass | None, is_cause: bool) -> bool:
        """Add the change in counts that came after the pass `last`. True if the total changed."""
        tally, finding = self.tally, self.open
        for key, change in delta.items():
            tally[key] += change
            if tally[key] <= 0:
                del tally[key]
        count = self.check.count(tally)
        if self.range.has_ended and (count or not finding):
            return False
        if finding and count and last and is_cause and finding.successor is None:
            self._look_for_successor(finding, last)
        if count == (finding.last_count if finding else 0):
            return False
        if finding is None:
            self._begin(last, is_cause)
        elif last is None:
            finding.count = count
        else:
            del finding.changes[_MOST_CHANGES:]
            finding.changes.append(CountChange(last, count))
        if finding and count == 0:
            finding.at_end, self.open = False, None
        return True

    def _begin(self, last: Pass | None, is_cause: bool) -> None:
        position = last.position if last else 0
        key, ops = offenders(self.check, self.tally, Ir(self._module_at(position)))
        has_cause = last and is_cause and ops
        earlier = predecessor(ops[0], Ir(self._module_at(position - 1))) if has_cause else None
        self.open = Finding(
            check=self.check.name,
            origin="pass" if last else "input",
            pass_=last if is_cause else None,
            count=self.check.count(self.tally),
            first_seen=position,
            subject=subject_view(self.check, key),
            before=[view(earlier, other=ops[0])] if earlier else [],
            after=[view(op, offending_words(self.check, key), earlier) for op in ops],
        )
        self._lineages = set(map(self.check.lineage, self.tally))

    def _look_for_successor(self, finding: Finding, at: Pass) -> None:
        if self._lineages.isdisjoint(map(self.check.lineage, self.tally)):
            key, ops = offenders(self.check, self.tally, Ir(self._module_at(at.position)))
            if ops:
                finding.successor = Successor(at, view(ops[0], offending_words(self.check, key)))


class PassRange:
    """Where a project applies a check: from after one pass, to before the next run of another."""

    def __init__(self, settings: CheckSettings) -> None:
        self._settings = settings
        self.has_begun = settings.start is None
        self.has_ended = False

    def advance(self, pass_name: str) -> None:
        """Note that a pass has run, which may begin or end the range in which the check applies."""
        start, until = self._settings.start, self._settings.until
        if self.has_begun:
            self.has_ended |= until is not None and fnmatchcase(pass_name, until)
        else:
            self.has_begun = fnmatchcase(pass_name, start or "")

    @property
    def missing(self) -> str | None:
        """The check's `from` or `until` pass, if that has not run."""
        if not self.has_begun:
            return self._settings.start
        return None if self.has_ended else self._settings.until
