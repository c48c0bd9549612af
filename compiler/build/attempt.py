"""One commit in one checkout: check it out, run the recipe's commands, and cache the result."""

import contextlib
import dataclasses
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from compiler.build import roles
from compiler.build.artifacts import BuildCache
from compiler.build.built_tree import BadArtifact, BuiltTree, Stamp, list_files
from compiler.build.checkout import Checkout, checkout_command, pin_command
from compiler.build.collect import collect
from compiler.build.failures import BuildLog, last_lines
from compiler.build.identity import digest
from compiler.build.lit_configuration import record_configuration
from compiler.build.revision import Build, Revision
from compiler.config import Recipe
from compiler.host.git import REPOSITORY_VARIABLES, Tree
from compiler.host.home import folder_in_use
from compiler.host.process import Command, Finished, Launcher
from compiler.host.sandbox import CHECKOUT, ENVIRONMENT
from compiler.support.errors import LimitExceeded, PassblameError
from compiler.support.progress import Progress
from compiler.support.text import decode

# ccache's direct mode misses a new header that hides an old one. Only that mode hashes this
# variable, so with the headers' names in it, ccache then falls back on the preprocessor's output.
_DIRECT_MODES_SALT = "OBJCPLUS_INCLUDE_PATH"
_LAUNCHERS = ("CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER")


@dataclass(frozen=True)
class Attempt:
    revision: Revision
    trees: Sequence[Tree]
    checkout: Checkout
    cache: BuildCache
    launch: Launcher
    is_sandboxed: bool
    knows_ccache: bool  # the project calls ccache itself
    files: Collection[str]  # the commit's

    def make(
        self, key_for: Callable[[BuiltTree], str | None], progress: Progress
    ) -> Build | BuiltTree:
        """Check out, build, and cache under `key_for`'s key. Returns a `Build` if it fails."""
        recipe, folder = self.revision.recipe, self.checkout.folder
        with tempfile.NamedTemporaryFile() as copy:
            log = BuildLog(copy)
            try:
                if error := self._check_out():
                    return Build(error=error)
                before = list_files(folder)
                command = replace(self._for_building, argv=_shell(recipe.command))
                done = self.launch(replace(command, on_output=_follow(log, progress)))
                if not done.ok:
                    return log.failure(_reason(done, recipe), done)
                try:
                    tree = self._built_tree(before)
                    if key := key_for(tree):
                        given = self.launch, self._for_building, folder, self.trees, recipe.tool
                        lit = partial(record_configuration, *given)
                        collect(self.cache, key, tree, recipe, lit)
                except BadArtifact as error:
                    return log.failure(str(error).rstrip("."), done)
            except LimitExceeded as error:
                return Build(error=f"it {error.reason}", may_pass=True)
        return tree

    def fetch(self, key: str) -> bool:
        """Run the recipe's `fetch` command to download a binary, and cache it. True on success."""
        recipe = self.revision.recipe
        fetch = replace(self._plain, argv=_shell(recipe.fetch or "false"), network=True)
        with contextlib.suppress(BadArtifact, LimitExceeded):
            if self.launch(self._plain).ok:
                before = list_files(self.checkout.folder)
                if self.launch(fetch).ok:
                    tree = self._built_tree(before)
                    # The other files are another commit's, so the tool must not get them.
                    fetched = {name: tree.files[name] for name in tree.written}
                    collect(self.cache, key, dataclasses.replace(tree, files=fetched), recipe)
                    return True
        return False

    @property
    def _seen_as(self) -> Path:
        return CHECKOUT if self.is_sandboxed else self.checkout.folder

    @cached_property
    def _plain(self) -> Command:
        """The command that checks the commit out, with the settings that all others share."""
        recipe = self.revision.recipe
        return Command(
            argv=checkout_command(self.trees, recipe.tool),
            timeout=recipe.timeout,
            env={"PASSBLAME_SHA": self.revision.sha, **recipe.env, **self.checkout.mark},
            cwd=self.checkout.folder,
            readable=[*map(Path, recipe.mounts), *(tree.git_dir for tree in self.trees)],
        )

    @cached_property
    def _for_building(self) -> Command:
        """The same, with ccache, which only trusted commits may write to."""
        plain, is_trusted = self._plain, self.revision.trusted
        around = ENVIRONMENT if self.is_sandboxed else os.environ
        users_own = is_trusted and around.get("CCACHE_DIR")
        ccache = Path(users_own or folder_in_use("ccache", digest(self.revision.repository)))
        env = {"CCACHE_DIR": str(ccache), "CCACHE_COMMENTS": "1"}  # a warning can depend on one
        salt = f"/nonexistent/{digest(sorted(filter(roles.is_header, self.files)))}"
        env[_DIRECT_MODES_SALT] = ":".join(filter(None, [around.get(_DIRECT_MODES_SALT), salt]))
        if self.knows_ccache:  # this gives hits at another path, but makes `__FILE__` relative
            env["CCACHE_BASEDIR"] = str(self._seen_as)
        if shutil.which("ccache", path=plain.env.get("PATH", around.get("PATH"))):
            env |= {name: around.get(name, "ccache") for name in _LAUNCHERS}
        if not is_trusted:
            env |= {"CCACHE_READONLY": "1", "CCACHE_NOSTATS": "1", "CCACHE_TEMPDIR": "/tmp"}
        return replace(
            plain,
            env={**env, **plain.env},
            merge_stdout=True,
            spares_daemons=True,
            readable=plain.readable if is_trusted else [*plain.readable, ccache],
            writable=[ccache] if is_trusted else [],
        )

    def _built_tree(self, before: dict[str, Stamp]) -> BuiltTree:
        files = list_files(self.checkout.folder)
        written = [name for name, stamp in files.items() if stamp != before.get(name)]
        return BuiltTree(self.checkout.folder, self._seen_as, files, written)

    def _check_out(self) -> str | None:
        """Check the commit out. Return the error if that fails, or in an empty folder raise it."""
        revision, launch, base = self.revision, self.launch, self._for_building
        is_empty = not any(self.checkout.folder.iterdir())
        done = launch(base)
        if done.ok and revision.pin:
            done = launch(replace(base, argv=pin_command(revision.pin)))
        if not done.ok:
            reason = f"cannot check out {revision.sha[:12]}: {last_lines(done.output)}"
            if is_empty:
                raise PassblameError(reason)
            return reason
        if not revision.revert:
            return None
        with tempfile.NamedTemporaryFile() as file:
            file.write(revision.revert)
            file.flush()
            argv = ["git", "apply", "--reverse", "--index", "-C1", file.name]
            done = launch(replace(base, argv=argv, readable=[*base.readable, Path(file.name)]))
        return None if done.ok else "the commit cannot be undone cleanly"


def _shell(command: str) -> list[str]:
    """Wrap a build command in an outer shell, by whose environment orphans can be found."""
    outer = f'unset {" ".join(REPOSITORY_VARIABLES)}; sh -c "$1"; exit $?'
    return ["sh", "-c", outer, "sh", command]


def _reason(done: Finished, recipe: Recipe) -> str:
    if done.timed_out:
        return f"it took longer than its limit of {recipe.timeout:g} s"
    return f"its command ended with status {done.status}"


def _follow(log: BuildLog, progress: Progress) -> Callable[[bytes], None]:
    def show(data: bytes) -> None:
        log.add(data)
        if line := decode(data[-400:]).strip().rpartition("\n")[2]:
            progress(f"building: {line}")

    return show
