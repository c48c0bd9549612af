"""The artifact store: files that all of the service's workers share."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from compiler.build.eviction import Stored
from compiler.host.home import cache_folder
from compiler.host.scratch import scratch_folder


class Store(Protocol):
    capacity: int

    def put(self, name: str, file: Path) -> None:
        """Upload a file atomically under `name`, and evict old ones if the store is full."""

    def get(self, name: str, file: Path) -> bool: ...

    def touch(self, name: str) -> bool:
        """Mark a stored file as recently used. Returns False if there is no such file."""

    def remove(self, name: str) -> None: ...

    def entries(self, prefix: str) -> list[Stored]: ...

    def read(self, name: str) -> bytes | None:
        """Return a small file's content, and leave its time of use as it is."""

    def write(self, name: str, data: bytes) -> None: ...


def transfer_folder() -> AbstractContextManager[Path]:
    return scratch_folder(cache_folder("transfers"))
