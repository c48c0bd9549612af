"""Two compilers make different IR of one input. From which pass do they stay apart?"""

import contextlib
import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.commands import arguments
from compiler.commands.options import TraceOptions
from compiler.ir.canonical import without_locations
from compiler.ir.diff import abridged, hunks
from compiler.ir.excerpt import DiffExcerpt
from compiler.ir.scanner import Ir
from compiler.ir.weights import WithoutWeights
from compiler.model.measured import Divergence, Varies, which
from compiler.model.trace import DiffLine, Pass
from compiler.questions.boundaries import Boundaries, PassBoundary
from compiler.questions.output import digest, digest_of_ir
from compiler.support.errors import OutOfTime, PassblameError
from compiler.support.repeats import repeats
from compiler.watch.snapshots import NoSnapshots, Snapshots

Stages = Sequence[Backend]

# Output that is one of two by chance passes for steady, on both sides, once in 4 ** 7 times.
_FEWEST_RUNS, _MOST_RUNS, _SECONDS_FOR_RUNS = 3, 8, 2.0
_MOST_DIFF_LINES, _LONGEST_LINE, _MOST_OP_NAMES = 80, 300, 5


def find_divergence(base: Stages, head: Stages, options: TraceOptions) -> Divergence:
    old, new = _outputs(base, options), _outputs(head, options)
    if len(old) > 1 or len(new) > 1:
        guilty = _varying_pass(head if len(new) > 1 else base, options)
        return Divergence(output=None, varies=Varies(which(len(old) > 1, len(new) > 1), guilty))
    if old == new:
        return Divergence(output="same")
    try:
        sides = Boundaries(Snapshots(base, options), Snapshots(head, options), options.timeout)
    except NoSnapshots:
        return Divergence(output="changed", absent="no-dumps")
    found = _with_counts(sides)
    try:
        index = sides.last_same()
    except OutOfTime:
        return replace(found, absent="out-of-time")
    if index is None:
        return with_diff(replace(found, absent="input"), sides, _files_at(sides, (0, 0)))
    if index == len(sides.all) - 1:
        is_unseen = sides.head.is_partial(sides.all[-1][1]) and not sides.printed(sides.all[-1])
        return replace(found, absent="constants" if is_unseen else "after-passes")
    return with_diff(laid_after(found, sides, index), sides, _files_at(sides, sides.all[index + 1]))


def laid_after(found: Divergence, sides: Boundaries, index: int) -> Divergence:
    """Name the pass that follows the boundary at `index`: the head's, or one that it has lost."""
    (_, before), (was, position) = sides.all[index : index + 2]
    if position == before:
        return replace(found, removed=sides.base.pass_at(was))
    return replace(found, pass_=sides.head.pass_at(position))


def _outputs(stages: Stages, options: TraceOptions) -> set[str]:
    """Run the compiler several times, and return the distinct hashes of its output."""
    found = set[str]()
    for _ in repeats(_FEWEST_RUNS, _MOST_RUNS if options.plain_runs else 1, _SECONDS_FOR_RUNS):
        found.add(_output(stages, options))
        if len(found) > 1:
            break
    return found


def _output(stages: Stages, options: TraceOptions) -> str:
    for stage, later in itertools.zip_longest(stages, stages[1:]):
        stage.runner.start_clock()
        finished, output = stage.result()
        if not finished.ok:
            raise PassblameError(f"{stage.runner.compiler.label} succeeded and then failed.")
        if later is not None:
            output.replace(later.runner.source)
    if not output.stat().st_size:
        with contextlib.suppress(NoSnapshots):
            snapshots = Snapshots(stages, options)
            return digest_of_ir(stages[-1], snapshots.text(len(snapshots.passes)))
    return digest(stages[-1], output)


def _varying_pass(stages: Stages, options: TraceOptions) -> Pass | None:
    """Find the pass after which two runs of the same compiler first give different IR."""
    with contextlib.suppress(NoSnapshots, OutOfTime):
        first = Snapshots(stages, options)
        # A later stage gets the same input each time, so each stage's end is looked at.
        for _ in repeats(_FEWEST_RUNS, 2 * _MOST_RUNS, 2 * _SECONDS_FOR_RUNS):
            sides = Boundaries(first, Snapshots(stages, options), options.timeout)
            ends = [each.offset for each in first.stages[1:]] + [len(sides.all) - 1]
            for end in (each for each in ends if each < len(sides.all)):
                if (index := sides.last_same(end)) is not None and index < end:
                    return sides.head.pass_at(sides.all[index + 1][1])
    return None


def count_ops(text: str) -> Counter[str]:
    """Count the ops by name, all but the module around them."""
    return Counter(op.name for op in Ir(text).ops[1:])


def _with_counts(sides: Boundaries) -> Divergence:
    old, new = (count_ops(side.text(len(side.passes))) for side in (sides.base, sides.head))
    changes = {name: new[name] - old[name] for name in old | new if new[name] != old[name]}
    largest = sorted(changes.items(), key=lambda it: (-abs(it[1]), it[0]))[:_MOST_OP_NAMES]
    return Divergence(output="changed", ops=(old.total(), new.total()), op_changes=dict(largest))


def _files_at(sides: Boundaries, boundary: PassBoundary) -> tuple[Path, Path]:
    dumps = sides.base.dump(boundary[0]).file, sides.head.dump(boundary[1]).file
    return sides.printed(boundary) or dumps


def with_diff(found: Divergence, sides: Boundaries, files: tuple[Path, Path]) -> Divergence:
    old, new = map(_lines, (sides.base, sides.head), files)
    if not arguments.prints_locations(sides.head.stages[-1].backend.args):
        old, new = (list(map(without_locations, lines)) for lines in (old, new))
    all_hunks = hunks("\n".join(old), "\n".join(new))
    shown = abridged(all_hunks, _MOST_DIFF_LINES)
    excerpt = DiffExcerpt(old, new, shown, _LONGEST_LINE)
    lines: list[DiffLine] = []
    for stretch in shown:
        lines.append(DiffLine("@", f"line {stretch[0].new + 1}"))
        lines += [DiffLine(each.sign, excerpt.text(each)) for each in stretch]
    return replace(found, diff=lines, is_diff_cut=shown != all_hunks)


def _lines(side: Snapshots, file: Path) -> list[str]:
    data = side.stages[-1].backend.runner.without_scratch(WithoutWeights(file).data)
    return data.decode("utf-8", "replace").strip().split("\n")
