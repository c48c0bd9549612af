"""Run a program under a deadline, and leave nothing of it behind."""

import contextlib
import fcntl
import os
import resource
import select
import signal
import subprocess
import threading
import time
import tty
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path

import psutil
from msgspec import Struct

from compiler.support.errors import Cancelled, PassblameError

# Whoever runs a step sets this event to end the step's processes from another thread.
cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)

_MARK = "PASSBLAME_RUN"
_TICK = 0.025
_CHUNK = 1 << 20
_MOST_ROUNDS = 8
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
_FATAL = (
    *(signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS),
    *(signal.SIGFPE, signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM),
)


class Command(Struct, frozen=True):
    argv: Sequence[str]
    timeout: float
    env: Mapping[str, str] = {}  # on top of what the launcher gives
    cwd: Path | None = None
    stdout: Path | None = None  # discarded by default
    most_output: int = 1 << 30  # bytes, on the error stream
    merge_stdout: bool = False  # into the error stream
    terminal: bool = False  # that stream is a terminal, to which programs write unbuffered
    on_output: Callable[[bytes], None] | None = None  # the error stream, as it comes
    on_tick: Callable[[], object] | None = None
    watchdog: Callable[[int], None] | None = None  # gets the process id, with every tick
    # All that a sandbox shows the program, besides the system's own folders.
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    network: bool = False
    spares_daemons: bool = False  # those that left `cwd`, after a normal end: a cache's server


class Finished(Struct, frozen=True):
    status: int
    timed_out: bool
    output: str  # the start and the end of the error stream
    seconds: float
    cpu_seconds: float = 0  # these two only of a run that was metered
    peak_memory: int = 0
    waited: float = 0  # of the seconds, those that a watchdog saw it spend off the CPU
    out_of_memory: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def signal(self) -> str | None:
        """The name of the signal that killed the program, if one did, even behind a shell."""
        if self.timed_out:
            return None
        if -self.status in set(signal.Signals):
            return signal.Signals(-self.status).name
        return next((each.name for each in _FATAL if self.status in (128 + each, 256 - each)), None)


# A pass that reports failure has failed, whatever the compiler does afterwards.
REPORTED_FAILURE = Finished(status=1, timed_out=False, output="", seconds=0)
OUT_OF_MEMORY = Finished(-signal.SIGKILL, False, output="", seconds=0, out_of_memory=True)
TIMED_OUT = Finished(status=-signal.SIGKILL, timed_out=True, output="", seconds=0)

Launcher = Callable[[Command], Finished]


class Excerpt:
    """Keeps the start and the end of a stream of any length."""

    def __init__(self, kept: int = 32 << 10) -> None:
        self._kept = kept
        self._start = b""
        self._end = b""
        self.size = 0

    def add(self, data: bytes) -> None:
        room = self._kept - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:][-self._kept :])[-self._kept :]
        self.size += len(data)

    def __str__(self) -> str:
        gap = b"\n...\n" if self.size > 2 * self._kept else b""
        return (self._start + gap + self._end).decode("utf-8", "replace")


def raise_if_cancelled() -> None:
    event = cancellation.get()
    if event is not None and event.is_set():
        raise Cancelled


def run_directly(command: Command) -> Finished:
    """Run a command with no sandbox, in the user's own environment."""
    return supervise(command, command.argv, {**os.environ, **command.env})


def supervise(
    command: Command, argv: Sequence[str], env: Mapping[str, str], pass_fds: Sequence[int] = ()
) -> Finished:
    """Run `argv` with `command`'s timeout and callbacks, then kill all that it has started."""
    started, mark = time.monotonic(), os.urandom(8).hex()
    older, only_in = set(psutil.pids()), None
    with contextlib.ExitStack() as stack:
        # This comes first, since an interrupt can arrive before `Popen` has returned.
        stack.callback(lambda: _end_strays(mark, older, only_in))
        reader, writer = os.openpty() if command.terminal else os.pipe()
        if command.terminal:
            tty.setraw(writer)
        stack.callback(os.close, reader)
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, _CHUNK)
        try:
            sink = stack.enter_context((command.stdout or Path(os.devnull)).open("wb"))
            process = subprocess.Popen(
                argv,
                env={**env, _MARK: mark},
                cwd=command.cwd,
                stdin=subprocess.DEVNULL,
                stdout=writer if command.merge_stdout else sink,
                stderr=writer,
                start_new_session=True,
                pass_fds=pass_fds,
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise PassblameError(f"cannot run '{argv[0]}': {reason}.") from None
        finally:
            os.close(writer)
        stack.callback(_end_group, process)
        with contextlib.suppress(AttributeError, OSError):
            resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
        output = Excerpt()
        timed_out = _follow(process, reader, command, output, started + command.timeout)
        only_in = command.cwd if command.spares_daemons and not timed_out else None
    return Finished(process.returncode, timed_out, str(output), time.monotonic() - started)


def _follow(
    process: subprocess.Popen[bytes], pipe: int, command: Command, output: Excerpt, deadline: float
) -> bool:
    """Feed a process's output to the callbacks until it exits. True if it timed out."""
    poller, closing = select.poll(), select.poll()
    poller.register(pipe, select.POLLIN)
    closing.register(pipe, select.POLLHUP)
    is_open = True
    while True:
        raise_if_cancelled()
        had_exited = process.poll() is not None
        data = b""
        if is_open and poller.poll(0 if had_exited else _TICK * 1000):
            with contextlib.suppress(OSError):  # a terminal's way of ending
                data = os.read(pipe, _CHUNK)
            is_open = bool(data)
        elif not is_open:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_TICK)
        output.add(data)
        if output.size > command.most_output:
            raise PassblameError(
                f"'{Path(command.argv[0]).name}' was stopped: "
                f"it printed more than {command.most_output >> 20:,} MiB."
            )
        if data and command.on_output:
            command.on_output(data)
        if command.on_tick:
            command.on_tick()
        if command.watchdog and process.poll() is None:
            command.watchdog(process.pid)
        if had_exited and (not data or time.monotonic() > deadline):
            return False
        if time.monotonic() > deadline and process.poll() is None:
            return True
        if 0 < len(data) < 4096 and not command.terminal:
            # LLVM writes its error stream a few bytes at a time; let them gather.
            closing.poll(_TICK * 1000)


def _end_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _end_strays(mark: str, older: set[int], only_in: Path | None) -> None:
    """Kill the children that left the process group, and their parent. They inherit the mark."""
    for _ in range(_MOST_ROUNDS):
        is_unsettled = False
        for pid in set(psutil.pids()) - older:
            with contextlib.suppress(psutil.Error):
                other = psutil.Process(pid)
                if only_in and not Path(other.cwd()).is_relative_to(only_in):
                    continue
                environment = other.environ()
                if environment.get(_MARK) == mark:
                    is_unsettled = True  # it may have forked since the list was made
                    other.kill()
                elif not environment:  # as is that of a process in the middle of `exec`
                    is_unsettled |= other.status() in _BUSY
        if not is_unsettled:
            return
        time.sleep(_TICK)
