"""Watch a run through a file after every pass. Cheap, but gives up where it could be wrong."""

import time

from compiler.dumps.header import Dump, LostDumps
from compiler.dumps.tree import DumpTree
from compiler.model import Pass
from compiler.pipeline import ANY_OP, Leaf
from compiler.trace.observer import Observer, Stop
from compiler.trace.session import OBSERVED, Session
from compiler.trace.units import Unit


class FileObserver(Observer):
    way = "files"

    def __init__(self, session: Session, first_only: bool) -> None:
        super().__init__(session, first_only)
        self._failed: list[Unit] = []
        self._saw_inner = False
        self._latest_dynamic: tuple[tuple[str, ...], str] | None = None

    def _run(self, timeout: float) -> None:
        session = self.session
        leaves, module = self._ask_for_pipeline(), self._read_input()
        if module is None:
            raise LostDumps("the compiler refuses the input")
        self._begin(module, leaves)
        del module
        folder = session.new_folder()
        tree = DumpTree(folder, self._on_dump)
        flags = [*OBSERVED, "--mlir-print-ir-after-all", f"--mlir-print-ir-tree-dir={folder}"]
        self.finished = session.run(
            [*session.quiet_args, *flags],
            timeout=timeout,
            on_tick=tree.poll,
            writable=[folder],
        )
        ended = time.time()
        self.output = self.finished.output
        tree.close(self.finished.timed_out)
        if self.finished.ok:
            self._settle_through(len(leaves))
        else:
            self._note_stop(ended - tree.last_written)

    def _ask_for_pipeline(self) -> list[Leaf]:
        leaves = self.session.ask_for_pipeline()
        if not leaves or any(ANY_OP in leaf.anchors[1:] for leaf in leaves):
            raise LostDumps("the pipeline does not say which ops its passes run on")
        if any(leaf.name in leaf.options for leaf in leaves):
            raise LostDumps("a pass may run itself, which only the stream can tell from its end")
        return leaves

    def _on_dump(self, dump: Dump) -> None:
        assert self.schedule is not None and dump.folders is not None
        placed = self.schedule.place_by_folders(dump.folders, dump.pass_name)
        if placed is None:
            if self._latest_dynamic == (dump.folders, dump.pass_name):
                raise LostDumps("a pass has run itself")
            self._saw_inner = True
            return
        self._latest_dynamic = (dump.folders, dump.pass_name) if self._saw_inner else None
        self._saw_inner = False
        if dump.failed:
            self._failed.append(placed[0])
        else:
            self._record(placed[1], placed[0], dump.text, {})

    def _note_stop(self, seconds: float) -> None:
        """The pass at fault is the first that left no dump, or a `Failed` one."""
        assert self.schedule is not None
        unit, position = next(self.schedule.pending(), (None, 0))
        if unit is None and self.finished and self.finished.timed_out:
            return
        if unit is None:
            raise LostDumps("the compiler failed after its last pass")
        self.stop = Stop(
            pass_=Pass(self.passes[position - 1], position),
            function=unit.key[1],
            reported=unit in self._failed,
            checkpoint=self._checkpoint_at_failure(position, unit),
            seconds=seconds,
        )
