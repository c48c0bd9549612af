"""Stop a compiler that eats the machine's memory or its scratch space."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from compiler.config import Limits
from compiler.host.disk import DiskWatchdog, files_below
from compiler.support.errors import LimitExceeded, MemoryLimitExceeded

_GIB = 1 << 30
_SHARE_OF_MEMORY = 0.75
_LEAST_FREE = 64 << 20
_SECONDS_BETWEEN_LOOKS = 0.1
_PAUSE_PER_LOOK = 50
_LONGEST_PAUSE = 0.5


class Watchdog:
    """Looks at a running program now and then. It needs neither root nor cgroups."""

    def __init__(self, limits: Limits, scratch: Path, stdout: Path | None) -> None:
        machine = psutil.virtual_memory().total
        self._memory = limits.memory_gb * _GIB if limits.memory_gb else machine * _SHARE_OF_MEMORY
        self._space = limits.scratch_gb * _GIB
        self._scratch = scratch
        self._stdout = stdout
        self._began, self._cpu_seconds = time.monotonic(), 0.0
        self._next_look = self._began + _SECONDS_BETWEEN_LOOKS
        self.waited = 0.0  # seconds that the program was seen to spend off the CPU

    def __call__(self, pid: int) -> None:
        started = time.monotonic()
        if started < self._next_look:
            return
        family = _family(pid)
        # The sum falls when a process leaves the family, and that is no sign of waiting.
        if (cpu_seconds := sum(map(_cpu_seconds, family))) >= self._cpu_seconds:
            self._cpu_seconds = cpu_seconds
            self.waited = max(started - self._began - cpu_seconds, 0)
        if sum(map(_resident, family)) > self._memory:
            reason = f"used more than {_size(self._memory)} of memory"
            raise MemoryLimitExceeded(reason, self._memory, "memory-gb")
        if self._stdout and self._stdout.stat().st_size > _GIB:
            raise LimitExceeded("printed more than 1 GiB")
        used = _space_used(self._scratch) + sum(map(_held_open, family))
        if used > self._space:
            raise LimitExceeded(
                f"wrote more than {_size(self._space)} of scratch files", "scratch-gb"
            )
        if used > _LEAST_FREE > shutil.disk_usage(self._scratch).free:
            raise LimitExceeded(f"filled the disk that holds {self._scratch.parent}")
        pause = max(_PAUSE_PER_LOOK * (time.monotonic() - started), _SECONDS_BETWEEN_LOOKS)
        self._next_look = started + pause


class SandboxWatchdog:
    """Holds the limits that the kernel's cannot.

    A limit on data counts the terabytes that a sanitizer reserves and never touches, and root is
    exempt from the limit on processes.
    """

    def __init__(
        self, memory: int, processes: int, disk: DiskWatchdog, also: Callable[[int], None] | None
    ) -> None:
        self._memory = memory
        self._processes = processes
        self._disk = disk
        self._also = also
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def __call__(self, pid: int) -> None:
        self._disk.look()
        if self._also:
            self._also(pid)
        started = time.monotonic()
        if started < self._next_look:
            return
        family = _family(pid)
        if max(map(_resident, family), default=0) > self._memory:
            raise MemoryLimitExceeded(
                f"used more than {_size(self._memory)} of memory in one process, "
                "the limit that PASSBLAME_SANDBOX_MEMORY_GB sets",
                self._memory,
            )
        if len(family) > self._processes:
            raise LimitExceeded(f"ran more than {self._processes} processes at once")
        # Nothing else holds these limits, so a slow look must not put the next one off for long.
        pause = min(_PAUSE_PER_LOOK * (time.monotonic() - started), _LONGEST_PAUSE)
        self._next_look = time.monotonic() + max(pause, _SECONDS_BETWEEN_LOOKS)


def _family(pid: int) -> list[psutil.Process]:
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.Error:
        return []


def _space_used(root: Path) -> int:
    used = 0
    for _, entry in files_below(root):
        with contextlib.suppress(OSError):
            used += entry.stat(follow_symlinks=False).st_blocks * 512
    return used


def _held_open(process: psutil.Process) -> int:
    """Add up the disk space of the deleted files that a process still holds open."""
    used = 0
    with contextlib.suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as entries:
        for entry in entries:
            status = entry.stat()
            used += 0 if status.st_nlink else status.st_blocks * 512
    return used


def _size(size: float) -> str:
    return f"{size / _GIB:.3g} GiB"


def _resident(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return (memory := process.memory_info()).rss - memory.shared
    return 0


def _cpu_seconds(process: psutil.Process) -> float:
    with contextlib.suppress(psutil.Error):
        return sum(process.cpu_times()[:4])  # user and system time, its own and its children's
    return 0
