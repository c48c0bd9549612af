"""Find each change of outcome between the ends, and not only one."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from msgspec.structs import replace

from compiler.model.alignment import Alignment
from compiler.model.problem import problems_in
from compiler.model.trace import Trace
from workers.flows.bisect.model import BisectReport, Commits, Status, Stretch
from workers.flows.bisect.narrow import budget_left
from workers.flows.bisect.prober import Point, Prober
from workers.flows.observations import gather
from workers.steps import Refused

# Two ends that are alike can hide a change and its undoing, so this many are tested in any case.
_SPREAD = 12


def every_change(prober: Prober) -> BisectReport:
    given = prober.spec.line
    line = prober.line(given.old, given.new.sha) if isinstance(given, Commits) else prober.tools()
    last, ends = len(line) - 1, [line[0], line[-1]]
    seen: dict[int, Trace | None] = {}  # None where a revision says nothing
    wanted = list(dict.fromkeys([0, last, *(n * last // (_SPREAD - 1) for n in range(_SPREAD))]))
    is_spent = False
    while wanted:
        room = len(ends) * (not seen) + budget_left(prober, ends)
        is_spent |= room < len(wanted)
        if not (wanted := wanted[: int(min(max(room, 0), len(wanted)))]):
            break
        found = gather([partial(_outcome_at, prober, line[at]) for at in wanted])
        seen |= zip(wanted, found, strict=True)
        wanted = _in_unsettled_gaps(seen)
    known = {at: trace for at, trace in sorted(seen.items()) if trace}
    report = BisectReport(
        status="no-ends",
        reproducer=prober.spec.reproducers[0].file_name,
        old=line[0].name,
        new=line[-1].name,
        probes=len(prober.records),
        history=prober.history(),
        is_budget_spent=is_spent,
        not_tested=len(line) - len(seen),
    )
    if len(known) < 2:
        return report
    changes = [
        _stretch(line, at, known[at], before)
        for before, at in pairwise(known)
        if not _is_alike(known[before], known[at])
    ]
    start = _stretch(line, first := min(known), known[first], None)
    status: Status = "found" if changes else "both" if start.problems or start.is_red else "neither"
    return replace(report, status=status, start=start, changes=changes, new=line[max(known)].name)


def _outcome_at(prober: Prober, point: Point) -> Trace | None:
    """Trace a revision. None, with the reason in its record, if it gives no steady answer."""
    [build], record = prober.build([point], from_empty=True), prober.record(point)
    if build.error:
        return None
    options = prober.spec.options.quick()
    calls = [partial(prober.run, point, it, options, [0]) for it in prober.spec.reproducers]
    parts = [each for [each] in gather(calls)]
    if refused := next((each for each in parts if isinstance(each, Refused)), None):
        record.no_answer, record.detail = "refused", refused.reason
        return None
    traces = [each for each in parts if isinstance(each, Trace)]
    trace = max(traces, key=lambda it: (it.flaky, it.outcome.failed, it.has_problem, it.is_red))
    if trace.flaky:
        record.no_answer, record.detail = "other-failure", "its result changes from run to run"
        return None
    is_hit = trace.has_problem or trace.is_red
    record.hits, record.misses = int(is_hit), int(not is_hit)
    return trace


def _is_alike(old: Trace, new: Trace) -> bool:
    sides = Alignment(old, new)
    is_same_end = sides.is_same_failure or not (old.outcome.failed or new.outcome.failed)
    kept = {at for at in sides.same_findings if not new.findings[at].is_remark}
    counts = [sum(not each.is_remark for each in it.findings) for it in (old, new)]
    return is_same_end and counts == [len(kept)] * 2 and old.is_red == new.is_red


def _in_unsettled_gaps(seen: dict[int, Trace | None]) -> list[int]:
    """Choose the middle untested revision between each two whose outcomes differ.

    An end that says nothing differs from all, so that the range which can be run is found.
    """
    ends = min(seen), max(seen)
    known = [(at, trace) for at, trace in sorted(seen.items()) if trace or at in ends]
    wanted = []
    for (start, old), (end, new) in pairwise(known):
        # Beside such an end, only the gap next to the first revision that runs is in question.
        start = start if old else max(at for at in seen if at < end)
        end = end if new else min(at for at in seen if at > start)
        untested = [at for at in range(start, end) if at not in seen]
        is_settled = _is_alike(old, new) if old and new else not old and not new
        wanted += [] if is_settled else untested[len(untested) // 2 :][:1]
    return wanted


def _stretch(line: Sequence[Point], at: int, trace: Trace, before: int | None) -> Stretch:
    point = line[at]
    return Stretch(
        revision=point.name,
        subject=point.commit.subject if point.commit else "",
        outcome=trace.outcome,
        problems=problems_in(trace),
        is_red=trace.is_red,
        parent=None if before is None else line[before].name,
        is_exact=before in (None, at - 1),
    )
