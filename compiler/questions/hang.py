"""Does a pass hang? Dumps can take far longer than passes, so a run without IR says which."""

import contextlib
import time
from collections import Counter
from collections.abc import Sequence

from compiler.backends.backend import Backend
from compiler.commands.pipeline import ANY_OP, PipelinePass
from compiler.dumps.events import Dump
from compiler.dumps.nesting import Nesting, PassRun
from compiler.ir.scanner import Key, identify
from compiler.model.trace import Pass
from compiler.watch.run import FailingPass


class _Stuck(Exception):
    pass


class HangFinder(Nesting):
    """Runs a compile without IR, to find a pass that takes the whole timeout by itself."""

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self.stuck: PassRun | None = None
        self.seconds_to_get_there = 0.0
        self.is_known = True
        self._backend = backend
        self._began = self._last_header = time.monotonic()
        self._milliseconds = Counter[str]()
        self._starts = Counter[tuple[Key, str]]()
        self._key: Key = ("", None)
        with contextlib.suppress(_Stuck):
            timeout = 2 * backend.runner.timeout + 1
            self.is_known = bool(backend.follow_passes(self, timeout=timeout, on_tick=self._look))
        self._account()

    @property
    def slowest(self) -> str:
        return max(self._milliseconds, key=self._milliseconds.__getitem__, default="")

    def is_at(self, failing: FailingPass | None, pipeline: Sequence[PipelinePass]) -> bool:
        """Whether a run with dumps timed out in the pass and function that this run hung in."""
        stuck = self.stuck
        if failing is None or stuck is None or self.place(pipeline) not in (None, failing.pass_):
            return False
        is_there = failing.function in (None, stuck.function) or bool(stuck.inner)
        return is_there and failing.pass_.name in (stuck.name, stuck.inner)

    def place(self, pipeline: Sequence[PipelinePass]) -> Pass | None:
        """Return the hanging pass with its position in the pipeline, if that can be told."""
        assert self.stuck is not None
        name = self.stuck.name
        fitting = {(name, self._key[0]), (name, ANY_OP)}
        positions = [
            at for at, it in enumerate(pipeline, 1) if (it.name, it.anchors[-1]) in fitting
        ]
        if len(positions) > 1:
            positions = positions[self._starts[self._key, name] - 1 :]
        return Pass(name, positions[0]) if positions else None

    def on_dump(self, dump: Dump) -> bool:
        self._account()
        if (is_outermost := super().on_dump(dump)) and dump.is_before:
            self._key = identify(dump.text)
            self._starts[self._key, dump.pass_name] += 1
        return is_outermost

    def _account(self) -> None:
        since, self._last_header = self._last_header, time.monotonic()
        if run := self.running():
            self._milliseconds[run.inner or run.name] += round(1000 * (self._last_header - since))

    def _look(self) -> None:
        # A driver's outer passes run whole pipelines, so there it is the innermost that counts.
        since = self.since if self._backend.opt_tool else self._last_header
        if time.monotonic() - since > self._backend.runner.timeout and (run := self.running()):
            self.stuck, self.seconds_to_get_there = run, since - self._began
            raise _Stuck
