"""The compiler makes other IR than it did. That counts only where it was to stay the same."""

import contextlib

from msgspec.structs import replace

from compiler.model.comparison import Doubt, Result
from compiler.model.measured import CHANGED_OUTPUT, Divergence, output_of
from compiler.model.problem import Measured, Occurrence, Problem
from compiler.model.trace import Trace
from compiler.prover.prover import Prover
from compiler.questions.divergence import find_divergence
from compiler.questions.output import record_digests
from compiler.regressions.kind import Compilers, Match, MeasuredKind, Runs
from compiler.support.errors import PassblameError


class ChangedOutput(MeasuredKind):
    name = "output"
    most_located = 300  # of a change that touches more, the others get no pass
    digests = "as-printed"

    def owns(self, problem: Problem) -> bool:
        return problem.kind == CHANGED_OUTPUT

    def observe(self, prover: Prover, trace: Trace) -> None:
        record_digests(prover, trace)

    def locate(self, compilers: Compilers) -> Divergence:
        return find_divergence(compilers.base, compilers.head, compilers.options)

    def detect(self, result: Result, runs: Runs) -> Result:
        result = replace(result, expects_same=runs.is_asked_for)
        if result.output == "changed":
            with contextlib.suppress(PassblameError):
                found: Divergence = runs.locate()
                result = replace(result, output=found.output, varies=found.varies)
                result = replace(result, diverges=found.pass_)
                result = replace(result, divergence=found if found.regression else None)
        elif result.output == "same" and runs.doubts_same_output:
            try:
                varies = runs.locate().varies
                result = replace(result, output=None, varies=varies) if varies else result
            except PassblameError:
                result = replace(result, output=None)
        if result.breaks_promise and result.base:
            divergence = result.divergence or Divergence(output="changed")
            return result.with_measured(divergence.regression_from(result.base.output_digests))
        is_decided = result.doubt or result.is_worse or result.measured
        if runs.is_asked_for and result.output is None and result.both_compile and not is_decided:
            return result.in_doubt(Doubt("output", result.varies.side if result.varies else "both"))
        return result

    def match(self, known: Occurrence, runs: Runs) -> Match:
        output = output_of(runs.trace(), known.reference)
        return Match(None if output is None else output == "same")

    def is_as_before(self, known: Measured, runs: Runs) -> bool:
        return bool(known.amounts.items() & runs.trace().output_digests.items())

    def may_be_fixed(self, result: Result) -> bool:
        return False  # a change of output has no direction

    def is_ruled_out(self, result: Result) -> bool:
        return result.output == "same"

    def changed_earlier(self, overall: Result, at_culprit: Result) -> bool:
        old, before = overall.base, at_culprit.base
        return bool(old and before and output_of(old, before) == "changed")
