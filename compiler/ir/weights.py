"""Read printed IR without its weights, which can be a thousand times the size of its ops."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_LARGEST_READ_WHOLE = 4 << 20
_CHUNK = 1 << 20
_DIGITS_KEPT = 256
_START = re.compile(rb'"0x[0-9A-Fa-f]{%d}' % _DIGITS_KEPT)
_DIGITS = re.compile(rb"[0-9A-Fa-f]*+")
_CUT = "…".encode()
_STAND_IN = re.compile(rb"(%ssha256:[0-9a-f]{16})" % _CUT)


class WithoutWeights:
    """A file's bytes. In a large one, a hash stands for the rest of each long hex string."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._places: dict[bytes, range] = {}
        with file.open("rb") as stream:
            is_small = file.stat().st_size <= _LARGEST_READ_WHOLE
            self.data = stream.read() if is_small else b"".join(self._pieces(stream))

    def restored(self, data: bytes) -> Iterator[bytes]:
        """Yield, in small pieces, an edited copy of `self.data` with the weights back in it."""
        with self._file.open("rb") as stream:
            for piece in _STAND_IN.split(data):
                if (place := self._places.get(piece)) is None:
                    yield piece
                    continue
                stream.seek(place.start)
                yield from (stream.read(min(_CHUNK, place.stop - at)) for at in place[::_CHUNK])

    def _pieces(self, stream: BinaryIO) -> Iterator[bytes]:
        data = b""
        while more := stream.read(_CHUNK):
            data, index = data + more, 0
            while found := _START.search(data, index):
                yield data[index : found.end()]
                start, digest = stream.tell() - len(data) + found.end(), hashlib.sha256()
                index = found.end()
                while True:
                    digits = _DIGITS.match(data, index)
                    assert digits is not None
                    digest.update(digits[0])
                    index = digits.end()
                    if index < len(data) or not (more := stream.read(_CHUNK)):
                        break
                    data, index = more, 0
                yield (stand_in := b"%ssha256:%s" % (_CUT, digest.hexdigest()[:16].encode()))
                self._places[stand_in] = range(start, stream.tell() - len(data) + index)
            # A string may start in the last few bytes.
            end = max(index, len(data) - _DIGITS_KEPT - len('"0x'))
            yield data[index:end]
            data = data[end:]
        yield data
