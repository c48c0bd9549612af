"""What a compiler said between its dumps."""

import time

from compiler.dumps.diagnostics import failure_words
from compiler.dumps.events import Dump
from compiler.host.process import Excerpt


class Messages:
    def __init__(self) -> None:
        self.all = Excerpt()
        self.last = Excerpt()  # since the last dump that was no failure's
        self.last_dump_time = time.time()
        self._before_failure: str | None = None

    def on_text(self, data: bytes) -> None:
        self.all.add(data)
        self.last.add(data)

    def on_dump(self, dump: Dump) -> None:
        if dump.failed and self._before_failure is None:
            self._before_failure = str(self.last)
        elif dump.text and not dump.failed:
            self.last, self.last_dump_time = Excerpt(), time.time()

    @property
    def at_failure(self) -> str | None:
        """Return the messages of the first pass that reported failure, if one did."""
        before = self._before_failure
        return None if before is None else failure_words(before, str(self.last))

    def set_whole_output(self, output: str, last_dump_time: float | None) -> None:
        """Store the compiler's whole error output, for a run whose dumps went to files."""
        self._before_failure, self.last = None, Excerpt()
        self.last.add(output.encode())
        self.all = self.last
        self.last_dump_time = last_dump_time or time.time()
