"""Apply every edit to IR in generic form, again and again, until none makes it smaller."""

from collections.abc import Callable

from compiler.reduce.edits import EDITS, Edit
from compiler.reduce.shrink import Shrinker
from compiler.reduce.tree import NotUnderstood, parse, render

CAST = "unrealized_conversion_cast"


def smallest_ir(
    text: str,
    shrinker: Shrinker,
    is_interesting: Callable[[str], bool],
    on_better: Callable[[str], None],
) -> str:
    def apply(edit: Edit, state: str) -> str:
        def without(current: str, span: slice) -> str | None:
            root = parse(current)
            edit.apply(root, edit.targets(root)[span])
            smaller = render(root)
            return smaller if _size(smaller) < _size(current) else None

        def count(current: str) -> int:
            return len(edit.targets(parse(current)))

        return shrinker.shrink(state, count, without, is_interesting, on_better)

    try:
        text, before = render(parse(text)), ""
    except NotUnderstood:
        return text
    while text != before and not shrinker.is_out_of_time:
        before = text
        for edit in EDITS:
            text = apply(edit, text)
    return text


def _size(text: str) -> tuple[int, int]:
    # An opaque cast in place of an op is no gain.
    return 2 * text.count("\n") + text.count(CAST), len(text)
