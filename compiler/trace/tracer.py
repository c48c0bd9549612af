"""Run one reproducer through one compiler, and tell what went wrong where."""

import contextlib
import dataclasses
import json
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from compiler import checks
from compiler.checks.base import Check
from compiler.dumps.header import LostDumps, UnexpectedDump
from compiler.errors import NoEvidence, OutOfTime, PassblameError
from compiler.failure import describe
from compiler.host.process import TIMED_OUT, Finished
from compiler.host.scratch import scratch_folder
from compiler.model import Finding, Note, Outcome, Rewrite, Trace
from compiler.progress import Progress, silent
from compiler.reproducer import Reproducer
from compiler.tool import Compiler
from compiler.trace.blame import blame
from compiler.trace.confirm import confirm
from compiler.trace.hang import Timing
from compiler.trace.observer import Observer
from compiler.trace.options import TraceOptions
from compiler.trace.patterns import rewrite_behind_finding
from compiler.trace.replay import READABLE, Attempt, Keep, Replayer, sparing
from compiler.trace.session import Session
from compiler.trace.symptom import ends_with_violation
from compiler.trace.ways import ways_to_observe

_SLOWDOWN_BY_DUMPS = 20
_MOST_OF_THE_TIME = 0.75
_TRIES_TO_CATCH_A_FLAKE = 8
_TRIES_AFTER_A_KILL = 3


def trace(
    compiler: Compiler,
    reproducer: Reproducer,
    options: TraceOptions,
    keep: Keep,
    progress: Progress = silent,
) -> Trace:
    with open_session(compiler, reproducer, options, progress) as session:
        notes: list[Note] = []
        keep = _renaming(sparing(keep, notes), session, reproducer)
        timed = dataclasses.replace(session, started=time.monotonic())
        result = _trace_persistently(timed, options, keep)
    result.notes += notes
    result.reproducer, result.tool = reproducer.name, compiler.label
    if reproducer.later_stage:
        result.notes.insert(0, Note("later-stage", reproducer.later_stage))
    result.checks = [check.name for check in session.checks]
    # The compiler read a copy, or an absolute path. Users know the file by its name.
    document = msgspec.json.encode(result).replace(
        msgspec.json.encode(str(session.source))[1:-1], msgspec.json.encode(reproducer.name)[1:-1]
    )
    return msgspec.json.decode(document, type=Trace)


@contextlib.contextmanager
def open_session(
    compiler: Compiler, reproducer: Reproducer, options: TraceOptions, progress: Progress
) -> Iterator[Session]:
    require_runnable(compiler, reproducer, options)
    selected = checks.select(options.checks, options.settings)
    with scratch_folder() as folder:
        source = reproducer.materialize(folder)
        args = reproducer.args or ()
        yield Session(
            compiler,
            source,
            args,
            selected,
            options.timeout,
            folder,
            progress,
            options.diffs,
            options.patterns,
            options.limits,
            options.driver,
        )


def require_runnable(compiler: Compiler, reproducer: Reproducer, options: TraceOptions) -> None:
    if options.driver is None:
        compiler.require_mlir_flags()
    if not compiler.own_args:
        reproducer.require_arguments()


def _trace_persistently(session: Session, options: TraceOptions, keep: Keep) -> Trace:
    for _ in range(_TRIES_AFTER_A_KILL):
        try:
            return _trace(session, options, keep)
        except NoEvidence as error:
            reason = error
    raise NoEvidence(
        f"{reason}, in each of {_TRIES_AFTER_A_KILL} tries. That shows nothing about its passes. "
        "Run it where it has more room, or on a smaller input."
    )


def _trace(session: Session, options: TraceOptions, keep: Keep) -> Trace:
    result, seen, plain = _observe(session, options, keep)
    is_large, outcome = session.is_large, result.outcome
    if outcome.failed:
        # For a large input, the replay of a crash is a plain run.
        is_proven = is_large and outcome.kind == "crash" and seen.is_tentative
    else:
        is_proven = is_large or not session.takes_pipelines
    needs_no_proof = is_proven and options.plain_runs == 1
    if seen.finished is None:
        return result
    flaky, note = False, None
    if options.plain_runs and not needs_no_proof:
        session.progress("confirming with a plain run")
        with contextlib.suppress(OutOfTime):
            outcome, flaky, note = confirm(
                session, outcome, seen.finished, options.plain_runs, plain
            )
    for _ in range(_TRIES_TO_CATCH_A_FLAKE if flaky and not is_large else 0):
        if result.outcome.failed:
            outcome = result.outcome
            break
        result = _observe(session, options, keep)[0]
    result.outcome, result.flaky = outcome, flaky
    result.notes += [note] if note else []
    if session.checks and outcome.kind == "ok" and not seen.finished.ok:
        has_seen_all = result.numbering == "pipeline" and 0 < len(result.passes) == result.reached
        result.partial = not has_seen_all
    return result


def _observe(
    session: Session, options: TraceOptions, keep: Keep
) -> tuple[Trace, Observer, Finished | None]:
    """The trace, the run that it comes from, and a plain run if one was needed."""
    kept = keep if options.evidence else None

    def watch(ways: Iterable[type[Observer]], timeout: float) -> tuple[Observer, Trace | None]:
        return _watch(session, ways, options.first, kept, max(timeout, 0.1))

    seen, result = watch(ways_to_observe(session, options.dumps), session.timeout)
    if result is not None:
        return result, seen, None
    timing = Timing(session)
    cheapest = ways_to_observe(session, "stream" if options.dumps == "stream" else "files")
    if timing.stuck:
        if not timing.is_at(seen.stop):
            enough = 1 + _SLOWDOWN_BY_DUMPS * timing.seconds_to_get_there
            sure = (way for way in cheapest if not way.is_tentative)
            seen, result = watch(sure, min(enough, session.time_for_dumps))
        with contextlib.suppress(LostDumps):
            result = result or (_interpret(seen, kept) if timing.is_at(seen.stop) else None)
        if result is None:
            stuck, where = timing.stuck, timing.place(seen.leaves)
            outcome = replace(describe(TIMED_OUT, ""), pass_=where, function=stuck.function)
            result = _interpret(seen, kept, outcome)
            result.notes.append(Note("hang-beyond-dumps", stuck.inner or stuck.name))
        return result, seen, TIMED_OUT
    plain = session.plain()
    if not plain.timed_out:  # it was the dumps that took the time
        seen, result = watch(cheapest, session.time_for_dumps)
    elif session.driver and seen.stop and seen.stop.seconds > session.timeout * _MOST_OF_THE_TIME:
        result = _interpret(seen, kept)  # such a driver cannot be timed in another way
    if result is None:
        result = _interpret(seen, kept, describe(plain, plain.output))
        result.notes.append(
            Note("slow-not-stuck", timing.slowest) if plain.timed_out else Note("dumps-too-slow")
        )
    return result, seen, plain


def _watch(
    session: Session,
    ways: Iterable[type[Observer]],
    first_only: bool,
    keep: Keep | None,
    timeout: float,
) -> tuple[Observer, Trace | None]:
    """Try the ways of watching until the dumps of one add up. No trace if that run times out."""
    doubt: LostDumps | None = None
    for way in ways:
        try:
            seen = way(session, first_only)
            seen.observe(timeout)
            has_timed_out = seen.finished is not None and seen.finished.timed_out
            return seen, None if has_timed_out else _interpret(seen, keep)
        except LostDumps as error:
            doubt = error
            # Counting passes as they run cures a surplus of dumps, never a lack of them.
            if way.way == "stream" and not isinstance(error, UnexpectedDump):
                break
    remedy = (
        "It was run as the profile or [driver] says: see that this fits it, and its build."
        if session.driver
        else "If it is a wrapper, let it pass on every flag and all of the error stream."
    )
    raise PassblameError(
        f"the dumps of {session.compiler.label} are incomplete ({doubt}), so nothing can be "
        f"concluded. {remedy}"
    )


def _interpret(seen: Observer, keep: Keep | None, outcome: Outcome | None = None) -> Trace:
    session, timeline = seen.session, seen.timeline
    replayer = Replayer(session, seen.leaves, for_reading=keep is not None)
    notes = list(dict.fromkeys(seen.notes))
    is_whole = outcome is None
    if outcome is None:
        outcome = blame(seen, replayer, keep, notes) if seen.finished else Outcome(kind="stopped")
    if timeline is None:
        return Trace(outcome=outcome, notes=notes)
    result = timeline.as_trace(outcome, seen.passes)
    result.behind, result.way = seen.behind(), seen.way
    if seen.finished is None:
        result.findings = [
            f for f in result.findings if f.first_seen == result.findings[0].first_seen
        ]
    if seen.schedule is None:
        result.numbering = "as-run"
    elif seen.passes and not seen.last_position and outcome.kind == "ok" and is_whole:
        notes.append(Note("no-pass-ran"))
    result.notes[:0] = notes
    by_name = {check.name: check for check in session.checks}
    for finding in result.findings:
        if seen.finished is None or (finding.at_end and not is_whole):
            finding.at_end = None
        checkpoint = timeline.checkpoints.get((finding.check, finding.first_seen))
        if keep is not None and finding.pass_ is not None and checkpoint is not None:
            session.progress(f"running {finding.pass_.name} alone")
            test = replayer.shows_finding(by_name[finding.check])
            attempt = replayer.attempt(finding.pass_, checkpoint, test)
            is_cheap = seen.way == "files" and seen.schedule is not None and not session.is_large
            if not attempt.confirmed and (is_cheap or seen.is_tentative) and is_whole:
                raise LostDumps("the blamed pass does not show the finding alone")
            finding.replay = replayer.publish(attempt, finding.pass_, keep, READABLE)
            if session.explains:
                with contextlib.suppress(OutOfTime):
                    _explain(finding, by_name[finding.check], attempt, replayer)
    return result


def _explain(finding: Finding, check: Check, attempt: Attempt, replayer: Replayer) -> None:
    session, leaf = replayer.session, attempt.leaf
    if leaf is None or finding.pass_ is None or not attempt.confirmed:
        finding.rewrite = Rewrite(absent="no-replay")
        return
    session.progress(f"looking for the pattern in {leaf.name}")
    finding.rewrite = rewrite_behind_finding(session, check, finding.function, leaf, attempt.file)
    finding.pattern = finding.rewrite.name
    finding.enablers = replayer.enablers(
        finding.pass_,
        lambda leaves: ends_with_violation(session, check, [*leaves, leaf], session.source),
    )


def _renaming(keep: Keep, session: Session, reproducer: Reproducer) -> Keep:
    """Kept IR must not point into the scratch folder, which is about to go."""
    if reproducer.path is not None:
        return keep

    def rename_and_keep(file: Path, name: str) -> Path:
        known_as = json.dumps(reproducer.name.encode("ascii", "replace").decode()).encode()
        file.write_bytes(file.read_bytes().replace(f'"{session.source}"'.encode(), known_as))
        return keep(file, name)

    return rename_and_keep
