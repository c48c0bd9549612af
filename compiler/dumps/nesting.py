"""Which pass is running, from the Before and After headers."""

import time
from typing import NamedTuple

from compiler.dumps.diagnostics import failure_words, first_error
from compiler.dumps.events import Dump
from compiler.host.process import Excerpt
from compiler.ir.scanner import identify


class PassRun(NamedTuple):
    """One run of an outermost pass on one op."""

    name: str
    function: str | None
    inner: str | None  # the innermost pass that it was running itself
    output: str


class Nesting:
    """Pairs the headers up, to tell a pipeline's passes from those that run inside them."""

    def __init__(self) -> None:
        self.started = 0
        self.complained: PassRun | None = None  # the first to print an error, and not fail
        self._failed: PassRun | None = None
        self.since = time.monotonic()
        self.output = Excerpt()  # what was said since the last outermost header
        self._open: list[tuple[str, str | None]] = []
        self._failed_inside: tuple[str, str | None] | None = None

    @property
    def failed(self) -> PassRun | None:
        """The first pass that reported failure, with its messages, or None."""
        run = self._failed
        return run and run._replace(output=failure_words(run.output, str(self.output)))

    def on_text(self, data: bytes) -> None:
        self.output.add(data)

    def on_dump(self, dump: Dump) -> bool:
        """Note that a pass began or ended. Returns False if it runs inside another pass."""
        if dump.is_before:
            self._open.append((dump.pass_name, identify(dump.text)[1]))
            if len(self._open) > 1:
                return False
            self.started += 1
            self.since, self.output, self._failed_inside = time.monotonic(), Excerpt(), None
            return True
        if len(self._open) > 1:
            inner = self._open.pop()
            if dump.failed:
                self._failed_inside = self._failed_inside or inner
            return False
        if dump.failed and self._failed is None:
            self._failed = self.running(self._failed_inside)
        elif self.output.size and not self.complained and first_error(str(self.output)):
            self.complained = self.running()
        self._open.clear()
        self.output = Excerpt()
        return True

    def running(self, inner: tuple[str, str | None] | None = None) -> PassRun | None:
        if not self._open:
            return None
        name, function = self._open[0]
        inner = inner or (self._open[-1] if len(self._open) > 1 else None)
        if inner is not None:
            return PassRun(name, inner[1] or function, inner[0], str(self.output))
        return PassRun(name, function, None, str(self.output))
