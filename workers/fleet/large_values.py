"""Keep a large value in the artifact store, and only its name in Redis, which is all in memory."""

import hashlib
import time
import zlib

import msgspec
import structlog

from compiler.build.store import Store

_LARGEST_IN_REDIS = 16 << 10
_PREFIX = "record-"  # the store evicts none of these, since none can be made again
_SECONDS_BETWEEN_CLEARINGS = 3600
_STARTS_A_REFERENCE = b'{"in_store":'


class _Reference(msgspec.Struct):
    in_store: str
    format: int = 1


class LargeValues:
    def __init__(self, store: Store, retention: int) -> None:
        self.store = store
        self._retention = retention
        self._cleared = 0.0

    def put(self, value: bytes) -> bytes:
        """Return what Redis should hold for a value that lasts as long as a job does."""
        if len(value) <= _LARGEST_IN_REDIS:
            return value
        # The name holds the time, so that a shorter retention deletes nothing that Redis still has.
        until = int(time.time()) + self._retention + _SECONDS_BETWEEN_CLEARINGS
        name = f"{_PREFIX}{until}-{hashlib.sha256(value).hexdigest()[:32]}"
        try:
            self._clear_expired()
            self.store.write(name, zlib.compress(value))
        except Exception:  # each kind of store has its own, and none is worth losing a report for
            structlog.get_logger().exception("the artifact store takes no record")
            return value
        return msgspec.json.encode(_Reference(name))

    def get(self, held: bytes | None) -> bytes | None:
        """Return the value that `put` was given, or None if the store has lost it."""
        if held is None or not held.startswith(_STARTS_A_REFERENCE):
            return held
        name = msgspec.json.decode(held, type=_Reference).in_store
        if (data := self.store.read(name)) is None:
            structlog.get_logger().error("the artifact store lacks a record", name=name)
            return None
        return zlib.decompress(data)

    def _clear_expired(self) -> None:
        if self._cleared < time.time() - _SECONDS_BETWEEN_CLEARINGS:
            self._cleared = time.time()
            for each in self.store.entries(_PREFIX):
                if int(each.name.split("-")[1]) < self._cleared:
                    self.store.remove(each.name)
