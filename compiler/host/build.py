"""Build a compiler at one commit, once."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from compiler.config import Recipe
from compiler.errors import PassblameError
from compiler.host.artifacts import BadArtifact, BuildCache, Manifest
from compiler.host.checkout import checkout_command, free_slot, remove_tree, throwaway_copy
from compiler.host.git import REPOSITORY_VARIABLES, Tree
from compiler.host.home import cache_folder
from compiler.host.identity import digest, toolchain
from compiler.host.locks import locked
from compiler.host.process import Command, Finished, Launcher, run_directly
from compiler.host.revision import Build, Revision
from compiler.host.sandbox import CHECKOUT, Sandbox
from compiler.progress import Progress
from compiler.text import decode, shorten
from compiler.tool import Compiler

_LOG_LINES = 30


@dataclass(frozen=True)
class Builder:
    cache: BuildCache
    sandbox: Sandbox | None = None

    @property
    def launch(self) -> Launcher:
        return self.sandbox or run_directly

    def key(self, revision: Revision) -> str:
        return self.keyer(revision)(revision.sha, revision.trusted)

    def keyer(self, like: Revision) -> Callable[[str, bool], str]:
        """The keys of commits that are built as this one is, by commit and trust."""
        recipe = self._recipe_key(like.recipe)

        def key(sha: str, trusted: bool) -> str:
            # In the service, nothing passes between repositories, or from a PR to the base.
            scope = (like.repository, trusted) if self.sandbox or not trusted else ()
            return digest(sha, recipe, scope, like.revert)

        return key

    def build(
        self,
        revision: Revision,
        trees_of: Callable[[str], Sequence[Tree]],
        progress: Progress,
    ) -> Build:
        key, started = self.key(revision), time.monotonic()
        with locked(self.cache.root / f"{key}.lock"):
            if manifest := self.cache.manifest(key):
                return Build(key=key, digest=manifest.digest, cached=True)
            failure, is_fetched = None, False
            if revision.recipe.fetch and revision.fetch_from and not revision.revert:
                is_fetched = self._fetch(key, revision, trees_of(revision.fetch_from))
            if not is_fetched:
                trees = trees_of(revision.sha)
                progress("building")
                with self._checkout(revision) as (folder, base):
                    failure = self._make(key, revision, trees, folder, base, progress)
            manifest = self.cache.manifest(key)
        seconds = round(time.monotonic() - started, 1)
        if manifest is None:
            return replace(failure or Build(error="lost"), seconds=seconds)
        return Build(key=key, digest=manifest.digest, cached=is_fetched, seconds=seconds)

    def compiler(self, key: str, manifest: Manifest, recipe: Recipe, label: str) -> Compiler:
        files = self.cache.files(key)
        env = dict(recipe.env)
        if manifest.library_folders:
            # Without this it would load the libraries in the checkout, of whatever revision.
            inherited = env.get("LD_LIBRARY_PATH") or os.environ.get("LD_LIBRARY_PATH")
            folders = [str(files / folder) for folder in manifest.library_folders]
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, [*folders, inherited]))
        readable = [files, *map(Path, recipe.mounts)]
        return Compiler(str(files / manifest.tool), (), label, env, self.launch, readable)

    def _recipe_key(self, recipe: Recipe) -> str:
        what_matters = (recipe.command, recipe.tool, recipe.artifacts, sorted(recipe.env.items()))
        return digest(what_matters, recipe.mounts, toolchain(recipe))

    @contextlib.contextmanager
    def _checkout(self, revision: Revision) -> Iterator[tuple[Path, Command]]:
        """A folder to build in, and the settings of every command that runs there."""
        recipe = revision.recipe
        project = cache_folder("checkouts") / digest(revision.repository, self._recipe_key(recipe))
        ccache = cache_folder("ccache") / digest(revision.repository)
        if self.sandbox is None and revision.trusted:
            ccache = Path(os.environ.get("CCACHE_DIR") or ccache)
        ccache.mkdir(parents=True, exist_ok=True)
        with free_slot(project) if revision.trusted else throwaway_copy(project) as folder:
            env = {"CCACHE_DIR": str(ccache), "PASSBLAME_SHA": revision.sha}
            env["CCACHE_BASEDIR"] = str(CHECKOUT if self.sandbox else folder)
            if not revision.trusted:
                env |= {"CCACHE_READONLY": "1", "CCACHE_NOSTATS": "1", "CCACHE_TEMPDIR": "/tmp"}
            command = Command(
                argv=(),
                timeout=recipe.timeout,
                env=env | recipe.env,
                cwd=folder,
                merge_stdout=True,
                readable=[*map(Path, recipe.mounts), *([] if revision.trusted else [ccache])],
                writable=[ccache] if revision.trusted else [],
            )
            yield folder, command

    def _fetch(self, key: str, revision: Revision, trees: Sequence[Tree]) -> bool:
        """Ask the project's CI for the binary. It has the network, so not the commit's files."""
        recipe = revision.recipe
        with throwaway_copy(cache_folder("checkouts") / "fetch") as folder:
            base = Command(
                argv=checkout_command(trees, recipe.tool),
                timeout=recipe.timeout,
                env={**recipe.env, "PASSBLAME_SHA": revision.sha},
                cwd=folder,
                readable=[*map(Path, recipe.mounts), *(tree.git_dir for tree in trees)],
            )
            fetch = replace(base, argv=_shell(recipe.fetch or "false"), network=True)
            if self.launch(base).ok and self.launch(fetch).ok:
                with contextlib.suppress(BadArtifact):
                    self.cache.collect(key, folder, recipe, follow_links=self.sandbox is None)
                    return True
        return False

    def _revert(self, patch: bytes, base: Command) -> bool:
        with tempfile.NamedTemporaryFile() as file:
            file.write(patch)
            file.flush()
            argv = ["git", "apply", "--reverse", "--index", "-C1", file.name]
            return self.launch(
                replace(base, argv=argv, readable=[*base.readable, Path(file.name)])
            ).ok

    def _make(
        self,
        key: str,
        revision: Revision,
        trees: Sequence[Tree],
        folder: Path,
        base: Command,
        progress: Progress,
    ) -> Build | None:
        """Check out, build and collect. Returns the failure, if there is one."""
        recipe = revision.recipe
        was_used = any(folder.iterdir())
        readable = [*base.readable, *(tree.git_dir for tree in trees)]
        base = replace(base, readable=readable)
        checkout = self.launch(replace(base, argv=checkout_command(trees, recipe.tool)))
        if checkout.ok:
            if revision.revert and not self._revert(revision.revert, base):
                return Build(error="the commit cannot be undone cleanly")
            done = self.launch(
                replace(base, argv=_shell(recipe.command), on_output=_last_line(progress))
            )
            if not done.ok:
                return Build(error=_reason(done, recipe), log=_tail(done.output))
            try:
                self.cache.collect(key, folder, recipe, follow_links=self.sandbox is None)
                return None
            except BadArtifact as error:
                if not was_used or os.path.lexists(folder / recipe.tool):
                    return Build(error=str(error).rstrip("."), log=_tail(done.output))
        elif not was_used:
            raise PassblameError(f"cannot check out {revision.sha[:12]}: {_tail(checkout.output)}")
        # What an earlier revision left behind is in the way.
        remove_tree(folder)
        folder.mkdir()
        return self._make(key, revision, trees, folder, base, progress)


def _shell(command: str) -> list[str]:
    return ["sh", "-c", f"unset {' '.join(REPOSITORY_VARIABLES)}\n{command}"]


def _reason(done: Finished, recipe: Recipe) -> str:
    if done.timed_out:
        return f"it took longer than its limit of {recipe.timeout:g} s"
    return f"its command ended with status {done.status}"


def _tail(output: str) -> str:
    lines = output.replace("\r", "\n").rstrip().splitlines()
    return "\n".join(shorten(line, 300) for line in lines[-_LOG_LINES:])


def _last_line(progress: Progress) -> Callable[[bytes], None]:
    def show(data: bytes) -> None:
        if line := decode(data[-400:]).strip().rpartition("\n")[2]:
            progress(f"building: {line}")

    return show
