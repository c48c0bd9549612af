"""Reduce a reproducer on the build that shows its problem, and make a test of it."""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.lit.writer import running, with_run_line
from compiler.model.problem import find, problems_in
from compiler.model.trace import Finding, Trace
from compiler.reduce.model import Reduction
from compiler.regressions import MEASURED, Follow
from workers.flows.lit import GeneratedTest, generate
from workers.flows.observations import Observations
from workers.flows.pair import Pair, compare_all
from workers.flows.sides import Side, build_all
from workers.flows.trace_report import BuiltSide
from workers.steps import ReduceStep, Refused, TraceStep, tool_name


class ReduceSpec(Struct, frozen=True, kw_only=True, tag="reduce"):
    sides: list[Side]  # the bad one; then, if there is one, the good one, which checks the test
    reproducers: list[Reproducer]
    options: TraceOptions
    seconds: float
    wants_test: bool
    follow: Follow | None = None
    may_swap: bool = True  # if it is the second side that has a problem of its own


class ReduceReport(Struct, frozen=True, kw_only=True, tag="reduce", tag_field="command"):
    schema: int = 1
    reproducer: str = ""
    side: BuiltSide
    good: BuiltSide | None = None
    tool: str = ""
    reduction: Reduction | None = None
    test: GeneratedTest | None = None
    refusal: str = ""
    follow: Follow | None = None

    @property
    def text(self) -> str:
        """The text to save: the LIT test if it fails as it should, or else the reproducer."""
        if self.test and self.test.is_red_on_bad:
            return self.test.text
        best = self.reduction
        return plain_reproducer(self.tool, best) if best and best.ir else ""

    @property
    def exit_status(self) -> int:
        return 2 if self.reduction is None else 0 if self.reduction.ir else 1


def plain_reproducer(tool: str, best: Reduction) -> str:
    wrong = best.trace and best.trace.outcome.wrong

    pipe = running(wrong, best.stages) if wrong and best.has_own_runner else ""
    return with_run_line(tool, best.stages, best.ir, pipe)


def reduce(spec: ReduceSpec, observed: Observations) -> ReduceReport:
    built = build_all(spec.sides, observed)
    if broken := [each for each in built if each.build.error]:
        return ReduceReport(side=broken[0])
    order, reproducer = _choose(spec, built, observed)
    builds = [(spec.sides[index].source, built[index].build.key) for index in order]
    good = builds[1] if builds[1:] else None
    step = ReduceStep(
        *builds[0], reproducer, spec.options, spec.seconds, good, spec.wants_test, spec.follow
    )
    reduction = observed.one(step, Reduction)
    # Nobody has said that a pull request's other side is good: it may have the problem too.
    if spec.may_swap and good and not (isinstance(reduction, Reduction) and reduction.ir):
        reduction = observed.one(replace(step, good=None), Reduction)
    report = partial(
        ReduceReport,
        reproducer=reproducer.name,
        side=built[order[0]],
        good=built[order[1]] if order[1:] else None,
        tool=tool_name(builds[0][0]),
        follow=spec.follow,
    )
    if isinstance(reduction, Refused):
        return report(refusal=reduction.reason)
    problem = reduction.problem and reduction.trace and find(reduction.trace, reduction.problem)
    # A driver does not print the IR that a finding is in.
    is_unprinted = isinstance(problem, Finding) and not reduction.pipeline
    if not spec.wants_test or not problem or is_unprinted:
        return report(reduction=reduction)
    tool, timeout = tool_name(builds[0][0]), spec.options.timeout
    scripts = spec.options.run.scripts if spec.options.run else {}
    test = generate(
        tool, reduction.stages, reduction.ir, problem, builds, timeout, observed, scripts
    )
    return report(reduction=reduction, test=test)


def _choose(
    spec: ReduceSpec, built: list[BuiltSide], observed: Observations
) -> tuple[list[int], Reproducer]:
    """Choose a reproducer that only one compiler fails. Also order the compilers, bad first."""
    if len(spec.reproducers) == 1 and not spec.may_swap:
        return list(range(len(spec.sides))), spec.reproducers[0]

    if spec.follow:
        base, head = ((spec.sides[at].source, built[at].build.key) for at in (1, 0))
        pair = Pair(base, head, replace(spec.options.quick(), output="as-seen"), [spec.follow])
        results = zip(spec.reproducers, compare_all(pair, spec.reproducers, observed), strict=True)
        kind = MEASURED[spec.follow]
        return [0, 1], min(results, key=lambda it: not kind.regression_in(it[1]))[0]
    quick, sides = replace(spec.options, evidence=False), range(len(spec.sides))
    pairs = [(index, each) for each in spec.reproducers for index in sides]
    steps = [TraceStep(spec.sides[at].source, built[at].build.key, it, quick) for at, it in pairs]
    found = {
        (at, reproducer.name): set(problems_in(trace) if isinstance(trace, Trace) else ())
        for (at, reproducer), trace in zip(pairs, observed.traces(steps), strict=True)
    }

    def rank(pair: tuple[int, Reproducer]) -> tuple[bool, bool, bool]:
        own, other = found[pair[0], pair[1].name], found.get((1 - pair[0], pair[1].name), set())
        return not own, own <= other, not any(not each.is_failure for each in own - other)

    bad, reproducer = min((pair for pair in pairs if spec.may_swap or not pair[0]), key=rank)
    return [bad, *(index for index in sides if index != bad)], reproducer
