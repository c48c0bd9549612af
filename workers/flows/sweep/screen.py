"""Verdicts against the last sweep: one cheap run each, and a closer look where it differs."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import asdict, replace

from compiler.build.identity import digest
from compiler.build.revision import Build
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, file_name
from compiler.lit.expectations import MISCONFIGURED, expected_like
from compiler.model.alignment import agree
from compiler.model.comparison import Doubt, Result
from compiler.model.trace import Trace
from compiler.regressions import KINDS, MEASURED, judge
from compiler.regressions.kind import Kind, Runs
from compiler.trace.whole_file import is_same_run
from workers.flows.observations import Observations, gather
from workers.flows.pair import Pair, compare_all
from workers.flows.sides import Side, build_all, clean_builds
from workers.flows.suite import run_suite
from workers.flows.sweep.model import SweepResult, SweepSpec
from workers.flows.trace_report import BuiltSide
from workers.keys import stable_bytes
from workers.steps import BatchStep, Built, Refused, Traced, TracedBatch

# Enough to make a step's own cost vanish, few enough to spread over the workers.
_BATCH = 25
_MOST_SUSPECTED = 300
_NO_TIME = 1e-3

Found = dict[str, Trace | Refused]


def inputs_of(spec: SweepSpec, reproducer: Reproducer) -> str:
    options = spec.options
    is_run = options.run or options.tolerance is not None
    running = [options.run, options.tolerance] if is_run else []
    # Earlier releases kept no name for a command's only program.
    program = reproducer.program if reproducer.stages else ""
    own = replace(reproducer, base_result=None, program=program)
    given = [own, options.checks, options.settings, *running]
    return digest(stable_bytes(given))


def edited_reproducers(spec: SweepSpec) -> set[str]:
    """Name the reproducers whose text, arguments or checks have changed since the last sweep."""
    records = spec.previous.records if spec.previous else {}
    known = (each for each in spec.reproducers if each.name in records)
    return {each.name for each in known if records[each.name].inputs != inputs_of(spec, each)}


def with_base_results(spec: SweepSpec) -> SweepSpec:
    """Give each reproducer the expected program output that an earlier sweep recorded for it."""
    records = spec.previous.records if spec.previous else {}

    def expecting(reproducer: Reproducer) -> Reproducer:
        record = records.get(reproducer.name)
        if record and record.base_result and record.inputs == inputs_of(spec, reproducer):
            return replace(reproducer, base_result=record.base_result)
        return reproducer

    return replace(spec, reproducers=list(map(expecting, spec.reproducers)))


def screen(spec: SweepSpec, observed: Observations) -> tuple[BuiltSide, list[SweepResult]]:
    previous = spec.previous
    olds: Found = {}
    for reproducer in spec.reproducers:
        record = previous.records.get(reproducer.name) if previous else None
        if record and record.trace and record.inputs == inputs_of(spec, reproducer):
            olds[reproducer.name] = record.trace
    unseen = [each for each in spec.reproducers if each.name not in olds]
    behind = [r for r in spec.reproducers if previous and spec.base_of(r.name) != previous.sha]
    has_moved = previous is None or previous.sha != spec.head.sha
    if previous and not has_moved and not unseen and not behind and not spec.skipped:
        head = BuiltSide(spec.head.sha, spec.head.sha, Build(digest=previous.digest, cached=True))
    else:
        # A stale file could hide a change, from this sweep and from the next.
        [head] = build_all([Side(spec.head.sha, spec.head)], observed, from_empty=True)
    if head.build.error:
        doubt = Doubt("build", "head")
        names = (each.name for each in spec.reproducers)
        return head, [SweepResult(reproducer=n, verdict="inconclusive", doubt=doubt) for n in names]

    # Another commit is run even if it builds the same bytes: they may be only a launcher.
    is_same = not has_moved and previous is not None and previous.digest == head.build.digest
    news = dict(olds) if is_same else {}
    to_run = unseen + behind if is_same else spec.reproducers
    news |= run_all(spec, (spec.head, head.build.key), to_run, observed)
    for name, old in olds.items():
        # An earlier release recorded as a failure what the test expects.
        if isinstance(old, Trace) and isinstance(new := news[name], Trace):
            olds[name], news[name] = expected_like(new, old), expected_like(old, new)
            if new.test and new.test.has_lost_configuration(old.test):
                news[name] = Refused(MISCONFIGURED)
    if previous is None:
        return head, [_timed(_first_result(r.name, news[r.name]), news) for r in spec.reproducers]
    # A reproducer that the last sweep did not have may be new together with its bug.
    troubled = [each for each in unseen if _has_problem(news[each.name])]
    troubled = [each for each in troubled if not is_same or each in behind]
    names = (each.name for each in spec.reproducers)
    results = {name: _unchanged(name, olds.get(name, news[name]), news[name]) for name in names}
    # So may an edited one's fix.
    edited = [] if is_same else [each for each in unseen if each.name in previous.records]
    edited = [each for each in edited if isinstance(news[each.name], Trace)]
    suspects = [each for each in spec.reproducers if results[each.name] is None]
    by_name = {each.name: each for each in (*suspects, *troubled, *edited)}
    known = [*olds, *(each.name for each in edited)]
    suspected = {it: _suspected_kinds(spec, it, news[it], is_same, it not in olds) for it in known}
    others = [it for it in spec.reproducers if it.name not in by_name and suspected.get(it.name)]
    # A slow compile is rarer than a changed output, and must not be crowded out.
    others.sort(key=lambda it: not any(kind.runs_alone for kind in suspected[it.name]))
    # However many tests are red, none may pass for one that always was.
    red = [it for it in others if isinstance(now := news[it.name], Trace) and now.is_red]
    looked_at = {it.name: it for it in (*by_name.values(), *others[:_MOST_SUSPECTED], *red)}
    pair = partial(Pair, head=(spec.head, head.build.key), options=spec.comparing, tests=spec.tests)
    closer = [
        partial(_look_closer, spec, each, pair, suspected.get(each.name, []), observed)
        for each in looked_at.values()
    ]
    for result in gather(closer):
        name = result.reproducer
        # The screen saw a change that closer runs of the two commits do not.
        if name in by_name and name in olds and not result.has_changed:
            result = _with_other_cause(spec, result, olds[name], news[name], observed)
        result = _with_red_edit(spec, result)
        if name in by_name or result.head:
            results[name] = result
    return head, [_timed(result, news) for result in results.values() if result is not None]


def _with_red_edit(spec: SweepSpec, result: SweepResult) -> SweepResult:
    """Raise a test that was green in the last sweep, and is now red with its old compiler too."""
    head, file = result.head, file_name(result.reproducer)
    if not head or not head.is_red or result.has_changed or result.doubt or not spec.previous:
        return result
    records = spec.previous.records.items()
    before = [each.trace for name, each in records if each.trace and file_name(name) == file]
    if not before or not before[0].has_green_test:
        return result
    # No pass is at fault, so the base differs from the head only in being green.
    green = replace(head, test=before[0].test, is_red=False)
    as_swept = Result(reproducer=result.reproducer, verdict="unchanged", base=green, head=head)
    kinds = (kind for kind in MEASURED.values() if kind.is_of_whole_test)
    found = [each for kind in kinds for each in kind.detect(as_swept, Runs()).measured]
    return replace(result, verdict="regressed", measured=found)


def _with_other_cause(
    spec: SweepSpec,
    result: SweepResult,
    old: Trace | Refused,
    new: Trace | Refused,
    observed: Observations,
) -> SweepResult:
    """Explain a change that reruns do not show: a new toolchain or recipe, or else flakiness."""
    assert spec.previous is not None and isinstance(old, Trace)
    flaky = result.in_doubt(Doubt("flaky", "both"))
    if not isinstance(new, Trace) or not result.head or not agree(new, result.head):
        return flaky
    last = Side(spec.previous.sha, spec.revision(spec.previous.sha))
    [rebuilt] = build_all([last], observed, from_empty=True)
    if rebuilt.build.digest == spec.previous.digest:
        return flaky
    judged = judge(old, result.head)
    result = replace(result, base=old, is_from_set_up=True)
    return replace(result, verdict=judged.verdict, differences=judged.differences)


def _suspected_kinds(
    spec: SweepSpec, name: str, now: Trace | Refused, is_same_build: bool, is_edited: bool
) -> list[Kind]:
    assert spec.previous is not None
    record = spec.previous.records[name]
    if record.trace is None or isinstance(now, Refused):
        return []
    # The times from before an edit say nothing, so any time that can be measured is suspect.
    seconds = _NO_TIME if is_edited else record.usual_seconds
    usual = replace(record.trace, seconds=None if is_same_build else seconds)
    return [kind for kind in KINDS if kind.is_suspected(usual, now, spec.options)]


def _timed(result: SweepResult, news: Found) -> SweepResult:
    found = news[result.reproducer]
    return replace(result, seconds=found.seconds) if isinstance(found, Trace) else result


def _look_closer(
    spec: SweepSpec,
    reproducer: Reproducer,
    against: Callable[..., Pair],
    suspected: list[Kind],
    observed: Observations,
) -> SweepResult:
    base = clean_builds([spec.revision(spec.base_of(reproducer.name) or spec.head.sha)], observed)
    if not base:
        doubt = Doubt("build", "base")
        return SweepResult(reproducer=reproducer.name, verdict="inconclusive", doubt=doubt)
    # What must run alone is too costly to measure without a suspicion.
    asked = [k for k in spec.asked_for if MEASURED[k] in suspected or not MEASURED[k].runs_alone]
    pair = against(base[0], asked_for=asked)
    result = SweepResult(**asdict(compare_all(pair, [reproducer], observed)[0]))
    record = spec.previous.records.get(reproducer.name) if spec.previous else None
    if not (asked and record and record.compiled_at and result.verdict in ("fixed", "improved")):
        return result
    # A base that fails has no output and no time, so those are held to the last that had.
    before = clean_builds([spec.revision(record.compiled_at)], observed)
    found = before and compare_all(pair._replace(base=before[0]), [reproducer], observed)[0]
    if not found or not found.measured:
        return result
    found = replace(found, base=result.base, head=result.head, differences=result.differences)
    return SweepResult(**asdict(found))


def run_all(
    spec: SweepSpec, build: Built, reproducers: Sequence[Reproducer], observed: Observations
) -> Found:
    options = replace(spec.options.quick(), output="as-seen", is_timed=spec.compares_times)
    suite = run_suite(build, spec.tests, reproducers, options, observed)
    records = spec.previous.records if spec.previous else {}
    recorded = {name: each.trace for name, each in records.items() if each.trace}
    for name, cheap in suite.healthy.items():
        if name in recorded and is_same_run(recorded[name], cheap):
            # An open change of output is known by the digests of a full trace.
            suite.healthy[name] = replace(cheap, output_digests=recorded[name].output_digests)

    def will_do(cheap: Trace) -> bool:
        return cheap.reproducer not in recorded or is_same_run(recorded[cheap.reproducer], cheap)

    traces = suite.traces(reproducers, partial(_in_batches, build, options, observed), will_do)
    return {each.name: trace for each, trace in zip(reproducers, traces, strict=True)}


def _in_batches(
    build: Built, options: TraceOptions, observed: Observations, reproducers: Sequence[Reproducer]
) -> list[Trace | Refused]:
    batches = [list(reproducers[at : at + _BATCH]) for at in range(0, len(reproducers), _BATCH)]
    steps = [BatchStep(*build, batch, options) for batch in batches]
    found: list[Trace | Refused] = []
    for batch, done in zip(batches, observed.need(steps, TracedBatch), strict=True):
        results = [done] * len(batch) if isinstance(done, Refused) else done.results
        found += [each.trace if isinstance(each, Traced) else each for each in results]
    return found


def _has_problem(found: Trace | Refused) -> bool:
    return isinstance(found, Trace) and (found.has_problem or found.is_red)


def _first_result(name: str, found: Trace | Refused) -> SweepResult:
    if isinstance(found, Refused):
        doubt = Doubt("refused", "head", found.reason)
        return SweepResult(reproducer=name, verdict="inconclusive", doubt=doubt)
    return SweepResult(reproducer=name, verdict=None, head=found)


def _unchanged(name: str, old: Trace | Refused, new: Trace | Refused) -> SweepResult | None:
    """Compare two traces, and return the result only if the verdict is clean or unchanged."""
    if isinstance(old, Refused) or isinstance(new, Refused):
        return _first_result(name, new)
    result = SweepResult(**asdict(judge(old, new, name)))
    return None if result.has_changed else result
