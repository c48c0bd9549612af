"""Match the passes, failures and findings of one trace with those of another."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from compiler.model.signature import normalize, signature
from compiler.model.trace import Finding, Outcome, Pass, Trace

_OPS_OWN_WORDS = r"^'[\w.]+' op |must be .*?(?=, but got ')"


class Counts(NamedTuple):
    position: int  # in the head
    base: int
    head: int


def align(old: list[str], new: list[str]) -> dict[int, int]:
    """Map each position in `new` to that of the same pass in `old`. Position 0 is the input."""
    if old == new:
        return {position: position for position in range(len(new) + 1)}
    matches = {0: 0}
    for tag, i, i_end, j, j_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        # Passes that stand in each other's place were renamed, unless they moved elsewhere.
        is_renamed = i_end - i == j_end - j and not set(old[i:i_end]) & set(new)
        if tag == "equal" or is_renamed:
            matches.update({j + k + 1: i + k + 1 for k in range(j_end - j)})
    return matches


def is_same_failure(old: Outcome, new: Outcome) -> bool:
    """Whether two failures have the same kind and message. Their passes are not compared."""
    if old.line is not None or new.line is not None:
        return signature(old) == signature(new)
    message = old.message
    if old.pass_ and new.pass_:  # a message may name its pass
        message = message.replace(old.pass_.name, new.pass_.name)
        if old.kind == new.kind == "verifier" and _is_of_renamed_op(old.message, new.message):
            return True
    is_same_text = normalize(new.message) in (normalize(old.message), normalize(message))
    return old.failed and old.kind == new.kind and (is_same_text or old.kind == "wrong-result")


def _is_of_renamed_op(old: str, new: str) -> bool:
    """Whether two verifier errors differ only in the op, and in how it words what it takes."""
    return re.sub(_OPS_OWN_WORDS, "", old) == re.sub(_OPS_OWN_WORDS, "", new)


def _has_moved(old: Finding, new: Finding) -> bool:
    """Whether two findings only look alike: the same count, but another value and function."""
    is_elsewhere = bool(old.function and new.function) and old.function != new.function
    is_other = old.subject != new.subject and not old.traits.compares_locations
    return old.count == new.count and is_elsewhere and is_other


class Alignment:
    """Two traces of one reproducer, side by side."""

    def __init__(self, base: Trace, head: Trace) -> None:
        self.base, self.head = base, head
        self.matches = align(base.passes, head.passes)
        # A list of passes as they ran ends at the failure.
        length = min(len(base.passes), len(head.passes)) if head.numbering == "as-run" else None
        has_same_passes = base.passes[:length] == head.passes[:length]
        self.is_same_pipeline = base.numbering == head.numbering and has_same_passes
        old, new = base.outcome, head.outcome
        self.is_same_failure = is_same_failure(old, new) and self.is_same_pass(old.pass_, new.pass_)
        self.same_findings = self._pair_findings()

    def base_position(self, position: int) -> int:
        """Map a pass's position in the head to the base, using an earlier pass if it is new."""
        return next(self.matches[at] for at in range(position, -1, -1) if at in self.matches)

    def base_got_through(self, position: int, function: str | None) -> bool:
        """Whether the base finished the pass that is at `position` in the head's pipeline."""
        base, outcome = self.base, self.base.outcome
        if not outcome.is_cut_short:
            return True
        if outcome.kind == "rejected" or not base.passes:
            return False
        last = outcome.pass_.position - 1 if outcome.is_placed and outcome.pass_ else base.reached
        return self._latest_place(position) <= min(last, base.behind.get(function or "", last))

    def newness(self, position: int, function: str | None) -> Literal["new", "uncovered"]:
        """Return "new" if the base got past this pass, or "uncovered" if it failed before it."""
        return "new" if self.base_got_through(position, function) else "uncovered"

    def base_ran_right_through(self, position: int) -> bool:
        """Whether the base's program still gave the right result after the head's pass there."""
        outcome = self.base.outcome
        if outcome.wrong is None:
            return self.base.result is not None
        first = outcome.pass_ or next(iter(outcome.wrong.candidates), None)
        return bool(position and first and self._latest_place(position) < first.position)

    def is_same_pass(self, old: Pass | None, new: Pass | None) -> bool:
        if old is None or new is None:
            return old is new
        if old.number is None or new.number is None:
            return old.name == new.name
        # Between different pipelines, names cannot tell which run of a repeated pass is which.
        has_same_name = not self.is_same_pipeline and old.name == new.name
        is_aligned = self.matches.get(new.position) == old.position
        return is_aligned or has_same_name or self._may_be_renamed(old, new)

    def base_finding(self, index: int) -> Finding | None:
        """Return the base's finding that matches the head's finding at this index, if any."""
        if index in self.same_findings:
            return self.base.findings[self.same_findings[index]]
        # With an earlier origin fixed, a pass that always added to the count becomes the first.
        new = self.head.findings[index]
        position = self.matches.get(new.first_seen, 0)
        for old in self.base.findings:
            is_alike = old.check == new.check and (new.is_remark or not old.is_remark)
            if is_alike and old.count_at(position) > old.count_at(position - 1) > 0:
                return old
        return None

    def counts(self, old: Finding, new: Finding) -> list[Counts]:
        """List a finding's count on the base and on the head, after each pass that both run."""
        counts = [
            Counts(position, old.count_at(was), new.count_at(position))
            for position, was in sorted(self.matches.items())
            if new.first_seen <= position <= self.head.reached
            and old.first_seen <= was <= self.base.reached
            and self._is_comparable(position)
        ]
        if self.base.numbering == self.head.numbering == "pipeline" and not self.is_same_pipeline:
            counts.insert(0, Counts(new.first_seen, old.count_at(old.first_seen), new.count))
        if not any(it.is_cut_short for it in (self.base.outcome, self.head.outcome)):
            counts.append(Counts(self.head.reached, old.last_count, new.last_count))
        return counts

    def _latest_place(self, position: int) -> int:
        """Return the last position in the base that could match this position in the head."""
        first = self.base_position(position)
        later = [was for at, was in self.matches.items() if at >= position]
        if not later and self.head.numbering == "as-run" and self.head.outcome.failed:
            return first  # nothing says which passes the head has after its failure
        gap = range(first + 1, min(later, default=len(self.base.passes) + 1))
        lost = (at for at in gap if self.base.passes[at - 1] not in self.head.passes)
        return max(lost, default=first)

    def _pair_findings(self) -> dict[int, int]:
        """Map indices of the head's findings to those of the base's, one to one."""
        candidates = [
            (self.matches.get(new.first_seen) != old.first_seen, index, number)
            for index, new in enumerate(self.head.findings)
            for number, old in enumerate(self.base.findings)
            if (old.check, old.origin) == (new.check, new.origin)
            and self.is_same_pass(old.pass_, new.pass_)
            and not _has_moved(old, new)
        ]
        pairs: dict[int, int] = {}
        for _, index, number in sorted(candidates):  # aligned passes before those of the same name
            if index not in pairs and number not in pairs.values():
                pairs[index] = number
        return pairs

    def _may_be_renamed(self, old: Pass, new: Pass) -> bool:
        """Whether two passes have the same place, and each name is in only one pipeline."""
        if old.name in self.head.passes or new.name in self.base.passes:
            return False
        pairs, base, head = self.matches.items(), self.base.passes, self.head.passes
        common = [(at, was) for at, was in pairs if at and head[at - 1] == base[was - 1]]
        return all((position < new.position) == (was < old.position) for position, was in common)

    def _is_comparable(self, position: int) -> bool:
        """Whether counts after this pass of the head can safely be compared with the base's."""
        if self.is_same_pipeline or position == 0:
            return True
        name = self.head.passes[position - 1]
        is_unique = self.head.passes.count(name) == 1 and self.base.passes.count(name) <= 1
        return is_unique and self.base.numbering == self.head.numbering == "pipeline"


def agree(first: Trace, second: Trace) -> bool:
    """Whether two traces from one compiler have the same failure and the same findings."""

    def story(trace: Trace) -> object:
        if trace.numbering == "as-run":  # then a position depends on which dumps were seen
            origins = [
                (f.check, f.pass_ and f.pass_.name, f.count, f.last_count) for f in trace.findings
            ]
            return signature(trace.outcome), origins
        findings = [(f.check, f.first_seen, f.count, f.changes) for f in trace.findings]
        return signature(trace.outcome), trace.outcome.pass_, findings

    return story(first) == story(second)
