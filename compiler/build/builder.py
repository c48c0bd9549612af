"""Build a compiler at one commit, once, and in the quickest way that is safe."""

import dataclasses
import os
import time
from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from compiler.backends.program import Compiler
from compiler.build import clean_trees
from compiler.build.artifacts import (
    FORMAT,
    BuildCache,
    Manifest,
    clean_key,
    is_clean_key,
    keys_that_serve,
    stale_key,
)
from compiler.build.attempt import Attempt
from compiler.build.built_tree import BuiltTree
from compiler.build.checkout import Checkout
from compiler.build.clean_trees import Candidate, CleanTrees
from compiler.build.dependencies import Dependencies
from compiler.build.environment import Environment
from compiler.build.format_1 import take_over
from compiler.build.identity import digest, toolchain
from compiler.build.known_failures import KnownFailures
from compiler.build.missing_files import refusing_missing_files
from compiler.build.revision import Build, Revision
from compiler.build.risk import CleanTree, Inputs, Risk, likely_risk
from compiler.build.shared_trees import SharedTrees
from compiler.build.store import Store
from compiler.build.tree_names import TreeNames
from compiler.config import Recipe
from compiler.host.git import Tree
from compiler.host.locks import locked
from compiler.host.process import run_directly
from compiler.host.sandbox import CHECKOUT, Sandbox
from compiler.support.progress import Progress

TreesOf = Callable[[Revision], Sequence[Tree]]
STARTS = "starts "  # the progress message that says how a build begins
_LOST = Build(error="lost")


class BaseComesFirst(Exception):
    """The commit was not built, since it will be quicker to build in a copy of its base's tree."""


class Wanted(NamedTuple):
    """Which builds of a commit will do, and what else its job builds."""

    from_empty: bool = False
    allows_stale: bool = False  # an incremental build that may hold another commit's files
    base: Revision | None = None  # a commit whose tree could serve this one
    is_base_pending: bool = False


@dataclass(frozen=True)
class Builder:
    cache: BuildCache
    sandbox: Sandbox | None = None
    # Only the command line can read a commit's scripts before it knows the commit's key.
    script_words: Callable[[Revision], Set[str]] = lambda _: frozenset()
    store: Store | None = None
    paths: int = 1  # how many incremental builds may run at once outside the sandbox

    def key(self, revision: Revision) -> str:
        return self.keyer(revision)(revision.sha, revision.trusted)

    def keyer(self, like: Revision) -> Callable[[str, bool], str]:
        """Return a function `(sha, trusted) -> cache key` for commits with `like`'s recipe."""
        setting = (FORMAT, self._recipe_key(like.recipe), self._fingerprint(like))
        return partial(self._key, like, setting)

    def format_1_key(self, revision: Revision) -> str:
        setting = self._recipe_key(revision.recipe)
        return self._key(replace(revision, branches=()), setting, revision.sha, revision.trusted)

    def _key(self, like: Revision, setting: object, sha: str, trusted: bool) -> str:
        # In the service, nothing passes between repositories, or from a PR to the base or to a PR.
        branches = () if trusted else like.branches
        scope = (like.repository, trusted, *branches) if self.sandbox or not trusted else ()
        return digest(sha, setting, scope, like.revert, *like.pin_key)

    def build(
        self, revision: Revision, wanted: Wanted, trees_of: TreesOf, progress: Progress
    ) -> Build:
        """Return a commit's build from the cache, or make it."""
        key, started = self.key(revision), time.monotonic()
        keys = keys_that_serve(key, wanted.from_empty, wanted.allows_stale)
        with locked(self.cache.root / f"{key}.lock"):
            build = self._stored(keys)
            if build is None:
                take_over(self.cache, self.format_1_key(revision), key, self.sandbox is not None)
                build = self._stored(keys)
            if build is None:
                is_fetched = self._fetch(key, revision, trees_of)
                failure = None if is_fetched else self._make(revision, wanted, trees_of, progress)
                made = failure or replace(self._stored(keys) or _LOST, cached=is_fetched)
                build = replace(made, seconds=round(time.monotonic() - started, 1))
            if build.is_clean and not build.error:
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
        seen_as = CHECKOUT if sandbox else files
        launch = refusing_missing_files(sandbox or run_directly, files, seen_as, label)
        tool, is_sandboxed = str(files / manifest.tool), sandbox is not None
        return Compiler(tool, (), label, env, launch, readable, is_sandboxed)

    def _stored(self, keys: Sequence[str]) -> Build | None:
        for key in keys:
            if found := self.cache.manifest(key):
                build = Build(key=key, digest=found.digest, cached=True, is_clean=is_clean_key(key))
                return replace(build, may_be_stale=key == stale_key(key))
        return None

    def _fetch(self, key: str, revision: Revision, trees_of: TreesOf) -> bool:
        is_as_committed = not revision.revert and not revision.pin  # CI has built nothing else
        if not (revision.recipe.fetch and revision.fetch_from and is_as_committed):
            return False
        trees = trees_of(replace(revision, sha=revision.fetch_from))
        with self._local_trees(revision).empty_checkout() as checkout:
            attempt = self._attempt(revision, trees, checkout)
            with_own_variables = dataclasses.replace(attempt, launch=self.sandbox or run_directly)
            return with_own_variables.fetch(clean_key(key))

    def _make(
        self, revision: Revision, wanted: Wanted, trees_of: TreesOf, progress: Progress
    ) -> Build | None:
        """Build the commit into the cache, or return its failure."""
        key, failures = self.key(revision), KnownFailures(self.store)
        # A longer timeout gives the same key, so a timeout is never among these.
        if known := failures.recall(key, wanted.from_empty):
            return known
        trees = trees_of(revision)
        inputs = Inputs.of(trees, self._fingerprint(revision))
        is_incremental = not wanted.from_empty and not revision.revert
        near = self._near(revision, inputs, wanted, trees_of, progress) if is_incremental else []
        with self._local_trees(revision).copy_of(near) as (checkout, start):
            attempt, made = self._attempt(revision, trees, checkout, inputs.files), None
            if start is not None:
                progress(f"{STARTS}incrementally")
                keys = keys_that_serve(key, False, wanted.allows_stale)
                made = attempt.make(partial(_incremental_key, key, keys, start, inputs), progress)
                if self._stored(keys):
                    return None
                is_safe = start.risk == Risk.NONE
                if isinstance(made, Build) and is_safe and start.tree.is_own_failure(inputs, made):
                    failures.add(key, made, is_sure=True)
                    return made
            # When an incremental build fails, what the other commit left may be in the way.
            has_failed = isinstance(made, Build)
            progress(f"{STARTS}from an empty folder")
            checkout.empty()  # the path stays, and with it ccache's hits
            made = attempt.make(lambda _: clean_key(key), progress)
            if isinstance(made, Build):
                is_head = wanted.base is not None and not wanted.allows_stale
                # Until another commit has left a tree, the machine may be at fault.
                is_sure = has_failed or (is_head and self._has_any_tree(revision, inputs))
                failures.add(key, failure := replace(made, is_clean=True), is_sure)
                return failure
            self._keep_tree(revision, made, inputs, checkout.slot)
        return None

    def _near(
        self,
        revision: Revision,
        inputs: Inputs,
        wanted: Wanted,
        trees_of: TreesOf,
        progress: Progress,
    ) -> list[Candidate]:
        """List the trees that the commit may start from, after getting its base's if that helps."""
        bearable = Risk.STALE if wanted.allows_stale else Risk.LEFTOVERS
        found, base = self._candidates(revision, inputs, bearable), wanted.base
        if base is None or (found and (wanted.allows_stale or found[0].risk == Risk.NONE)):
            return found
        base_inputs = Inputs.of(trees_of(base), self._fingerprint(base))
        # Even if this commit cannot use its base's tree, the next one will.
        self._local_trees(base).mark_nearest_used(base_inputs, base.recipe.command)
        if likely_risk(base_inputs, inputs, revision.recipe.command) > bearable:
            return found
        if wanted.is_base_pending:
            raise BaseComesFirst
        if found or self._tree_names(base) == self._tree_names(revision):
            return found
        # The base was built elsewhere. Its tree will serve every pull request, and this one's none.
        with locked(self.cache.root / f"{self.key(base)}.lock"):
            of_base = self._candidates(base, base_inputs, Risk.STALE)
            if not any(each.risk == Risk.NONE or not each.files_changed for each in of_base):
                self._make(base, Wanted(from_empty=True), trees_of, progress)
        return self._candidates(revision, inputs, bearable)

    def _candidates(self, revision: Revision, inputs: Inputs, bearable: Risk) -> list[Candidate]:
        """List this machine's trees that are safe enough, after downloading a safer one."""
        local, shared = self._local_trees(revision), self._shared_trees(revision)
        given = inputs, revision.recipe.command
        found = local.candidates(*given)
        if shared and not (found and found[0].risk == Risk.NONE):
            for best in shared.candidates(*given)[:1]:
                if best.risk <= bearable and not (found and found[0].risk <= best.risk):
                    with local.empty_checkout() as checkout:
                        shared.download(best, checkout)
                    found = local.candidates(*given)
        return [each for each in found if each.risk <= bearable]

    def _has_any_tree(self, revision: Revision, inputs: Inputs) -> bool:
        local, shared = self._local_trees(revision), self._shared_trees(revision)
        given = inputs, revision.recipe.command
        return bool(local.candidates(*given) or (shared and shared.candidates(*given)))

    def _keep_tree(self, revision: Revision, built: BuiltTree, inputs: Inputs, slot: int) -> None:
        has_users = revision.recipe.incremental and (revision.trusted or revision.branches)
        if revision.revert or not has_users:
            return
        size = sum(stamp.size for stamp in built.files.values())
        known = Dependencies.of(built, inputs.files, revision.recipe.command)
        tree = CleanTree(inputs, None if self.sandbox else slot, built.written, size, known)
        name = self._tree_names(revision).of(tree)
        clean_trees.keep(name, tree, built.folder)
        if shared := self._shared_trees(revision):
            shared.upload(name, tree)

    def _tree_names(self, revision: Revision) -> TreeNames:
        project = digest(revision.repository, bool(self.sandbox))
        branches = () if revision.trusted else revision.branches
        return TreeNames(project, self._recipe_key(revision.recipe), branches)

    def _local_trees(self, revision: Revision) -> CleanTrees:
        return CleanTrees(self._tree_names(revision), self.paths)

    def _shared_trees(self, revision: Revision) -> SharedTrees | None:
        store, sandbox = self.store, self.sandbox
        return (
            SharedTrees(store, sandbox, self._tree_names(revision)) if store and sandbox else None
        )

    def _attempt(
        self,
        revision: Revision,
        trees: Sequence[Tree],
        checkout: Checkout,
        files: Collection[str] = (),
    ) -> Attempt:
        launch = self.sandbox or self._environment(revision).run
        words = self.script_words(revision)
        knows_ccache = "ccache" in revision.recipe.command or "ccache" in words
        given = self.cache, launch, self.sandbox is not None, knows_ccache
        return Attempt(revision, trees, checkout, *given, files)

    def _recipe_key(self, recipe: Recipe) -> str:
        what_matters = (recipe.command, recipe.tool, recipe.artifacts, sorted(recipe.env.items()))
        return digest(what_matters, recipe.mounts, toolchain(recipe))

    def _environment(self, revision: Revision) -> Environment:
        return Environment(revision.recipe, self.script_words(revision))

    def _fingerprint(self, revision: Revision) -> str:
        # The sandbox lets nothing of the worker's environment in.
        return "" if self.sandbox else self._environment(revision).fingerprint()


def _incremental_key(
    key: str, keys: Sequence[str], start: Candidate, inputs: Inputs, tree: BuiltTree
) -> str | None:
    """Return the cache key for an incremental build, or None if it is too unsafe for `keys`."""
    if start.risk == Risk.NONE:
        is_stale = start.tree.has_unseen_headers(inputs, tree)
    else:
        is_stale = start.risk == Risk.STALE or start.tree.has_leftovers_in(tree)
    earned = stale_key(key) if is_stale else key
    return earned if earned in keys else None
