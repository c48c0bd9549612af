"""What changed between two traces of one reproducer."""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from compiler.model.alignment import Alignment
from compiler.model.signature import signature
from compiler.model.trace import Finding, Pass, Trace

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
    is_remark: bool = False  # of a remark, so it decides no verdict


def judge(base: Trace, head: Trace) -> tuple[Verdict, list[Difference]]:
    sides = Alignment(base, head)
    differences = [*_failures(sides), *_findings(sides)]
    hows = {each.how for each in differences if not each.is_remark}
    # A stored trace may be older than remarks, so the head says what a finding of both sides is.
    had_problem = base.outcome.failed or bool(hows)
    rows: list[tuple[Verdict, object]] = [
        ("newly-rejected", head.outcome.kind == "rejected" and base.outcome.kind != "rejected"),
        ("regressed", hows & {"new", "higher"}),
        ("clean", not had_problem and not head.has_problem),
        ("masked", "masking" in hows),
        ("fixed", not head.has_problem),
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


def _failures(sides: Alignment) -> list[Difference]:
    old, new = sides.base.outcome, sides.head.outcome
    if sides.is_same_failure:
        return [Difference(how="kept")]
    differences = [Difference(how="gone")] if old.failed else []
    if not new.failed:
        return differences
    is_namesake = signature(old).pass_name == signature(new).pass_name
    if old.failed and not old.compiles and is_namesake and sides.is_same_pass(old.pass_, new.pass_):
        return [*differences, Difference(how="different")]
    if new.kind == "wrong-result":
        is_new = sides.base_ran_right_through(new.pass_.position if new.pass_ else 0)
        return [*differences, Difference(how="new" if is_new else "uncovered")]
    if old.kind == "wrong-result":  # nothing shows that the head's program would be right
        return [Difference(how="new")]
    if new.pass_ is None and old.failed:
        # Nothing says where the head fails, so nothing says that the base got past it.
        return [*differences, Difference(how="uncovered")]
    position = new.pass_.position if new.pass_ else 0
    return [*differences, Difference(how=_newness(sides, position, new.function))]


def _findings(sides: Alignment) -> list[Difference]:
    differences = []
    for index, new in enumerate(sides.head.findings):
        old = sides.base_finding(index)
        if old is None:
            how = _newness(sides, new.first_seen, new.function)
            found = Difference(how=how, check=new.check, finding=index)
        else:
            found = _compare_counts(sides, old, new, index)
        differences.append(replace(found, is_remark=new.is_remark))
        if old and index in sides.same_findings and _outlives_its_failure(sides, old):
            differences.append(Difference(how="masking", check=new.check, finding=index))
    return differences + [
        Difference(how="gone", check=old.check, finding=index, is_remark=old.is_remark)
        for index, old in enumerate(sides.base.findings)
        if index not in sides.same_findings.values()
    ]


def _outlives_its_failure(sides: Alignment, old: Finding) -> bool:
    """Whether a finding that the head still has may have caused a failure that the head lacks."""
    failure = sides.base.outcome
    if sides.is_same_failure or failure.compiles or not old.reaches(failure):
        return False
    # To cope with what the input holds, or with duplicates that did no harm, is a true fix.
    return not old.is_remark or (old.pass_ is not None and old is sides.base.leading_finding)


def _newness(sides: Alignment, position: int, function: str | None) -> How:
    return "new" if sides.base_got_through(position, function) else "uncovered"


def _compare_counts(sides: Alignment, old: Finding, new: Finding, index: int) -> Difference:
    """The first boundary where the head's count is higher; failing that, lower."""
    counts = sides.counts(old, new)
    higher = [each for each in counts if each.head > each.base]
    lower = [each for each in counts if each.head < each.base]
    if not higher and not lower:
        return Difference(how="kept", check=new.check, finding=index)
    position, base_count, head_count = (higher or lower)[0]
    return Difference(
        how="higher" if higher else "lower",
        check=new.check,
        finding=index,
        pass_=Pass(sides.head.passes[position - 1], position) if position else None,
        base_count=base_count,
        head_count=head_count,
    )
