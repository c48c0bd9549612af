"""A compiler that takes MLIR's own flags for dumps. By itself, this is the backend of a driver."""

import math
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from compiler.backends.backend import Backend, Ended
from compiler.backends.flags import (
    AFTER_EVERY_PASS,
    AROUND_EVERY_PASS,
    BEFORE_EVERY_PASS,
    FOR_CHECKS,
    ONE_THREAD,
    WHOLE_IR,
)
from compiler.commands import arguments
from compiler.dumps.diagnostics import describe, first_error
from compiler.dumps.events import Dumping, Listener
from compiler.dumps.nesting import Nesting
from compiler.dumps.stream import DumpStream
from compiler.dumps.tree import DumpTree, require_all_written
from compiler.host.process import Finished

_NO_BODIES = "mlir-print-skip-regions"
# A small input can grow, and a megabyte of stream costs as much as thirty runs of the compiler.
_SHORT_STREAM_BYTES = 128 << 10


class MlirCompiler(Backend):
    @cached_property
    def quiet_args(self) -> list[str]:
        return arguments.without_printing(self.args)

    def supports(self, flag: str) -> bool:
        return flag in self.runner.compiler.features.flags

    @property
    def can_dump_to_files(self) -> bool:
        return self.supports("mlir-print-ir-tree-dir")

    @property
    def can_leave_out_ir(self) -> bool:
        return self.supports(_NO_BODIES)

    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        in_files = preferred != "stream" and self.can_dump_to_files
        return [*[Dumping.FILES_AS_RUN] * in_files, Dumping.STREAM_AS_RUN]

    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        return self._watch(self.quiet_args, dumping, listener, timeout, self._stdout("watched"))

    def plain(self, *, one_thread: bool = False) -> Finished:
        is_set = arguments.runs_on_one_thread(self.args)
        args = [*self.args, ONE_THREAD] if one_thread and not is_set else self.args
        return self.runner.run(args, stdout=self._stdout("plain"))

    def follow_passes(
        self,
        nesting: Nesting,
        *,
        verifies: bool = True,
        timeout: float | None = None,
        on_tick: Callable[[], None] | None = None,
        args: Sequence[str] | None = None,
        source: Path | None = None,
    ) -> Finished | None:
        args = self.quiet_args if args is None else args
        if not verifies and (args := self._without_verifier(args)) is None:
            return None
        stream = DumpStream(nesting.on_dump, nesting.on_text)

        def between_dumps() -> None:
            if on_tick and not stream.is_inside_dump:
                on_tick()

        flags = [*FOR_CHECKS, *AROUND_EVERY_PASS, *[f"--{_NO_BODIES}"] * self.can_leave_out_ir]
        finished = self.runner.run(
            [*args, *flags], source, timeout=timeout, on_output=stream.feed, on_tick=between_dumps
        )
        if cut_off := stream.close():
            nesting.on_dump(cut_off)
        return finished

    def with_verifier(self) -> Backend:
        return MlirCompiler(self.runner, arguments.with_verifier(self.typed_args))

    def complaint_about_arguments(self, failure: Finished) -> str | None:
        if first_error(failure.output):
            return None
        message = describe(failure).message
        on_nothing = self.runner.run(self.quiet_args, Path(os.devnull))
        return (message or None) if describe(on_nothing).message == message else None

    def _without_verifier(self, args: Sequence[str]) -> list[str] | None:
        switch = next(filter(self.supports, ("verify-each", "verify")), None)
        return [*arguments.without(args, switch.__eq__), f"--{switch}=false"] if switch else None

    def _watch(
        self,
        args: Sequence[str],
        dumping: Dumping,
        listener: Listener,
        timeout: float,
        stdout: Path | None = None,
    ) -> Ended:
        runner, args = self.runner, [*args, *_flags_for(dumping)]
        if not dumping.in_files:
            most_bytes = _SHORT_STREAM_BYTES if dumping is Dumping.SHORT_STREAM else math.inf
            stream = DumpStream(listener.on_dump, listener.on_text, most_bytes)
            finished = runner.run(args, timeout=timeout, stdout=stdout, on_output=stream.feed)
            if cut_off := stream.close():
                listener.on_dump(cut_off)
            return Ended(finished)
        folder = runner.new_folder()
        tree = DumpTree(folder, listener.on_dump, waits_for_module=not dumping.has_pipeline)
        finished = runner.run(
            [*args, f"--mlir-print-ir-tree-dir={folder}"],
            timeout=timeout,
            stdout=stdout,
            on_output=listener.on_text,
            on_tick=lambda: listener.on_caught_up() if tree.poll() else None,
            writable=[folder],
        )
        require_all_written(finished.output)
        tree.close(was_stopped=finished.timed_out)
        return Ended(finished, last_dump_time=tree.last_written)


def _flags_for(dumping: Dumping) -> list[str]:
    if not dumping.has_ir:
        # Even a header costs a walk over its op, so these come only before passes.
        after = "--mlir-print-ir-after-failure"
        return [ONE_THREAD, *WHOLE_IR[::2], BEFORE_EVERY_PASS, after, f"--{_NO_BODIES}"]
    flags = [*FOR_CHECKS, *[BEFORE_EVERY_PASS] * dumping.has_ir_before_passes, AFTER_EVERY_PASS]
    return flags + ["--mlir-print-ir-after-change"] * (dumping is Dumping.CHANGES)
