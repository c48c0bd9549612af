"""Keep a stranger's code, and what is stored of it, from filling a disk."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from compiler.support.errors import LimitExceeded

_RESERVED_SHARE = 0.1
_MOST_RESERVED_FROM_STORING = 2 << 30


class DiskWatchdog:
    """Keeps a tenth of each disk free, or half of what was free at the start if that is less.

    It watches the free space, since a program can hide its files from any count.
    """

    def __init__(self, folders: Iterable[Path]) -> None:
        self._floors = {
            folder: [min(total * _RESERVED_SHARE, free / 2) for total, free in _resources(folder)]
            for folder in folders
        }

    def largest_file(self, limit: int) -> int:
        """Lower a limit on file size, so that one file cannot fill a disk between two checks."""
        rooms = (shutil.disk_usage(at).free - floor / 2 for at, (floor, _) in self._floors.items())
        return max(int(min([limit, *rooms])), 0)

    def look(self) -> None:
        for folder, floors in self._floors.items():
            for (_, free), floor in zip(_resources(folder), floors, strict=True):
                if free < floor:
                    raise LimitExceeded("was about to fill the worker's disk")


def has_room(folder: Path, size: int) -> bool:
    """Whether so many more bytes can be stored, and still leave room to work."""
    usage = shutil.disk_usage(folder)
    return usage.free - size > min(usage.total * _RESERVED_SHARE, _MOST_RESERVED_FROM_STORING)


def files_below(root: Path) -> Iterator[tuple[tuple[str, ...], os.DirEntry[str]]]:
    """Yield every file with its path from `root`, following no link. The files may be changing."""
    folders: list[tuple[str, ...]] = [()]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir("/".join((str(root), *folder))) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append((*folder, entry.name))
                else:
                    yield (*folder, entry.name), entry


def _resources(folder: Path) -> list[tuple[int, int]]:
    """Return the total and the free amount of a disk's bytes, and then of its inodes."""
    disk = os.statvfs(folder)
    size = disk.f_frsize
    return [(disk.f_blocks * size, disk.f_bavail * size), (disk.f_files, disk.f_favail)]
