"""A sweep: screen, group, and bisect what is new or gone."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from compiler.model.trace import Printed, Trace
from compiler.regressions import follow_of, is_of_whole_test, judge
from workers.flows.bisect.model import BisectReport
from workers.flows.observations import Observations, gather
from workers.flows.suite import set_aside, without_non_tests
from workers.flows.sweep.blame import with_blame
from workers.flows.sweep.evidence import missing_evidence
from workers.flows.sweep.follower import Follower
from workers.flows.sweep.model import (
    SWEEPS_REMEMBERED,
    Event,
    Record,
    SweepReport,
    SweepResult,
    SweepSpec,
    SweepState,
    Tracked,
)
from workers.flows.sweep.screen import edited_reproducers, inputs_of, screen, with_base_results
from workers.flows.sweep.tracking import track, without_evidence

_STEADY_RATE = 0.85
_MOST_OLD_BUGS_BISECTED = 20
_MOST_GONE_REMEMBERED = 1000


def sweep(spec: SweepSpec, observed: Observations) -> SweepReport:
    spec = with_base_results(spec)
    head, results = screen(spec, observed)
    base = spec.previous.sha if spec.previous else None
    results, not_run, unsupported = set_aside(results, spec.reproducers)
    if head.build.key:
        build = spec.head, head.build.key
        spec = replace(
            spec, skipped=without_non_tests(spec.skipped, spec.reproducers, build, observed)
        )
    spec = replace(spec, skipped=[*not_run, *spec.skipped])
    report = partial(
        SweepReport, base=base, head=head, skipped=spec.skipped, unsupported=unsupported
    )
    # A compiler that runs nothing must not become the base of the next sweep.
    if not any(result.head for result in results):
        return report(results=results)
    results = Follower(spec, results, observed).without_returns()
    bugs, events = track(spec, results, observed)
    waiting = [bug for bug in bugs if bug.state == "waiting" and bug.id not in spec.known]
    waiting.sort(key=lambda bug: (bool(follow_of(bug.problem)), -len(bug.reproducers)))
    raised = waiting[: spec.most_new]
    regressed = {result.reproducer for result in results if result.is_worse}
    spans = [(_raising(bug, regressed), (bug.good, bug.bad)) for bug in raised]
    for number, event in enumerate(events):
        is_wanted = event.kind in ("gone", "spread") and number < _MOST_OLD_BUGS_BISECTED
        name = event.reproducers[0] if is_wanted else None
        good = name and spec.last_without(event.problem, name)
        spans.append((event, (good, spec.head.sha)))
    events = gather([partial(with_blame, spec, event, span, observed) for event, span in spans])
    flaky = [event for event in events if event.is_raising and _is_flaky(event)]
    events = [event for event in events if event not in flaky]
    updated = {bug.id: bug for bug in bugs}
    for bug in raised:
        is_flaky = any(event.id == bug.id for event in flaky)
        updated[bug.id] = replace(bug, state="flaky" if is_flaky else "raised")
        if is_flaky and follow_of(bug.problem):  # it was noise, and no trace has it
            del updated[bug.id]
    results = [_without_noise(each, flaky) for each in results]
    by_reproducer = {name: e.bisect for e in reversed(events) if e.bisect for name in e.reproducers}
    results = [
        replace(each, bisect=_brief(by_reproducer.get(each.reproducer)))
        if each.has_changed
        else each
        for each in results
    ]
    is_same = spec.previous is not None and spec.previous.digest == head.build.digest
    is_same &= not any((r.has_changed or r.output == "changed") and not r.doubt for r in results)
    state = _next_state(spec, head.build.digest, results, list(updated.values()))
    key = head.build.key  # a commit that is swept again is not built
    evidence = missing_evidence(spec, (spec.head, key), state.problems, observed) if key else {}
    return report(
        results=results, events=events, state=state, evidence=evidence, same_binary=is_same
    )


def without_unchanged(report: SweepReport) -> SweepReport:
    """Drop unchanged reproducers' traces from a sweep's report, to store less."""
    results = [
        each if each.has_changed or each.divergence else replace(each, base=None, head=None)
        for each in report.results
    ]
    state = report.state and replace(report.state, records={})
    return replace(report, results=results, state=state, evidence={})


def _is_flaky(event: Event) -> bool:
    found = event.bisect
    if is_of_whole_test(event.problem):  # reruns have shown it, and an edit may be its cause
        return found is not None and found.status == "unconfirmed"
    if follow_of(event.problem):  # only a bisection measures it anew, and more than once
        return not (found and found.candidates)
    unsteady = ("not-reproducible", "unconfirmed", "both", "neither")
    return found is not None and (found.status in unsteady or found.rate < _STEADY_RATE)


def _without_noise(result: SweepResult, flaky: Sequence[Event]) -> SweepResult:
    """Take back a result's slowdown or changed output if its bisection did not find it again."""
    noise = [
        event.problem
        for event in flaky
        if result.reproducer in event.reproducers
        and (event.bisect and event.bisect.status != "no-ends")
    ]
    kept = [each for each in result.measured if each.problem not in noise]
    if kept or not result.measured or not result.base or not result.head:
        return replace(result, measured=kept) if kept else result
    return replace(result.as_improvement(), verdict=judge(result.base, result.head).verdict)


def _compiled_at(old: Record | None, head: Trace | None) -> str | None:
    if old is None or (head and head.outcome.compiles):
        return None
    return old.sha if old.trace and old.trace.outcome.compiles else old.compiled_at


def _raising(bug: Tracked, regressed: set[str]) -> Event:
    # Other reproducers may have had the same problem all along.
    names = [name for name in bug.reproducers if name in regressed] or bug.reproducers
    return bug.event("returned" if bug.has_returned else "new", names)


def _base_result(result: SweepResult, earlier: Printed | None) -> Printed | None:
    wrong = result.head and result.head.outcome.wrong
    if not wrong or wrong.expected_from != "base":
        return earlier if result.head and not result.head.outcome.compiles else None
    return earlier or (result.base.result if result.base else None)


def _brief(bisection: BisectReport | None) -> BisectReport | None:
    """Return a bisection's report without its traces and its list of tested revisions."""
    return bisection and replace(bisection, change=None, overall=None, history=[])


def _past(
    old: Record | None, result: SweepResult, is_repeat: bool, is_edited: bool
) -> tuple[str, list[float | None], dict[int, Trace | None]]:
    """Add this sweep to a reproducer's history of outcomes, of times, and of earlier traces."""
    if old is None:
        return result.mark, [result.seconds], {}
    if is_repeat:
        if not is_edited:
            return old.history, old.times, old.earlier
        # A watched reproducer can be replaced while the branch stands still.
        return old.history[:-1] + result.mark, old.times, {1: old.trace} | old.earlier
    earlier = {age + 1: it for age, it in old.earlier.items() if age + 1 < SWEEPS_REMEMBERED}
    if is_edited or result.has_changed or not old.history.endswith(result.mark):
        earlier[1] = None if old.history.endswith("?") else old.trace
    history, times = old.history + result.mark, [*old.times, result.seconds]
    return history[-SWEEPS_REMEMBERED:], times[-SWEEPS_REMEMBERED:], earlier


def _next_state(
    spec: SweepSpec, binary: str, results: Sequence[SweepResult], bugs: list[Tracked]
) -> SweepState:
    previous = spec.previous or SweepState(sha="")
    is_repeat = previous.sha == spec.head.sha
    inputs = {each.name: inputs_of(spec, each) for each in spec.reproducers}
    expected = {each.name: each.base_result for each in spec.reproducers}
    unrun = {each.name for each in spec.skipped}
    edited = edited_reproducers(spec)
    records = {name: record for name, record in previous.records.items() if name in unrun}
    for result in results:
        old = previous.records.get(result.reproducer)
        is_edited = result.reproducer in edited
        history, times, earlier = _past(old, result, is_repeat, is_edited)
        # Where this sweep could not judge, the next compares with the last that could.
        is_unjudged = result.doubt and result.doubt.side == "head" and not result.is_flaky
        if old and old.trace and is_unjudged:
            records[result.reproducer] = replace(old, history=history, times=times, earlier=earlier)
            continue
        trace = without_evidence(result.head) if result.head else None
        records[result.reproducer] = Record(
            inputs=inputs[result.reproducer],
            sha=spec.head.sha,
            trace=trace,
            history=history,
            times=times,
            earlier=earlier,
            base_result=_base_result(result, expected[result.reproducer]),
            compiled_at=_compiled_at(old, result.head),
        )
    commits = previous.commits if is_repeat else [*previous.commits, spec.head.sha]
    # A bug that was never raised goes with its last reproducer.
    bugs = [bug for bug in bugs if bug.reproducers or bug.state in ("raised", "gone")]
    gone = [bug for bug in bugs if bug.state == "gone"][-_MOST_GONE_REMEMBERED:]
    return SweepState(
        sha=spec.head.sha,
        digest=binary,
        commits=commits[-SWEEPS_REMEMBERED:],
        records=records,
        problems=gone + [bug for bug in bugs if bug.state != "gone"],
    )
