"""A LIT test fails at a RUN line that it passed, although no compile in it fails unexpectedly."""

import contextlib

from msgspec.structs import replace

from compiler.commands.options import TraceOptions
from compiler.commands.run_lines import run_commands
from compiler.model.comparison import Result
from compiler.model.measured import Divergence
from compiler.model.problem import Occurrence, Problem, measured
from compiler.model.trace import Trace
from compiler.questions.red_test import find_breaking_pass
from compiler.regressions.kind import Compilers, Match, MeasuredKind, Runs
from compiler.support.errors import PassblameError
from compiler.support.text import decode

_RED_TEST = "red-test"


class RedTest(MeasuredKind):
    """It is asked after the changed output, whose pass it takes unless a later one is to blame."""

    name = "test"
    is_of_whole_test = True

    def owns(self, problem: Problem) -> bool:
        return problem.kind == _RED_TEST

    def locate(self, compilers: Compilers) -> Divergence:
        part = compilers.part
        assert part and part.source
        commands = run_commands(decode(part.source.content), part.source.lit, "")
        lines = (line for it in commands for line in it.lines if line.number in part.run_lines)
        checks = [flags for line in lines for flags in line.file_checks]
        return find_breaking_pass(compilers.base, compilers.head, compilers.options, checks)

    def detect(self, result: Result, runs: Runs) -> Result:
        if not result.turns_red or (result.is_worse and not runs.is_asked_for):
            return result
        assert result.base and result.head
        old, new = result.base.outcome, result.head.outcome
        with contextlib.suppress(PassblameError):
            result = _with_breaking_pass(result, runs)
        differs = result.divergence.guilty if result.divergence else None
        # An error that comes on one side only, or in other words, is the work of its pass.
        # So is any later error, if both sides fail in the first pass.
        is_first = new.pass_ is not None and new.pass_ == old.pass_ and new.pass_.position == 1
        failing = (new.pass_ or old.pass_) if old.message != new.message or is_first else None
        return result.with_measured(measured(_RED_TEST, differs or failing, {}))

    def match(self, known: Occurrence, runs: Runs) -> Match:
        test = runs.trace().test
        # A compiler from before the test's pass says nothing about a break that came later.
        is_unknown = test is None or test.status == "not-run"
        is_too_old = test and test.lacks_feature and not _lacks_feature(known.reference)
        is_absent = runs.trace().gets_further_than(known.reference)
        return Match(None if is_unknown or is_too_old else not is_absent)

    def is_gone(self, known: Occurrence, runs: Runs) -> bool | None:
        trace = runs.trace()
        return None if not trace.test or trace.test.status == "not-run" else trace.has_green_test

    def is_suspected(self, usual: Trace, now: Trace, options: TraceOptions) -> bool:
        # A record of an earlier release does not say what the test was.
        return now.is_red and (usual.test is None or usual.gets_further_than(now))

    def is_ruled_out(self, result: Result) -> bool:
        return result.doubt is None and bool(result.head and result.head.test)

    def may_be_fixed(self, result: Result) -> bool:
        base, head = result.base, result.head
        return bool(base and head and base.is_red and head.has_green_test)


def _with_breaking_pass(result: Result, runs: Runs) -> Result:
    """Move the blame from the first pass that differs to a later one, if the test says so."""
    first, side = result.divergence, result.head if result.diverges else result.base
    if not first or not first.guilty or not side or first.guilty.position >= len(side.passes):
        return result
    found: Divergence = runs.locate()
    if found.harmless:
        return replace(
            result, divergence=replace(found, ops=first.ops, op_changes=first.op_changes)
        )
    return replace(result, divergence=replace(first, breaks_test=found.breaks_test))


def _lacks_feature(trace: Trace) -> bool:
    return trace.test is not None and trace.test.lacks_feature
