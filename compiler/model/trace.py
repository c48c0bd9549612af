"""What a trace found. These records are also the JSON that users read."""

import re
from collections import Counter
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from compiler.checks import CHECKS, traits_of
from compiler.checks.base import Check
from compiler.model.lit_result import LitResult

OutcomeKind = Literal[
    "ok",
    "crash",
    "verifier",
    "pass-failure",
    "rejected",
    "timeout",
    "out-of-memory",
    "stopped",
    "stage-failure",
    "unparsable",
    "wrong-result",
    "expected",
]
Phase = Literal["parser", "verifier", "printer", "round-trip", "whole-file"]
ExpectedFrom = Literal["input", "unfolded-input", "first-runnable", "base", "check-lines"]

WhyNoRewrite = Literal[
    "no-pattern", "conversion", "no-flags", "no-replay", "not-one-rewrite", "unnamed"
]

# The notes that say why a program's result is not known, and the gist of each.
NO_RESULT = {
    "cannot-run": "the runner cannot run this module",
    "input-fails": "even the input does not run to its end",
    "result-varies": "the input's own result varies from run to run",
    "result-undefined": "the input's own result changes with the optimisation level",
    "poison-shift": "the input's own result rests on a shift by the bit width or more",
    "may-reassociate": "the input allows its floating-point arithmetic to be reordered",
    "no-signed-zeros": "the input allows the sign of a zero to change",
    "runner-takes-no-ir": "the steps that run the program cannot run the IR between passes",
    "not-run-after": "the IR after the later passes cannot be run",
    "wrong-only-once": "it differed once, and never again",
    "unknown-runner": "the last program of the command is not known as a runner",
}


class Pass(Struct, frozen=True):
    name: str
    number: int | None = field(name="position")  # None where only a message names the pass

    @property
    def position(self) -> int:
        """Its place in the pipeline, from 1. Where that is not known it is 0, before any pass."""
        return self.number or 0


class StageNumber(Struct, frozen=True):
    """One program of a command, and its place among them, counted from 1."""

    program: str
    position: int


class Note(Struct, frozen=True):
    """Something that limits or qualifies a result. The templates word each code."""

    code: str
    detail: str = ""


class Unchecked(Struct, frozen=True):
    """Something that was in question, and was not looked at."""

    what: str
    why: str
    kind: Literal["reproducer", "test", "stage", "check", "passes", "result", "time", "build"]
    is_asked_for: bool  # the user asked for it and none of it was checked, so the status is 2
    reproducer: str | None = None  # in a report on several, the one that this is a part of


class Replay(Struct, frozen=True, kw_only=True):
    """The IR just before a pass, and the command that runs that pass alone on it."""

    file: str
    command: str | None
    confirmed: bool  # the command was run, and showed the same problem
    ir: str | None = None  # the file's text, when it is short
    obstacle: str = ""  # why the pass never ran, or not to its end; then the run shows nothing

    @property
    def portable_command(self) -> str:
        """The command with absolute paths cut down to file names, for another machine."""
        command = (self.command or "").replace(self.file, self.file.rpartition("/")[2])
        return re.sub(r"(^| \| )((?:\w+=\S* )*'?)[^\s']*/", r"\1\2", command)


class Rewrite(Struct, frozen=True, kw_only=True):
    """The pattern at fault and the op that it was rewriting, or why none is named."""

    name: str | None = None
    op: str = ""
    kind: Literal["pattern", "conversion", "fold", "transform"] = "pattern"
    absent: WhyNoRewrite | None = None


class Printed(Struct, frozen=True):
    """What a compiled program did. Addresses are masked."""

    text: str
    ending: str = ""  # unless it exits with 0: a signal's name, "exit status 3", "hang" or "flood"
    is_cut: bool = False


class WrongResult(Struct, frozen=True, kw_only=True):
    """What a program should print and what it does, cut to the lines around the difference."""

    expected: Printed
    actual: Printed
    expected_from: ExpectedFrom
    first_difference: tuple[str, str] | None = None  # the expected line's start, and the actual's
    first_line: int = 1  # of both results, that is shown
    candidates: list[Pass] = []  # where IR that cannot be run leaves more than one pass
    varies: bool = False  # the wrong result does, from run to run
    runner: list[list[str]] = []  # the programs that finish and run a module, joined by pipes


class Leftover(Struct, frozen=True, kw_only=True):
    """An op that a later stage refuses, because no pass has lowered it."""

    op: str
    created_by: Pass | None  # None if the input has it
    lowering: Pass | None  # the pass that lowered its siblings, or whose name says that it would
    siblings: list[str] = []  # the ops of its dialect that this pass did lower


class Outcome(Struct, frozen=True, kw_only=True):
    kind: OutcomeKind
    pass_: Pass | None = field(default=None, name="pass")
    message: str = ""
    signal: str | None = None
    function: str | None = None
    inner: str | None = None  # the pass that `pass_` was running inside itself
    log: str = ""
    pattern: str | None = None
    rewrite: Rewrite | None = None
    enablers: list[Pass] | None = None  # the earlier passes without which it does not appear
    replay: Replay | None = None
    stage: StageNumber | None = None  # in a command of several
    frames: list[str] = []  # the telling ones of a stack trace that a log has
    wrong: WrongResult | None = None
    line: int | None = None  # of a script that fails by itself
    # Where no IR is seen, what the messages show: a type, and the names in the op's location.
    zero_sized: str | None = None
    trail: list[str] = []
    phase: Phase | None = None  # where the compiler fails, if that is known and is no pass
    op: str | None = None  # that the parser was reading
    leftover: Leftover | None = None

    @property
    def failed(self) -> bool:
        return self.kind not in ("ok", "stopped", "expected")

    @property
    def is_diagnosed(self) -> bool:
        """Whether the compiler fails with an error message of its own choosing."""
        return self.kind in ("rejected", "pass-failure", "verifier", "stage-failure", "unparsable")

    @property
    def is_runaway(self) -> bool:
        """Whether it takes a limit of time or memory to end the compile."""
        return self.kind in ("timeout", "out-of-memory")

    @property
    def is_placed(self) -> bool:
        """Whether it is known where in the pipeline the compile fails."""
        return self.pass_ is not None and self.pass_.number is not None

    @property
    def is_cut_short(self) -> bool:
        """Whether the compile failed before its end, as its test expects or not."""
        return self.kind == "expected" or (self.failed and not self.compiles)

    @property
    def compiles(self) -> bool:
        return self.kind in ("ok", "wrong-result")

    @property
    def blames_widespread_check(self) -> bool:
        """Whether the error message mentions a usually harmless check, such as duplicates."""
        words = (check.error_word for check in CHECKS.values() if check.is_widespread)
        return self.failed and any(word in self.message for word in words)


class OpView(Struct, frozen=True):
    text: str
    trail: list[str]
    function: str | None


class CountChange(Struct, frozen=True):
    """A pass after which a check's count was different."""

    pass_: Pass = field(name="pass")
    count: int


class Successor(Struct, frozen=True):
    """An unrelated op that keeps a finding alive, and the pass after which only such are left."""

    pass_: Pass = field(name="pass")
    op: OpView


class Finding(Struct, kw_only=True):
    """One stretch of the pipeline in which a check is violated."""

    check: str
    origin: Literal["pass", "input", "unknown"]  # unknown: a log has it in its first dump
    pass_: Pass | None = field(default=None, name="pass")  # None also where no dump tells which
    count: int
    is_remark: bool = False  # healthy compiles have it too, so it is shown but is no problem
    at_end: bool | None = True
    pattern: str | None = None
    rewrite: Rewrite | None = None
    enablers: list[Pass] | None = None
    first_seen: int = 0  # the position after which it first exists; 0 is the input
    changes: list[CountChange] = []  # the last is the removal, unless it lasts to the end
    subject: str = ""  # the offending type or location
    inner: str | None = None
    before: list[OpView] = []
    after: list[OpView] = []
    successor: Successor | None = None
    replay: Replay | None = None
    beside_failure: bool = False  # at the failure, only other functions than the failing one had it

    @property
    def traits(self) -> type[Check]:
        return traits_of(self.check)

    def reaches(self, outcome: Outcome) -> bool:
        """Whether this finding was still in the failing function when the failing pass began."""
        is_there = outcome.pass_ is not None and self.count_at(outcome.pass_.position - 1) > 0
        return is_there and not self.beside_failure

    def count_at(self, position: int) -> int:
        count = self.count if position >= self.first_seen else 0
        for change in self.changes:
            if change.pass_.position <= position:
                count = change.count
        return count

    @property
    def added_by(self) -> list[tuple[str, int]]:
        """Each pass's name with how much it raised this finding's count, the largest first."""
        added = Counter({self.pass_.name: self.count} if self.pass_ else {})
        counts = [self.count, *(change.count for change in self.changes)]
        for before, change in zip(counts, self.changes, strict=False):
            added[change.pass_.name] += max(change.count - before, 0)
        return (+added).most_common()

    @property
    def last_count(self) -> int:
        return self.changes[-1].count if self.changes else self.count

    @property
    def function(self) -> str | None:
        return self.after[0].function if self.after else None


class DiffLine(Struct, frozen=True, array_like=True):
    sign: Literal["+", "-", " ", "@"]  # `@` heads a stretch of lines
    text: str
    offends: bool = False


class DiffPart(Struct, frozen=True):
    """A stretch of a diff's lines, all from one function."""

    function: str | None
    start: int
    end: int
    offends: bool = False  # it holds only the lines around offending ops
    left_out: int = 0  # changed lines of the function that the diff lacks


class Diff(Struct, frozen=True):
    """What the pass at `position` changed, the offending ops first."""

    position: int
    lines: list[DiffLine]
    is_cut: bool
    parts: list[DiffPart] = []
    marks: dict[str, list[int]] = {}  # for each check, the lines of its offending ops
    more_functions: int = 0  # that it changed too, and that have no part


class Trace(Struct, kw_only=True):
    schema: int = 1
    outcome: Outcome
    findings: list[Finding] = []
    reproducer: str = ""
    tool: str = ""
    checks: list[str] = []
    passes: list[str] = []
    numbering: Literal["pipeline", "as-run"] = "pipeline"
    options: dict[int, dict[str, str]] = {}  # of the passes that have any, by position
    stage_ends: list[int] = []  # in a command of several stages, the last position of each
    dumping: str = field(default="", name="way")  # the label of the `Dumping` that gave the answer
    unapplied: list[str] = []  # the checks whose stretch never began
    reached: int = 0  # the checks saw the IR up to this position
    # Nested passes run function by function, so a failure leaves later functions behind:
    # for each of them, the last position that it got through.
    behind: dict[str, int] = {}
    flaky: bool = False
    partial: bool = False  # the compile succeeds, but the checks saw only the start of it
    notes: list[Note] = []
    unchecked: list[Unchecked] = []
    diffs: list[Diff] = []
    input_ir: Diff | None = None  # its start and its offending ops, where diffs are kept
    output_digests: dict[str, str] = {}  # of the final IR, in each form that a run printed it in
    result: Printed | None = None  # of the compiled program, if that was run
    seconds: float | None = None  # of CPU time, in a sweep; for a quick compile, an upper bound
    test: LitResult | None = None  # of the whole LIT test that it is a part of
    leads: dict[str, list[str]] = {}  # the source files that hold each name of the outcome's trail
    is_red: bool = False  # that test fails in this part, and no failed compile accounts for it

    @property
    def has_problem(self) -> bool:
        return self.outcome.failed or not all(each.is_remark for each in self.findings)

    @property
    def remarks(self) -> list[Finding]:
        return [each for each in self.findings if each.is_remark]

    @property
    def problems(self) -> list[Finding | Outcome]:
        """The failure and the findings that count as problems, the most important first."""
        return [each for each in self.ranked if isinstance(each, Outcome) or not each.is_remark]

    @property
    def ranked(self) -> list[Finding | Outcome]:
        """The failure and all findings, the most important first. Reports follow this order.

        A finding that may have caused the failure comes before it. Those that are common in healthy
        pipelines come last, unless the error message mentions them.
        """
        outcome = self.outcome
        is_blamed = outcome.blames_widespread_check

        def rank(it: Finding | Outcome) -> tuple[int, bool, bool]:
            if isinstance(it, Outcome):
                return 1, False, False
            is_common = it.traits.is_widespread != is_blamed
            if not it.reaches(outcome) or outcome.compiles:
                return 3 + it.is_remark, is_common, it.at_end is False
            is_cause = it.pass_ is not None and (is_blamed or not is_common)
            return 0 if is_cause else 2, is_common, False

        found: list[Finding | Outcome] = [*self.findings, *[outcome] * outcome.failed]
        return sorted(found, key=rank)

    @property
    def leading_finding(self) -> Finding | None:
        """The finding for the headline. If the compile failed, only a likely cause qualifies."""
        findings = [each for each in self.ranked if isinstance(each, Finding)]
        if (outcome := self.outcome).failed:
            findings = [it for it in findings if it.reaches(outcome) and not outcome.compiles]
            if not outcome.blames_widespread_check:
                findings = [each for each in findings if not each.traits.is_widespread]
        return next(iter(findings), None)

    def index_of(self, problem: Finding | Outcome) -> int | None:
        """Return a finding's index among the findings, or None for the failure."""
        return next((at for at, each in enumerate(self.findings) if each is problem), None)

    def note(self, code: str) -> Note | None:
        return next((note for note in self.notes if note.code == code), None)

    def stage_of(self, position: int) -> int:
        """Return which program of a pipe, counted from 0, runs the pass at this position."""
        return sum(end < position for end in self.stage_ends)

    @property
    def why_not_run(self) -> Note | None:
        """The note that explains why the compiled program was not run, if there is one."""
        return next((note for note in self.notes if note.code in NO_RESULT), None)

    @property
    def is_log(self) -> bool:
        return self.dumping == "log"

    @property
    def is_only_lit(self) -> bool:
        """Whether it holds nothing but lit's result, since its command could not be traced."""
        return self.dumping == "lit"

    @property
    def has_no_dumps(self) -> bool:
        return self.dumping == "plain"

    @property
    def has_green_test(self) -> bool:
        return self.test is not None and self.test.status == "green"

    def as_expected(self) -> "Trace":
        """Return this trace with its failure as one that its test expects."""
        expected = Outcome(kind="expected", pass_=self.outcome.pass_, message=self.outcome.message)
        return replace(self, outcome=expected, notes=[])

    def gets_further_than(self, other: "Trace") -> bool:
        """Whether its test passes, or at least passes the RUN line at which the other's fails."""
        return self.test is not None and self.test.gets_further_than(other.test)

    def count_at(self, check: str, position: int) -> int:
        return sum(each.count_at(position) for each in self.findings if each.check == check)
