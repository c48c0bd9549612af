"""Watch a run through dumps before and after every pass, on the error stream."""

import time
from functools import cached_property

from compiler.dumps.header import Dump, LostDumps, UnexpectedDump
from compiler.dumps.nesting import Nesting
from compiler.dumps.stream import DumpStream
from compiler.ir.scanner import identify
from compiler.model import Pass
from compiler.pipeline import Leaf, is_flat
from compiler.trace.inner import InnerCulprits
from compiler.trace.observer import Observer, Stop
from compiler.trace.rewind import rewind
from compiler.trace.session import AROUND_EVERY_PASS, OBSERVED, Session, read_ir
from compiler.trace.timeline import Timeline
from compiler.trace.units import Unit

_MOST_HELD = 1 << 20


class StreamObserver(Observer):
    way = "stream"

    def __init__(self, session: Session, first_only: bool) -> None:
        super().__init__(session, first_only)
        self._nesting = Nesting()
        self._running: tuple[Unit, int] | None = None
        self._inner = InnerCulprits([])
        # Dumps of functions wait here until one of the module shows what is around them.
        self._held: list[tuple[Dump, bool]] = []
        self._held_size = 0

    def _run(self, timeout: float) -> None:
        session, nesting = self.session, self._nesting
        announce = ["--dump-pass-pipeline"] if session.supports("dump-pass-pipeline") else []
        args = [*session.quiet_args, *OBSERVED, *AROUND_EVERY_PASS, *announce]
        result = session.new_path()
        stream = DumpStream(self._on_dump, nesting.on_text)
        finished = session.run(args, timeout=timeout, stdout=result, on_output=stream.feed)
        cut_off = stream.close()
        # Printing broken IR can crash. Then the header is all there is, and it is enough.
        if cut_off and cut_off.failed:
            nesting.on_dump(cut_off)
        seconds = time.monotonic() - nesting.since
        text = read_ir(result) if finished.ok else ""
        self._release(text)
        self.finished, self.output = finished, str(nesting.all_output)
        self.output_since_last_pass = str(nesting.output)
        if finished.ok and nesting.failed is None:
            self._finish(text)
        elif self._running is not None:
            self._note_stop(seconds)

    def _whereabouts(self) -> str:
        running = self._nesting.running()
        return f" in {running.name}" if running else super()._whereabouts()

    def _on_dump(self, dump: Dump) -> None:
        had_failed = self._nesting.failed is not None
        is_outermost = self._nesting.on_dump(dump)
        if had_failed or (dump.failed and is_outermost):
            return
        if self.timeline is None and self._holds(dump, is_outermost):
            return
        self._take(dump, is_outermost)

    @cached_property
    def _announced(self) -> list[Leaf] | None:
        return self.session.announced_leaves(str(self._nesting.preamble))

    def _holds(self, dump: Dump, is_outermost: bool) -> bool:
        leaves = self._announced
        if not leaves or self.first_only or not is_flat(leaves):
            return False
        is_module = is_outermost and identify(dump.text)[0] == leaves[0].anchors[0]
        self._held_size += len(dump.text)
        if is_module or self._held_size > _MOST_HELD:
            self._release(dump.text if is_module else "")
            return False
        self._held.append((dump, is_outermost))
        return True

    def _release(self, module: str) -> None:
        held, self._held = self._held, []
        if not held:
            return
        starts = [dump for dump, is_outermost in held if is_outermost and dump.is_before]
        rewound = rewind(module, starts) if module.startswith('"') else None
        # What a pass did outside its function would seem to be the input's. That must be certain.
        if rewound is None or any(check.count_in(rewound) for check in self.session.checks):
            rewound = self._read_input() or ""
        self._begin(rewound, self._announced or [])
        for dump, is_outermost in held:
            self._take(dump, is_outermost)

    def _take(self, dump: Dump, is_outermost: bool) -> None:
        if not is_outermost:
            self._inner.add(dump)
        elif dump.is_before:
            self._start_pass(dump)
        elif self._running is None:
            raise LostDumps(f"no dump came before {dump.pass_name}")
        else:
            (unit, position), self._running = self._running, None
            self._record(position, unit, dump.text, self._inner.by_check)

    def _start_pass(self, dump: Dump) -> None:
        timeline = self.timeline or self._begin_with(dump)
        assert self.schedule is not None
        placed = self.schedule.place_by_key(identify(dump.text), dump.pass_name)
        unit, position = placed or self._place_newcomer(timeline, dump)
        if unit is timeline.root:
            self._settle_through(position - 1)
            timeline.catch_up(unit, dump.text)
        timeline.trust(unit, dump.text)
        self._stop_at_finding()
        self._running, self._inner = (unit, position), InnerCulprits(timeline.unviolated)

    def _place_newcomer(self, timeline: Timeline, dump: Dump) -> tuple[Unit, int]:
        """A function pass is not meant to add a function beside its own, but some do."""
        assert self.schedule is not None
        ran = self.schedule.group_start(self.last_position) - 1
        if self.last_position and not timeline.root.latest.by_key.get(identify(dump.text)):
            unit = timeline.adopt(identify(dump.text), dump.text)
            unit.ran = ran
            if position := self.schedule.next_position(unit, dump.pass_name):
                return unit, position
        raise UnexpectedDump(f"the pipeline has no place for a run of {dump.pass_name}")

    def _begin_with(self, first: Dump) -> Timeline:
        leaves = self._announced
        if not leaves:
            raise UnexpectedDump("the compiler does not tell its pipeline")
        is_module = len(leaves[0].anchors) == 1
        return self._begin(first.text if is_module else self._read_input() or "", leaves)

    def _finish(self, result: str) -> None:
        if self._running is not None:
            raise LostDumps(f"no dump came after {self.passes[self._running[1] - 1]}")
        if self.timeline is None:
            leaves = self._announced
            module = self._read_input()
            if module is None or (leaves is None and self.session.typed_leaves()):
                raise LostDumps("the compiler printed no dump")
            self._begin(module, leaves or [])
        assert self.timeline is not None
        self._settle_through(len(self.passes))
        if result.startswith('"'):
            self.timeline.catch_up(self.timeline.root, result)

    def _note_stop(self, seconds: float) -> None:
        run = self._nesting.failed or self._nesting.running()
        assert self._running is not None and run is not None
        unit, position = self._running
        self.stop = Stop(
            pass_=Pass(self.passes[position - 1], position),
            function=run.function,
            reported=self._nesting.failed is not None,
            checkpoint=self._checkpoint_at_failure(position, unit),
            seconds=seconds,
            ordinal=run.ordinal,
            inner=run.inner,
            output=run.output,
        )
