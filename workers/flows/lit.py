"""What a change's own tests prove, and a test for a fix that comes without one."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Literal

from msgspec import Struct

from compiler.commands.lit_test import LitTest
from compiler.commands.run_lines import run_lines
from compiler.commands.stages import Invocation
from compiler.config import LitSettings
from compiler.lit.writer import as_test
from compiler.model.lit_result import LitResult
from compiler.model.trace import Finding, Outcome, Unchecked
from compiler.support.text import decode
from workers.flows.observations import Observations
from workers.steps import Built, LitStep, Refused


class Proof(Struct, frozen=True, kw_only=True):
    name: str
    verdict: Literal[
        "red-to-green", "green-on-both", "red-on-head", "new", "xfail", "disabled", "not-run"
    ]
    base: LitResult
    head: LitResult
    was_red: bool = False  # the base's own version is red on the base, and gets no further
    is_updated: bool = False  # that version is green on the base, and red on the head

    @property
    def is_worse(self) -> bool:
        """Whether the test is red on the head, and was green or absent before the change."""
        return self.verdict == "red-on-head" and not self.was_red

    @property
    def unchecked(self) -> Unchecked | None:
        """The "not checked" entry for a test that could not be run, unless it is UNSUPPORTED."""
        if self.verdict == "xfail":
            why = "it passes on the base, fails on the head, and is marked XFAIL"
            return Unchecked(self.name, why, "test", False)
        if self.verdict == "disabled":
            why = "its earlier version fails on the head alone, and it is now marked unsupported"
            return Unchecked(self.name, why, "test", False)
        if self.head.status != "not-run" or self.head.is_unsupported:
            return None
        return Unchecked(self.name, self.head.detail, "test", True)


class GeneratedTest(Struct, frozen=True, kw_only=True):
    text: str
    is_red_on_bad: bool
    is_green_on_good: bool | None  # None without a good build


def prove(
    test: LitTest,
    earlier: LitTest | None,
    base: Built,
    head: Built,
    settings: LitSettings,
    timeout: float,
    observed: Observations,
    known: Sequence[LitResult] = (),
) -> Proof:
    """Run a changed LIT test on the base and the head, unless both results are `known`.

    `earlier` is its text before the change.
    """

    def breaks_earlier_version() -> bool:
        results = _run(earlier, [base, head], settings, timeout, observed) if earlier else []
        return [each.status for each in results] == ["green", "red"]

    def was_as_red(now: LitResult) -> bool:
        if earlier is None:
            return False
        [then] = _run(earlier, [base], settings, timeout, observed)
        return then.status == "red" and not _fails_sooner(test, now, earlier, then)

    old, new = known or _run(test, [base, head], settings, timeout, observed)
    if old.lacks_feature and new.status == "green":
        return Proof(name=test.name, verdict="new", base=old, head=new)
    if old.status != new.status:
        again = _run(test, [base, head], settings, timeout, observed, attempt=1)
        if [each.status for each in again] != [old.status, new.status]:
            new = LitResult("not-run", "its result changes from run to run")
    if new.status == "red":
        was_red = old.status == "red" and was_as_red(new)
        return Proof(name=test.name, verdict="red-on-head", base=old, head=new, was_red=was_red)
    if new.is_unsupported and breaks_earlier_version():
        return Proof(name=test.name, verdict="disabled", base=old, head=new)
    if "not-run" in (old.status, new.status):
        return Proof(name=test.name, verdict="not-run", base=old, head=new)
    if new.is_xfail and old.status == "red":  # it passes on the base, in spite of its mark
        return Proof(name=test.name, verdict="xfail", base=old, head=new)
    if old.status == "green":
        return Proof(name=test.name, verdict="green-on-both", base=old, head=new)
    is_updated = breaks_earlier_version()
    return Proof(name=test.name, verdict="red-to-green", base=old, head=new, is_updated=is_updated)


def _fails_sooner(test: LitTest, now: LitResult, earlier: LitTest, then: LitResult) -> bool:
    """Whether an edited test fails before the RUN line at which its earlier version did."""
    lines, old_lines = (run_lines(decode(each.content)) for each in (test, earlier))
    passed = sum(line.number < (now.run_line or 0) for line in lines)
    once_passed = sum(line.number < (then.run_line or 0) for line in old_lines)
    # The edit may have added or deleted RUN lines above the one that failed.
    failed = [line.command for line in old_lines if line.number == then.run_line]
    places = [at for at, line in enumerate(lines) if line.command in failed]
    return passed < min(places, key=lambda at: abs(at - once_passed), default=once_passed)


def generate(
    tool: str,
    stages: Invocation,
    ir: str,
    problem: Finding | Outcome,
    builds: Sequence[Built],
    timeout: float,
    observed: Observations,
    scripts: Mapping[str, bytes] = {},
) -> GeneratedTest | None:
    """Write a LIT test for a problem, and run it on `builds`: the bad one, then any good one."""
    text = as_test(tool, stages, ir, problem)
    if text is None:
        return None
    # An `opt` tool that the user named need not lie beside the compiler.
    folders = [str(PurePath(each.program).parent) for each in stages if each.program[:1] == "/"]
    test = LitTest("generated.mlir", text.encode(), dict(scripts), tool)
    bad, *good = _run(test, builds, LitSettings(path=tuple(folders)), timeout, observed)
    is_green = good[0].status == "green" if good else None
    return GeneratedTest(text=text, is_red_on_bad=bad.status == "red", is_green_on_good=is_green)


def _run(
    test: LitTest,
    builds: Sequence[Built],
    settings: LitSettings,
    timeout: float,
    observed: Observations,
    attempt: int = 0,
) -> list[LitResult]:
    steps = [LitStep(source, key, test, settings, timeout, attempt) for source, key in builds]
    results = observed.need(steps, LitResult)
    return [LitResult("not-run", it.reason) if isinstance(it, Refused) else it for it in results]
