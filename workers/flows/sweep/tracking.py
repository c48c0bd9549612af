"""Group results into bugs, and work out what has become of each since the last sweep."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from compiler.model.problem import (
    Problem,
    Sighting,
    find,
    match,
    new_sightings,
    problem_of,
    problems_in,
    rises,
    sightings_in,
)
from compiler.model.trace import Trace
from workers.flows.sweep.model import Event, SweepResult, SweepSpec, Tracked, problem_id
from workers.flows.sweep.screen import inputs_of


def track(spec: SweepSpec, results: Sequence[SweepResult]) -> tuple[list[Tracked], list[Event]]:
    """The bugs, and what happened to the old ones. New ones are left `waiting` to be raised."""
    by_name = {result.reproducer: result for result in results}
    old_bugs = spec.previous.problems if spec.previous else []
    bugs = {bug.id: _with_new_forms(_renamed(bug, by_name), by_name) for bug in old_bugs}
    sightings, arrivals = _sort_into_bugs(spec, results, bugs)
    unrun, edited = {each.name for each in spec.skipped}, edited_reproducers(spec)
    events = []
    for old in old_bugs:
        bug = bugs[old.id]
        if bug.state == "gone" or bug.bad != old.bad:
            continue
        bugs[bug.id], event = _follow(bug, by_name, sightings.pop(bug.id, {}), unrun, edited)
        if bug.state == "raised" and (names := arrivals.get(bug.id)):
            event = Event(
                kind="spread",
                id=bug.id,
                problem=bug.problem,
                showing=bug.showing,
                reproducers=names,
            )
        events += [event] if event else []
    for key, observed in sightings.items():
        bugs[key] = replace(bugs[key], reproducers=list(observed))
    return list(bugs.values()), events


def edited_reproducers(spec: SweepSpec) -> set[str]:
    """Those whose text, arguments or checks are not the ones that their record was made with."""
    records = spec.previous.records if spec.previous else {}
    return {
        each.name
        for each in spec.reproducers
        if each.name in records and records[each.name].inputs != inputs_of(spec, each)
    }


def without_evidence(trace: Trace) -> Trace:
    """What is kept from sweep to sweep: enough to compare with."""
    findings = [replace(f, before=[], after=f.after[:1], replay=None) for f in trace.findings]
    outcome = replace(trace.outcome, log="", replay=None)
    return replace(
        trace, outcome=outcome, findings=findings, diffs=[], input_ir=None, notes=[], options={}
    )


def _sort_into_bugs(
    spec: SweepSpec, results: Sequence[SweepResult], bugs: dict[str, Tracked]
) -> tuple[dict[str, dict[str, Trace]], dict[str, list[str]]]:
    """Adds to `bugs`. Returns the reproducers that show each, and those in which it is new."""
    owner = {f.problem: bug.id for bug in bugs.values() for f in bug.forms if bug.state != "gone"}
    past = {bug.problem: bug.id for bug in bugs.values() if bug.state == "gone"}
    sightings: dict[str, dict[str, Trace]] = {}
    arrivals: dict[str, list[str]] = {}
    for result in results:
        head, name = result.head, result.reproducer
        if head is None or result.verdict == "inconclusive":
            continue
        for forms, is_new in _groups(without_evidence(head), result):
            group = list(dict.fromkeys(form.problem for form in forms))
            key = owner.get(group[0]) or past.get(group[0]) or problem_id(group[0])
            state = bugs[key].state if key in bugs else None
            if state in (None, "gone") or (is_new and state in ("recorded", "flaky")):
                bugs[key] = Tracked(
                    id=key,
                    forms=forms,
                    showing=group,
                    reproducers=[],
                    state="waiting" if is_new else "recorded",
                    has_returned=state == "gone" or (key in bugs and bugs[key].has_returned),
                    good=spec.base_of(name) if is_new and not result.is_from_set_up else None,
                    bad=spec.head.sha,
                )
                owner |= {problem: key for problem in group if problem not in owner}
            sightings.setdefault(key, {})[name] = head
            if group[0].is_rise:  # after a second rise, the first is still to be undone
                bugs[key] = replace(bugs[key], rises={name: forms[0], **bugs[key].rises})
            if is_new and name not in bugs[key].reproducers:
                arrivals.setdefault(key, []).append(name)
    return sightings, arrivals


def _groups(head: Trace, result: SweepResult) -> list[tuple[list[Sighting], bool]]:
    """The bugs in one result, and whether each is new."""
    differences = [] if result.intended else result.differences
    new = new_sightings(head, differences)
    names = {each.problem for each in new}
    # Problems that come together are one bug. Of those that were there, nothing says so.
    return [
        *([(new, True)] if new else []),
        *(([each], True) for each in rises(head, differences, fully=False)),
        *(([each], False) for each in sightings_in(head) if each.problem not in names),
    ]


def _follow(
    bug: Tracked,
    results: Mapping[str, SweepResult],
    observed: dict[str, Trace],
    unrun: set[str],
    edited: set[str],
) -> tuple[Tracked, Event | None]:
    unknown, hidden, healed = [], [], []
    for name in bug.reproducers:
        result = results.get(name)
        if name in observed or (result is None and name not in unrun):
            continue
        forms = [bug.rises[name]] if name in bug.rises else bug.forms
        # An edited reproducer can neither hide nor heal a bug that neither compiler shows in it.
        if result and name in edited:
            traces = filter(None, (result.base, result.head))
            if not any(match(form, trace).is_present for trace in traces for form in forms):
                continue
        if result is None or result.head is None or result.verdict == "inconclusive":
            unknown.append(name)
            continue
        verdicts = {match(form, result.head).is_present for form in forms}
        if True in verdicts:
            observed[name] = result.head
        elif None in verdicts:
            hidden.append(name)
        elif result.differs:  # otherwise it is the reproducer that was edited, not the compiler
            healed.append(name)
    # What was tracked under other checks, or by an earlier release, may be a remark by now.
    present = {problem_of(each) for trace in observed.values() for each in trace.ranked}
    present |= {bug.problem} if observed and bug.rises else set()
    showing = bug.showing if unknown else [f.problem for f in bug.forms if f.problem in present]
    names = [*observed, *hidden, *unknown]
    left = {name: rise for name, rise in bug.rises.items() if name in names}
    followed = replace(bug, showing=showing, reproducers=names, rises=left)
    event = Event(
        kind="moved",
        id=bug.id,
        problem=bug.problem,
        showing=showing,
        reproducers=followed.reproducers,
    )
    if not followed.reproducers and healed:
        gone = replace(
            event, kind="gone", problem=(bug.showing or [bug.problem])[0], reproducers=healed
        )
        return replace(followed, state="gone"), gone
    if bug.state != "raised" or not bug.reproducers:
        return followed, None
    if not followed.reproducers:
        return followed, replace(event, kind="lost", reproducers=bug.reproducers)
    return followed, event if showing != bug.showing else None


def _renamed(bug: Tracked, results: Mapping[str, SweepResult]) -> Tracked:
    """The same bug, under the names that its passes have now."""
    forms: dict[Problem, Sighting] = {}
    for result in (results[name] for name in bug.reproducers if name in results):
        base, head = result.base, result.head
        if base is None or head is None or result.verdict == "inconclusive":
            continue
        was = [Sighting(problem, base) for problem in bug.showing if find(base, problem)]
        was += [bug.rises[result.reproducer]] if result.reproducer in bug.rises else []
        for old in (each for each in was if each.problem.pass_name not in head.passes):
            now = match(old, without_evidence(head)).own
            if now and now.problem.pass_name not in old.reference.passes:
                # A reproducer's own rise keeps the name that it was first seen with.
                forms[bug.problem if old.problem.is_rise else old.problem] = now
    return replace(
        bug,
        forms=[forms.get(form.problem, form) for form in bug.forms],
        showing=[forms[each].problem if each in forms else each for each in bug.showing],
    )


def _with_new_forms(bug: Tracked, results: Mapping[str, SweepResult]) -> Tracked:
    forms = {form.problem: form for form in bug.forms}
    for result in (results[name] for name in bug.reproducers if name in results):
        if result.base and result.head and result.differences:
            for problem in _successors(result.base, result.head, bug.showing):
                forms.setdefault(problem, Sighting(problem, without_evidence(result.head)))
    return replace(bug, forms=list(forms.values()))


def _successors(base: Trace, head: Trace, showing: Sequence[Problem]) -> list[Problem]:
    """What a problem has turned into: another failure in its pass, or its check's other origin."""
    before, now = problems_in(base), problems_in(head)
    lost = [problem for problem in showing if problem in before and problem not in now]
    return [
        new
        for new in now
        if new not in before
        for old in lost
        if old.is_failure == new.is_failure
        and (old.pass_name == new.pass_name if old.is_failure else old.kind == new.kind)
    ]
