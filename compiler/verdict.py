"""What changed between two traces of one reproducer."""

from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct, field

from compiler.failure import normalize, signature
from compiler.model import Finding, Pass, Trace

# From the worst down: a report leads with the first that it holds.
Verdict = Literal[
    "regressed",
    "newly-rejected",
    "inconclusive",
    "masked",
    "shifted",
    "fixed",
    "improved",
    "unchanged",
    "clean",
]
How = Literal["new", "higher", "uncovered", "different", "masking", "gone", "lower", "kept"]


class Difference(Struct, frozen=True, kw_only=True):
    """What became of one problem."""

    how: How
    check: str | None = None  # None for the failure
    finding: int | None = None  # an index into the head's findings; if it is gone, the base's
    pass_: Pass | None = field(default=None, name="pass")  # where the counts differ
    base_count: int | None = None
    head_count: int | None = None


def judge(base: Trace, head: Trace) -> tuple[Verdict, list[Difference]]:
    pair = _Pair(base, head)
    differences = [*pair.failures(), *pair.findings()]
    hows = {difference.how for difference in differences}
    rows: list[tuple[Verdict, object]] = [
        ("newly-rejected", head.outcome.kind == "rejected" and base.outcome.kind != "rejected"),
        ("regressed", hows & {"new", "higher"}),
        ("clean", not base.has_problem and not head.has_problem),
        ("fixed", not head.has_problem),
        ("masked", "masking" in hows),
        ("shifted", hows & {"uncovered", "different"}),
        ("improved", hows & {"gone", "lower"}),
    ]
    return next((verdict for verdict, fits in rows if fits), "unchanged"), differences


def agree(first: Trace, second: Trace) -> bool:
    """Whether two runs of one compiler tell the same story."""

    def story(trace: Trace) -> object:
        if trace.numbering == "as-run":  # then a position depends on which dumps were seen
            origins = [
                (f.check, f.pass_ and f.pass_.name, f.count, f.last_count) for f in trace.findings
            ]
            return signature(trace.outcome), origins
        findings = [(f.check, f.first_seen, f.count, f.changes) for f in trace.findings]
        return signature(trace.outcome), trace.outcome.pass_, findings

    return story(first) == story(second)


def got_through(trace: Trace, position: int, function: str | None = None) -> bool:
    """Whether the pass at `position` ran to its end, on `function` if one is given."""
    outcome = trace.outcome
    if not outcome.failed:
        return True
    if outcome.kind == "rejected" or not trace.passes:
        return False
    last = outcome.pass_.position - 1 if outcome.pass_ else trace.reached
    return position <= min(last, trace.behind.get(function or "", last))


def align(old: list[str], new: list[str]) -> dict[int, int]:
    """For each position in `new`, that of the same pass in `old`, if it has one. 0 is the input."""
    if old == new:
        return {position: position for position in range(len(new) + 1)}
    matches = {0: 0}
    for tag, i, i_end, j, j_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        # Passes that stand in each other's place were renamed, unless they moved elsewhere.
        is_renamed = i_end - i == j_end - j and not set(old[i:i_end]) & set(new)
        if tag == "equal" or is_renamed:
            matches.update({j + k + 1: i + k + 1 for k in range(j_end - j)})
    return matches


def base_position(matches: dict[int, int], position: int) -> int:
    """The same pass in the old pipeline; for a pass that it lacks, the last before its place."""
    return next(matches[at] for at in range(position, -1, -1) if at in matches)


class _Pair:
    def __init__(self, base: Trace, head: Trace) -> None:
        self.base, self.head = base, head
        self.matches = align(base.passes, head.passes)
        # A list of passes as they ran ends at the failure.
        length = min(len(base.passes), len(head.passes)) if head.numbering == "as-run" else None
        self.is_same_pipeline = (base.numbering, base.passes[:length]) == (
            head.numbering,
            head.passes[:length],
        )

    def failures(self) -> list[Difference]:
        old, new = self.base.outcome, self.head.outcome
        if self._is_same_failure():
            return [Difference(how="kept")]
        differences = [Difference(how="gone")] if old.failed else []
        if not new.failed:
            return differences
        is_namesake = signature(old).pass_name == signature(new).pass_name
        if old.failed and is_namesake and self._is_same_pass(old.pass_, new.pass_):
            return [*differences, Difference(how="different")]
        if new.pass_ is None and old.failed:
            # Nothing says where the head fails, so nothing says that the base got past it.
            return [*differences, Difference(how="uncovered")]
        position = new.pass_.position if new.pass_ else 0
        return [*differences, Difference(how=self._newness(position, new.function))]

    def findings(self) -> list[Difference]:
        differences, matched = [], set[int]()
        for index, new in enumerate(self.head.findings):
            alike = [
                (number, old)
                for number, old in enumerate(self.base.findings)
                if number not in matched and self._is_same(old, new)
            ]
            found = alike[0] if alike else None
            old = found[1] if found else self._also_added_by_base(new)
            if old is None:
                how = self._newness(new.first_seen, new.function)
                differences.append(Difference(how=how, check=new.check, finding=index))
                continue
            differences.append(self._compare_counts(old, new, index))
            if found:
                matched.add(found[0])
                if self._reached_failure_that_is_gone(old):
                    differences.append(Difference(how="masking", check=new.check, finding=index))
        return differences + [
            Difference(how="gone", check=old.check, finding=index)
            for index, old in enumerate(self.base.findings)
            if index not in matched
        ]

    def _newness(self, position: int, function: str | None) -> How:
        passed = got_through(self.base, base_position(self.matches, position), function)
        return "new" if passed else "uncovered"

    def _is_same_pass(self, old: Pass | None, new: Pass | None) -> bool:
        if old is None or new is None:
            return old is new
        # Between different pipelines, names cannot tell which run of a repeated pass is which.
        is_namesake = not self.is_same_pipeline and old.name == new.name
        return is_namesake or self.matches.get(new.position) == old.position

    def _is_same_failure(self) -> bool:
        old, new = self.base.outcome, self.head.outcome
        is_alike = old.kind == new.kind and normalize(old.message) == normalize(new.message)
        return old.failed and is_alike and self._is_same_pass(old.pass_, new.pass_)

    def _is_same(self, old: Finding, new: Finding) -> bool:
        is_alike = (old.check, old.origin) == (new.check, new.origin)
        return is_alike and self._is_same_pass(old.pass_, new.pass_)

    def _also_added_by_base(self, new: Finding) -> Finding | None:
        """With an earlier origin fixed, a pass that always added to the count becomes the first."""
        position = self.matches.get(new.first_seen, 0)
        for old in self.base.findings:
            if old.check == new.check and old.count_at(position) > old.count_at(position - 1) > 0:
                return old
        return None

    def _compare_counts(self, old: Finding, new: Finding, index: int) -> Difference:
        """The first boundary where the head's count is higher; failing that, lower."""
        counts = [
            (position, old.count_at(was), new.count_at(position))
            for position, was in sorted(self.matches.items())
            if new.first_seen <= position <= self.head.reached
            and old.first_seen <= was <= self.base.reached
            and self._is_comparable(position)
        ]
        if self.base.numbering == self.head.numbering == "pipeline" and not self.is_same_pipeline:
            counts.insert(0, (new.first_seen, old.count_at(old.first_seen), new.count))
        if not self.base.outcome.failed and not self.head.outcome.failed:
            counts.append((self.head.reached, old.last_count, new.last_count))
        higher = [each for each in counts if each[2] > each[1]]
        lower = [each for each in counts if each[2] < each[1]]
        if not higher and not lower:
            return Difference(how="kept", check=new.check, finding=index)
        position, base_count, head_count = (higher or lower)[0]
        return Difference(
            how="higher" if higher else "lower",
            check=new.check,
            finding=index,
            pass_=Pass(self.head.passes[position - 1], position) if position else None,
            base_count=base_count,
            head_count=head_count,
        )

    def _is_comparable(self, position: int) -> bool:
        """Whether the boundary after this pass of the head is surely the same on the base."""
        if self.is_same_pipeline or position == 0:
            return True
        name = self.head.passes[position - 1]
        is_unique = self.head.passes.count(name) == 1 and self.base.passes.count(name) <= 1
        return is_unique and self.base.numbering == self.head.numbering == "pipeline"

    def _reached_failure_that_is_gone(self, old: Finding) -> bool:
        failing = self.base.outcome.pass_
        reached = failing is not None and old.count_at(failing.position - 1) > 0
        return reached and not self._is_same_failure()
