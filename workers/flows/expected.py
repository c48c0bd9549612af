"""What a LIT test, and the change that comes with it, expect of the base and of the head."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from compiler.commands.reproducer import Reproducer
from compiler.dumps.diagnostics import lacks_feature
from compiler.lit.expectations import expected_like, with_red_explained
from compiler.model.comparison import Result
from compiler.model.trace import Outcome, Trace
from compiler.regressions import judge
from workers.flows.suite import SuiteRun
from workers.steps import Refused

Sides = tuple[Trace | Refused, Trace | Refused]
Suites = tuple[SuiteRun, SuiteRun]


class FirstTraces(NamedTuple):
    """One reproducer's first trace on each side, before any test's expectations are applied."""

    reproducer: Reproducer  # as it was adapted to run on both
    old: Trace | Refused
    new: Trace | Refused


def as_tests_expect(parts: Sequence[FirstTraces], suites: Suites, keeps_red: bool) -> list[Sides]:
    """Apply a test's expectations to both traces of each of its parts.

    With `keeps_red`, the test counts as red even where a failed compile accounts for that.
    """
    sides = [_of_part(each, suites) for each in parts]
    olds, news = [old for old, _ in sides], [new for _, new in sides]
    is_news = any(_fails(new) and not _fails(old) for old, new in sides)
    was_green = any(isinstance(old, Trace) and old.has_green_test for old in olds)
    if not keeps_red:
        olds = with_red_explained(olds)
        news = with_red_explained(news) if is_news or not was_green else news
    return list(zip(olds, news, strict=True))


def new_feature(first: FirstTraces, sides: Sides, suites: Suites) -> Result | None:
    """Judge the head alone, if the base does not know what a test of the change uses."""
    was, now = (each.of(first.reproducer) for each in suites)
    old, head = first.old, sides[1]
    if not was or not now or now.test.role != "changed" or isinstance(head, Refused):
        return None
    said = old.reason if isinstance(old, Refused) else old.outcome.message * old.outcome.failed
    is_lacking = was.result.lacks_feature or (was.result.status != "green" and lacks_feature(said))
    if not is_lacking or now.result.lacks_feature:
        return None
    alone = judge(Trace(outcome=Outcome(kind="ok"), dumping="lit"), head, first.reproducer.name)
    if alone.is_worse or not head.has_green_test:
        return alone
    return Result(reproducer=first.reproducer.name, verdict="new", head=head)


def _of_part(first: FirstTraces, suites: Suites) -> Sides:
    reproducer = first.reproducer
    old, new = suites[0].judged(reproducer, first.old), suites[1].judged(reproducer, first.new)
    was, now = (each.of(reproducer) for each in suites)
    if was is None or now is None:
        return old, new
    if isinstance(old, Refused):
        before, after = was.bare_trace(reproducer), now.bare_trace(reproducer)
        return (before, after) if before.has_green_test and after.is_red else (old, new)
    if isinstance(first.new, Refused) and old.has_green_test and now.result.lacks_feature:
        new = now.bare_trace(reproducer)  # the head has lost a pass, an option or a tool
        is_retired = now.test.role == "replaced"
        return old, new.as_expected() if is_retired else new
    if isinstance(new, Refused):
        bare = now.bare_trace(reproducer)  # that it cannot be traced must not hide a red test
        return old, bare if bare.is_red and old.has_green_test else new
    # A change that edits or deletes a test has seen that its old input is no longer valid.
    if now.test.role == "replaced" and new.outcome.kind == "rejected" and not old.outcome.failed:
        new = new.as_expected()
    # That a test of the change turns green is told in the table of those tests.
    if now.test.role == "changed" and new.has_green_test:
        old = replace(old, is_red=False)
    return expected_like(new, old), expected_like(old, new)


def _fails(found: Trace | Refused) -> bool:
    return isinstance(found, Trace) and found.outcome.failed
