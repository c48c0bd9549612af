"""Scratch folders that do not outlive their user for long, even one that is killed."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "passblame-scratch-"
_SECONDS_BETWEEN_CLEARINGS = 60
_last_cleared: dict[Path, float] = {}


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder. If this process is killed, a later one deletes the folder."""
    parent = parent or Path(tempfile.gettempdir())
    if time.monotonic() >= _last_cleared.get(parent, -1e9) + _SECONDS_BETWEEN_CLEARINGS:
        clear_abandoned(parent)
    # It takes its name only once it is locked, or another process could clear it away.
    new = Path(tempfile.mkdtemp(prefix="passblame-", dir=parent))
    with _lock(new):
        folder = new.rename(new.with_name(new.name.replace("passblame-", _PREFIX)))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def clear_abandoned(parent: Path) -> None:
    _last_cleared[parent] = time.monotonic()
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), _lock(folder):
            shutil.rmtree(folder, ignore_errors=True)


def remove_tree(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except (PermissionError, RecursionError):
        # A build can leave folders that their owner may not enter.
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], check=True, capture_output=True)


@contextlib.contextmanager
def _lock(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
