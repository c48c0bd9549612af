"""Dumps as files, from `--mlir-print-ir-tree-dir`: buffered, so some twenty times cheaper.

The tree has a folder for each op. A file's name begins with a counter for every op from the top
down to its own, as in `3_0_cse.mlir`, which puts it in order with its ancestors' files.
"""

import contextlib
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from compiler.dumps.events import Dump, LostDumps, parse_header
from compiler.dumps.stream import LARGEST_DUMP
from compiler.host.disk import files_below

TreePath = tuple[str, ...]

# Listing a tree of thousands of folders must stay a small part of the run.
_PAUSE_PER_LISTING = 20


def folder_name(op_name: str, symbol: str | None) -> str:
    name = "no-symbol-name" if symbol is None else re.sub(r"[/\\]", "_", symbol)
    return f"{op_name.replace('.', '_')}_{name}"


def require_all_written(output: str) -> None:
    """Raise `LostDumps` if the compiler says that it could not write a dump, and went on."""
    if "Error while creating directory" in output or "Error opening" in output:
        raise LostDumps("the compiler could not write a dump")


class DumpTree:
    """Reads and deletes the files while the compiler is still writing more.

    With `waits_for_module`, those of nested passes wait for the module's next one: until then,
    another op of the same name may write over them.
    """

    def __init__(
        self, root: Path, on_dump: Callable[[Dump], None], waits_for_module: bool = False
    ) -> None:
        self.last_written = time.time()
        self._root = root
        self._on_dump = on_dump
        self._waits_for_module = waits_for_module
        self._next_poll = 0.0
        self._top_counter = -1
        self._has_begun = False

    def poll(self) -> bool:
        """Pass on the dump files that are complete. True if no earlier dump can still appear."""
        started = time.monotonic()
        if started < self._next_poll:
            return False
        # A listing can miss a file that is older than one it shows. The next listing cannot.
        settled = set(list_files(self._root))
        self._next_poll = started + _PAUSE_PER_LISTING * (time.monotonic() - started)
        # What the compiler said before its first dump, such as its pipeline, must be read first.
        if not self._has_begun:
            self._has_begun = bool(settled)
            return False
        paths = sorted(list_files(self._root), key=order) if settled else []
        while self._waits_for_module and paths and (paths[-1][2:] or paths[-1] not in settled):
            paths.pop()
        for index, path in enumerate(paths):
            if path not in settled or not self._deliver(path):
                return path in settled and index == len(paths) - 1
        return bool(paths)

    def close(self, was_stopped: bool) -> None:
        """Pass on the remaining dump files. With `was_stopped`, a cut-off last one is no error."""
        for path in sorted(list_files(self._root), key=order):
            if not self._deliver(path, is_final=not was_stopped):
                break

    def _deliver(self, path: TreePath, is_final: bool = False) -> bool:
        try:
            with open_below(self._root, path, deletes=lambda: bool(text)) as stream:
                text, status = "", os.fstat(stream.fileno())
                if status.st_size > LARGEST_DUMP:
                    raise LostDumps("a dump is larger than 1 GiB")
                if os.pread(stream.fileno(), 2, max(status.st_size - 2, 0)) != b"\n\n":
                    if is_final:
                        raise LostDumps("a dump was cut off")
                    return False
                line = stream.readline(1 << 20)
                text = stream.read(max(status.st_size - len(line) - 2, 0)).decode("latin-1")
        except OSError as error:
            raise LostDumps(f"a dump cannot be read: {error.strerror}") from None
        header = parse_header(line.decode("utf-8", "replace"))
        if header is None or not text:
            raise LostDumps("a dump was cut off")
        counter = order(path)[0][1]
        if counter < self._top_counter + (len(path) == 2):
            raise LostDumps("a second pass manager has written into the same folder")
        self._top_counter = counter if len(path) == 2 else self._top_counter
        self.last_written = max(self.last_written, status.st_mtime)
        self._on_dump(header._replace(text=text.rstrip("\n"), folders=path[1:-1]))
        return True


def list_files(root: Path) -> list[TreePath]:
    return [path for path, _ in files_below(root)]


@contextlib.contextmanager
def open_below(
    root: Path, path: TreePath, deletes: Callable[[], bool] = lambda: False
) -> Iterator[BinaryIO]:
    """Open a regular file under `root`, following no link. Delete it afterwards if `deletes()`."""
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in path[:-1]:
            inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(folder)
            folder = inner
        file = os.open(path[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        with os.fdopen(file, "rb") as stream:
            if not stat.S_ISREG(os.fstat(file).st_mode):
                raise LostDumps("a dump is not a regular file")
            yield stream
        if deletes():
            os.unlink(path[-1], dir_fd=folder)
    finally:
        os.close(folder)


def is_dump(path: TreePath) -> bool:
    counters = path[-1].split("_")[:-1][: len(path) - 1]
    return len(counters) == len(path) - 1 and all(map(str.isdecimal, counters))


def order(path: TreePath) -> list[tuple[str, int]]:
    if not is_dump(path):
        raise LostDumps("the folder of dumps holds a foreign file")
    # A pass may rename the top-level op, and with it the first folder.
    counters = map(int, path[-1].split("_")[: len(path) - 1])
    return list(zip(("", *path[1:-1]), counters, strict=False))
