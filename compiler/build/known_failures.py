"""The failed builds that are not worth another try. A machine can be mended, so they expire."""

import contextlib
import time

import msgspec
from msgspec.structs import replace

from compiler.build.revision import Build
from compiler.build.store import Store
from compiler.host.home import cache_folder, remove_unused

PREFIX = "failure-"
_SECONDS_REMEMBERED = 86400


class _Record(msgspec.Struct):
    build: Build
    is_sure: bool
    at: float
    format: int = 1


class KnownFailures:
    """Keeps them in the artifact store if there is one, so that no other worker tries again."""

    def __init__(self, store: Store | None) -> None:
        self._store = store
        self._folder = cache_folder("failed-builds")

    def recall(self, key: str, from_empty: bool) -> Build | None:
        record = self._read(key)
        if record is None or not record.is_sure or (from_empty and not record.build.is_clean):
            return None
        return replace(record.build, cached=True, remembered_in=str(self._folder / key))

    def add(self, key: str, build: Build, is_sure: bool) -> None:
        """Record a failure. Unless it is surely the commit's own, only a second one counts."""
        if build.may_pass:
            return
        record = msgspec.json.encode(_Record(build, is_sure or bool(self._read(key)), time.time()))
        with contextlib.suppress(OSError):
            if self._store:
                self._store.write(PREFIX + key, record)
            else:
                remove_unused(self._folder, _SECONDS_REMEMBERED)
                (self._folder / key).write_bytes(record)

    def _read(self, key: str) -> _Record | None:
        store, file = self._store, self._folder / key
        with contextlib.suppress(OSError, msgspec.DecodeError):
            data = store.read(PREFIX + key) or b"" if store else file.read_bytes()
            record = msgspec.json.decode(data, type=_Record)
            return record if time.time() - record.at < _SECONDS_REMEMBERED else None
        return None
