"""One run of a pass manager inside a script, from what the hook recorded of it."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from compiler.backends.backend import Backend, Ended
from compiler.backends.log import read_stream
from compiler.backends.runner import Runner
from compiler.backends.script import Recording
from compiler.commands.pipeline import MODULE_OP
from compiler.dumps.events import Dump, Dumping, Listener
from compiler.dumps.log import LARGEST_DUMP, LogReader
from compiler.host.process import Finished
from compiler.ir.aliases import expand_aliases

_STARTS_A_MODULE = re.compile(rb"#\w+ = |module\b")


class RecordedPipeline(Backend):
    has_opt_tool_beside = False  # whatever lies beside a Python belongs to any of its packages

    def __init__(self, runner: Runner, recording: Recording, name: str) -> None:
        super().__init__(runner, ())
        self.has_reported_failure = self.lacks_last_ir = False
        self._recording, self._name = recording, name
        self._dumps = recording.compiles[name].dumps
        self.dump_settings = "--mlir-print-ir-after-all" if self._dumps == "after" else None

    @property
    def ending(self) -> Finished:
        status, whole = self._recording.status_of(self._name), self._recording.finished
        return whole if status is None else replace(whole, status=status, timed_out=False)

    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        return [Dumping.SCRIPT]

    def read_input(self) -> str | None:
        return self._module("input")

    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        previous: Dump | None = None

        def on_dump(dump: Dump) -> None:
            nonlocal previous
            self.has_reported_failure |= dump.failed
            # A pass manager that is added to between its runs prints each dump several times.
            if dump != previous:
                listener.on_dump(previous := dump)

        events = _AsPairs(on_dump, listener.on_text) if self._dumps == "before" else None
        reader = LogReader(on_dump, listener.on_text)
        with self._recording.open(self._name, "log") as log:
            read_stream(log, LogReader(events.on_dump, events.on_text) if events else reader)
        if events and (output := self._module("output")):
            events.end_pass(output)
        elif events and self.ending.ok:
            self.lacks_last_ir = True
        return Ended(self.ending)

    def _module(self, file: str) -> str | None:
        with self._recording.open(self._name, file) as stream:
            return expand_aliases(stream.read(LARGEST_DUMP).decode("latin-1")).strip("\n") or None


class _AsPairs:
    """Triton dumps the module only before passes. Each such dump also ends the pass before it."""

    def __init__(self, on_dump: Callable[[Dump], None], on_text: Callable[[bytes], None]) -> None:
        self._on_dump, self._on_text = on_dump, on_text
        self._running: Dump | None = None
        self._is_in_reproducer = False

    def on_dump(self, dump: Dump) -> None:
        is_nested = dump.scope is not None and dump.scope[0] != MODULE_OP
        if self._running and self._running.pass_name == "inline" and is_nested:
            return  # the inliner runs passes on functions inside itself
        if dump.is_before and dump.text:
            self.end_pass(dump.text)
        self._running = dump if dump.is_before else None
        self._on_dump(dump)

    def end_pass(self, module: str) -> None:
        if self._running:
            self._on_dump(self._running._replace(is_before=False, text=module))

    def on_text(self, data: bytes) -> None:
        """Pass on the messages, without the crash reproducer that Triton prints among them."""
        for line in data.splitlines(keepends=True):
            self._is_in_reproducer |= _STARTS_A_MODULE.match(line) is not None
            if not self._is_in_reproducer:
                self._on_text(line)
            self._is_in_reproducer &= not line.startswith(b"#-}")
