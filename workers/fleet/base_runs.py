"""The kept runs of bases, in the artifact store, where every worker finds them."""

import contextlib

from compiler.build.store import Store

PREFIX = "runs-"


class StoreRunCache:
    """Each kind of store has errors of its own, and none of them may cost a report."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, name: str) -> bytes | None:
        with contextlib.suppress(Exception):
            return self._store.read(PREFIX + name)
        return None

    def write(self, name: str, record: bytes) -> None:
        with contextlib.suppress(Exception):
            self._store.write(PREFIX + name, record)
