"""Dumps on the error stream: slow, but in order, complete, and there on every compiler."""

import math
from collections.abc import Callable

from compiler.dumps.events import HEADER_START, Dump, Outgrown, parse_header
from compiler.support.errors import LimitExceeded, PassblameError

LARGEST_DUMP = 1 << 30
MOST_MESSAGES = 256 << 20
_LONGEST_LINE = 1 << 20


def refuse_flood(bytes_said: int) -> None:
    if bytes_said > MOST_MESSAGES:
        raise LimitExceeded("printed more than 256 MiB besides its dumps")


class DumpStream:
    """Cuts a stream into dumps and everything else. A dump in local scope ends at a blank line."""

    def __init__(
        self,
        on_dump: Callable[[Dump], object],
        on_text: Callable[[bytes], None],
        most_bytes: float = math.inf,
    ) -> None:
        self._room = most_bytes
        self._on_dump = on_dump
        self._on_text = on_text
        self._buffer = bytearray()
        self._header: Dump | None = None
        self._searched = 0
        self._said = 0

    def feed(self, data: bytes) -> None:
        self._room -= len(data)
        if self._room < 0:
            raise Outgrown
        self._buffer += data
        while self._read_body(self._header) if self._header else self._read_text():
            pass

    @property
    def is_inside_dump(self) -> bool:
        return self._header is not None

    def close(self) -> Dump | None:
        """Pass on the remaining text. Returns the header of a dump that was cut off, if any."""
        self._on_text(bytes(self._buffer[-_LONGEST_LINE:]))
        self._buffer.clear()
        return self._header

    def _read_text(self) -> bool:
        buffer = self._buffer
        start = buffer.find(HEADER_START)
        end = buffer.find(b"\n", start) if start >= 0 else -1
        if end < 0:
            whole = buffer.rfind(b"\n") + 1 if len(buffer) < _LONGEST_LINE else len(buffer)
            self._on_text(bytes(buffer[:whole]))
            del buffer[:whole]
            self._said += whole
            refuse_flood(self._said)
            return False
        self._header = parse_header(buffer[start:end].decode("utf-8", "replace"))
        self._on_text(bytes(buffer[: start if self._header else end + 1]))
        del buffer[: end + 1]
        return True

    def _read_body(self, header: Dump) -> bool:
        end = self._buffer.find(b"\n\n", self._searched)
        if end < 0:
            self._searched = max(len(self._buffer) - 1, 0)
            if self._searched > LARGEST_DUMP:
                raise PassblameError("one dump of the IR is larger than 1 GiB. Reduce the input.")
            return False
        text = self._buffer[:end].decode("latin-1")
        del self._buffer[: end + 2]
        self._header, self._searched = None, 0
        self._on_dump(header._replace(text=text))
        return True
