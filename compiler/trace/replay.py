"""Run the guilty pass alone on the IR from just before it."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from compiler.checks.base import Check
from compiler.errors import OutOfTime, PassblameError
from compiler.model import Note, Pass, Replay
from compiler.pipeline import Leaf
from compiler.trace.enablers import enablers
from compiler.trace.session import ONE_THREAD, WHOLE_IR, Session
from compiler.trace.symptom import NotRun, count_after
from compiler.trace.timeline import Checkpoint

Keep = Callable[[Path, str], Path]
Test = Callable[[Leaf, Path], bool]  # raises NotRun

READABLE = ("--mlir-print-debuginfo", "--mlir-print-local-scope")
_LARGEST_REPRINTED = 256 << 10
_LARGEST_INLINE = 12 << 10


def sparing(keep: Keep, notes: list[Note]) -> Keep:
    """A full cache must not cost a finished trace: its IR goes to a temporary folder instead."""

    def keep_somewhere(file: Path, name: str) -> Path:
        try:
            return keep(file, name)
        except (OSError, PassblameError) as error:
            note = Note("cache-unwritable", getattr(error, "strerror", None) or str(error))
            notes.extend([note] * (note not in notes))
            return Path(shutil.copyfile(file, Path(tempfile.mkdtemp(prefix="passblame-"), name)))

    return keep_somewhere


def keep_ir(file: Path, guilty: Pass, keep: Keep) -> Replay:
    """The IR from before a pass, with no command."""
    safe_name = re.sub(r"[^\w-]+", "_", guilty.name, flags=re.ASCII)[:80]
    kept = keep(file, f"before-{guilty.position}-{safe_name}.mlir")
    is_short = file.stat().st_size <= _LARGEST_INLINE
    ir = file.read_text("utf-8", "replace").strip() if is_short else None
    return Replay(file=str(kept), command=None, confirmed=False, ir=ir)


class Attempt(Struct, frozen=True):
    file: Path
    leaf: Leaf | None  # None for a driver, which cannot run one pass
    confirmed: bool
    obstacle: str = ""


class Replayer(Struct, frozen=True):
    session: Session
    leaves: Sequence[Leaf]  # as the compiler announced them; empty if it didn't
    for_reading: bool

    def attempt(self, guilty: Pass, checkpoint: Checkpoint, shows_problem: Test) -> Attempt:
        """The first IR and spelling of the pass that show the problem; failing that, the best."""
        if not self.session.takes_pipelines:
            return Attempt(checkpoint.file, None, confirmed=False)
        spellings = self._spellings(guilty, checkpoint)
        tries: list[Attempt] = []
        try:
            for file in self._inputs(guilty, checkpoint, tries):
                for leaf in spellings:
                    try:
                        tries.append(Attempt(file, leaf, shows_problem(leaf, file)))
                    except NotRun as reason:
                        tries.append(Attempt(file, leaf, False, str(reason)))
                    if tries[-1].confirmed:
                        return tries[-1]
        except OutOfTime:
            return Attempt(checkpoint.file, spellings[-1], False, "time ran out")
        return min(tries, key=lambda it: (bool(it.obstacle), it.leaf != spellings[-1]))

    def shows_finding(self, check: Check) -> Test:
        return lambda leaf, file: count_after(self.session, check, [leaf], file) > 0

    def publish(self, attempt: Attempt, guilty: Pass, keep: Keep, flags: Sequence[str]) -> Replay:
        kept = keep_ir(attempt.file, guilty, keep)
        if attempt.leaf is None:
            return kept
        args = self.session.with_pipeline(self.session.quiet_args, [attempt.leaf])
        command = shlex.join([self.session.compiler.program, *args, *flags, kept.file])
        return replace(
            kept, command=command, confirmed=attempt.confirmed, obstacle=attempt.obstacle
        )

    def enablers(
        self, guilty: Pass, appears: Callable[[Sequence[Leaf]], bool]
    ) -> list[Pass] | None:
        return enablers(self.prefix(guilty.position - 1), appears) if self.leaves else None

    def prefix(self, length: int) -> list[Leaf]:
        return [self._as_typed(index) or self.leaves[index] for index in range(length)]

    def _as_typed(self, index: int) -> Leaf | None:
        """The leaf with only the options that the user gave, unless a named pipeline is in play."""
        typed = self.session.typed_leaves()
        if [leaf.name for leaf in typed] != [leaf.name for leaf in self.leaves]:
            return None
        return self.leaves[index]._replace(options=typed[index].options)

    def _spellings(self, guilty: Pass, checkpoint: Checkpoint) -> list[Leaf]:
        if not self.leaves:
            return [Leaf(guilty.name, "", checkpoint.anchors)]
        if typed := self._as_typed(guilty.position - 1):
            return [typed]
        announced = self.leaves[guilty.position - 1]
        return list(dict.fromkeys([announced._replace(options=""), announced]))

    def _inputs(
        self, guilty: Pass, checkpoint: Checkpoint, tries: Sequence[Attempt]
    ) -> Iterator[Path]:
        file = checkpoint.file
        if self.for_reading and file.stat().st_size <= _LARGEST_REPRINTED:
            finished, reprinted = self.session.compile_to_file([], READABLE, file)
            file = reprinted if finished.ok else file
        yield file
        # An op's custom form does not always parse back.
        if file != checkpoint.file and all(each.obstacle for each in tries):
            yield checkpoint.file
        # Dumps leave large constants and resources out. The pipeline's start has them all.
        if self.leaves and b"dense_resource<" in checkpoint.file.read_bytes():
            flags = [ONE_THREAD, *WHOLE_IR[:2]]
            finished, whole = self.session.compile_to_file(self.prefix(guilty.position - 1), flags)
            if finished.ok:
                yield whole
