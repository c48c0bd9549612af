"""Which pass fails, from a run that prints a header before each pass and no IR. It costs little."""

import time
from collections.abc import Sequence
from functools import cached_property

from compiler.dumps.header import Dump, LostDumps
from compiler.dumps.stream import DumpStream
from compiler.failure import failure_words
from compiler.host.process import Excerpt
from compiler.ir.scanner import Key, identify
from compiler.model import Pass
from compiler.pipeline import Leaf, is_flat
from compiler.trace.observer import Stop
from compiler.trace.session import ONE_THREAD, Session
from compiler.trace.timeline import Checkpoint

_FLAGS = (
    *(ONE_THREAD, "--dump-pass-pipeline", "--mlir-print-op-generic", "--mlir-print-local-scope"),
    *("--mlir-print-ir-before-all", "--mlir-print-ir-after-failure", "--mlir-print-skip-regions"),
)


class HeaderRun:
    """With no `After` headers, it gives up on a pass that runs others."""

    def __init__(self, session: Session, timeout: float) -> None:
        if not session.supports("mlir-print-skip-regions"):
            raise LostDumps("the compiler cannot leave the IR out of its dumps")
        self.position = 0  # of the pass that failed, or that began last
        self.key: Key = ("", None)
        self.said = Excerpt(4 << 20)
        self._session = session
        self._last_words, self._since = Excerpt(), time.monotonic()
        self._has_failed, self._said_after = False, Excerpt()
        self._outer = 0
        self._ran: dict[Key, int] = {}
        stream = DumpStream(self._on_dump, self._on_text)
        self.finished = session.run(
            [*session.quiet_args, *_FLAGS], timeout=timeout, on_output=stream.feed
        )
        self._seconds = time.monotonic() - self._since
        if (stream.close() or not self.position) and not self.finished.timed_out:
            raise LostDumps("the headers break off")

    @cached_property
    def leaves(self) -> list[Leaf]:
        leaves = self._session.announced_leaves(str(self.said))
        if not leaves or not is_flat(leaves):
            raise LostDumps("headers alone do not tell where in the pipeline they are")
        return leaves

    def stop(self, checkpoint: Checkpoint) -> Stop:
        is_inside = self.finished.signal is not None
        # After the last pass comes the printer, which can crash too.
        if not self._has_failed and not (is_inside and self.position < len(self.leaves)):
            raise LostDumps("the compiler may have failed between passes")
        leaf = self.leaves[self.position - 1]
        return Stop(
            pass_=Pass(leaf.name, self.position),
            function=self.key[1] if leaf.anchors[1:] else None,
            reported=self._has_failed,
            checkpoint=checkpoint,
            seconds=self._seconds,
            output=failure_words(str(self._last_words), str(self._said_after)),
        )

    def _on_text(self, data: bytes) -> None:
        self.said.add(data)
        (self._said_after if self._has_failed else self._last_words).add(data)

    def _on_dump(self, dump: Dump) -> None:
        leaves = self.leaves
        if (
            dump.failed
            and not self._has_failed
            and dump.pass_name != leaves[self.position - 1].name
        ):
            raise LostDumps("a pass has failed that was not the last to begin")
        if self._has_failed or dump.failed:
            self._has_failed, self._said_after = True, Excerpt()
            return
        self.key = identify(dump.text)
        is_outer = self.key[0] == leaves[0].anchors[0]
        start = max(self._outer, 0 if is_outer else self._ran.get(self.key, 0))
        self.position = _next_on(leaves, start, () if is_outer else (self.key[0],))
        if not self.position or leaves[self.position - 1].name != dump.pass_name:
            raise LostDumps(f"the pipeline has no place for a run of {dump.pass_name}")
        if is_outer:
            self._outer, self._ran = self.position, {}
        self._ran[self.key] = self.position
        self._last_words, self._since = Excerpt(), time.monotonic()
        self._session.progress(f"pass {self.position} of {len(leaves)}: {dump.pass_name}")


def _next_on(leaves: Sequence[Leaf], start: int, path: tuple[str, ...]) -> int:
    """The next position on such an op, unless the module has its turn first."""
    for position, leaf in enumerate(leaves[start:], start + 1):
        if leaf.anchors[1:] == path:
            return position
        if not leaf.anchors[1:]:
            break
    return 0
