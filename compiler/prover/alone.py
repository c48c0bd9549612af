"""Run passes apart from the user's command, to see whether they show a problem."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from compiler.backends.flags import FOR_ANOTHER_RUN, LEFT_OUT, READABLE
from compiler.backends.opt_tool import OptTool
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.diagnostics import describe, usage_error
from compiler.host.process import Finished
from compiler.model.trace import Pass
from compiler.support.errors import OutOfTime
from compiler.watch.tracker.timeline import Checkpoint

Test = Callable[[OptTool, Sequence[PipelinePass], Path], bool]  # may raise NotRun

_LARGEST_REPRINTED = 256 << 10


class NotRun(Exception):
    """The passes did not start, or did not end, so the run says nothing about them."""

    def __init__(self, finished: Finished) -> None:
        output = finished.output
        super().__init__(usage_error(output) or describe(finished, output).message or "no message")


class Attempt(Struct, frozen=True):
    """One pass, run alone on the IR from just before it."""

    file: Path
    alone: PipelinePass
    confirmed: bool
    obstacle: str = ""


def run_alone(
    tool: OptTool,
    pipeline: Sequence[PipelinePass],
    guilty: Pass,
    before: Checkpoint,
    shows_problem: Test,
    for_reading: bool,
    ran_with: Iterable[str] = (),
) -> Attempt:
    """Run the `guilty` pass alone on the IR from before it, to see if it shows the problem.

    Several spellings of the pass and printed forms of the IR are tried. Where no pipeline is known,
    `ran_with` has the options that its dumps' headers showed.
    """
    typed, index = tool.as_typed(pipeline) if pipeline else None, guilty.position - 1
    if typed:
        spellings = [typed[index]]
    elif pipeline:
        spellings = list(dict.fromkeys([pipeline[index]._replace(options=""), pipeline[index]]))
    else:
        options = [*list(ran_with)[:-4:-1], ""]
        spellings = [PipelinePass(guilty.name, each, before.anchors) for each in options]
    tries: list[Attempt] = []

    def inputs() -> Iterator[Path]:
        if for_reading and before.file.stat().st_size <= _LARGEST_REPRINTED:
            finished, readable = tool.compile([], READABLE, before.file)
            yield from [readable] * finished.ok
        # An op's custom form does not always parse back.
        if all(each.obstacle for each in tries):
            yield before.file
        # Dumps leave large constants and resources out. The pipeline's start has them all.
        if pipeline and LEFT_OUT.encode() in before.file.read_bytes():
            finished, whole = tool.compile((typed or pipeline)[:index], FOR_ANOTHER_RUN)
            yield from [whole] * finished.ok

    try:
        for file in inputs():
            for alone in spellings:
                try:
                    tries.append(Attempt(file, alone, shows_problem(tool, [alone], file)))
                except NotRun as reason:
                    tries.append(Attempt(file, alone, False, str(reason)))
                if tries[-1].confirmed:
                    return tries[-1]
    except OutOfTime:
        return Attempt(before.file, spellings[-1], False, "time ran out")
    return min(tries, key=lambda it: (bool(it.obstacle), it.alone != spellings[-1]))


def time_alone(tool: OptTool, pass_: PipelinePass, file: Path) -> float | None:
    """Return the CPU seconds that one pass takes on a file, or None if it fails there."""
    tool.runner.start_clock()
    commands = (tool.with_passes(tool.quiet_args, passes) for passes in ([pass_], []))
    with_it, without = (tool.runner.run(args, file, is_metered=True) for args in commands)
    if not without.ok or not (with_it.ok or with_it.timed_out):
        return None
    return math.inf if with_it.timed_out else with_it.cpu_seconds - without.cpu_seconds
