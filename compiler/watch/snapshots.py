"""The whole module after each pass of a command, from one more run of each of its stages."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from compiler.backends.backend import Backend
from compiler.backends.choose import opt_tool_for
from compiler.backends.flags import LEFT_OUT
from compiler.backends.opt_tool import OptTool
from compiler.commands.options import TraceOptions
from compiler.dumps.events import LostDumps
from compiler.model.trace import Pass
from compiler.support.errors import LimitExceeded
from compiler.watch.listener import Tracking
from compiler.watch.run import WatchedRun
from compiler.watch.tracker.timeline import Checkpoint
from compiler.watch.watcher import watch


class NoSnapshots(Exception):
    pass


@dataclass
class StageRun:
    backend: Backend
    run: WatchedRun
    offset: int  # the passes of the stages before it
    opt_tool: str | None

    @cached_property
    def tool(self) -> OptTool | None:
        """The `opt` tool that can run single passes for this program, if there is one."""
        tool = opt_tool_for(self.backend, self.opt_tool)
        return tool if tool and tool.accepts([]) == [] else None


class Snapshots:
    def __init__(
        self, backends: Sequence[Backend], options: TraceOptions, every_pass: bool = False
    ) -> None:
        # With `every_pass`, `names` also knows the passes that changed nothing.
        self.passes: list[str] = []
        self.names: dict[str, str] = {}  # of passes, by their classes
        self.stages: list[StageRun] = []
        self._dumps: dict[int, Checkpoint] = {}
        self._printed: dict[tuple[int, Sequence[str]], Path | None] = {}
        for backend in (each for each in backends if each.dumps_ir):
            run, offset = _watched(backend, options, every_pass), len(self.passes)
            assert run.tracker and run.record
            for position, dump in run.tracker.timeline.snapshots.items():
                # A later stage's input is not the last pass's work, if a `sed` stands between.
                if position or not offset:
                    self._dumps.setdefault(offset + position, dump)
            self.stages.append(StageRun(backend, run, offset, options.opt_tool))
            self.passes += run.tracker.passes
            self.names |= run.record.names
        if 0 not in self._dumps:
            raise NoSnapshots
        self._dumped = sorted(self._dumps)
        left_out = LEFT_OUT.encode()
        self._partial = {at for at, it in self._dumps.items() if left_out in it.file.read_bytes()}

    @property
    def changes(self) -> list[int]:
        """Position 0, for the input, and the position of each pass that may have changed the IR."""
        positions = range(len(self.passes) + 1)
        return [at for at in positions if at in self._dumps or self.is_partial(at)]

    def pass_at(self, position: int) -> Pass:
        return Pass(self.passes[position - 1], position)

    def stage_of(self, position: int) -> StageRun:
        return next((it for it in reversed(self.stages) if it.offset < position), self.stages[0])

    def dump(self, position: int) -> Checkpoint:
        """Return the dump of the module after the pass at `position`, in generic form."""
        return self._dumps[self._latest(position)]

    def text(self, position: int) -> str:
        return self.dump(position).file.read_bytes().decode("latin-1")

    def is_partial(self, position: int) -> bool:
        """Whether the dump at a position leaves large constants out."""
        return self._latest(position) in self._partial

    def printed(self, position: int, form: Sequence[str] = ()) -> Path | None:
        """Return a file with the module after the pass at `position`, printed with flags `form`."""
        key = position if self.is_partial(position) else self._latest(position), form
        if key not in self._printed:
            self._printed[key] = self._print(*key)
        return self._printed[key]

    def _print(self, position: int, form: Sequence[str]) -> Path | None:
        stage = self.stage_of(position)
        stage.backend.runner.start_clock()
        tool, pipeline = stage.tool, stage.run.pipeline
        if tool is None or (self.is_partial(position) and not pipeline):
            return None
        tool.runner.start_clock()
        if self.is_partial(position):
            passes = tool.runnable(pipeline)[: position - stage.offset]
            finished, output = tool.compile(passes, form)
        else:
            finished, output = tool.compile([], form, self.dump(position).file)
        return output if finished.ok else None

    def _latest(self, position: int) -> int:
        return self._dumped[bisect.bisect(self._dumped, position) - 1]


def _watched(backend: Backend, options: TraceOptions, every_pass: bool) -> WatchedRun:
    tracking = Tracking([], TraceOptions(timeout=options.timeout), keeps_snapshots=True)
    backend.runner.start_clock()
    # A small input can grow, and then the stream is by far the slowest.
    preferred = "stream" if options.dumps == "stream" else "files"
    for dumping in backend.dumpings(preferred, needs_ir=True):
        if every_pass and not dumping.shows_every_pass:
            continue
        try:
            run = watch(backend, dumping, tracking, max(backend.runner.time_for_dumps, 0.1))
        except LostDumps:
            continue
        except LimitExceeded:
            break
        if run.finished and run.finished.ok and run.tracker and run.tracker.locator.has_module:
            return run
        break
    raise NoSnapshots
