"""The earlier passes without which a problem does not appear.

The guilty pass often only exposes a value that one of them computed.
"""

import time
from collections.abc import Callable, Sequence

from compiler.commands.pipeline import PipelinePass
from compiler.model.trace import Pass

_SECONDS = 30


def enablers(
    earlier: Sequence[PipelinePass], still_appears: Callable[[Sequence[PipelinePass]], bool]
) -> list[Pass] | None:
    """Find the earlier passes without which the problem vanishes. None if time runs out."""
    deadline = time.monotonic() + _SECONDS
    if not earlier:
        return []
    needed, spans = [], [(0, len(earlier))]
    # Leaving out half of the passes at once clears them all, which is the usual case.
    while spans:
        if time.monotonic() > deadline:
            return None
        start, end = spans.pop()
        if still_appears([*earlier[:start], *earlier[end:]]):
            continue
        if end - start == len(earlier) and not still_appears(earlier):
            return None  # it takes the rest of the pipeline too
        if end - start == 1:
            needed.append(Pass(earlier[start].name, end))
        else:
            spans += [((start + end) // 2, end), (start, (start + end) // 2)]
    return needed
