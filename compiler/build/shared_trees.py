"""Pass clean trees between workers, through the artifact store.

That needs the sandbox, where every build has the same path. `tar` runs in it too, since a tree may
be a stranger's.
"""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from compiler.build import clean_trees
from compiler.build.checkout import Checkout
from compiler.build.clean_trees import Candidate
from compiler.build.eviction import Stored
from compiler.build.risk import CleanTree, Inputs
from compiler.build.store import Store, transfer_folder
from compiler.build.tree_names import TreeNames, surplus
from compiler.host.disk import has_room
from compiler.host.process import Command
from compiler.host.sandbox import Sandbox
from compiler.support.errors import LimitExceeded

PREFIX = "tree-"
_SHARE_OF_THE_STORE = 0.25  # a larger tree would push out the builds that jobs are using
_SECONDS_FOR_TAR = 7200


@dataclass(frozen=True)
class SharedTrees:
    store: Store
    sandbox: Sandbox
    names: TreeNames

    def candidates(self, wanted: Inputs, command: str) -> list[Candidate]:
        names = (each.name for each in self._all() if each.name.startswith(self.names.usable))
        records = {name: self.store.read(f"{PREFIX}{name}.json") or b"" for name in names}
        return clean_trees.ranked(records, wanted, command)

    def download(self, candidate: Candidate, checkout: Checkout) -> None:
        """Make a stored tree one of this machine's, by way of an empty checkout."""
        with transfer_folder() as folder:
            archive = folder / "tree.tar"
            fits = has_room(folder, 2 * candidate.tree.size)
            if fits and self.store.get(f"{PREFIX}{candidate.name}.tar", archive):
                self.store.touch(f"{PREFIX}{candidate.name}.json")
                if self._tar(["--extract", "--no-same-owner", "-p"], archive, checkout.folder):
                    clean_trees.keep(candidate.name, candidate.tree, checkout.folder)

    def upload(self, name: str, tree: CleanTree) -> None:
        largest = self.store.capacity * _SHARE_OF_THE_STORE
        with (
            contextlib.suppress(OSError),  # another worker then builds a tree of its own
            transfer_folder() as folder,
            clean_trees.reading(name) as source,
        ):
            archive = folder / "tree.tar"
            fits = source.exists() and tree.size <= largest and has_room(folder, tree.size)
            # Only this format keeps the fractions of a second, which ninja compares.
            is_packed = fits and self._tar(["--create", "--format=posix", "."], archive, source)
            if not is_packed or archive.stat().st_size > largest:
                return
            self.store.write(f"{PREFIX}{name}.json", msgspec.json.encode(tree))
            self.store.put(f"{PREFIX}{name}.tar", archive)
            for old in surplus(self._all()):
                self.store.remove(f"{PREFIX}{old}.tar")
                self.store.remove(f"{PREFIX}{old}.json")

    def _all(self) -> list[Stored]:
        files = self.store.entries(PREFIX + self.names.project)
        return [
            each._replace(name=each.name.removeprefix(PREFIX).removesuffix(".tar"))
            for each in files
            if each.name.endswith(".tar")
        ]

    def _tar(self, args: list[str], archive: Path, folder: Path) -> bool:
        argv = ["tar", f"--file={archive}", *args]
        command = Command(argv, _SECONDS_FOR_TAR, cwd=folder, writable=[archive.parent])
        try:
            return self.sandbox(command).ok
        except LimitExceeded:
            return False
