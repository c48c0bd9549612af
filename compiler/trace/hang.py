"""Why a run timed out. Dumps can take far longer than the passes, so this run prints no IR."""

import contextlib
import time
from collections import Counter
from collections.abc import Sequence

from compiler.dumps.header import Dump
from compiler.dumps.nesting import Nesting, PassRun
from compiler.dumps.stream import DumpStream
from compiler.host.process import TIMED_OUT
from compiler.ir.scanner import Key, identify
from compiler.model import Pass
from compiler.pipeline import ANY_OP, Leaf
from compiler.trace.observer import Stop
from compiler.trace.session import Session


class _Stuck(Exception):
    pass


class Timing:
    """A pass hangs if it alone takes the whole timeout. Any other compile is only slow."""

    def __init__(self, session: Session) -> None:
        self.stuck: PassRun | None = None
        self.seconds_to_get_there = 0.0
        self.finished = TIMED_OUT
        self._session = session
        self._nesting = Nesting()
        self._stream = DumpStream(self._on_dump, self._nesting.on_text)
        self._started = self._last_header = time.monotonic()
        self._spent = Counter[str]()
        self._starts = Counter[tuple[Key, str]]()
        self._key: Key = ("", None)
        if not session.driver:
            with contextlib.suppress(_Stuck):
                self.finished = session.run(
                    [*session.quiet_args, *session.header_flags],
                    timeout=2 * session.timeout + 1,
                    on_output=self._stream.feed,
                    on_tick=self._look,
                )
            self._account()

    @property
    def slowest(self) -> str:
        return max(self._spent, key=self._spent.__getitem__, default="")

    def is_at(self, stop: Stop | None) -> bool:
        """Whether a run with dumps got as far as the pass that hangs."""
        if stop is None or self.stuck is None or stop.ordinal not in (None, self.stuck.ordinal):
            return False
        is_named = stop.pass_.name in (self.stuck.name, self.stuck.inner)
        return is_named and (stop.function in (None, self.stuck.function) or bool(self.stuck.inner))

    def place(self, leaves: Sequence[Leaf]) -> Pass | None:
        """The op's nth run of a pass is the nth of that name on such ops."""
        assert self.stuck is not None
        name = self.stuck.name
        positions = [
            position
            for position, leaf in enumerate(leaves, 1)
            if leaf.name == name and leaf.anchors[-1] in (self._key[0], ANY_OP)
        ]
        if len(positions) > 1:
            positions = positions[self._starts[self._key, name] - 1 :]
        return Pass(name, positions[0]) if positions else None

    def _on_dump(self, dump: Dump) -> None:
        self._account()
        if self._nesting.on_dump(dump) and dump.is_before:
            self._key = identify(dump.text)
            self._starts[self._key, dump.pass_name] += 1

    def _account(self) -> None:
        since, self._last_header = self._last_header, time.monotonic()
        if run := self._nesting.running():
            self._spent[run.inner or run.name] += round(1000 * (self._last_header - since))

    def _look(self) -> None:
        # A driver's outer passes run whole pipelines, so there it is the innermost that counts.
        since = self._nesting.since if self._session.takes_pipelines else self._last_header
        is_long = time.monotonic() - since > self._session.timeout
        if is_long and not self._stream.is_inside_dump and (run := self._nesting.running()):
            self.stuck, self.seconds_to_get_there = run, since - self._started
            raise _Stuck
