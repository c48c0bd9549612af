"""One trace for a command of several stages: positions run on from stage to stage."""

from msgspec.structs import replace

from compiler.model.trace import CountChange, Finding, Outcome, Pass, Successor, Trace


def append_stage(whole: Trace, part: Trace, program: str, unreadable: Outcome | None) -> None:
    """Append the trace of a pipe's next program to `whole`, renumbering its passes.

    `unreadable` replaces its outcome, if the previous program's output was at fault.
    """
    offset, earlier_offset = len(whole.passes), [0, *whole.stage_ends][-2]
    outcome = _moved(unreadable, earlier_offset) if unreadable else _moved(part.outcome, offset)
    is_ignored = outcome.kind == "ok" and not outcome.message
    whole.outcome = whole.outcome if is_ignored else outcome
    whole.passes = whole.passes + part.passes
    whole.stage_ends.append(len(whole.passes))
    whole.notes += [it for it in part.notes if it not in whole.notes and it.code != "no-locations"]
    whole.flaky, whole.partial = whole.flaky or part.flaky, part.partial
    whole.output_digests = part.output_digests or whole.output_digests
    is_timed = whole.seconds is not None and part.seconds is not None
    whole.seconds = round((whole.seconds or 0) + (part.seconds or 0), 3) if is_timed else None
    if not part.passes:
        return
    whole.checks = whole.checks or part.checks
    whole.dumping = part.dumping if whole.dumping == "plain" else whole.dumping
    whole.numbering = "as-run" if part.numbering == "as-run" else whole.numbering
    whole.reached = offset + part.reached
    whole.behind = {name: offset + position for name, position in part.behind.items()}
    whole.options |= {offset + position: each for position, each in part.options.items()}
    whole.diffs += [replace(each, position=offset + each.position) for each in part.diffs]
    # The next stage counts all that it is given as one finding, which a problem takes over first.
    by_importance = sorted(whole.findings, key=lambda each: not each.is_remark)
    lasting = {each.check: each for each in by_importance if each.at_end}
    for finding in part.findings:
        begun = None if finding.first_seen else lasting.pop(finding.check, None)
        _take(whole, finding, offset, begun)
    # The printer leaves locations out unless it is asked for them.
    for finding in lasting.values():
        end = CountChange(Pass(f"printing for {program}", offset), 0)
        finding.changes = [*finding.changes, end]
        finding.at_end = False


def append_compile(whole: Trace, part: Trace) -> Outcome:
    """Append the trace of a script's next compile to `whole`. Return its outcome, renumbered.

    It may be of another module. So a finding goes on only if the compile starts with as many.
    """
    offset = len(whole.passes)
    whole.passes, whole.reached = whole.passes + part.passes, offset + part.reached
    whole.numbering, whole.input_ir = "as-run", whole.input_ir or part.input_ir
    whole.notes += [it for it in part.notes if it not in whole.notes and it.code != "no-locations"]
    whole.partial |= part.partial
    whole.behind = {name: offset + position for name, position in part.behind.items()}
    whole.diffs += [replace(each, position=offset + each.position) for each in part.diffs]
    whole.unapplied = [it for it in part.unapplied if not offset or it in whole.unapplied]
    lasting = [each for each in whole.findings if each.at_end]
    for each in lasting:
        each.beside_failure = part.outcome.failed
    for finding in part.findings:
        origin, start = finding.origin, (finding.check, finding.count)
        same = (it for it in reversed(lasting) if (it.check, it.last_count) == start)
        _take(whole, finding, offset, None if finding.first_seen else next(same, None))
        finding.origin = origin
    return _moved(part.outcome, offset)


def _take(whole: Trace, finding: Finding, offset: int, begun: Finding | None) -> None:
    changes = [CountChange(_later(each.pass_, offset), each.count) for each in finding.changes]
    if begun is not None:
        begun.changes, begun.at_end = begun.changes + changes, finding.at_end
        begun.beside_failure = finding.beside_failure
        return
    finding.changes, finding.first_seen = changes, finding.first_seen + offset
    finding.origin = "pass" if offset else finding.origin
    finding.pass_ = finding.pass_ and _later(finding.pass_, offset)
    finding.enablers = finding.enablers and [_later(each, offset) for each in finding.enablers]
    if finding.successor:
        finding.successor = Successor(_later(finding.successor.pass_, offset), finding.successor.op)
    whole.findings.append(finding)


def _moved(outcome: Outcome, offset: int) -> Outcome:
    enablers = outcome.enablers and [_later(each, offset) for each in outcome.enablers]
    guilty = outcome.pass_ and _later(outcome.pass_, offset)
    return replace(outcome, pass_=guilty, enablers=enablers)


def _later(pass_: Pass, offset: int) -> Pass:
    return Pass(pass_.name, None if pass_.number is None else pass_.number + offset)
