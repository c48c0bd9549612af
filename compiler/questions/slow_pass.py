"""Which pass takes the extra time? Did it get slower, or did an earlier one give it more work?"""

import contextlib
import math
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from compiler.backends.flags import ONE_THREAD, TIMING
from compiler.commands import arguments
from compiler.commands.options import TraceOptions
from compiler.dumps.timing_report import pass_times
from compiler.model.alignment import align
from compiler.model.measured import PassTime, Slower, Timing
from compiler.prover.alone import time_alone
from compiler.questions.boundaries import Boundaries
from compiler.questions.divergence import Stages, count_ops
from compiler.support.errors import OutOfTime
from compiler.watch.snapshots import NoSnapshots, Snapshots

_RUNS = 2
_MORE_WORK = 1.5  # times as many ops
_ALIKE = 3  # two runs of a pass, if one has at most this many times the extra time of the other
_MOST_PASSES_LISTED = 12


def with_slow_pass(timing: Timing, base: Stages, head: Stages, options: TraceOptions) -> Timing:
    slower = Slower(ratio=timing.ratio)
    try:
        old, new = (Snapshots(each, options, every_pass=True) for each in (base, head))
    except NoSnapshots:
        return replace(timing, slower=slower)
    was, now, matches = _times(old), _times(new), align(old.passes, new.passes)
    times = [
        PassTime(new.pass_at(at), round(was.get(matches.get(at, 0), 0), 4), round(seconds, 4))
        for at, seconds in now.items()
    ]
    if slow := _slowest(times, timing.seconds[1] - timing.seconds[0]):
        slower = replace(slower, pass_=slow.pass_, cause="added")
        with contextlib.suppress(OutOfTime):
            if slow.pass_.position in matches:
                slower = replace(slower, cause=None)
                slower = _with_cause(slower, slow, Boundaries(old, new, options.timeout))
    longest = sorted(times, key=lambda it: -max(it.base, it.head))[:_MOST_PASSES_LISTED]
    return replace(timing, slower=slower, passes=sorted(longest, key=lambda it: it.pass_.position))


def _times(side: Snapshots) -> dict[int, float]:
    """Measure each pass's seconds with `--mlir-timing`, keyed by its position."""
    found: dict[int, float] = {}
    for stage in side.stages * _RUNS:
        backend, passes = stage.backend, stage.run.tracker.passes if stage.run.tracker else []
        if TIMING[2:] not in backend.runner.compiler.features.flags:
            continue
        flags = [f for f in (TIMING, ONE_THREAD) if not arguments.find_flag(backend.args, f[2:])]
        said: list[bytes] = []
        backend.runner.start_clock()
        run = backend.runner.run([*backend.args, *flags], on_output=said.append, is_metered=True)
        report = b"".join(said).decode("utf-8", "replace")
        rows = pass_times(report, side.names, has_inner_passes=not stage.run.pipeline)
        # These are wall times, which count the waits of a busy machine.
        scale = min(run.cpu_seconds / run.seconds, 1)
        names = [side.names[each] for each, _ in rows]
        for row, position in _placed(names, passes).items():
            at, seconds = stage.offset + position, rows[row][1] * scale
            found[at] = min(found.get(at, seconds), seconds)
    return found


def _placed(names: list[str], passes: list[str]) -> dict[int, int]:
    """Map each row of a `--mlir-timing` report to its pass's position in the pipeline."""
    matches = align(passes, names).items()
    return {row - 1: at for row, at in matches if row and passes[at - 1] == names[row - 1]}


def _slowest(times: Sequence[PassTime], extra: float) -> PassTime | None:
    """Find the pass that accounts for most of the `extra` seconds, if one does."""
    by_name = Counter[str]()
    for each in times:
        by_name[each.pass_.name] += round(1e6 * (each.head - each.base))
    for name, microseconds in by_name.most_common(1):
        if microseconds / 1e6 > min(extra, max(by_name.total() / 1e6, extra / 2)) / 2:
            runs = [each for each in times if each.pass_.name == name]
            most = max(each.head - each.base for each in runs)
            # Noise would choose between runs that are alike, so the first of those is named.
            return next(each for each in runs if each.head - each.base >= most / _ALIKE)
    return None


def _with_cause(slower: Slower, slow: PassTime, sides: Boundaries) -> Slower:
    end = next(at for at, each in enumerate(sides.all) if each[1] == slow.pass_.position) - 1
    counts: dict[object, int] = {}

    def ops(index: int) -> tuple[int, int]:
        for side, at in zip((sides.base, sides.head), sides.all[index], strict=True):
            if side.dump(at).file not in counts:
                counts[side.dump(at).file] = max(count_ops(side.text(at)).total(), 1)
        was, position = sides.all[index]
        return counts[sides.base.dump(was).file], counts[sides.head.dump(position).file]

    slower, last_same = replace(slower, ops=ops(end)), sides.last_same(end)
    if last_same == end:
        return replace(slower, cause="same-input")
    has_more = ops(end)[1] >= _MORE_WORK * ops(end)[0]
    is_slow_anyway = _is_slow_on_base(slow, sides, end)
    if is_slow_anyway is False:
        return replace(slower, cause="same-work")
    if not is_slow_anyway and not has_more:
        return slower
    steps = range((last_same or 0) + 1, end + 1)

    def growth(index: int) -> float:
        (old, new), (was_old, was_new) = ops(index), ops(index - 1)
        return math.log(new / old) - math.log(was_new / was_old)

    step = None if has_more or last_same is None else steps[0]
    step = max(steps, key=growth, default=None) if has_more else step
    # It may be a pass that the head lacks, which took work away.
    is_heads = step is not None and sides.all[step][1] > sides.all[step - 1][1]
    fed_by = sides.head.pass_at(sides.all[step][1]) if step and is_heads else None
    return replace(slower, cause="more-work" if has_more else "other-work", fed_by=fed_by)


def _is_slow_on_base(slow: PassTime, sides: Boundaries, end: int) -> bool | None:
    """Whether the base's pass is also slow when given the head's IR. None if it cannot be run."""
    was, position = sides.all[end + 1]
    stage, file = sides.base.stage_of(was), sides.head.printed(position - 1)
    if file is None or (tool := stage.tool) is None or not stage.run.pipeline:
        return None
    seconds = time_alone(tool, tool.runnable(stage.run.pipeline)[was - stage.offset - 1], file)
    halfway = math.sqrt(max(slow.base, slow.head / 9) * slow.head)
    return None if seconds is None else seconds > halfway
