"""Group results into bugs, and work out what has become of each since the last sweep."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from compiler.model.comparison import new_occurrences, rises
from compiler.model.problem import (
    Occurrence,
    Problem,
    find,
    occurrences_in,
    problem_of,
    problems_in,
)
from compiler.model.trace import Trace
from compiler.regressions import is_of_whole_test, match
from workers.flows.observations import Observations, gather
from workers.flows.sweep.follower import Follower
from workers.flows.sweep.model import (
    Event,
    Record,
    SweepResult,
    SweepSpec,
    SweepState,
    Tracked,
    problem_id,
)


def track(
    spec: SweepSpec, results: Sequence[SweepResult], observed: Observations
) -> tuple[list[Tracked], list[Event]]:
    """Update the list of known bugs from a sweep's results, and list the events of old ones."""
    by_name = {result.reproducer: result for result in results}
    previous = spec.previous or SweepState(sha="")
    old_bugs = [_with_moved_tests(bug, previous.records, by_name) for bug in previous.problems]
    bugs = {bug.id: _with_new_forms(_renamed(bug, by_name), by_name) for bug in old_bugs}
    showing, arrivals = _sort_into_bugs(spec, results, bugs)
    same = (bugs[old.id] for old in old_bugs if bugs[old.id].bad == old.bad)
    lasting = [bug for bug in same if bug.state != "gone"]
    follow = partial(_follow, Follower(spec, results, observed))
    events = []
    fates = gather([partial(follow, bug, showing.pop(bug.id, {})) for bug in lasting])
    for bug, (followed, event) in zip(lasting, fates, strict=True):
        bugs[bug.id] = followed
        if bug.state == "raised" and (names := arrivals.get(bug.id)):
            event = bug.event("spread", names)
        events += [event] if event else []
    for key, traces in showing.items():
        bugs[key] = replace(bugs[key], reproducers=list(traces))
    return list(bugs.values()), events


def without_evidence(trace: Trace) -> Trace:
    """Return a trace without its IR, logs and diffs, small enough to store for long."""
    findings = [replace(f, before=[], after=f.after[:1], replay=None) for f in trace.findings]
    outcome = replace(trace.outcome, log="", replay=None)
    bare = replace(trace, diffs=[], input_ir=None, notes=[], options={})
    return replace(bare, outcome=outcome, findings=findings)


def _sort_into_bugs(
    spec: SweepSpec, results: Sequence[SweepResult], bugs: dict[str, Tracked]
) -> tuple[dict[str, dict[str, Trace]], dict[str, list[str]]]:
    """Add new bugs to `bugs`. Return each bug's traces, and the reproducers that newly have it."""
    owner = {f.problem: bug.id for bug in bugs.values() for f in bug.forms if bug.state != "gone"}
    past = {bug.problem: bug.id for bug in bugs.values() if bug.state == "gone"}
    occurrences: dict[str, dict[str, Trace]] = {}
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
                good = spec.last_without(group[0], name)
                bugs[key] = Tracked(
                    id=key,
                    forms=forms,
                    showing=group,
                    reproducers=[],
                    state="waiting" if is_new else "recorded",
                    has_returned=state == "gone" or (key in bugs and bugs[key].has_returned),
                    good=good if is_new and not result.is_from_set_up else None,
                    bad=spec.head.sha,
                )
                owner |= {problem: key for problem in group if problem not in owner}
            occurrences.setdefault(key, {})[name] = head
            if group[0].is_rise or forms[0].measured:  # after a second rise, the first still counts
                bugs[key] = replace(bugs[key], own_forms={name: forms[0], **bugs[key].own_forms})
            if is_new and (forms[0].measured or name not in bugs[key].reproducers):
                arrivals.setdefault(key, []).append(name)
    return occurrences, arrivals


def _groups(head: Trace, result: SweepResult) -> list[tuple[list[Occurrence], bool]]:
    """Group a reproducer's problems into bugs, each with whether it is new in this sweep."""
    differences = [] if result.intended else result.differences
    new = new_occurrences(head, differences)
    names = {each.problem for each in new}
    # Problems that come together are one bug. Of those that were there, nothing says so.
    return [
        *([(new, True)] if new else []),
        *(([each], True) for each in rises(head, differences, fully=False)),
        *(([Occurrence(it.problem, head, measured=it)], True) for it in result.measured),
        *(([each], False) for each in occurrences_in(head) if each.problem not in names),
    ]


def _follow(
    follower: Follower, bug: Tracked, showing_in: dict[str, Trace]
) -> tuple[Tracked, Event | None]:
    """Update a known bug after a sweep. Also return an event if it is gone, moved or untested."""
    others = [name for name in bug.reproducers if name not in showing_in]
    found = gather([partial(follower.fate, bug, name) for name in others])
    fates = dict(zip(others, found, strict=True))
    there, hidden, unknown, healed = (
        [name for name, (fate, _) in fates.items() if fate == each]
        for each in ("there", "hidden", "unknown", "healed")
    )
    traces = [*showing_in.values(), *filter(None, (follower.results[name].head for name in there))]
    # What was tracked under other checks, or by an earlier release, may be a remark by now.
    present = {problem_of(each) for trace in traces for each in trace.ranked}
    present |= {bug.problem} if traces and bug.own_forms else set()
    showing = bug.showing if unknown else [f.problem for f in bug.forms if f.problem in present]
    names = [*showing_in, *there, *hidden, *unknown]
    own = bug.own_forms | {name: form for name, (_, form) in fates.items() if form}
    own = {name: form for name, form in own.items() if name in names}
    followed = replace(bug, showing=showing, reproducers=names, own_forms=own)
    if not names and healed:
        gone = replace(followed.event("gone", healed), problem=(bug.showing or [bug.problem])[0])
        return replace(followed, state="gone"), gone
    if bug.state != "raised" or not bug.reproducers:
        return followed, None
    if not names:
        return followed, followed.event("lost", bug.reproducers)
    return followed, followed.event("moved", names) if showing != bug.showing else None


def _renamed(bug: Tracked, results: Mapping[str, SweepResult]) -> Tracked:
    """Return the bug with its passes' new names, if the compiler has renamed any."""
    forms: dict[Problem, Occurrence] = {}
    for result in (results[name] for name in bug.reproducers if name in results):
        base, head = result.base, result.head
        if base is None or head is None or result.verdict == "inconclusive":
            continue
        was = [Occurrence(problem, base) for problem in bug.showing if find(base, problem)]
        was += [bug.own_forms[result.reproducer]] if result.reproducer in bug.own_forms else []
        was = [each for each in was if not each.measured]  # one trace cannot show those
        for old in (each for each in was if each.problem.pass_name not in head.passes):
            now = match(old, without_evidence(head)).own
            if now and now.problem.pass_name not in old.reference.passes:
                # A reproducer's own rise keeps the name that it was first seen with.
                forms[bug.problem if old.problem.is_rise else old.problem] = now
    showing = [forms[each].problem if each in forms else each for each in bug.showing]
    return replace(bug, forms=[forms.get(it.problem, it) for it in bug.forms], showing=showing)


def _with_moved_tests(
    bug: Tracked, records: Mapping[str, Record], results: Mapping[str, SweepResult]
) -> Tracked:
    """Return the bug with the new names of red tests that were moved, and fail as they did."""
    lost = [name for name in bug.reproducers if name not in results and name in records]
    if not lost or not is_of_whole_test(bug.problem):
        return bug
    heads = ((name, it.head) for name, it in results.items() if name not in records)
    arrived = [(name, head.test) for name, head in heads if head and head.is_red]
    moved: dict[str, str] = {}
    for old in lost:
        trace = records[old].trace
        alike = (name for name, test in arrived if trace and test == trace.test)
        moved[old] = next((name for name in alike if name not in moved.values()), old)
    own = {moved.get(name, name): form for name, form in bug.own_forms.items()}
    return replace(bug, reproducers=[moved.get(it, it) for it in bug.reproducers], own_forms=own)


def _with_new_forms(bug: Tracked, results: Mapping[str, SweepResult]) -> Tracked:
    forms = {form.problem: form for form in bug.forms}
    for result in (results[name] for name in bug.reproducers if name in results):
        if result.base and result.head and result.differences:
            for problem in _successors(result.base, result.head, bug.showing):
                forms.setdefault(problem, Occurrence(problem, without_evidence(result.head)))
    return replace(bug, forms=list(forms.values()))


def _successors(base: Trace, head: Trace, showing: Sequence[Problem]) -> list[Problem]:
    """List the head's new problems that replace lost ones: the same pass, or the same check."""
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
