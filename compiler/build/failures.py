"""What a failed build said."""

import contextlib
import re
from pathlib import Path
from typing import IO

from compiler.build.revision import Build
from compiler.host.disk import has_room
from compiler.host.home import cache_root, save_evidence
from compiler.host.process import Finished
from compiler.support.text import shorten, without_colour

_LAST_LINES = 30
_ERROR_LINES = 8
_LONGEST_LINE = 1 << 16
_LARGEST_LOG = 256 << 20
_SHOWN_OF_AN_END = 2 << 20
_ERROR = re.compile(
    r"(?:^|: )(?:fatal )?error(?:\[\w+\])?: |^CMake Error|^ERROR: |: undefined reference to "
)
# The machine or the network is at fault, and not the commit.
_PASSING = re.compile(
    r"Killed|[Oo]ut of memory|Cannot allocate|memory exhausted|bad_alloc|No space left|Disk quota"
    r"|Resource temporarily|Too many open|not resolve|name resolution|Connection |[Tt]imed out"
    r"|: (?:command )?not found"
)


class BuildLog:
    """Reads a build's output as it comes: the other jobs' warnings can bury the first error."""

    def __init__(self, copy: IO[bytes]) -> None:
        self._copy = copy  # a temporary file
        self._unfinished = b""
        self._error: list[str] = []
        self._is_passing = False

    def add(self, data: bytes) -> None:
        if self._copy.tell() < _LARGEST_LOG:
            with contextlib.suppress(OSError):  # a full disk is the build's to report
                self._copy.write(data)
        whole, _, rest = (self._unfinished + data).replace(b"\r", b"\n").rpartition(b"\n")
        self._unfinished = rest[:_LONGEST_LINE]
        text = without_colour(whole.decode("utf-8", "replace"))
        self._is_passing |= _PASSING.search(text) is not None
        for line in filter(None, text.split("\n")):
            if len(self._error) < _ERROR_LINES and (self._error or _ERROR.search(line)):
                self._error.append(shorten(line, 300))

    def failure(self, reason: str, done: Finished) -> Build:
        self.add(b"\n")
        end = last_lines(done.output)
        is_buried = self._error and self._error[0] not in end.split("\n")[:_ERROR_LINES]
        return Build(
            error=reason,
            first_error="\n".join(self._error) if is_buried else "",
            log=end,
            log_file=self._keep() if len(end) + 2 < self._copy.tell() else None,
            may_pass=done.timed_out or done.signal is not None or self._is_passing,
        )

    def _keep(self) -> str | None:
        with contextlib.suppress(OSError):
            self._copy.flush()
            if has_room(cache_root(), self._copy.tell()):
                return str(save_evidence(Path(self._copy.name), "build.log"))
        return None


def read_log(build: Build) -> str:
    """Read a failed build's log, or as much of its two ends as a page can show."""
    try:
        data = Path(build.log_file).read_bytes() if build.log_file else b""
    except OSError:  # it has grown old, and is gone
        return ""
    if (excess := len(data) - 2 * _SHOWN_OF_AN_END) > 0:
        gap = f"\n[... {excess:,} bytes are left out ...]\n".encode()
        data = data[:_SHOWN_OF_AN_END] + gap + data[-_SHOWN_OF_AN_END:]
    return without_colour(data.decode("utf-8", "replace"))


def last_lines(output: str) -> str:
    lines = without_colour(output).replace("\r", "\n").rstrip().splitlines()
    return "\n".join(shorten(line, 300) for line in lines[-_LAST_LINES:])
