"""Several passes have changed. Which of them turns a test red?

The head runs the start of the pipeline, the base runs the rest, and the test's FileCheck judges.
"""

import contextlib
import functools
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.companions import file_checker
from compiler.backends.flags import FOR_ANOTHER_RUN
from compiler.commands.options import TraceOptions
from compiler.model.measured import Divergence
from compiler.questions.boundaries import Boundaries
from compiler.questions.divergence import Stages, laid_after, with_diff
from compiler.questions.output import digest
from compiler.support.errors import OutOfTime
from compiler.watch.snapshots import NoSnapshots, Snapshots

_UNDECIDED = Divergence(output="changed")


def find_breaking_pass(
    base: Stages, head: Stages, options: TraceOptions, file_checks: Sequence[Sequence[str]]
) -> Divergence:
    """Name the pass from which the test stays red. `file_checks` holds its FileChecks' flags."""
    with contextlib.suppress(NoSnapshots, OutOfTime):
        sides = Boundaries(Snapshots(base, options), Snapshots(head, options), options.timeout)
        if (same := sides.last_same()) is not None and same < len(sides.all) - 1:
            return _search(base, head, sides, same, file_checks)
    return _UNDECIDED


def _search(
    base: Stages, head: Stages, sides: Boundaries, same: int, file_checks: Sequence[Sequence[str]]
) -> Divergence:
    deadline, end = time.monotonic() + sides.timeout, len(sides.all) - 1

    @functools.cache
    def mixed(index: int) -> Path | None:
        if time.monotonic() > deadline:
            raise OutOfTime
        was, now = sides.all[index]
        return _finish(base, sides.base, was, _ir_after(sides.head, now))

    at = sides.all[same][1]
    good, bad = mixed(same), _finish(head, sides.head, at, _ir_after(sides.head, at))
    if good is None or bad is None:
        return _UNDECIDED
    first = laid_after(_UNDECIDED, sides, same)
    if (changed := mixed(same + 1)) and digest(base[-1], changed) == digest(head[-1], bad):
        return replace(first, breaks_test=True)  # no later pass adds anything

    # A part is checked apart from its file, so only a check that still tells the two apart counts.
    verdicts = ((it, _verdict(base, it, good), _verdict(head, it, bad)) for it in file_checks)
    flags = next((it for it, old, new in verdicts if old and new is False), None)
    if flags is None:
        return _UNDECIDED

    # From the end, since passes that changed together may not work with each other's old form.
    green = next((at for at in range(end, same, -1) if _verdict(base, flags, mixed(at))), same)
    before, after = mixed(green), bad if green == end else mixed(green + 1)
    is_proven = green == end or _verdict(base, flags, after) is False
    if green == same:
        return replace(first, breaks_test=is_proven)
    if not is_proven or before is None or after is None:
        # The base cannot take what that pass now makes, so it or any later one may be at fault.
        return replace(_UNDECIDED, absent="unmixable", harmless=first.guilty)
    found = replace(_UNDECIDED, harmless=first.guilty, breaks_test=True)
    is_printer = green == end
    found = replace(found, absent="after-passes") if is_printer else laid_after(found, sides, green)
    return with_diff(found, sides, (before, after))


def _ir_after(side: Snapshots, position: int) -> Path | None:
    is_whole = not side.is_partial(position)
    return side.dump(position).file if is_whole else side.printed(position, FOR_ANOTHER_RUN)


def _finish(stages: Stages, side: Snapshots, position: int, ir: Path | None) -> Path | None:
    """Run on `ir` what follows `position` in a side's command. Return the output, if any."""
    stage = side.stage_of(position)
    tool, pipeline = stage.backend.opt_tool, stage.run.pipeline
    if ir is None or tool is None or pipeline is None:
        return None
    tool.runner.start_clock()
    output = tool.print_after(tool.runnable(pipeline)[position - stage.offset :], ir)
    for later in stages[stages.index(stage.backend) + 1 :]:
        if output is None:
            break
        later.runner.start_clock()
        finished, made = later.result(source=output)
        output = made if finished.ok else None
    return output


def _verdict(stages: Stages, flags: Sequence[str], output: Path | None) -> bool | None:
    """Whether the input's CHECK lines accept what these stages made. None if they cannot say."""
    checker = file_checker(stages[-1].runner, stages[0].runner.source)
    if checker is None or output is None:
        return None
    args = [*flags, "--allow-unused-prefixes", f"--input-file={output}"]
    return {0: True, 1: False}.get(checker.run(args, readable=[output]).status)
