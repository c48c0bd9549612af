"""A known pipeline, of which only the passes that change the IR leave a dump.

Such a dump belongs to its op's next pass of that name: had that one changed nothing, a later run of
it would have met the same IR, and done the same. This assumes that passes are deterministic.
"""

from collections.abc import Sequence

from compiler.commands.pipeline import PipelinePass
from compiler.dumps.events import Dump, Dumping, LostDumps
from compiler.ir.scanner import Key
from compiler.watch.tracker.known_pipeline import KnownPipeline
from compiler.watch.tracker.timeline import Timeline
from compiler.watch.tracker.units import Unit

_RUN_NO_PASSES = ("canonicalize", "cse", "sccp", "symbol-dce", "loop-invariant-code-motion")


class ChangesOnly(KnownPipeline):
    def __init__(
        self, passes: Sequence[PipelinePass], timeline: Timeline, dumping: Dumping
    ) -> None:
        super().__init__(passes, timeline, dumping)
        self._newest: tuple[tuple[int, tuple[float, ...]], Unit] | None = None
        self._last_outer = 0  # the module's passes up to this one are known to have ended
        self._dumped: dict[tuple[Key, PipelinePass], int] = {}  # the last position that left a dump
        self._has_failed = False

    def unit_of(self, dump: Dump, latest: Unit | None) -> Unit | None:
        # A pass can fail without a change, so its dump cannot be placed.
        self._has_failed |= dump.failed
        if dump.failed:
            return None
        units, is_shared = self._root.in_folders(dump.folders or ())
        if is_shared or not units:
            raise LostDumps(f"the pipeline has no sure place for a run of {dump.pass_name}")
        return units[0]

    def place(self, unit: Unit, pass_name: str) -> int:
        later = range(unit.floor + 1, len(self.passes) + 1)
        own = (at for at in later if self._paths[at - 1] == unit.path)
        position = next((at for at in own if self._is_at(at, pass_name)), 0)
        if not position:
            raise LostDumps(f"the pipeline has no sure place for a run of {pass_name}")
        self._require_no_earlier_run(unit, position)
        order = self.group_start(position), unit.execution_order
        if unit is self._root:
            self._last_outer, self._newest = position, None
        elif self._newest is None or self._newest[0] <= order:
            self._newest = order, unit
        self.last_position = position
        return position

    def require_dumps_through(self, last: int) -> None:
        self._last_outer = last

    def is_certain(self, position: int) -> bool:
        """Whether all module-level passes up to `position` are known to have finished."""
        return all(self._paths[self._last_outer : position])

    def catch_up(self) -> int:
        """Mark passes before the newest dump as having run. Return that dump's position."""
        if self._newest is None or self._has_failed:
            return 0
        (_, unit), self._newest = self._newest, None
        self.skip_to(unit, unit.ran)
        return unit.ran

    def _require_no_earlier_run(self, unit: Unit, position: int) -> None:
        """Raise `LostDumps` if an op's dump could also be from an earlier copy of this pass."""
        own = self.passes[position - 1]
        ended = max(self._dumped.get((unit.key, own), 0), self._last_outer if unit.parent else 0)
        if own.name not in _RUN_NO_PASSES and own in self.passes[ended : position - 1]:
            raise LostDumps(f"a dump may be that of an earlier run of {own.name}")
        self._dumped[unit.key, own] = position
