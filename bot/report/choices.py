"""What a report leads with and lists. Templates ask here, and only lay the answers out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from compiler.commands.reproducer import file_name
from compiler.model.comparison import Difference, How
from compiler.model.pipeline_changes import PipelineChange
from compiler.model.problem import Measured, Problem
from compiler.model.trace import Finding, Note, Trace, Unchecked
from compiler.regressions import follow_of, is_of_whole_test
from workers.flows.trace_report import BuiltSide

if TYPE_CHECKING:  # a trace's report needs none of the flows
    from bot.store.requests import Verdicts
    from compiler.model.comparison import Compared, Result
    from workers.flows.bisect.model import ProbeRecord
    from workers.flows.compare import CompareReport
    from workers.flows.sweep.model import SweepReport, SweepResult, Tracked

_MOST_ROWS, _MOST_STORIES = 50, 10
# Other parts of a report say what these notes do.
_SAID_ELSEWHERE = ("error-in-pass", "stretch-never-began", "locations-not-printed")


def unchecked_groups(items: Sequence[Unchecked]) -> list[tuple[Unchecked, int]]:
    """Merge "not checked" entries that several reproducers share. Return each with its count."""
    groups: dict[tuple[str, str], list[Unchecked]] = {}
    for each in sorted(items, key=lambda it: not it.is_asked_for):
        groups.setdefault((each.what, each.why), []).append(each)
    return [(group[0], len(group)) for group in groups.values()]


def unexplained(items: Sequence[Unchecked], results: Sequence[Compared]) -> list[Unchecked]:
    """Drop the "not checked" entries of inconclusive reproducers, whose verdicts say why."""
    doubted = {each.reproducer for each in results if each.doubt}
    return [each for each in items if each.kind != "reproducer" or each.what not in doubted]


def without_note(items: Sequence[Unchecked], noted: Sequence[Trace]) -> list[Unchecked]:
    """Drop the "not checked" entries that a note printed for these traces already explains."""
    names = {each.reproducer for each in noted}
    return [
        each for each in items if each.kind in ("check", "test") or each.reproducer not in names
    ]


def remarks(trace: Trace) -> list[Finding]:
    """List the harmless findings to mention: one per check, and none that the headline names."""
    first = {each.check: each for each in reversed(trace.remarks)}
    cause = trace.leading_finding if trace.outcome.failed else None
    return [each for each in first.values() if each is not cause]


def notes(trace: Trace, left_out: Sequence[str] = ()) -> list[Note]:
    """List the trace's caveats for its "Note:" lines, but not those whose code is in `left_out`."""
    lacks_check = any(each.kind == "check" for each in trace.unchecked)
    has_news = (
        trace.outcome.failed or trace.result or trace.why_not_run or lacks_check or trace.is_red
    )
    hidden = {*left_out, *_SAID_ELSEWHERE, *["no-locations"] * bool(has_news)}
    return [note for note in trace.notes if note.code not in hidden]


def with_evidence_shown(trace: Trace, verbose: bool) -> list[Finding]:
    """List the findings to show in detail. Harmless ones are left out beside a real problem."""
    cause = trace.leading_finding if trace.outcome.failed else None
    shows_all = verbose or not trace.has_problem
    return [it for it in trace.findings if shows_all or not it.is_remark or it is cause]


def was_absent_in_input(trace: Trace, finding: Finding) -> bool:
    first = next(each for each in trace.findings if each.check == finding.check)
    return finding is first and finding.pass_ is not None and not trace.is_log


def shows_ops(trace: Trace, finding: Finding) -> bool:
    """Whether to print a finding's ops. Not for a common finding that many passes change."""
    return not finding.traits.is_widespread or trace.outcome.failed or not finding.changes[6:]


def check_columns(traces: Sequence[Trace]) -> list[str]:
    """List the checks that get a table column: all but those with only harmless findings."""
    findings = [each for trace in traces for each in trace.findings]
    quiet = {it.check for it in findings} - {it.check for it in findings if not it.is_remark}
    return [check for check in traces[0].checks if check not in quiet]


def ranked_pipeline_changes(
    changes: Sequence[PipelineChange], head: Trace | None
) -> list[PipelineChange]:
    """Sort pipeline changes by interest: removed and added passes, moved ones, then options."""
    names = Counter(head.passes if head else ())

    def rank(it: PipelineChange) -> tuple[bool, bool, bool]:
        is_elsewhere = names[it.pass_.name] > (it.change == "added")
        return it.change == "options", is_elsewhere, it.change != "removed"

    return sorted(changes, key=rank)


def differences(result: Compared, *hows: How) -> list[Difference]:
    """List a result's differences whose `how` is among `hows`, the most important first."""

    def rank(difference: Difference) -> tuple[bool, int]:
        trace = _trace_of(result, difference)
        order = [trace.index_of(each) for each in trace.ranked]
        return difference.finding is None, order.index(difference.finding)

    def counts(difference: Difference) -> bool:
        """Whether to list a harmless finding: it may cause the failure, or nothing else changed."""
        trace = _trace_of(result, difference)
        is_cause = trace.outcome.failed and finding_of(result, difference) is trace.leading_finding
        return is_cause or not result.has_changed

    found = (it for it in result.differences if it.how in hows and (not it.is_remark or counts(it)))
    return sorted(found, key=rank)


def finding_of(result: Compared, difference: Difference) -> Finding:
    return _trace_of(result, difference).findings[difference.finding or 0]


def worse(result: Compared) -> list[Difference]:
    """List the differences for a regression's headline: the top one, and any new failure."""
    found = differences(result, "new", "higher")
    return [each for at, each in enumerate(found) if at == 0 or each.check is None]


def uncovered(result: Compared) -> Difference:
    """Return the problem that the head meets beyond the point where the base failed."""
    return min(differences(result, "uncovered"), key=lambda each: each.check is not None)


def moved_origin(result: Compared) -> Finding | None:
    """Return a finding that the head has lost while it gained another of the same check."""
    new = {each.check for each in differences(result, "new") if each.check}
    gone = (each for each in differences(result, "gone") if each.check in new)
    return next((finding_of(result, each) for each in gone), None)


def output_origins(results: Sequence[Compared]) -> list[tuple[str, int]]:
    """Count the reproducers whose output first differs at each pass, the commonest first."""
    return Counter(each.diverges.name for each in results if each.diverges).most_common()


def checks_found(result: Compared) -> list[str]:
    traces = filter(None, (result.base, result.head))
    findings = (each for trace in traces for each in trace.findings if not each.is_remark)
    return list(dict.fromkeys(each.check for each in findings))


def with_output(results: Sequence[Compared], output: str) -> list[Compared]:
    """List the results with this output, but for red tests, whose change is told with them."""
    return [each for each in results if each.output == output and not _red_test(each)]


def red_groups(results: Sequence[Compared]) -> list[list[Compared]]:
    """Group the tests that turn red by the pass that they do so from, the largest group first."""
    groups: dict[Problem, list[Compared]] = {}
    for result in results:
        if red := _red_test(result):
            groups.setdefault(red.problem, []).append(result)
    return sorted(groups.values(), key=len, reverse=True)


def red_alike(result: Compared, results: Sequence[Compared]) -> int:
    """Count the other tests that turn red from the same pass as this one."""
    return next((len(it) - 1 for it in red_groups(results) if it[0] is result), 0)


def red_otherwise(group: Sequence[Compared]) -> list[Compared]:
    """Pick one test for each way of failing that the row of a group's first test does not show."""
    ways: dict[tuple[str, ...], Compared] = {}
    for each in group:
        ways.setdefault(tuple(it.outcome.kind for it in (each.base, each.head) if it), each)
    return list(ways.values())[1:]


def _red_test(result: Compared) -> Measured | None:
    return next((each for each in result.measured if is_of_whole_test(each.problem)), None)


def files_of(runs: Sequence[Trace | Compared]) -> set[str]:
    return {file_name(each.reproducer) for each in runs}


def red_files(results: Sequence[Compared]) -> list[str]:
    red = (it for it in results if it.head and it.head.test and it.head.test.status == "red")
    return list(dict.fromkeys(file_name(each.reproducer) for each in red))


def files_with(results: Sequence[Compared], verdict: str) -> list[str]:
    return list(dict.fromkeys(file_name(it.reproducer) for it in results if it.verdict == verdict))


def trace_rows(traces: Sequence[Trace], lists_all: bool) -> list[Trace]:
    """List the parts of a trace that get a row. Of a LIT test, the healthy ones get none."""
    troubled = [it for it in traces if it.has_problem or it.is_red or it.test is None or lists_all]
    return (troubled or list(traces))[:_MOST_ROWS]


def measured(result: Compared, kind: str | None) -> Measured | None:
    """Return the result's changed output or slowdown, by `kind`, or with None the first."""
    found = (it for it in result.measured_regressions if kind in (None, follow_of(it.problem)))
    return next(found, None)


def total_ops(results: Sequence[Compared]) -> tuple[int, int] | None:
    """Add up the output ops of the base and of the head. None unless every result has counts."""
    counts = [each.divergence.ops for each in results if each.divergence and each.divergence.ops]
    is_whole = len(counts) == len(results)
    return (sum(old for old, _ in counts), sum(new for _, new in counts)) if is_whole else None


def failed_builds(report: CompareReport) -> list[tuple[str, BuiltSide]]:
    return [it for it in (("base", report.base), ("head", report.head)) if it[1].build.error]


def changed_since(previous: Verdicts, results: Sequence[Result]) -> list[tuple[Result, bool]]:
    """List results with another verdict than last time, each with whether its base was fixed."""

    def has_lost_one(result: Result) -> bool:
        earlier = previous.base_problems.get(result.reproducer, ())
        return any(old not in result.base_problems for old in earlier)

    changed = (
        it for it in results if it.verdict != previous.verdicts.get(it.reproducer, it.verdict)
    )
    return [(it, has_lost_one(it)) for it in changed if it.verdict != "inconclusive"]


def newly_recorded(report: SweepReport) -> list[Tracked]:
    """List the bugs that this sweep found in new or edited reproducers, and that are not new."""
    bugs = report.state.problems if report.state and report.base != report.head.sha else []
    return [bug for bug in bugs if bug.state == "recorded" and bug.bad == report.head.sha]


def unanswered(
    history: Sequence[ProbeRecord], among: Sequence[str] | None = None
) -> list[ProbeRecord]:
    return [it for it in history if it.no_answer and (among is None or it.revision in among)]


def rows(report: CompareReport, lists_all: bool) -> list[Result]:
    """List the results that get a row: those that changed, or else the only one."""
    return (report.ranked if lists_all or not report.results[1:] else _featured(report))[
        :_MOST_ROWS
    ]


def not_listed(report: CompareReport, listed: Sequence[Result]) -> list[tuple[str, int]]:
    """Count the results that have no row, by verdict, and then the unsupported tests."""
    names = {each.reproducer for each in listed} | _told_with_red_tests(report.ranked)
    counts = Counter[str](it.verdict for it in report.results if it.reproducer not in names)
    return [*sorted(counts.items()), *(+Counter(unsupported=len(report.unsupported))).items()]


def with_evidence(listed: Sequence[Result], verbose: bool) -> list[Result]:
    troubled = [
        each
        for each in listed
        if (each.verdict not in ("clean", "new") and not each.intended and _has_problem(each))
        or each.divergence
        or (each.measured and not _red_test(each))
        or (verbose and each.head and each.head.remarks)
    ]
    # Where only the output changes, one diff shows what a pass now does.
    first = {each.diverges.name: each for each in reversed(troubled) if each.diverges}
    shown = (
        each
        for each in troubled
        if verbose or each.has_changed or not each.diverges or first[each.diverges.name] is each
    )
    return list(shown)[:_MOST_STORIES]


def _has_problem(result: Result) -> bool:
    return any(each and each.has_problem for each in (result.base, result.head))


def with_remarks(report: CompareReport, lists_all: bool) -> list[Result]:
    """List the results whose harmless findings to mention: of several, those that differ."""
    shown = {each.reproducer for each in rows(report, lists_all)}
    having = (each for each in report.ranked if each.head and each.head.remarks)
    return [each for each in having if each.reproducer in shown or each.differs][:3]


def worst_first(results: Sequence[SweepResult]) -> list[SweepResult]:
    changed = (each for each in results if each.has_changed or each.has_other_output)
    return sorted(changed, key=lambda it: (not it.is_worse, not it.has_changed))


def _featured(report: CompareReport) -> list[Result]:
    pasted = report.pasted
    ranked = report.ranked
    # New tests are in the table of tests.
    told = _told_with_red_tests(ranked) | {it.reproducer for it in ranked if it.verdict == "new"}
    changed = (
        it for it in ranked if it.reproducer in pasted or it.has_changed or it.has_other_output
    )
    return [each for each in changed if each.reproducer not in told]


def _told_with_red_tests(ranked: Sequence[Result]) -> set[str]:
    """Name the results that the first test to turn red from a pass stands for.

    They are the other such tests, and the parts of all of them in which only the output changes.
    """
    groups = red_groups(ranked)
    files = files_of([each for group in groups for each in group])
    parts = (it for it in ranked if not it.has_changed and file_name(it.reproducer) in files)
    return {each.reproducer for each in (*parts, *(it for group in groups for it in group[1:]))}


def _trace_of(result: Compared, difference: Difference) -> Trace:
    trace = result.base if difference.how == "gone" else result.head
    assert trace is not None
    return trace
