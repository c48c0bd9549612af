"""Carry out one step on this machine."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from compiler.backends.default_options import default_options
from compiler.backends.program import Compiler
from compiler.build.artifacts import BuildCache, clean_key, is_clean_key, keys_that_serve
from compiler.build.builder import BaseComesFirst, Builder, Wanted
from compiler.build.environment import script_words
from compiler.build.identity import prebuilt_digest
from compiler.build.releases import Release, ReleaseCache
from compiler.build.revision import Build, Revision
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.host.definitions import find_definitions
from compiler.host.git import Repository, Tree, open_local_submodule
from compiler.host.history import Changes, changes, first_parents
from compiler.host.home import cache_folder, save_evidence
from compiler.host.reverts import reverts
from compiler.lit.configuration import in_suites_environment
from compiler.lit.first_pass import first_pass
from compiler.lit.runner import run_test
from compiler.reduce.model import Reduction
from compiler.reduce.reducer import Effort, reduce
from compiler.regressions import MEASURED
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress, silent
from compiler.trace.tracer import locate, open_backend, trace
from workers.steps import (
    BatchStep,
    BuildStep,
    CachedStep,
    ChangesStep,
    CommitLine,
    DefaultOptionsStep,
    Definitions,
    DefinitionsStep,
    FirstPassStep,
    GitStep,
    Listing,
    LitStep,
    LocateStep,
    Observation,
    Postponed,
    Prebuilt,
    ReduceStep,
    Refused,
    RevertsStep,
    Source,
    Step,
    Traced,
    TracedBatch,
    TraceStep,
    Within,
)


class Machine:
    """Performs steps for the command line, on the user's own repository and binaries."""

    def __init__(
        self,
        builder: Builder | None = None,
        jobs: int = 2,
        on_better: Callable[[Reduction], None] = lambda _: None,
        parallel_builds: int = 1,
    ) -> None:
        self._jobs = jobs  # compiler runs at once, within a reduction
        self._on_better = on_better
        self.builder = builder or Builder(
            BuildCache(cache_folder("builds")), None, script_words, paths=parallel_builds
        )
        self._compilers: dict[str, Compiler] = {}  # so that each is probed once

    def perform(self, step: Step, progress: Progress) -> Observation:
        try:
            if isinstance(step, BuildStep):
                return self.build(step.source, progress, step.wanted)
            if isinstance(step, GitStep):
                return self._read_git(step)
            if isinstance(step, CachedStep):
                return self._cached(step)
            with self.compiler(step.source, step.build_key) as compiler:
                if isinstance(step, LitStep):
                    return run_test(compiler, step.test, step.settings, step.timeout)
                if isinstance(step, FirstPassStep):
                    progress("running tests")
                    return first_pass(compiler, step.tests, step.parts, step.options)
                if isinstance(step, BatchStep):
                    own = ((in_suites_environment(compiler, it), it) for it in step.reproducers)
                    return TracedBatch([_traced(*each, step.options, progress) for each in own])
                return self._run(in_suites_environment(compiler, step.reproducer), step, progress)
        except BaseComesFirst:
            return Postponed()
        except PassblameError as error:
            return Refused(str(error))

    def _run(
        self,
        compiler: Compiler,
        step: TraceStep | ReduceStep | LocateStep | DefaultOptionsStep,
        progress: Progress,
    ) -> Observation:
        given = step.reproducer, step.options
        if isinstance(step, ReduceStep):
            with self.compiler(*step.good) if step.good else contextlib.nullcontext() as good:
                good = good and in_suites_environment(good, step.reproducer)
                effort = Effort(step.seconds, self._jobs, self._on_better, progress)
                return reduce(compiler, good, *given, effort, step.for_test, step.follow)
        if isinstance(step, LocateStep):
            progress(f"comparing the {step.kind}s")
            with self.compiler(*step.base) as base:
                base = in_suites_environment(base, step.reproducer)
                return locate(MEASURED[step.kind], base, compiler, *given, step.against)
        if isinstance(step, DefaultOptionsStep):
            with open_backend(compiler, *given) as backend:
                return Listing(default_options(backend.opt_tool) if backend.opt_tool else [])
        return _traced(compiler, *given, progress)

    def _read_git(self, step: GitStep) -> Observation:
        if not isinstance(step, DefinitionsStep) and step.within:
            old = step.parent if isinstance(step, ChangesStep) else step.old
            commits = [step.new, *([old] if old else [])]
            return read_git(self.submodule(step.repository, step.within, commits), step)
        found = read_git(self.repository(step.repository, step.new), step)
        if isinstance(found, Changes):
            return replace(found, pull_requests=self.pull_requests(step.repository, step.new))
        return found

    def _cached(self, step: CachedStep) -> Listing:
        stored, key = self.stored_builds(), self.builder.keyer(step.like)
        serving = {
            sha: keys_that_serve(key(sha, it), step.from_empty, True) for sha, it in step.commits
        }
        return Listing([sha for sha, keys in serving.items() if stored.intersection(keys)])

    def build(self, source: Source, progress: Progress, wanted: Wanted = Wanted()) -> Build:
        if isinstance(source, Prebuilt):
            with self.compiler(source, "") as compiler:
                return Build(digest=prebuilt_digest(compiler), cached=True, is_clean=True)
        if isinstance(source, Release):
            return ReleaseCache().install(source, progress)
        return self.builder.build(source, wanted, self._local_trees, progress)

    def repository(self, name: str, sha: str) -> Repository:
        """Open the git repository `name`, making sure that it has the commit `sha`."""
        return Repository.find(name)

    def submodule(self, name: str, within: Within, commits: Sequence[str]) -> Repository:
        """Open a clone of the submodule `within.path` of repository `name`, with `commits`."""
        return Repository.find(name).inner(within.sha, within.path, commits, open_local_submodule)

    def pull_requests(self, name: str, sha: str) -> list[int] | None:
        """List the pull requests that merged a commit, or None if there is no GitHub to ask."""
        return None

    def stored_builds(self) -> set[str]:
        return {folder.name for folder in self.builder.cache.root.iterdir()}

    def _local_trees(self, revision: Revision) -> Sequence[Tree]:
        repository = self.repository(revision.repository, revision.sha)
        return repository.trees(revision.sha, open_local_submodule, revision.pin)

    def restore(self, revision: Revision, key: str) -> str:
        """Rebuild a commit whose cached build is gone, and return its new cache key."""
        return self.build(revision, silent, Wanted(from_empty=is_clean_key(key))).key or key

    @contextlib.contextmanager
    def compiler(self, source: Source, key: str) -> Iterator[Compiler]:
        if isinstance(source, Prebuilt):
            yield self._compilers.setdefault(source.command, Compiler.from_command(source.command))
            return
        if isinstance(source, Release):
            with ReleaseCache().using(source, silent) as installed:
                yield self._compilers.setdefault(f"{key} {source.tool}", installed)
            return
        cache = self.builder.cache
        if not cache.manifest(key) and not cache.manifest(clean_key(key)):
            key = self.restore(source, key)
        for each in dict.fromkeys([key, clean_key(key)]):  # a clean build replaces the warm one
            with cache.using(each) as manifest:
                if manifest is not None:
                    label = f"{source.recipe.tool.rpartition('/')[2]} at {source.label}"
                    built = self.builder.compiler(each, manifest, source.recipe, label)
                    yield self._compilers.setdefault(each, built)
                    return
        raise PassblameError(f"the build of {source.sha[:10]} has left the cache.")


def _traced(
    compiler: Compiler, reproducer: Reproducer, options: TraceOptions, progress: Progress
) -> Traced | Refused:
    try:
        return Traced(trace(compiler, reproducer, options, save_evidence, progress))
    except PassblameError as error:
        return Refused(str(error))


def read_git(repository: Repository, step: GitStep) -> Observation:
    if isinstance(step, DefinitionsStep):
        return Definitions(find_definitions(repository, step.new, step.passes, step.patterns))
    if isinstance(step, ChangesStep):
        return changes(repository, step.parent, step.new, step.pass_name, step.with_patch)
    if isinstance(step, RevertsStep):
        return Listing(reverts(repository, step.suspects, step.old, step.new))
    commits = first_parents(repository, step.old, step.new)
    if step.trusted_from is None:
        return CommitLine(commits, 0, commits[0].sha in repository.shallow_commits())
    untrusted = set(repository.text("rev-list", step.new, f"^{step.trusted_from}").split())
    return CommitLine(commits, sum(commit.sha not in untrusted for commit in commits))
