"""Build a compiler at one commit, once."""

import contextlib
import dataclasses
import os
import tempfile
import time
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.program import Compiler
from compiler.build.artifacts import (
    FORMAT,
    BuildCache,
    Manifest,
    clean_key,
    is_clean_key,
    keys_that_serve,
    stale_key,
)
from compiler.build.built_tree import BadArtifact, BuiltTree, Stamp, list_files
from compiler.build.checkout import Checkout, checkout_command, pin_command
from compiler.build.clean_trees import CleanTree, CleanTrees, Inputs, Risk
from compiler.build.collect import collect
from compiler.build.environment import Environment
from compiler.build.failures import BuildLog, FailedBuilds, last_lines
from compiler.build.format_1 import take_over
from compiler.build.identity import digest, toolchain
from compiler.build.lit_configuration import record_configuration
from compiler.build.missing_files import refusing_missing_files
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
class _Attempt:
    """One commit, and the checkout in which it is being built."""

    revision: Revision
    trees: Sequence[Tree]
    checkout: Checkout
    launch: Launcher
    base: Command  # the settings of every command that runs there
    progress: Progress


@dataclass(frozen=True)
class Builder:
    cache: BuildCache
    sandbox: Sandbox | None = None
    # Only the command line can read a commit's scripts before it knows the commit's key.
    script_words: Callable[[Revision], Set[str]] = lambda _: frozenset()

    def key(self, revision: Revision) -> str:
        return self.keyer(revision)(revision.sha, revision.trusted)

    def keyer(self, like: Revision) -> Callable[[str, bool], str]:
        """Return a function `(sha, trusted) -> cache key` for commits with `like`'s recipe."""
        setting = (FORMAT, self._recipe_key(like.recipe), self._fingerprint(like))
        return partial(self._key, like, setting)

    def format_1_key(self, revision: Revision) -> str:
        setting = self._recipe_key(revision.recipe)
        return self._key(revision, setting, revision.sha, revision.trusted)

    def _key(self, like: Revision, setting: object, sha: str, trusted: bool) -> str:
        # In the service, nothing passes between repositories, or from a PR to the base.
        scope = (like.repository, trusted) if self.sandbox or not trusted else ()
        return digest(sha, setting, scope, like.revert, *like.pin_key)

    def build(
        self,
        revision: Revision,
        trees_of: Callable[[str], Sequence[Tree]],
        progress: Progress,
        from_empty: bool = False,
        allows_stale: bool = False,
    ) -> Build:
        """Return a commit's build from the cache, or make it.

        `from_empty` demands a build from scratch. `allows_stale` also takes an incremental build
        that may hold another commit's files.
        """
        key, started = self.key(revision), time.monotonic()
        keys = keys_that_serve(key, from_empty, allows_stale)
        with locked(self.cache.root / f"{key}.lock"):
            build = self._stored(keys)
            if build is None:
                take_over(self.cache, self.format_1_key(revision), key, self.sandbox is not None)
                build = self._stored(keys)
            if build is None:
                made = self._produce(key, keys, revision, trees_of, progress)
                build = replace(made, seconds=round(time.monotonic() - started, 1))
            if build.is_clean:
                self.cache.discard(key)
                self.cache.discard(stale_key(key))
        return build

    def compiler(self, key: str, manifest: Manifest, recipe: Recipe, label: str) -> Compiler:
        files = self.cache.files(key)
        env = dict(recipe.env)
        if manifest.library_folders:
            # They go before the user's own path, which may lead to libraries of the same names.
            inherited = env.get("LD_LIBRARY_PATH") or os.environ.get("LD_LIBRARY_PATH")
            folders = [str(files / folder) for folder in manifest.library_folders]
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, [*folders, inherited]))
        readable = [files, *map(Path, recipe.mounts)]
        if (record := self.cache.lit_record(key)).is_file():
            readable.append(record)
        sandbox = self.sandbox and dataclasses.replace(self.sandbox, stored_build=files)
        launch = refusing_missing_files(sandbox or run_directly, files, self._seen_as(files), label)
        tool, is_sandboxed = str(files / manifest.tool), sandbox is not None
        return Compiler(tool, (), label, env, launch, readable, is_sandboxed)

    def _stored(self, keys: Sequence[str]) -> Build | None:
        for key in keys:
            if found := self.cache.manifest(key):
                build = Build(key=key, digest=found.digest, cached=True, is_clean=is_clean_key(key))
                return replace(build, may_be_stale=key == stale_key(key))
        return None

    def _produce(
        self,
        key: str,
        keys: Sequence[str],
        revision: Revision,
        trees_of: Callable[[str], Sequence[Tree]],
        progress: Progress,
    ) -> Build:
        """Download or build the commit, and cache the result under one of `keys`."""
        lost = Build(error="lost")
        is_as_committed = not revision.revert and not revision.pin  # CI has built nothing else
        fetch_from = revision.fetch_from if revision.recipe.fetch and is_as_committed else None
        if fetch_from and self._fetch(clean_key(key), revision, trees_of(fetch_from)):
            return self._stored(keys) or lost
        # A longer timeout gives the same key, so a timeout is never among these.
        failures = FailedBuilds(cache_folder("failed-builds"))
        if known := failures.recall(key):
            return known
        trees = trees_of(revision.sha)
        progress("building")
        inputs = Inputs.of(trees, self._fingerprint(revision))
        clean_trees = CleanTrees(self._project(revision))
        bearable = Risk.STALE if stale_key(key) in keys else Risk.LEFTOVERS
        nearest = clean_trees.copy_of_nearest(inputs, revision.recipe.command, bearable)
        is_incremental = key in keys and not revision.revert
        with nearest if is_incremental else clean_trees.empty_checkout() as (checkout, start, risk):
            launch = self.sandbox or self._environment(revision).run
            base = self._base_command(revision, trees, checkout)
            attempt = _Attempt(revision, trees, checkout, launch, base, progress)
            if start is not None:
                self._make(attempt, partial(_incremental_key, key, keys, start, risk))
            # When an incremental build fails, what the other commit left may be in the way.
            if not self._stored(keys):
                checkout.empty()  # the path stays, and with it ccache's hits
                made = self._make(attempt, lambda _: clean_key(key))
                if isinstance(made, Build):
                    failures.add(key, failure := replace(made, is_clean=True))
                    return failure
                if revision.trusted and not revision.revert:
                    clean_trees.add(made, inputs, checkout.slot)
        return replace(self._stored(keys) or lost, cached=False)

    def _recipe_key(self, recipe: Recipe) -> str:
        what_matters = (recipe.command, recipe.tool, recipe.artifacts, sorted(recipe.env.items()))
        return digest(what_matters, recipe.mounts, toolchain(recipe))

    def _environment(self, revision: Revision) -> Environment:
        return Environment(revision.recipe, self.script_words(revision))

    def _fingerprint(self, revision: Revision) -> str:
        # The sandbox lets nothing of the worker's environment in.
        return "" if self.sandbox else self._environment(revision).fingerprint()

    def _seen_as(self, folder: Path) -> Path:
        return CHECKOUT if self.sandbox else folder

    def _project(self, revision: Revision) -> Path:
        name = digest(revision.repository, self._recipe_key(revision.recipe), bool(self.sandbox))
        return cache_folder(f"checkouts/{name}")

    def _base_command(
        self, revision: Revision, trees: Sequence[Tree], checkout: Checkout
    ) -> Command:
        recipe = revision.recipe
        ccache = cache_folder("ccache") / digest(revision.repository)
        if self.sandbox is None and revision.trusted:
            ccache = Path(os.environ.get("CCACHE_DIR") or ccache)
        ccache.mkdir(parents=True, exist_ok=True)
        env = {"CCACHE_DIR": str(ccache), "PASSBLAME_SHA": revision.sha}
        env["CCACHE_BASEDIR"] = str(self._seen_as(checkout.folder))
        if not revision.trusted:
            env |= {"CCACHE_READONLY": "1", "CCACHE_NOSTATS": "1", "CCACHE_TEMPDIR": "/tmp"}
        readable = [*map(Path, recipe.mounts), *(tree.git_dir for tree in trees)]
        return Command(
            argv=(),
            timeout=recipe.timeout,
            env=env | recipe.env | checkout.mark,
            cwd=checkout.folder,
            merge_stdout=True,
            spares_daemons=True,
            readable=readable if revision.trusted else [*readable, ccache],
            writable=[ccache] if revision.trusted else [],
        )

    def _built_tree(self, folder: Path, before: dict[str, Stamp]) -> BuiltTree:
        files = list_files(folder)
        written = [name for name, stamp in files.items() if stamp != before.get(name)]
        return BuiltTree(folder, self._seen_as(folder), files, written)

    def _fetch(self, key: str, revision: Revision, trees: Sequence[Tree]) -> bool:
        """Run the recipe's `fetch` command to download a binary, and cache it. True on success."""
        recipe, launch = revision.recipe, self.sandbox or run_directly
        with CleanTrees(self._project(revision)).empty_checkout() as (checkout, _, _):
            base = Command(
                argv=checkout_command(trees, recipe.tool),
                timeout=recipe.timeout,
                env={**recipe.env, "PASSBLAME_SHA": revision.sha, **checkout.mark},
                cwd=checkout.folder,
                readable=[*map(Path, recipe.mounts), *(tree.git_dir for tree in trees)],
            )
            fetch = replace(base, argv=_shell(recipe.fetch or "false"), network=True)
            with contextlib.suppress(BadArtifact, LimitExceeded):
                if launch(base).ok:
                    before = list_files(checkout.folder)
                    if launch(fetch).ok:
                        tree = self._built_tree(checkout.folder, before)
                        # The other files are another commit's, so the tool must not get them.
                        fetched = {name: tree.files[name] for name in tree.written}
                        collect(self.cache, key, dataclasses.replace(tree, files=fetched), recipe)
                        return True
        return False

    def _make(
        self, attempt: _Attempt, key_for: Callable[[BuiltTree], str | None]
    ) -> Build | BuiltTree:
        """Check out, build, and cache under `key_for`'s key. Returns a `Build` if it fails."""
        recipe, base, folder = attempt.revision.recipe, attempt.base, attempt.checkout.folder
        is_empty, launch = not any(folder.iterdir()), attempt.launch
        with tempfile.NamedTemporaryFile() as copy:
            log = BuildLog(copy)
            follow = _follow(log, attempt.progress)
            try:
                if error := _check_out(attempt, is_empty):
                    return Build(error=error)
                before = list_files(folder)
                done = launch(replace(base, argv=_shell(recipe.command), on_output=follow))
                if not done.ok:
                    return log.failure(_reason(done, recipe), done)
                try:
                    tree = self._built_tree(folder, before)
                    if key := key_for(tree):
                        given = launch, base, folder, attempt.trees, recipe.tool
                        lit = partial(record_configuration, *given)
                        collect(self.cache, key, tree, recipe, lit)
                except BadArtifact as error:
                    return log.failure(str(error).rstrip("."), done)
            except LimitExceeded as error:
                return Build(error=f"it {error.reason}", may_pass=True)
        return tree


def _incremental_key(
    key: str, keys: Sequence[str], start: CleanTree, risk: Risk, tree: BuiltTree
) -> str | None:
    """Return the cache key for an incremental build, or None if it is too unsafe for `keys`."""
    is_stale = risk == Risk.STALE or (risk == Risk.LEFTOVERS and start.has_leftovers_in(tree))
    earned = stale_key(key) if is_stale else key
    return earned if earned in keys else None


def _check_out(attempt: _Attempt, is_empty: bool) -> str | None:
    """Check the commit out, and return the error if that fails. With `is_empty`, raise it."""
    revision, launch, base = attempt.revision, attempt.launch, attempt.base
    done = launch(replace(base, argv=checkout_command(attempt.trees, revision.recipe.tool)))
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
