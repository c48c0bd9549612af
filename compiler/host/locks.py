"""Locks between processes and threads, which the kernel frees when their holder dies."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from compiler.host.process import raise_if_cancelled


@contextlib.contextmanager
def try_lock(path: Path, shared: bool = False) -> Iterator[bool]:
    """Yield whether the lock was free. Its last holder deletes the file."""
    while True:
        with path.open("a") as file:
            if not _take(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
                yield False
                return
            if _is_deleted(file):  # the holder before us has just done that
                continue
            try:
                yield True
            finally:
                if _take(file, fcntl.LOCK_EX) and not _is_deleted(file):
                    path.unlink(missing_ok=True)
            return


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


def remove_if_free(path: Path) -> None:
    """Delete a lock file that a killed process has left."""
    with try_lock(path):
        pass


def _take(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_deleted(file: IO[str]) -> bool:
    return os.fstat(file.fileno()).st_nlink == 0
