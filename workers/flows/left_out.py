"""The results of a comparison that its report leaves out, as they say nothing of the change."""

from collections.abc import Collection, Sequence

from compiler.commands.reproducer import BASES_VERSION, Skipped, file_name
from compiler.model.comparison import Result
from workers.flows.lit import Proof

_NEEDS_OWN_BUILD = "it needs a tool or a pass that only the change's own [build] table may give"


def without_too_new(
    results: list[Result], newer: Collection[str]
) -> tuple[list[Result], list[Skipped]]:
    """Drop reproducers that the base branch added later, if neither compiler can run them."""
    doubts = ((it.reproducer, it.doubt) for it in results if it.doubt and it.reproducer in newer)
    too_new = {
        name: it.detail for name, it in doubts if (it.reason, it.side) == ("refused", "both")
    }
    kept = [each for each in results if each.reproducer not in too_new]
    return (kept, [Skipped(*each, False) for each in too_new.items()]) if kept else (results, [])


def without_repeated_diffs(results: list[Result]) -> list[Result]:
    """Drop the base's version of an edited test where it shows only what the head's shows."""
    own = [it for it in results if it.divergence and BASES_VERSION not in it.reproducer]

    def is_repeated(result: Result) -> bool:
        twins = (it for it in own if file_name(it.reproducer) == file_name(result.reproducer))
        return not result.has_changed and any(it.divergence == result.divergence for it in twins)

    return [it for it in results if BASES_VERSION not in it.reproducer or not is_repeated(it)]


def in_need_of_own_build(added: Sequence[Proof], results: Sequence[Result]) -> list[Skipped]:
    """List the added tests that use what neither side has, for a head built by the base's table."""
    names = [each.name for each in added if each.base.lacks_feature and each.head.lacks_feature]
    # A report needs a result to lead with.
    has_others = any(file_name(each.reproducer) not in names for each in results)
    return [Skipped(name, _NEEDS_OWN_BUILD, is_asked_for=False) for name in names if has_others]
