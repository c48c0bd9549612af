"""Locks between processes and threads, which the kernel frees when their holder dies."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path

from compiler.host.process import raise_if_cancelled


@contextlib.contextmanager
def try_lock(path: Path, shared: bool = False) -> Iterator[bool]:
    with path.open("a") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            is_held = False
        else:
            is_held = True
        yield is_held


@contextlib.contextmanager
def locked(path: Path, shared: bool = False) -> Iterator[None]:
    """Wait for a lock. The wait can be cancelled."""
    while True:
        with try_lock(path, shared) as is_held:
            if is_held:
                yield
                return
        raise_if_cancelled()
        time.sleep(0.02)
