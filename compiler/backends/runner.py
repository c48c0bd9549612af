"""Run one compiler, under limits of time, memory and space."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.private_files import PrivateFiles, mirror_in, names_an_output
from compiler.backends.program import Compiler
from compiler.config import Limits
from compiler.dumps.diagnostics import could_not_allocate, shows_nothing
from compiler.dumps.stream import LARGEST_DUMP, MOST_MESSAGES
from compiler.host.limits import Watchdog
from compiler.host.process import OUT_OF_MEMORY, Command, Finished
from compiler.support.errors import (
    AllocationFailed,
    NoEvidence,
    OutOfMemory,
    OutOfTime,
    PassblameError,
)

# A whole trace ends within so many timeouts, and its runs with dumps leave time for the proof.
_TIMEOUTS_IN_ALL, _TIMEOUTS_FOR_DUMPS, _SHORTEST_TIMEOUT = 8, 5, 3
_LARGE_INPUT = 256 << 10
_MOST_DUMPS = 64 << 30
_serial = itertools.count()


@dataclass
class Runner:
    compiler: Compiler
    source: Path  # the input, where a run is given no other
    timeout: float
    scratch: Path
    limits: Limits
    env: Mapping[str, str] = field(default_factory=dict)  # the command's own variables
    # Running out of memory is then a failure like a crash, and no reason to raise.
    expects_to_run_out: bool = False
    _started: float = math.inf

    def start_clock(self) -> None:
        """Restart the clock that limits the total time of all the following runs."""
        self._started = time.monotonic()

    @property
    def time_for_dumps(self) -> float:
        return self._seconds_left(_TIMEOUTS_FOR_DUMPS)

    @property
    def has_large_input(self) -> bool:
        return self.source.stat().st_size > _LARGE_INPUT

    def new_path(self, suffix: str = ".mlir") -> Path:
        return self.scratch / f"run-{next(_serial)}{suffix}"

    def new_folder(self) -> Path:
        folder = self.new_path("")
        folder.mkdir()
        return folder

    @contextlib.contextmanager
    def file_with(self, ir: str) -> Iterator[Path]:
        """Write IR to a scratch file, which is deleted afterwards."""
        file = self.new_path()
        file.write_bytes(ir.encode("latin-1"))
        try:
            yield file
        finally:
            file.unlink()

    @cached_property
    def own_folder(self) -> Path:
        """The compiler's `TMPDIR`, inside the scratch folder, where it counts towards the limit."""
        return self.new_folder()

    def run(
        self,
        args: Sequence[str],
        source: Path | None = None,
        *,
        timeout: float | None = None,
        env: Mapping[str, str] = {},
        stdout: Path | None = None,
        merge_stdout: bool = False,
        terminal: bool = False,
        on_output: Callable[[bytes], None] | None = None,
        on_tick: Callable[[], object] | None = None,
        writable: Sequence[Path] = (),
        readable: Sequence[Path] = (),
        is_metered: bool = False,
        takes_any_status: bool = False,
    ) -> Finished:
        source, timeout = source or self.source, timeout or self.timeout
        if (left := self._seconds_left(_TIMEOUTS_IN_ALL)) <= 0:
            raise self.out_of_time()
        args = args if any("{input}" in word for word in args) else [*args, "{input}"]
        watchdog = Watchdog(self.limits, self.scratch, stdout)
        args, own_env = self._protected(args)
        command = Command(
            [word.replace("{input}", str(source)) for word in args],
            min(timeout, left),
            env={"TMPDIR": str(self.own_folder), **own_env, **env},
            cwd=self._private_files.cwd,
            stdout=stdout,
            most_output=_MOST_DUMPS if on_output else MOST_MESSAGES,
            merge_stdout=merge_stdout or terminal,
            terminal=terminal,
            on_output=on_output,
            on_tick=on_tick,
            watchdog=watchdog,
            readable=[source, self.source, *readable],
            writable=[self.own_folder, *writable],
        )
        try:
            finished = self.compiler.run(command, is_metered)
            # MLIR does not check every allocation, so one that fails can end in a silent crash.
            is_unchecked = self.expects_to_run_out and finished.signal in ("SIGSEGV", "SIGABRT")
            if could_not_allocate(finished) or is_unchecked:
                raise AllocationFailed(f"{self.compiler.label} ran out of memory")
        except OutOfMemory:
            if not self.expects_to_run_out:
                raise
            return OUT_OF_MEMORY
        if finished.timed_out and left < timeout:
            raise self.out_of_time()
        is_own_status = takes_any_status and finished.status > 0 and not self.compiler.is_sandboxed
        if not is_own_status and (reason := shows_nothing(finished)):
            raise NoEvidence(f"{self.compiler.label} {reason}")
        return replace(finished, waited=watchdog.waited)

    @cached_property
    def _private_files(self) -> PrivateFiles:
        return PrivateFiles(self.scratch)

    def _protected(self, args: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        """Return the arguments and variables, pointing at private copies of the user's files."""
        args = list(map(self.filled, args))
        env = {name: self.filled(value) for name, value in self.env.items()}
        if self.compiler.is_sandboxed:
            return args, env
        protect = self._private_files.protect
        # These are part of the tool, as an interpreter's script is.
        own = [word for word in self.compiler.own_args if not word.startswith("-")]
        pairs = zip(("" if "=" in each else each for each in ("", *args)), args, strict=False)
        args = [
            w if w in own and not names_an_output(flag) else protect(w, flag) for flag, w in pairs
        ]
        return args, {name: protect(value, only_files=True) for name, value in env.items()}

    def filled(self, word: str) -> str:
        """Replace the placeholders for LIT's `%s` and `%t` in an argument with real paths."""
        return word.replace("{file}", str(self.source)).replace("{scratch}", str(self.own_folder))

    def without_scratch(self, data: bytes) -> bytes:
        """Remove the scratch folder's path, which differs in each trace, from some output."""
        for folder in (self.own_folder, mirror_in(self.scratch), self.scratch):
            data = data.replace(bytes(folder), b"")
        return data

    def out_of_time(self) -> OutOfTime:
        return OutOfTime(
            f"the trace is not done after {_TIMEOUTS_IN_ALL} times the timeout. Raise --timeout."
        )

    def _seconds_left(self, timeouts: int) -> float:
        return self._started + timeouts * max(self.timeout, _SHORTEST_TIMEOUT) - time.monotonic()


def read_ir(file: Path) -> str:
    """Read and delete the IR that a run printed."""
    if file.stat().st_size > LARGEST_DUMP:
        raise PassblameError("the IR is larger than 1 GiB. Reduce the input.")
    text = file.read_bytes().decode("latin-1").strip("\n")
    file.unlink()
    return text
