"""Hold the trace of a test's part to what the test expects. A failure that it expects is none."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from compiler.commands import arguments
from compiler.commands.lit_test import LitPart, LitTest
from compiler.commands.reproducer import Reproducer
from compiler.dumps.diagnostics import lacks_feature
from compiler.model.lit_result import LitResult
from compiler.model.signature import normalize
from compiler.model.trace import Outcome, Trace, Unchecked

UNSUPPORTED, EXCLUDED = "lit calls it unsupported", "its suite excludes it"
SWITCHED_OFF = "it passes on the base, and the head's LIT configuration leaves it out"
MISCONFIGURED = "the head's LIT configuration does not load, or no longer takes it. Run lit to see."

Other = TypeVar("Other")


class LitRun(NamedTuple):
    """A whole test, and what lit says of it with one compiler."""

    test: LitTest
    result: LitResult

    @property
    def why_left_out(self) -> str | None:
        """Why none of its parts is to be traced. A file that the user names is, in any case."""
        if not self.result.is_unsupported or self.test.role == "named":
            return None
        return EXCLUDED if self.result.is_excluded else UNSUPPORTED

    def why_not_compared(self, base: "LitRun") -> str | None:
        """Why this run on the head is not compared with the one on the base, or None if it is."""
        was, now = base.result, self.result
        if now.has_lost_configuration(was) and not was.is_excluded:
            return MISCONFIGURED
        is_switched_off = was.status == "green" and self.test.role == "configured"
        return SWITCHED_OFF if self.why_left_out and is_switched_off else self.why_left_out

    def applied_to(self, reproducer: Reproducer, trace: Trace) -> Trace:
        """Return the trace with lit's result, and without a failure that the test expects."""
        part, outcome = reproducer.part, trace.outcome
        assert part is not None
        trace = replace(trace, test=self.result, is_red=self._is_red_in(part))
        if self.result.status == "not-run" and self._misses_checks(reproducer, part):
            missed = Unchecked(
                part.test, self.result.detail, "test", self.test.role == "configured"
            )
            trace.unchecked = [*trace.unchecked, missed]
        # A stranger's RUN line with no expectation may be there to show a wrong result.
        is_checked = self.test.has_expectations or self.test.role != "named"
        if self.result.status != "not-run" and is_checked:
            trace = _without_unknown_runner(trace)
        if outcome.kind == "ok" and arguments.expects_errors(reproducer.args or ()):
            is_expected = trace.has_green_test or reproducer.expects(outcome.message)
            return replace(trace, outcome=Outcome(kind="ok")) if is_expected else trace
        if not outcome.failed or trace.flaky:
            return trace
        if self._expects(reproducer, part, outcome):
            return trace.as_expected()
        is_unverified = arguments.turns_verifier_off(reproducer.args or ())
        if trace.has_green_test and outcome.is_diagnosed and not is_unverified:
            # The command succeeds under lit, so it needs something that a trace does not give it.
            why = f"apart from lit, its command fails: {outcome.message}"
            return replace(trace.as_expected(), unchecked=[_passes_unchecked(why)])
        return trace

    def in_place_of_trace(self, reproducer: Reproducer, refusal: str) -> Trace | None:
        """Return a trace with only lit's result, if that settles a part that cannot be traced."""
        part, result = reproducer.part, self.result
        assert part is not None
        is_bad_usage = lacks_feature(refusal) or result.lacks_feature
        is_projects = self.test.role not in ("named", "newer")
        is_expected = result.is_xfail or part.expects != "success"
        if result.status == "not-run":
            return None
        if is_expected and not self._is_red_in(part):
            return replace(self.bare_trace(reproducer), outcome=Outcome(kind="expected"))
        if part.why_not_traced or (is_bad_usage and (is_projects or result.status == "green")):
            why = part.why_not_traced or refusal
            unchecked = [_passes_unchecked(why)] * (result.status == "green")
            return replace(self.bare_trace(reproducer), unchecked=unchecked)
        return None

    def bare_trace(self, reproducer: Reproducer) -> Trace:
        """Return a trace that shows no pass, and holds only lit's result."""
        assert reproducer.part is not None
        trace = Trace(outcome=Outcome(kind="ok"), reproducer=reproducer.name, dumping="lit")
        return replace(trace, test=self.result, is_red=self._is_red_in(reproducer.part))

    def _expects(self, reproducer: Reproducer, part: LitPart, outcome: Outcome) -> bool:
        if self.result.is_xfail:
            return True
        if outcome.kind == "crash":
            return part.expects == "crash"
        if not outcome.is_diagnosed:
            return False
        if part.expects == "failure" or reproducer.expects(outcome.message):
            return True
        # Whether the errors are the expected ones is for lit to say, and shows as a red test.
        checks_errors = arguments.expects_errors(reproducer.args or ())
        is_judged = self.result.status == "red" and bool(reproducer.expected_errors)
        return checks_errors and (self.result.status == "green" or is_judged)

    def _is_red_in(self, part: LitPart) -> bool:
        """Whether the test fails in this part. Of all its parts, that holds for exactly one."""
        result = self.result
        if result.status != "red" or self.test.role == "replaced":
            return False
        if part.why_not_traced:
            return True
        is_own_command = (
            result.run_line in part.run_lines if result.run_line else part.is_first_command
        )
        return is_own_command and part.holds(result.line or 1)

    def _misses_checks(self, reproducer: Reproducer, part: LitPart) -> bool:
        """Whether this part should say that the test's own checks were not run."""
        is_first = part.is_first_command and part.first_line == 1
        # The tests of a change have a table of their own, and a program's result is checked here.
        is_said = self.test.role in ("changed", "replaced") or reproducer.check_lines
        # Where its tool is missing, a trace is of another tool.
        return (
            is_first and not is_said and (self.test.has_expectations or self.result.lacks_feature)
        )


def expected_like(other: Trace, trace: Trace) -> Trace:
    """Return the trace with its failure as an expected one, if the other has it and expects it."""
    is_same = normalize(trace.outcome.message) == normalize(other.outcome.message)
    is_alike = other.outcome.kind == "expected" and trace.outcome.failed and is_same
    return trace.as_expected() if is_alike else trace


def with_red_explained(parts: Sequence[Trace | Other]) -> list[Trace | Other]:
    """Take the mark off a test's red part if a compile in that test fails, which says more."""
    if not any(isinstance(each, Trace) and each.outcome.failed for each in parts):
        return list(parts)
    return [replace(each, is_red=False) if isinstance(each, Trace) else each for each in parts]


def _without_unknown_runner(trace: Trace) -> Trace:
    """Leave to the test what its last program prints, since that may as well be a disassembler."""
    if (note := trace.note("unknown-runner")) is None:
        return trace
    notes = [each for each in trace.notes if each is not note]
    unchecked = [each for each in trace.unchecked if each.kind != "result"]
    return replace(trace, notes=notes, unchecked=unchecked)


def _passes_unchecked(why: str) -> Unchecked:
    return Unchecked("the IR between its passes", why, "passes", False)
