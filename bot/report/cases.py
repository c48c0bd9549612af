"""Which of its sentences a report says. Each function names a case, and a template words it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bot.report import choices
from compiler.model.comparison import Compared
from compiler.model.trace import Finding, Outcome, Trace, Unchecked

if TYPE_CHECKING:  # a trace's report needs none of the flows
    from workers.flows.bisect.model import BisectReport, Inside, ProbeRecord
    from workers.flows.compare import CompareReport
    from workers.flows.sweep.model import SweepReport


def _first(**cases: object) -> str:
    """Return the name of the first keyword argument that is true, or an empty string."""
    return next((name for name, holds in cases.items() if holds), "")


def trace_headline(trace: Trace) -> str:
    return _first(
        failed=trace.outcome.failed,
        found=trace.has_problem,
        red=trace.is_red,
        passes=trace.has_green_test and _is_only_green(trace),
        expected=trace.outcome.kind == "expected",
        stopped=trace.outcome.kind == "stopped",
        error_ignored=trace.outcome.message,
        no_dumps=trace.has_no_dumps,
        partial=trace.partial and trace.reached < len(trace.passes),
        no_pass_ran=trace.note("no-pass-ran") or not trace.passes,
    )


def _is_only_green(trace: Trace) -> bool:
    """Whether there is nothing to say of a passing test but that it passes."""
    is_quiet = trace.outcome.kind == "expected" or not trace.outcome.message
    return is_quiet and not (trace.result or trace.why_not_run or trace.partial)


def failure_label(trace: Trace) -> str:
    kind = trace.outcome.kind
    is_slow = kind == "timeout" and trace.note("slow-not-stuck")
    return _first(slow=is_slow, unplaced=kind == "pass-failure" and not trace.outcome.pass_) or kind


def failure(trace: Trace) -> str:
    outcome, ends = trace.outcome, [0, 0, *trace.stage_ends]
    return _first(
        rejected=outcome.kind == "rejected",
        in_phase=outcome.phase,
        wrong_in_pass=outcome.wrong and outcome.pass_,
        wrong_in_range=outcome.wrong and outcome.wrong.candidates[1:],
        wrong=outcome.wrong,
        unparsable=outcome.kind == "unparsable",
        in_pass=outcome.pass_,
        in_script=outcome.line,
        outside_compiles=trace.dumping == "script" and not trace.note("slow-not-stuck"),
        no_passes=trace.has_no_dumps or (outcome.stage and ends[-1] == ends[-2]),
        after_passes=outcome.kind == "stage-failure" and not trace.note("failing-pass-unknown"),
        slow=trace.note("slow-not-stuck"),
    )


def failure_message(outcome: Outcome) -> str:
    if wrong := outcome.wrong:
        ends_otherwise = wrong.actual.ending != wrong.expected.ending
        return _first(prints=wrong.first_difference, ends=ends_otherwise)
    # An abort follows from its message; another signal may have nothing to do with it.
    has_own_signal = outcome.signal not in (None, "SIGABRT", outcome.message)
    return _first(signal=has_own_signal, message=not outcome.is_runaway and outcome.message)


def end_of_finding(trace: Trace, finding: Finding) -> str:
    dies = trace.outcome.failed and not trace.outcome.compiles
    if finding.at_end is False or finding.beside_failure or not finding.at_end:
        return _first(removed=finding.at_end is False, beside=finding.beside_failure)
    is_met = trace.outcome.pass_ and not trace.outcome.compiles
    return _first(met=is_met, log=trace.is_log, dies=dies, ends=True)


def verdict_label(result: Compared, left_out: Sequence[Unchecked]) -> tuple[str, str]:
    """Return the word that starts a result's headline, and its colour: good, bad and so on."""
    verdict = result.verdict or ""
    if verdict in ("clean", "unchanged") and any(each.is_asked_for for each in left_out):
        return "inconclusive", "warning"
    is_good = verdict in ("new", "fixed", "improved", "clean") or result.intended
    tone = _first(bad=result.is_worse, good=is_good, plain=verdict == "unchanged", warning=True)
    is_partial = verdict == "clean" and (
        left_out or result.varies or (result.head and result.head.unchecked)
    )
    return "compiles" if is_partial else verdict, tone


def is_xfail_failure(result: Compared) -> bool:
    """Whether a compile now fails in a test that is marked XFAIL. That allows it, but no more."""
    return result.intended and bool(result.head and result.head.test and result.head.test.is_xfail)


def advice(result: Compared) -> str:
    is_regressed, wrong = result.verdict == "regressed", result.head and result.head.outcome.wrong
    return _first(
        masked=result.verdict == "masked",
        uncovered=result.verdict == "shifted" and choices.differences(result, "uncovered"),
        moved=is_regressed and choices.moved_origin(result),
        new_result=is_regressed and wrong and wrong.expected_from == "base",
        reruns=is_regressed and not result.slower,
        rejected=result.verdict == "newly-rejected" and not result.intended,
    )


def compare_lead(report: "CompareReport") -> str:
    return _first(
        red_test=report.red_tests and not report.ranked[0].is_worse,
        turns_green=report.only_turns_green,
        pasted=report.pasted and not choices.failed_builds(report),
        new=report.ranked[0].verdict == "new",
        one=not report.results[1:] or any(each.has_changed for each in report.results),
    )


def green_tests(report: "CompareReport") -> str:
    """Say why a change's tests turn green: a problem is gone, or they expect something else."""
    return _first(
        fix=report.is_latent_fix, updated=all(it.is_updated for it in report.proving_tests)
    )


def has_same_binary(report: "CompareReport") -> bool:
    changes_build = report.config_change and report.config_change.changes_build
    varies = any(each.varies for each in report.results)
    return (
        report.same_binary and not (changes_build or varies) and compare_lead(report) != "red_test"
    )


def output_summary(results: Sequence[Compared]) -> str:
    changed, same = (choices.with_output(results, each) for each in ("changed", "same"))
    is_same = same and not any(each.output == "changed" for each in results)
    return _first(
        many=changed and results[1:],
        one=changed and not changed[0].breaks_promise and changed[0].has_changed,
        kept_promise=is_same and results[0].expects_same and len(same) == len(results),
        partly_compared=is_same and results[0].expects_same,
        same=is_same and not any(each.varies for each in results),
    )


def sweep_lead(report: "SweepReport") -> str:
    return _first(
        no_build=report.head.build.error,
        runs_nothing=not report.state,
        first=not report.base,
        event=report.events,
        changed=choices.worst_first(report.results),
    )


def bisect_headline(report: "BisectReport") -> str:
    is_measured = report.follow and report.status in ("neither", "not-reproducible")
    return _first(found=report.status == "range", no_change=is_measured) or report.status


def bisected_change(report: "BisectReport") -> str:
    """Say if the culprit caused the problem, fixed it, hid it, or turned it into another."""
    change = report.change
    verdict = change and change.verdict
    has_new_form = change and (verdict == "masked" or choices.differences(change, "different"))
    is_cause = report.direction == "cause"
    return _first(
        cause=is_cause, hidden=verdict == "newly-rejected", new_form=has_new_form, gone=True
    )


def probe(record: "ProbeRecord", follow: str | None) -> str:
    has_run = record.hits or record.misses
    return record.no_answer or _first(measured=follow and has_run, hit=record.hits, miss=has_run)


def inside_submodule(inside: "Inside") -> str:
    end = next((each for each in inside.history if each.no_answer), None)
    return _first(
        found=inside.culprit,
        range=inside.candidates,
        outside=inside.status == "outside",
        rolled_back=end and end.has_swapped_ends,
        no_history=end and not end.revision,
        no_end=end,
    )


def lacks_entry_point(refusal: str) -> bool:
    return "entry point" in refusal
