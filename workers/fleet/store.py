"""The artifact store, in a folder or on S3. What can be made again is kept under a size cap."""

import contextlib
import os
import secrets
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from compiler.build import known_failures, shared_trees
from compiler.build.eviction import Stored, evict
from compiler.build.store import Store
from compiler.support.errors import PassblameError
from workers.fleet import base_runs

_EVICTED = ("build-", "source-", base_runs.PREFIX, shared_trees.PREFIX, known_failures.PREFIX)


def open_store(url: str, capacity: int) -> Store:
    parts = urlsplit(url)
    if parts.scheme == "s3" and parts.netloc:
        return S3Store(parts.netloc, parts.path.strip("/"), capacity)
    if parts.scheme in ("", "file"):
        return FolderStore(Path(unquote(parts.path) if parts.scheme else url).absolute(), capacity)
    raise PassblameError(f"PASSBLAME_ARTIFACTS_URL must be a folder or s3://BUCKET, not '{url}'.")


def _make_room(store: Store, added: str) -> None:
    if added.startswith(_EVICTED):
        entries = [each for prefix in _EVICTED for each in store.entries(prefix)]
        evict(entries, store.capacity, added, store.remove)


class FolderStore:
    def __init__(self, root: Path, capacity: int) -> None:
        self._root = root
        self.capacity = capacity

    def put(self, name: str, file: Path) -> None:
        self._add(name, lambda partial: shutil.copyfile(file, partial))

    def write(self, name: str, data: bytes) -> None:
        self._add(name, lambda partial: partial.write_bytes(data))

    def _add(self, name: str, fill: Callable[[Path], object]) -> None:
        self._root.mkdir(parents=True, exist_ok=True)
        partial = self._root / f"partial-{secrets.token_hex(8)}"
        try:
            fill(partial)
            partial.rename(self._root / name)
        finally:
            partial.unlink(missing_ok=True)
        for abandoned in self.entries("partial-"):
            if abandoned.used < time.time() - 86400:
                self.remove(abandoned.name)
        _make_room(self, name)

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

    def read(self, name: str) -> bytes | None:
        try:
            return (self._root / name).read_bytes()
        except FileNotFoundError:
            return None

    def entries(self, prefix: str) -> list[Stored]:
        found = []
        for path in self._root.glob(f"{prefix}*"):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                found.append(Stored(status.st_mtime, path.name, status.st_size))
        return found


class S3Store:
    """Keeps files on S3, each with an empty `NAME.used` beside it that records its last use."""

    def __init__(self, bucket: str, prefix: str, capacity: int) -> None:
        import boto3
        from botocore.config import Config

        # Many stores that speak S3 refuse or mangle the checksums that boto3 adds by default.
        checksums = Config(
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        self._client = boto3.client("s3", config=checksums)
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        self.capacity = capacity

    def put(self, name: str, file: Path) -> None:
        self._client.upload_file(str(file), self._bucket, self._prefix + name)
        _make_room(self, name)

    def write(self, name: str, data: bytes) -> None:
        self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=data)
        _make_room(self, name)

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

    def read(self, name: str) -> bytes | None:
        try:
            found = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
        except self._client.exceptions.NoSuchKey:
            return None
        return bytes(found["Body"].read())

    def entries(self, prefix: str) -> list[Stored]:
        paginator = self._client.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix)
        rows = {
            row["Key"].removeprefix(self._prefix): (row["LastModified"].timestamp(), row["Size"])
            for page in pages
            for row in page.get("Contents", ())
        }
        return [
            Stored(max(written, rows.get(f"{name}.used", (0, 0))[0]), name, size)
            for name, (written, size) in rows.items()
            if not name.endswith(".used")
        ]
