"""Build a compiler at one commit, once."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.program import Compiler
from compiler.build.artifacts import (
    BadArtifact,
    BuildCache,
    Manifest,
    clean_key,
    is_clean_key,
    keys_that_serve,
)
from compiler.build.checkout import checkout_command, empty, free_slot, pin_command, throwaway
from compiler.build.failures import BuildLog, FailedBuilds, last_lines
from compiler.build.identity import digest, toolchain
from compiler.build.lit_configuration import record_configuration
from compiler.build.revision import Build, Revision
from compiler.config import Recipe
from compiler.host.git import REPOSITORY_VARIABLES, Tree
from compiler.host.home import cache_folder
from compiler.host.locks import locked
from compiler.host.process import Command, Finished, Launcher, run_directly
from compiler.host.sandbox import CHECKOUT, Sandbox
from compiler.support.errors import LimitExceeded, PassblameError
from compiler.support.progress import Progress
from compiler.support.text import decode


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
            return digest(sha, recipe, scope, like.revert, *like.pin_key)

        return key

    def build(
        self,
        revision: Revision,
        trees_of: Callable[[str], Sequence[Tree]],
        progress: Progress,
        from_empty: bool = False,
    ) -> Build:
        """With `from_empty`, a build that was made in a used checkout will not do."""
        key, started = self.key(revision), time.monotonic()
        with locked(self.cache.root / f"{key}.lock"):
            build = self._stored(key, from_empty)
            if build is None:
                made = self._produce(key, revision, trees_of, progress, from_empty)
                build = replace(made, seconds=round(time.monotonic() - started, 1))
            if build.is_clean:
                self.cache.discard(key)
        return build

    def _stored(self, key: str, from_empty: bool) -> Build | None:
        for each in keys_that_serve(key, from_empty):
            if found := self.cache.manifest(each):
                is_clean = each != key
                may_be_stale = found.after_deletion and not is_clean
                return Build(
                    key=each,
                    digest=found.digest,
                    cached=True,
                    is_clean=is_clean,
                    may_be_stale=may_be_stale,
                )
        return None

    def _produce(
        self,
        key: str,
        revision: Revision,
        trees_of: Callable[[str], Sequence[Tree]],
        progress: Progress,
        from_empty: bool,
    ) -> Build:
        lost = Build(error="lost")
        is_as_committed = not revision.revert and not revision.pin  # CI has built nothing else
        fetch_from = revision.fetch_from if revision.recipe.fetch and is_as_committed else None
        if fetch_from and self._fetch(clean_key(key), revision, trees_of(fetch_from)):
            return self._stored(key, from_empty) or lost
        # A longer timeout gives the same key, so a timeout is never among these.
        failures = FailedBuilds(cache_folder("failed-builds"))
        if known := failures.recall(key):
            return known
        trees = trees_of(revision.sha)
        progress("building")
        with self._checkout(revision, from_empty) as (folder, base):
            is_warm = not from_empty and any(folder.iterdir())
            # When a warm build fails, what another revision left behind may be in the way.
            if not is_warm or self._make(key, revision, trees, folder, base, progress):
                empty(folder)  # the path stays, and with it ccache's hits
                if failure := self._make(clean_key(key), revision, trees, folder, base, progress):
                    failures.add(key, failure := replace(failure, is_clean=True))
                    return failure
        return replace(self._stored(key, from_empty) or lost, cached=False)

    def compiler(self, key: str, manifest: Manifest, recipe: Recipe, label: str) -> Compiler:
        files = self.cache.files(key)
        env = dict(recipe.env)
        if manifest.library_folders:
            # Without this it would load the libraries in the checkout, of whatever revision.
            inherited = env.get("LD_LIBRARY_PATH") or os.environ.get("LD_LIBRARY_PATH")
            folders = [str(files / folder) for folder in manifest.library_folders]
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, [*folders, inherited]))
        readable = [files, *map(Path, recipe.mounts)]
        if (record := self.cache.lit_record(key)).is_file():
            readable.append(record)
        return Compiler(str(files / manifest.tool), (), label, env, self.launch, readable)

    def _recipe_key(self, recipe: Recipe) -> str:
        what_matters = (recipe.command, recipe.tool, recipe.artifacts, sorted(recipe.env.items()))
        return digest(what_matters, recipe.mounts, toolchain(recipe))

    @contextlib.contextmanager
    def _checkout(self, revision: Revision, from_empty: bool) -> Iterator[tuple[Path, Command]]:
        """A folder to build in, and the settings of every command that runs there."""
        recipe = revision.recipe
        project = cache_folder("checkouts") / digest(revision.repository, self._recipe_key(recipe))
        ccache = cache_folder("ccache") / digest(revision.repository)
        if self.sandbox is None and revision.trusted:
            ccache = Path(os.environ.get("CCACHE_DIR") or ccache)
        ccache.mkdir(parents=True, exist_ok=True)
        slot = free_slot(project) if revision.trusted else throwaway(project, not from_empty)
        with slot as folder:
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
                spares_daemons=True,
                readable=[*map(Path, recipe.mounts), *([] if revision.trusted else [ccache])],
                writable=[ccache] if revision.trusted else [],
            )
            yield folder, command

    def _fetch(self, key: str, revision: Revision, trees: Sequence[Tree]) -> bool:
        """Ask the project's CI for the binary. It has the network, so not the commit's files."""
        recipe = revision.recipe
        with throwaway(cache_folder("checkouts") / "fetch", is_copy=False) as folder:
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
        readable = [*base.readable, *(tree.git_dir for tree in trees)]
        base = replace(base, readable=readable)
        checkout = self.launch(replace(base, argv=checkout_command(trees, recipe.tool)))
        if checkout.ok and revision.pin:
            checkout = self.launch(replace(base, argv=pin_command(revision.pin)))
        if not checkout.ok:
            reason = f"cannot check out {revision.sha[:12]}: {last_lines(checkout.output)}"
            if is_clean_key(key):
                raise PassblameError(reason)
            return Build(error=reason)
        if revision.revert and not self._revert(revision.revert, base):
            return Build(error="the commit cannot be undone cleanly")
        with tempfile.NamedTemporaryFile() as copy:
            log = BuildLog(copy)
            try:
                done = self.launch(
                    replace(base, argv=_shell(recipe.command), on_output=_follow(log, progress))
                )
            except LimitExceeded as error:
                return Build(error=f"it {error.deed}", may_pass=True)
            if not done.ok:
                return log.failure(_reason(done, recipe), done)
            record_lit = partial(record_configuration, self.launch, base, folder, trees)
            try:
                self.cache.collect(key, folder, recipe, self.sandbox is None, record_lit)
            except BadArtifact as error:
                return log.failure(str(error).rstrip("."), done)
        return None


def _shell(command: str) -> list[str]:
    return ["sh", "-c", f"unset {' '.join(REPOSITORY_VARIABLES)}\n{command}"]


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
