"""Dumps as files, from `--mlir-print-ir-tree-dir`: buffered, so some twenty times cheaper.

The tree has a folder for each op. A file's name begins with a counter for every op from the top
down to its own, as in `3_0_cse.mlir`, which puts it in order with its ancestors' files.
"""

import os
import re
import stat
from collections.abc import Callable
from pathlib import Path

from compiler.dumps.header import Dump, LostDumps, parse_header
from compiler.dumps.stream import LARGEST_DUMP

_Path = tuple[str, ...]


def folder_name(op_name: str, symbol: str | None) -> str:
    name = "no-symbol-name" if symbol is None else re.sub(r"[/\\]", "_", symbol)
    return f"{op_name.replace('.', '_')}_{name}"


class DumpTree:
    """Reads and deletes the files while the compiler is still writing more."""

    def __init__(self, root: Path, on_dump: Callable[[Dump], None]) -> None:
        self._root = root
        self._on_dump = on_dump

    def poll(self) -> None:
        # A listing can miss a file that is older than one it shows. The next listing cannot.
        settled = set(self._list())
        if settled:
            for path in sorted(self._list(), key=_order):
                if path not in settled or not self._deliver(path):
                    break

    def close(self) -> None:
        """Deliver the rest, once the compiler has ended."""
        for path in sorted(self._list(), key=_order):
            self._deliver(path, is_final=True)

    def _list(self) -> list[_Path]:
        return [
            (*Path(folder).relative_to(self._root).parts, name)
            for folder, _, names in os.walk(self._root)
            for name in names
        ]

    def _deliver(self, path: _Path, is_final: bool = False) -> bool:
        try:
            data = self._take(path, is_final)
        except OSError as error:
            raise LostDumps(f"a dump cannot be read: {error.strerror}") from None
        if data is None:
            return False
        line, _, text = data.decode("latin-1").partition("\n")
        header = parse_header(line)
        if header is None or not text.endswith("\n\n"):
            raise LostDumps("a dump was cut off")
        self._on_dump(header._replace(text=text.rstrip("\n"), folders=path[1:-1]))
        return True

    def _take(self, path: _Path, is_final: bool) -> bytes | None:
        """Read and delete a finished file. The compiler may be a stranger's: follow no link."""
        folder = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in path[:-1]:
                inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(folder)
                folder = inner
            file = os.open(path[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            with os.fdopen(file, "rb") as stream:
                status = os.fstat(file)
                if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_DUMP:
                    raise LostDumps("a dump is not a regular file of at most 1 GiB")
                if not is_final and os.pread(file, 2, max(status.st_size - 2, 0)) != b"\n\n":
                    return None
                data = stream.read(status.st_size)
            os.unlink(path[-1], dir_fd=folder)
            return data
        finally:
            os.close(folder)


def _order(path: _Path) -> list[tuple[str, int]]:
    counters = path[-1].split("_")[: len(path) - 1]
    if len(counters) < len(path) - 1 or not all(map(str.isdecimal, counters)):
        raise LostDumps("the folder of dumps holds a foreign file")
    # A pass may rename the top-level op, and with it the first folder.
    return list(zip(("", *path[1:-1]), map(int, counters), strict=False))
