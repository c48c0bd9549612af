"""End the processes of a build when passblame is killed and cannot do it.

This file is also run as a script, so it imports nothing of passblame's.
"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

_MARK = "PASSBLAME_BUILD"


@contextlib.contextmanager
def without_orphans(record: Path) -> Iterator[dict[str, str]]:
    """Yield an environment variable. Processes that inherit it are killed if passblame is.

    A watcher process does that. If it dies too, the next caller finds the variable's value in the
    file `record`, and kills them first. The caller must hold a lock on `record`.
    """
    if record.exists():
        _end_marked(record.read_text())
    mark = os.urandom(8).hex()
    record.write_text(mark)
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read _; exec "$@"', "watcher", sys.executable, "-P", __file__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield {_MARK: mark}
        finally:
            watcher.kill()
            record.unlink(missing_ok=True)


def _end_marked(mark: str) -> None:
    """Kill the session of every process that has this mark, and wait until they are gone."""
    sessions: set[int] = set()
    is_any_left = True
    while is_any_left:
        is_any_left = False
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get(_MARK) == mark:
                    sessions.add(os.getsid(process.pid))
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if os.getsid(process.pid) in sessions and process.status() != psutil.STATUS_ZOMBIE:
                    process.kill()
                    is_any_left = True
        time.sleep(0.01)


if __name__ == "__main__":
    _end_marked(sys.argv[1])
