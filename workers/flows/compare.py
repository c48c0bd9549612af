"""Run every reproducer on two compilers, and give each a verdict."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from compiler.build.revision import Revision
from compiler.commands.arguments import without_printing
from compiler.commands.lit_test import LitTest
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, Skipped, file_name
from compiler.commands.stages import stages_in
from compiler.config import LitSettings
from compiler.model.comparison import Doubt, Result, Verdict
from compiler.model.measured import which
from compiler.model.pipeline_changes import PipelineChange
from compiler.model.trace import Finding, Outcome, Unchecked
from compiler.model.unchecked import exit_status
from compiler.project.change import ConfigChange, ReproducerChanges
from compiler.regressions import asked_for
from workers.flows.left_out import in_need_of_own_build, without_repeated_diffs, without_too_new
from workers.flows.lit import Proof, generate, prove
from workers.flows.observations import Observations, Pending, gather
from workers.flows.pair import Pair, compare_all, comparisons, run_both
from workers.flows.sides import Side, build_all
from workers.flows.suite import set_aside, without_non_tests
from workers.flows.trace_report import BuiltSide
from workers.flows.unchecked import deleted_while_red, unchecked_results
from workers.steps import Built, Definitions, DefinitionsStep, tool_name

_MOST_DEFINITIONS = 10
# An output that is one of two by chance passes for steady about once in a hundred times.
_OUTPUT_RUNS = 8
_RANK = {verdict: rank for rank, verdict in enumerate(get_args(Verdict))}


class CompareSpec(Struct, frozen=True, kw_only=True, tag="compare"):
    base: Side
    head: Side
    reproducers: list[Reproducer]
    options: TraceOptions
    skipped: list[Skipped] = []
    tests: list[LitTest] = []  # those that the head adds or changes
    earlier_tests: list[LitTest] = []  # the base's versions of those
    lit: LitSettings = LitSettings()
    offers_test: bool = False  # for a fix that comes without one
    pasted: list[str] = []  # the reproducers that came with the question, by name
    newer: list[str] = []  # those from a later base than the one that is built
    reproducer_changes: ReproducerChanges = ReproducerChanges()
    config_change: ConfigChange | None = None
    expects_same: bool = False
    compares_times: bool = False


class CompareReport(Struct, frozen=True, kw_only=True, tag="compare", tag_field="command"):
    schema: int = 1
    same_binary: bool
    results: list[Result]
    base: BuiltSide
    head: BuiltSide
    skipped: list[Skipped] = []
    tests: list[Proof] = []
    untested_fix: str | None = None  # a reproducer whose fix no test guards
    offered_test: str | None = None
    definitions: dict[str, str] = {}  # `path:line` at the head, by pass or pattern
    pasted: list[str] = []
    reproducer_changes: ReproducerChanges = ReproducerChanges()
    config_change: ConfigChange | None = None
    pipeline_changes: list[PipelineChange] = []
    unchecked: list[Unchecked] = []
    unsupported: list[str] = []  # the tests that lit does not run here

    def __post_init__(self) -> None:
        # The list follows from the rest, so a report that an earlier release stored has it too.
        is_tested = any(proof.head.status == "green" for proof in self.tests)
        found = unchecked_results(self.results, self.skipped, is_tested)
        found += filter(None, (proof.unchecked for proof in self.tests))
        found += deleted_while_red(self.results, self.reproducer_changes.deleted)
        if self.config_change and self.config_change.changes_build:
            why = "both sides were built by the base's, as a change may not choose how it is judged"
            found.append(Unchecked("the change's own [build] table", why, "build", False))
        force_setattr(self, "unchecked", found)

    @property
    def red_tests(self) -> list[Proof]:
        return [proof for proof in self.tests if proof.is_worse]

    @property
    def proving_tests(self) -> list[Proof]:
        return [proof for proof in self.tests if proof.verdict == "red-to-green"]

    @property
    def only_turns_green(self) -> bool:
        """Whether tests of the change go from red to green, and no other verdict changes."""
        own = tuple(proof.name for proof in self.tests)
        others = [result for result in self.results if not result.reproducer.startswith(own)]
        is_alike = bool(others) and not any(result.has_changed for result in others)
        has_more = any(
            it.intended or it.is_worse or it.doubt or it.verdict == "new" for it in self.results
        )
        is_proven = bool(self.proving_tests) and not self.red_tests
        return is_proven and is_alike and not has_more and not self.pasted

    @property
    def is_latent_fix(self) -> bool:
        """Whether those tests show a problem that is gone. A feature also turns tests green."""
        lead = self.ranked[0]
        was_accepted = lead.base is not None and lead.base.outcome.kind != "rejected"
        return self.only_turns_green and lead.verdict in ("fixed", "improved") and was_accepted

    @property
    def ranked(self) -> list[Result]:
        """The results, most urgent first, except that reproducers from the comment come first."""
        return sorted(self.results, key=lambda r: (r.reproducer not in self.pasted, _rank(r)))

    @property
    def worse_elsewhere(self) -> Result | None:
        """The worst result that is not for a reproducer from the comment, if that brought any."""
        others = [each for each in self.results if each.reproducer not in self.pasted]
        worse = [each for each in others if each.is_worse]
        doubtful = [each for each in others if each.doubt and each.doubt.reason != "build"]
        return min(worse or doubtful, key=_rank, default=None) if self.pasted else None

    @property
    def exit_status(self) -> int:
        is_worse = any(result.is_worse for result in self.results) or bool(self.red_tests)
        return exit_status(is_worse, self.unchecked)


def _rank(result: Result) -> tuple[int, bool]:
    rank = _RANK["improved" if result.intended else result.verdict]
    return (min(rank, _RANK["unchanged"]), False) if result.has_other_output else (rank, True)


def compare(spec: CompareSpec, observed: Observations) -> CompareReport:
    base, head = build_all([spec.base, spec.head], observed)
    return _report(spec, base, head, _run_all(spec, base, head, observed), observed)


def compare_so_far(spec: CompareSpec, observed: Observations) -> CompareReport | None:
    """Report on the files that an interrupted comparison has finished, or None if it has none."""
    results: list[Result] = []
    with contextlib.suppress(Pending):
        base, head = build_all([spec.base, spec.head], observed)
        for call in comparisons(_pair(spec, base, head), spec.reproducers, observed, so_far=True):
            with contextlib.suppress(Pending):
                results += call()
    done = {each.reproducer for each in results}
    left = dict.fromkeys(each.file_name for each in spec.reproducers if each.name not in done)
    results, skipped, unsupported = set_aside(results, spec.reproducers)
    if not results:
        return None
    skipped += [Skipped(name, "the comparison was interrupted") for name in left]
    return CompareReport(
        same_binary=False,
        results=results,
        base=base,
        head=head,
        skipped=skipped,
        unsupported=unsupported,
    )


def _builds(spec: CompareSpec, base: BuiltSide, head: BuiltSide) -> list[Built]:
    return [(spec.base.source, base.build.key), (spec.head.source, head.build.key)]


def _run_all(
    spec: CompareSpec, base: BuiltSide, head: BuiltSide, observed: Observations
) -> list[Result | Proof]:
    if base.build.error or head.build.error:
        doubt = Doubt("build", which(bool(base.build.error), bool(head.build.error)))
        names = (each.name for each in spec.reproducers)
        return [Result(reproducer=name, verdict="inconclusive", doubt=doubt) for name in names]
    pair = _pair(spec, base, head)
    earlier, timeout = {each.name: each for each in spec.earlier_tests}, spec.options.timeout
    suites = run_both(pair, spec.reproducers, observed) if spec.tests else ()

    def proof(test: LitTest) -> Proof:
        known = [each.runs[test.name].result for each in suites if test.name in each.runs]
        given = pair.base, pair.head, spec.lit, timeout, observed, known
        return prove(test, earlier.get(test.name), *given)

    parts: list[Callable[[], Sequence[Result | Proof]]] = [
        partial(compare_all, pair, spec.reproducers, observed),
        partial(gather, [partial(proof, each) for each in spec.tests]),
    ]
    return [each for part in gather(parts) for each in part]


def _pair(spec: CompareSpec, base: BuiltSide, head: BuiltSide) -> Pair:
    old, new = _builds(spec, base, head)
    options = spec.options
    # To compare a compiler with itself is to ask whether its output varies.
    if spec.expects_same or spec.base.source == spec.head.source:
        # Two sides that are one binary share their runs.
        options = replace(options, output_runs=_OUTPUT_RUNS // len({old[1], new[1]}))
    return Pair(old, new, options, asked_for(spec.expects_same, spec.compares_times))


def _report(
    spec: CompareSpec,
    base: BuiltSide,
    head: BuiltSide,
    found: list[Result | Proof],
    observed: Observations,
) -> CompareReport:
    compared = [each for each in found if isinstance(each, Result)]
    results, not_run, unsupported = set_aside(compared, spec.reproducers)
    # A report needs a result to lead with, even if all that it can say is why nothing ran.
    results, not_run = (results, not_run) if results else (compared, [])
    results, too_new = without_too_new(without_repeated_diffs(results), set(spec.newer))
    proofs = [each for each in found if isinstance(each, Proof)]
    proofs = [each for each in proofs if not each.head.is_excluded or each.verdict == "disabled"]
    skipped = [*too_new, *not_run, *spec.skipped]
    if spec.config_change and spec.config_change.changes_build:
        added = [each for each in proofs if each.name not in spec.reproducer_changes.edited]
        unbuilt = {each.name: each for each in in_need_of_own_build(added, results)}
        results = [each for each in results if file_name(each.reproducer) not in unbuilt]
        proofs = [each for each in proofs if each.name not in unbuilt]
        skipped += unbuilt.values()
    if not head.build.error:
        skipped = without_non_tests(
            skipped, spec.reproducers, _builds(spec, base, head)[1], observed
        )
    new = {file_name(each.reproducer) for each in results if each.verdict == "new"}
    report = CompareReport(
        # Two launchers with the same bytes can start two compilers, so the runs have the last word.
        same_binary=_has_same_bytes(base, head) and not any(map(_differs, found)),
        results=results,
        tests=[replace(each, verdict="new") if each.name in new else each for each in proofs],
        base=base,
        head=head,
        skipped=skipped,
        unsupported=unsupported,
        pasted=spec.pasted,
        reproducer_changes=spec.reproducer_changes,
        config_change=spec.config_change,
    )
    offer = partial(_with_offer, spec, report, _builds(spec, base, head), observed)
    offered, defined = gather([offer, partial(_with_definitions, spec, report, observed)])
    # Reproducers can have different pipelines. Each change is listed once, the lead's first.
    changes = dict.fromkeys(each for result in report.ranked for each in result.pipeline_changes)
    return replace(offered, definitions=defined.definitions, pipeline_changes=list(changes))


def _with_offer(
    spec: CompareSpec, report: CompareReport, builds: list[Built], observed: Observations
) -> CompareReport:
    fixes = [each for each in report.ranked if each.verdict in ("fixed", "improved", "shifted")]
    fixes = [each for each in fixes if each.differences]  # the others are tests that turn green
    if not spec.offers_test or not fixes or report.proving_tests:
        return report
    report, base = replace(report, untested_fix=fixes[0].reproducer), fixes[0].base
    assert base is not None
    gone = [it.finding for it in fixes[0].differences if it.how == "gone" and not it.is_remark]
    findings = [base.findings[index] for index in gone if index is not None]
    problem: Finding | Outcome = findings[0] if findings else base.outcome
    replay = problem.replay
    is_wrong = isinstance(problem, Outcome) and problem.compiles  # `reduce` writes such a test
    if is_wrong or not (gone and replay and replay.confirmed and replay.ir and replay.command):
        return report
    stages = tuple(
        replace(each, program=each.name, args=tuple(without_printing(each.args)))
        for each in stages_in(replay.command, replay.file)
    )
    tool, timeout = tool_name(builds[0][0]), spec.options.timeout
    test = generate(tool, stages, replay.ir, problem, builds, timeout, observed)
    is_proven = test is not None and test.is_red_on_bad and test.is_green_on_good
    return replace(report, offered_test=test.text) if test and is_proven else report


def _with_definitions(
    spec: CompareSpec, report: CompareReport, observed: Observations
) -> CompareReport:
    shown = [result for result in report.ranked if result.has_changed] or report.ranked
    traces = [each for result in shown for each in (result.head, result.base) if each]
    problems: list[Finding | Outcome] = [each for trace in traces for each in trace.findings]
    problems += [trace.outcome for trace in traces]
    causes = [each.divergence.pass_ for each in shown if each.turns_red and each.divergence]
    causes += [each.pass_ for each in problems]
    guilty = dict.fromkeys(each.name for each in causes if each)
    passes = list(guilty)[:_MOST_DEFINITIONS]
    # A fold or a transform is named by its op, which has no class of that name.
    rewrites = (each.rewrite for each in problems if each.rewrite)
    named = (each.name for each in rewrites if each.name and each.kind in ("pattern", "conversion"))
    patterns = list(dict.fromkeys(named))[:_MOST_DEFINITIONS]
    head = spec.head.source
    if not spec.options.patterns or not passes or not isinstance(head, Revision):
        return report
    found = observed.one(DefinitionsStep(head.repository, head.sha, passes, patterns), Definitions)
    return replace(report, definitions=found.places) if isinstance(found, Definitions) else report


def _differs(found: Result | Proof) -> bool:
    if isinstance(found, Proof):
        return found.base.status != found.head.status
    has_changed = found.has_changed or found.output == "changed"
    return has_changed and (found.doubt is None or found.doubt.side != "both")


def _has_same_bytes(base: BuiltSide, head: BuiltSide) -> bool:
    return bool(base.build.digest) and base.build.digest == head.build.digest
