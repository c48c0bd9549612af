"""Watch a run through a file after each pass that changes the IR: the cheapest way to see it all.

Such a dump names its pass, but not its position. It belongs to the op's next pass of that name:
had that one changed nothing, a later run of it would have met the same IR, and done the same.
"""

import re
from collections.abc import Sequence

from compiler.dumps.header import Dump, LostDumps
from compiler.dumps.tree import DumpTree, require_all_written
from compiler.host.process import Excerpt
from compiler.ir.scanner import Key
from compiler.pipeline import ANY_OP, Leaf
from compiler.trace.headers import HeaderRun
from compiler.trace.observer import FoundFirst, Observer
from compiler.trace.session import OBSERVED, Session, read_ir
from compiler.trace.units import Unit

_RUN_NO_PASSES = ("canonicalize", "cse", "sccp", "symbol-dce", "loop-invariant-code-motion")
_RUNS_PASSES = re.compile(r"^[^{]*(?:pipeline|adaptor|fixed-point)|pipelines?=(?!\{\})[^\s}]")


class ChangeObserver(Observer):
    way = "changes"
    is_tentative = True

    def __init__(self, session: Session, first_only: bool) -> None:
        super().__init__(session, first_only)
        self._said = Excerpt(4 << 20)
        self._newest: tuple[tuple[int, tuple[float, ...]], Unit] | None = None
        self._last_outer = 0  # the module's passes up to this one are known to have ended
        self._dumped: dict[tuple[Key, Leaf], int] = {}  # the last position that left a dump
        self._has_failed = False

    def _run(self, timeout: float) -> None:
        session, folder, result = self.session, self.session.new_folder(), self.session.new_path()
        tree = DumpTree(folder, self._on_dump)
        flags = [*OBSERVED, "--mlir-print-ir-after-all", "--mlir-print-ir-after-change"]
        flags += [f"--mlir-print-ir-tree-dir={folder}", "--dump-pass-pipeline"]
        self.finished = session.run(
            [*session.quiet_args, *flags],
            timeout=timeout,
            stdout=result,
            on_output=self._said.add,
            on_tick=lambda: self._catch_up() if tree.poll() else None,
            writable=[folder],
        )
        self.output = self.finished.output
        require_all_written(self.output)
        tree.close(self.finished.timed_out)
        if self.finished.timed_out:
            return
        self._prepare()
        if self.finished.ok:
            self._finish(read_ir(result))
        else:
            self._find_failure(timeout)

    def _prepare(self) -> None:
        if self.timeline is None:
            leaves = self.session.announced_leaves(str(self._said))
            if not leaves or not _tells_positions(leaves):
                raise LostDumps("dumps of changes alone would not tell their positions")
            if (module := self._read_input()) is None:
                raise LostDumps("the compiler refuses the input")
            self._begin(module, leaves)

    def _on_dump(self, dump: Dump) -> None:
        self._prepare()
        assert self.schedule is not None and dump.folders is not None
        self._has_failed |= dump.failed
        if dump.failed:
            return
        unit, position = self.schedule.place_change(dump.folders, dump.pass_name)
        self._require_no_earlier_run(unit, position)
        if unit.parent is None:
            self._last_outer, self._newest = position, None
            self._stop_at_finding()
            unit.ran = position - 1
        else:
            order = self.schedule.group_start(position), unit.execution_order
            if self._newest is None or self._newest[0] <= order:
                self._newest = order, unit
        self._record(position, unit, dump.text, {})

    def _require_no_earlier_run(self, unit: Unit, position: int) -> None:
        """One that left no dump may have been running the passes of the dumps since, till now."""
        leaves = self.leaves
        leaf = leaves[position - 1]
        ended = max(self._dumped.get((unit.key, leaf), 0), self._last_outer if unit.parent else 0)
        if leaf.name not in _RUN_NO_PASSES and leaf in leaves[ended : position - 1]:
            raise LostDumps(f"a dump may be that of an earlier run of {leaf.name}")
        self._dumped[unit.key, leaf] = position

    def _catch_up(self) -> None:
        """All older dumps have come, so the passes before the newest that left none did nothing."""
        if self._newest and self.schedule and not self._has_failed:
            (_, unit), self._newest = self._newest, None
            self.schedule.skip_to(unit, unit.ran)
            self._settle_complete(unit.ran)

    def _stop_at_finding(self) -> None:
        """Not while a pass on the module that left no dump may be what runs the others."""
        if self.first_only and self.timeline and self.timeline.findings:
            unseen = self.leaves[self._last_outer : self.timeline.findings[0].first_seen]
            if all(leaf.anchors[1:] for leaf in unseen):
                raise FoundFirst

    def _finish(self, result: str) -> None:
        assert self.schedule is not None and self.timeline is not None
        self.last_position = len(self.passes) if self.schedule.has_work else 0
        self._last_outer = self.timeline.root.ran = len(self.passes)
        self._stop_at_finding()
        self._settle_through(len(self.passes))
        if self.timeline.differs(self.timeline.root, result):
            raise LostDumps("the dumps do not add up to the result")

    def _find_failure(self, timeout: float) -> None:
        assert self.schedule is not None and self.timeline is not None and self.finished is not None
        run = HeaderRun(self.session, timeout)
        if run.finished.status != self.finished.status or run.position <= self.timeline.settled:
            raise LostDumps("a second run fails in another way")
        self.nearly_plain, self._last_outer = run.finished, run.position
        self._stop_at_finding()
        unit = self.schedule.stop_at(run.key, run.position)
        self.stop = run.stop(self._checkpoint_at_failure(run.position, unit))


def _tells_positions(leaves: Sequence[Leaf]) -> bool:
    """Runs of one pass on one kind of op must be alike, and no pass may run others."""
    is_alike = len({(leaf.name, leaf.anchors) for leaf in leaves}) == len(set(leaves))
    return is_alike and not any(
        ANY_OP in leaf.anchors[1:] or _RUNS_PASSES.search(leaf.name + leaf.options)
        for leaf in leaves
    )
