"""The kinds of regression, one to a file. The commands go through these lists, and name none."""

import contextlib
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from compiler.model.comparison import Difference, Result, Verdict
from compiler.model.measured import output_of
from compiler.model.problem import Occurrence, Problem
from compiler.model.trace import Trace
from compiler.regressions.check import Violation
from compiler.regressions.failure import CompileFailure
from compiler.regressions.kind import Kind, Match, MeasuredKind, Runs
from compiler.regressions.output import ChangedOutput
from compiler.regressions.red_test import RedTest
from compiler.regressions.result import ChangedResult
from compiler.regressions.time import Slowdown
from compiler.support.errors import PassblameError

TRACED: list[Kind] = [CompileFailure(), ChangedResult(), Violation()]
MEASURED: dict[str, MeasuredKind] = {
    kind.name: kind
    for kind in [
        Slowdown(),
        ChangedOutput(),
        RedTest(),
    ]
}
KINDS = [*MEASURED.values(), *TRACED]
Follow = Annotated[str, Meta(extra_json_schema={"enum": sorted(MEASURED)})]


def kind_of(problem: Problem) -> Kind:
    return next(kind for kind in KINDS if kind.owns(problem))


def follow_of(problem: Problem | None) -> Follow | None:
    """Return the `--follow` value for a problem, such as "time", or None if it needs none."""
    return next((name for name, kind in MEASURED.items() if problem and kind.owns(problem)), None)


def is_of_whole_test(problem: Problem) -> bool:
    """Whether a problem belongs to a LIT test as a whole, as its being red does."""
    return any(kind.is_of_whole_test and kind.owns(problem) for kind in MEASURED.values())


def asked_for(expects_same: bool, compares_times: bool) -> list[str]:
    """Return the names of the regression kinds that `--expect-same` and `--time` turn on."""
    return [ChangedOutput.name] * expects_same + [Slowdown.name] * compares_times


def match(known: Occurrence, trace: Trace) -> Match:
    """Say whether a trace has the `known` problem: yes, no, or None if it ended too early."""
    with contextlib.suppress(PassblameError):
        return kind_of(known.problem).match(known, Runs.of(trace))
    return Match(None)


def judge(base: Trace, head: Trace, reproducer: str = "") -> Result:
    """Give the verdict on two traces of one reproducer. Output and time are judged later."""
    output = output_of(base, head)
    result = Result(reproducer=reproducer, verdict="unchanged", base=base, head=head, output=output)
    # An error message is the fix for an input that crashes the parser or the verifier.
    if base.outcome.phase in ("parser", "verifier") and head.outcome.kind == "rejected":
        return replace(result, verdict="fixed", differences=[Difference(how="gone")])
    for kind in TRACED:
        result = kind.detect(result, Runs())
    hows = {each.how for each in result.differences if not each.is_remark}
    # A stored trace may be older than remarks, so the head says what a finding of both sides is.
    had_problem = base.outcome.failed or bool(hows)
    is_intended = head.outcome.kind == "expected" and base.outcome.kind == "ok"
    is_mended = base.is_red and head.has_green_test
    rows: list[tuple[Verdict, object]] = [
        ("newly-rejected", head.outcome.kind == "rejected" and base.outcome.kind != "rejected"),
        ("regressed", hows & {"new", "higher"}),
        ("newly-rejected", is_intended and not head.is_red),
        ("unchanged", head.is_red and not had_problem and not head.has_problem),
        ("clean", not had_problem and not head.has_problem and not is_mended),
        ("masked", "masking" in hows),
        ("fixed", not head.has_problem),
        ("shifted", hows & {"uncovered", "different"}),
        ("improved", hows & {"gone", "lower"}),
    ]
    verdict: Verdict = next((name for name, fits in rows if fits), "unchanged")
    return replace(result, verdict=verdict, intended=is_intended and verdict == "newly-rejected")
