"""What a report on several reproducers did not check."""

from collections.abc import Sequence

from compiler.commands.reproducer import Skipped, file_name
from compiler.model.comparison import Compared
from compiler.model.trace import Unchecked
from compiler.model.unchecked import unchecked_among

_DOUBTS = {
    "build": "{side} does not build",
    "refused": "it cannot be run on {side}",
    "flaky": "repeated runs on {side} disagree",
    "partial": "the checks could not see every pass on {side}",
    "slow": "neither side finishes in time",
    "same-binary": "the results differ although both sides are one compiler",
    "not-run": "the program's result could not be checked on {side}",
    "output": "nothing shows that its output stays the same",
}


def unchecked_results(
    results: Sequence[Compared], skipped: Sequence[Skipped], is_tested: bool = False
) -> list[Unchecked]:
    """List the reproducers, checks and passes that a comparison did not cover.

    If every input is rejected they are all listed, unless `is_tested` says that a LIT test passed.
    """
    settled = [each for each in results if not each.doubt]
    is_idle = not is_tested and all(map(_is_rejected, settled))
    found = [_of_doubt(each) for each in results if each.doubt]
    found += [each.unchecked for each in skipped]
    why = "its input is rejected, and no other gets to a pass"
    found += [Unchecked(each.reproducer, why, "reproducer", True) for each in settled if is_idle]
    traced = (each for each in settled if each.head and not is_idle)
    return found + unchecked_among([(each.reproducer, _within(each)) for each in traced])


def deleted_while_red(results: Sequence[Compared], deleted: Sequence[str]) -> list[Unchecked]:
    """List the deleted tests that the head would fail, although it has all that they use."""

    def would_fail(result: Compared) -> bool:
        test = result.head.test if result.head else None
        is_red = test is not None and test.status == "red" and not test.lacks_feature
        return is_red and result.base is not None and result.base.has_green_test

    failing = {file_name(each.reproducer) for each in results if would_fail(each)}
    why = "it passes on the base, fails on the head, and is deleted"
    return [Unchecked(name, why, "test", False) for name in deleted if name in failing]


def _is_rejected(result: Compared) -> bool:
    traces = [each for each in (result.base, result.head) if each]
    is_unknown = (each.test and each.test.lacks_feature and not each.passes for each in traces)
    return bool(traces) and (all(it.outcome.kind == "rejected" for it in traces) or all(is_unknown))


def _of_doubt(result: Compared) -> Unchecked:
    assert result.doubt is not None
    doubt = result.doubt
    side = "either side" if doubt.side == "both" else f"the {doubt.side}"
    why = _DOUBTS[doubt.reason].format(side=side) + (f": {doubt.detail}" if doubt.detail else "")
    return Unchecked(result.reproducer, why, "reproducer", True)


def _within(result: Compared) -> list[Unchecked]:
    assert result.head is not None
    found, test = result.head.unchecked, result.head.test
    if result.head.outcome.failed:
        # A failure is the answer, unless it may come from a stand-in for the test's own tool.
        return [each for each in found if each.kind == "test" and test and test.lacks_feature]
    # The base's result is a reference that owes nothing to the head's lowering.
    if result.base and result.base.result and result.head.result:
        found = [each for each in found if each.kind != "result"]
    if result.timing and result.timing.verdict == "unsettled":
        return [*found, Unchecked("the compile's time", "the runs are too noisy", "time", False)]
    return found
