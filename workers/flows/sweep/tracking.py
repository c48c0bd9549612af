"""Group results into bugs, and work out what has become of each since the last sweep."""

from collections.abc import Sequence

from msgspec.structs import replace

from compiler.model import Trace
from compiler.problem import Problem, by_importance, new_problems, problems_in, shows
from workers.flows.sweep.model import Event, Form, SweepResult, SweepSpec, Tracked, problem_id


def track(spec: SweepSpec, results: Sequence[SweepResult]) -> tuple[list[Tracked], list[Event]]:
    """The bugs, and the events for those that moved or went. New ones are left `waiting`."""
    previous, head = spec.previous, spec.head.sha
    by_name = {result.reproducer: result for result in results}
    bugs: dict[str, Tracked] = {}
    events = []
    for bug in previous.problems if previous else ():
        bugs[bug.id], event = _follow(bug, by_name)
        events += [event] if event else []

    owner = {
        form.problem: bug.id for bug in bugs.values() for form in bug.forms if bug.state != "gone"
    }
    members = {
        bug.id: dict.fromkeys(bug.reproducers) for bug in bugs.values() if bug.state != "gone"
    }
    for result in results:
        if result.head is None or result.verdict == "inconclusive":
            continue
        new = [] if result.intended else new_problems(result.head, result.differences)
        old = [problem for problem in by_importance(result.head) if problem not in new]
        # Problems that come together are one bug. Of those that were there, nothing says so.
        for group in ([new] if new else []) + [[problem] for problem in old]:
            key = owner.get(group[0]) or problem_id(group[0])
            state = bugs[key].state if key in bugs else None
            if state in (None, "gone") or (group is new and state in ("recorded", "flaky")):
                has_returned = state == "gone" or (key in bugs and bugs[key].has_returned)
                bugs[key] = Tracked(
                    id=key,
                    forms=[Form(problem, without_evidence(result.head)) for problem in group],
                    showing=group,
                    reproducers=[],
                    state="waiting" if group is new else "recorded",
                    has_returned=has_returned,
                    good=previous.sha if previous and group is new else None,
                    bad=head,
                )
                members[key] = {}
                owner |= {problem: key for problem in group if problem not in owner}
            members[key][result.reproducer] = None
    return [
        replace(bug, reproducers=list(members.get(key, bug.reproducers)))
        for key, bug in bugs.items()
    ], events


def without_evidence(trace: Trace) -> Trace:
    """What is kept from sweep to sweep: enough to compare with."""
    findings = [
        replace(each, before=[], after=each.after[:1], replay=None) for each in trace.findings
    ]
    outcome = replace(trace.outcome, log="", replay=None)
    return replace(trace, outcome=outcome, findings=findings, diffs=[], notes=[])


def _follow(bug: Tracked, results: dict[str, SweepResult]) -> tuple[Tracked, Event | None]:
    own = [results[name] for name in bug.reproducers if name in results]
    heads = [result.head for result in own if result.head and result.verdict != "inconclusive"]
    # With no sound run of its reproducers, nothing is claimed.
    if bug.state == "gone" or not heads:
        return bug, None
    forms = {form.problem: form for form in bug.forms}
    for result in own:
        for problem in _successors(result, bug.showing):
            assert result.head is not None
            forms.setdefault(problem, Form(problem, without_evidence(result.head)))
    verdicts = {
        problem: {shows(head, problem, form.reference) for head in heads}
        for problem, form in forms.items()
    }
    showing = [problem for problem, seen in verdicts.items() if True in seen]
    is_unsure = len(heads) < len(own) or any(None in seen for seen in verdicts.values())
    followed = replace(bug, forms=list(forms.values()), showing=showing)
    event = Event(
        kind="moved", id=bug.id, problem=bug.problem, showing=showing, reproducers=bug.reproducers
    )
    if not showing and not is_unsure:
        last_seen = (bug.showing or [bug.problem])[0]
        return replace(followed, state="gone"), replace(event, kind="gone", problem=last_seen)
    has_moved = showing != bug.showing and bug.state == "raised" and len(heads) == len(own)
    return followed, event if has_moved else None


def _successors(result: SweepResult, showing: Sequence[Problem]) -> list[Problem]:
    """What a problem has turned into: another failure in its pass, or its check's other origin."""
    if result.base is None or result.head is None or not result.differences:
        return []
    before, now = problems_in(result.base), problems_in(result.head)
    lost = [problem for problem in showing if problem in before and problem not in now]
    return [
        new
        for new in now
        if new not in before
        for old in lost
        if old.is_failure == new.is_failure
        and (old.pass_name == new.pass_name if old.is_failure else old.kind == new.kind)
    ]
