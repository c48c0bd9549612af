"""The artifact store: files that all workers share, in a folder or on S3, under a size cap."""

import contextlib
import os
import secrets
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from compiler.build.eviction import Stored, evict
from compiler.support.errors import PassblameError


class Store(Protocol):
    def put(self, name: str, file: Path) -> None:
        """Upload a file atomically under `name`, and evict old ones if the store is full."""

    def get(self, name: str, file: Path) -> bool: ...

    def touch(self, name: str) -> bool:
        """Mark a stored file as recently used. Returns False if there is no such file."""

    def remove(self, name: str) -> None: ...

    def names(self) -> list[str]: ...


def open_store(url: str, capacity: int) -> Store:
    parts = urlsplit(url)
    if parts.scheme == "s3" and parts.netloc:
        return S3Store(parts.netloc, parts.path.strip("/"), capacity)
    if parts.scheme in ("", "file"):
        return FolderStore(Path(unquote(parts.path) if parts.scheme else url).absolute(), capacity)
    raise PassblameError(f"PASSBLAME_ARTIFACTS_URL must be a folder or s3://BUCKET, not '{url}'.")


def _ours(entries: Iterable[Stored]) -> list[Stored]:
    return [entry for entry in entries if entry.name.startswith(("build-", "source-"))]


class FolderStore:
    def __init__(self, root: Path, capacity: int) -> None:
        self._root = root
        self._capacity = capacity

    def put(self, name: str, file: Path) -> None:
        self._root.mkdir(parents=True, exist_ok=True)
        partial = self._root / f"partial-{secrets.token_hex(8)}"
        try:
            shutil.copyfile(file, partial)
            partial.rename(self._root / name)
        finally:
            partial.unlink(missing_ok=True)
        entries = []
        for path in self._root.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                entries.append(Stored(status.st_mtime, path.name, status.st_size))
        old = (entry.name for entry in entries if entry.used < time.time() - 86400)
        abandoned = [each for each in old if each.startswith("partial-")]
        for victim in abandoned:
            self.remove(victim)
        evict(_ours(entries), self._capacity, name, self.remove)

    def remove(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)

    def get(self, name: str, file: Path) -> bool:
        try:
            shutil.copyfile(self._root / name, file)
        except FileNotFoundError:
            return False
        self.touch(name)
        return True

    def touch(self, name: str) -> bool:
        try:
            os.utime(self._root / name)
        except FileNotFoundError:
            return False
        return True

    def names(self) -> list[str]:
        return [path.name for path in self._root.glob("*")]


class S3Store:
    """Keeps files on S3, each with an empty `NAME.used` beside it that records its last use."""

    def __init__(self, bucket: str, prefix: str, capacity: int) -> None:
        import boto3

        self._client = boto3.client("s3")
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        self._capacity = capacity

    def put(self, name: str, file: Path) -> None:
        self._client.upload_file(str(file), self._bucket, self._prefix + name)
        rows = self._list()
        entries = (
            Stored(max(time_, rows.get(f"{each}.used", (0, 0))[0]), each, size)
            for each, (time_, size) in rows.items()
            if not each.endswith(".used")
        )
        evict(_ours(entries), self._capacity, name, self.remove)

    def remove(self, name: str) -> None:
        for key in (name, f"{name}.used"):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def get(self, name: str, file: Path) -> bool:
        if not self.touch(name):
            return False
        self._client.download_file(self._bucket, self._prefix + name, str(file))
        return True

    def touch(self, name: str) -> bool:
        from botocore.exceptions import ClientError

        try:
            self._client.head_object(Bucket=self._bucket, Key=self._prefix + name)
        except ClientError as error:
            if error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                return False
            raise
        self._client.put_object(Bucket=self._bucket, Key=f"{self._prefix}{name}.used", Body=b"")
        return True

    def names(self) -> list[str]:
        return list(self._list())

    def _list(self) -> dict[str, tuple[float, int]]:
        """Map each object's name to its time and its size."""
        paginator = self._client.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self._bucket, Prefix=self._prefix)
        return {
            row["Key"].removeprefix(self._prefix): (row["LastModified"].timestamp(), row["Size"])
            for page in pages
            for row in page.get("Contents", ())
        }
