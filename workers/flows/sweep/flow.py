"""A sweep: screen, group, and bisect what is new or gone."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from compiler.problem import Problem
from workers.flows.bisect.flow import bisect
from workers.flows.bisect.model import BisectReport, BisectSpec, Commits
from workers.flows.observations import Observations, gather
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
from workers.flows.sweep.screen import inputs_of, screen
from workers.flows.sweep.tracking import track, without_evidence

_LONGEST_QUOTED = 16 << 10
_STEADY_RATE = 0.85
_MOST_FIXES_BISECTED = 20
_MOST_GONE_REMEMBERED = 1000


def sweep(spec: SweepSpec, seen: Observations) -> SweepReport:
    head, results = screen(spec, seen)
    base = spec.previous.sha if spec.previous else None
    report = SweepReport(results=results, base=base, head=head, skipped=spec.skipped)
    if head.build.error:
        return report
    bugs, events = track(spec, results)
    waiting = [bug for bug in bugs if bug.state == "waiting" and bug.id not in spec.known]
    raised = sorted(waiting, key=lambda bug: -len(bug.reproducers))[: spec.most_new]
    changed = {result.reproducer for result in results if result.has_changed}

    def search(
        problem: Problem, names: Sequence[str], old: str | None, new: str
    ) -> BisectReport | None:
        wanted = set(names) & changed or set(names)
        fitting = [each for each in spec.reproducers if each.name in wanted]
        if old is None or not fitting:
            return None
        one = BisectSpec(
            line=Commits(new=replace(spec.head, sha=new), old=old),
            reproducers=[min(fitting, key=lambda each: len(each.content))],
            options=spec.options,
            problem=problem,
            workers=spec.workers,
            max_builds=spec.max_builds,
        )
        return bisect(one, seen)

    # A cause and its effect that go together, in the same reproducers, have one fix.
    fixes = {tuple(e.reproducers): e for e in reversed(events) if e.kind == "gone"}
    fixes = dict(list(fixes.items())[:_MOST_FIXES_BISECTED])
    calls = [partial(search, bug.problem, bug.reproducers, bug.good, bug.bad) for bug in raised]
    calls += [
        partial(search, e.problem, e.reproducers, base, spec.head.sha) for e in fixes.values()
    ]
    found = gather(calls)
    fixed_by = dict(zip(fixes, found[len(raised) :], strict=True))
    events = [
        replace(each, bisect=fixed_by.get(tuple(each.reproducers))) if each.kind == "gone" else each
        for each in events
    ]
    updated = {bug.id: bug for bug in bugs}
    for bug, bisection in reversed(list(zip(raised, found, strict=False))):
        is_flaky = bisection is not None and _is_flaky(bisection)
        updated[bug.id] = replace(bug, state="flaky" if is_flaky else "raised")
        if not is_flaky:
            events.insert(0, _raising(spec, bug, bisection))

    by_reproducer = {name: e.bisect for e in reversed(events) if e.bisect for name in e.reproducers}
    results = [
        replace(each, bisect=_brief(by_reproducer.get(each.reproducer)))
        if each.has_changed
        else each
        for each in results
    ]
    is_same = spec.previous is not None and spec.previous.digest == head.build.digest
    state = _next_state(spec, head.build.digest, results, list(updated.values()))
    return replace(report, results=results, events=events, state=state, same_binary=is_same)


def without_unchanged(report: SweepReport) -> SweepReport:
    """The report as it is kept. Every sweep would otherwise store each reproducer's trace again."""
    results = [
        each if each.has_changed else replace(each, base=None, head=None) for each in report.results
    ]
    return replace(
        report, results=results, state=report.state and replace(report.state, records={})
    )


def _is_flaky(bisection: BisectReport) -> bool:
    return (
        bisection.status in ("not-reproducible", "both", "neither") or bisection.rate < _STEADY_RATE
    )


def _raising(spec: SweepSpec, bug: Tracked, bisection: BisectReport | None) -> Event:
    name = bisection.reproducer if bisection else bug.reproducers[0]
    content = next((each.content for each in spec.reproducers if each.name == name), b"")
    is_quotable = len(content) <= _LONGEST_QUOTED and b"\0" not in content
    return Event(
        kind="returned" if bug.has_returned else "new",
        id=bug.id,
        problem=bug.problem,
        showing=bug.showing,
        reproducers=bug.reproducers,
        source=content.decode("utf-8", "replace").strip() if is_quotable else "",
        bisect=bisection,
    )


def _brief(bisection: BisectReport | None) -> BisectReport | None:
    """Fifty results of one bug need not each repeat its traces."""
    return bisection and replace(bisection, change=None, history=[])


def _next_state(
    spec: SweepSpec, binary: str, results: Sequence[SweepResult], bugs: list[Tracked]
) -> SweepState:
    previous = spec.previous or SweepState(sha="")
    is_repeat = previous.sha == spec.head.sha
    inputs = {each.name: inputs_of(spec, each) for each in spec.reproducers}
    records = {}
    for result in results:
        old = previous.records.get(result.reproducer)
        history = old.history if old else ""
        records[result.reproducer] = Record(
            inputs=inputs[result.reproducer],
            trace=without_evidence(result.head) if result.head else None,
            history=history if is_repeat and old else (history + result.mark)[-SWEEPS_REMEMBERED:],
        )
    commits = previous.commits if is_repeat else [*previous.commits, spec.head.sha]
    # A bug that was only ever recorded goes with its last reproducer.
    bugs = [bug for bug in bugs if bug.state != "recorded" or records.keys() & set(bug.reproducers)]
    gone = [bug for bug in bugs if bug.state == "gone"][-_MOST_GONE_REMEMBERED:]
    return SweepState(
        sha=spec.head.sha,
        digest=binary,
        commits=commits[-SWEEPS_REMEMBERED:],
        records=records,
        problems=gone + [bug for bug in bugs if bug.state != "gone"],
    )
