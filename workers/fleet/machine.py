"""Perform steps on a worker that shares no disk with the others, and holds no credentials."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn, Protocol, cast

import msgspec

from compiler.build.artifacts import is_clean_key, keys_that_serve, stale_key
from compiler.build.builder import Builder, Wanted
from compiler.build.identity import digest
from compiler.build.revision import Build, Revision
from compiler.build.snapshot import pack, read_snapshot, unpack
from compiler.build.store import Store, transfer_folder
from compiler.host.git import Repository, Tree
from compiler.host.locks import locked
from compiler.host.sandbox import check_mounts
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress, silent
from workers.fleet import redis_keys as keys
from workers.fleet.ledger import Item, Ledger, Queue
from workers.fleet.worker import Later
from workers.perform import Machine
from workers.steps import BuildStep, Source, Within

# The item that puts a commit's snapshot into the store. Whoever has the credentials handles it.
EXPORT = "export"

_MOST_REQUESTS = 5


def snapshot_name(revision: Revision) -> str:
    return f"source-{digest(revision.repository, revision.sha, *revision.pin_key)}.tar"


class OpenRepository(Protocol):
    def __call__(self, name: str, *commits: str, within: Within | None = None) -> Repository:
        """Open a repository, or one of its submodules, with these commits fetched."""


class FleetMachine(Machine):
    def __init__(
        self,
        builder: Builder,
        store: Store,
        ledger: Ledger,
        allowed_mounts: Sequence[Path],
        open_repository: OpenRepository | None = None,
        pull_requests: Callable[[str, str], list[int]] | None = None,
    ) -> None:
        super().__init__(builder)
        self._store = store
        self._ledger = ledger
        self._allowed_mounts = allowed_mounts
        self._open_repository = open_repository  # only where there are credentials
        self._pull_requests = pull_requests

    def repository(self, name: str, sha: str) -> Repository:
        assert self._open_repository is not None
        return self._open_repository(name, sha)

    def submodule(self, name: str, within: Within, commits: Sequence[str]) -> Repository:
        assert self._open_repository is not None
        return self._open_repository(name, *commits, within=within)

    def pull_requests(self, name: str, sha: str) -> list[int] | None:
        return self._pull_requests(name, sha) if self._pull_requests else None

    def stored_builds(self) -> set[str]:
        names = (each.name for each in self._store.entries("build-"))
        return {name.removeprefix("build-").removesuffix(".tar") for name in names}

    def has(self, step: BuildStep) -> bool:
        """Whether the build that a step asks for is in the artifact store already."""
        assert isinstance(step.source, Revision)
        key = self.builder.key(step.source)
        return bool(self._download_best(key, step.wanted.from_empty, step.wanted.allows_stale))

    def build(self, source: Source, progress: Progress, wanted: Wanted = Wanted()) -> Build:
        assert isinstance(source, Revision)
        check_mounts(source.recipe.mounts, self._allowed_mounts)
        key = self.builder.key(source)
        if not self._download_best(key, wanted.from_empty, wanted.allows_stale):
            # An earlier release's incremental build will only ever serve as a stale one.
            self._download_best(self.builder.format_1_key(source), not wanted.allows_stale, False)
        with transfer_folder() as folder:
            build = self.builder.build(source, wanted, partial(self._trees, folder), progress)
            if build.error is None and not self._store.touch(f"build-{build.key}.tar"):
                with self.builder.cache.using(build.key):
                    pack(self.builder.cache.root / build.key, folder / "build.tar")
                self._store.put(f"build-{build.key}.tar", folder / "build.tar")
        if build.is_clean:
            for replaced in (key, stale_key(key)):
                self._store.remove(f"build-{replaced}.tar")
        return build

    def restore(self, revision: Revision, key: str) -> str:
        check_mounts(revision.recipe.mounts, self._allowed_mounts)
        kind = is_clean_key(key), key == stale_key(key)
        found = self._download_best(key, *kind)
        found = found or self._download_best(self.builder.key(revision), *kind)
        return found or self._wait_for("build", "rebuild", key, revision)

    def rebuild(self, item: Item) -> None:
        """Build again a commit whose build was evicted while a job still needed it."""
        revision = msgspec.json.decode(item.payload, type=Revision)
        try:
            wanted = Wanted(from_empty=is_clean_key(item.subject))
            error = self.build(revision, silent, wanted).error
        except PassblameError as refusal:
            error = str(refusal)
        if error:
            self.refuse(item, error)

    def refuse(self, item: Item, reason: str) -> None:
        """Record why a rebuild or an export failed, so that the steps waiting for it fail too."""
        self._ledger.redis.set(keys.REFUSED + item.id, reason, ex=15)

    def _trees(self, folder: Path, revision: Revision) -> list[Tree]:
        name = snapshot_name(revision)
        if not self._store.get(name, folder / name):
            self._wait_for("source", EXPORT, name, revision)
        return read_snapshot(folder / name, Path(tempfile.mkdtemp(dir=folder)))

    def _download_best(self, key: str, from_empty: bool, allows_stale: bool) -> str | None:
        """Download the best usable build for `key` from the artifact store, and return its key."""
        return next(filter(self._download, keys_that_serve(key, from_empty, allows_stale)), None)

    def _download(self, key: str) -> bool:
        cache = self.builder.cache
        with locked(cache.root / f"{key}.download"):
            if cache.manifest(key) is not None:
                return True
            with transfer_folder() as folder:
                if not self._store.get(f"build-{key}.tar", folder / "build.tar"):
                    return False
                with cache.adding(key) as staged:
                    unpack(folder / "build.tar", staged)
        return cache.manifest(key) is not None

    def _wait_for(self, queue: Queue, kind: str, subject: str, revision: Revision) -> NoReturn:
        redis = self._ledger.redis
        if reason := cast(bytes | None, redis.get(f"{keys.REFUSED}{kind}:{subject}")):
            raise PassblameError(reason.decode())
        if not self._ledger.has(kind, subject):
            counter = f"{keys.TIMES_ASKED}{kind}:{subject}"
            redis.set(counter, 0, nx=True, ex=600)
            if redis.incr(counter) > _MOST_REQUESTS:
                raise PassblameError(
                    f"the files of {revision.sha[:10]} keep vanishing from the artifact store. "
                    "It must be shared by all workers, and large enough for a job's builds."
                )
            payload = msgspec.json.encode(revision)
            self._ledger.submit(queue, kind, subject, payload, repository=revision.repository)
        raise Later(delay=0.3 if kind == EXPORT else 3)
