"""A request becomes a spec here, for the command line and the service alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from msgspec.structs import replace

from compiler.backends.program import Compiler
from compiler.build.revision import Revision
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer, tests_in, with_test
from compiler.commands.stages import without_version
from compiler.config import Config
from compiler.host.git import Repository
from compiler.project.change import Change, Selection
from compiler.project.files import (
    configured_files,
    earlier_versions,
    lit_tests,
    load_reproducers,
    no_reproducer,
    recipe_of,
    unmatched_globs,
)
from compiler.project.options import with_scripts
from compiler.regressions import MEASURED, Follow
from compiler.support.errors import PassblameError
from compiler.trace.tracer import require_runnable
from workers.flows.bisect.model import Commits
from workers.flows.compare import CompareSpec
from workers.flows.reduce import ReduceSpec
from workers.flows.sides import Side
from workers.flows.sweep.model import SweepSpec, SweepState
from workers.steps import Prebuilt


@dataclass(frozen=True)
class Project:
    """A compiler's repository, and the one configuration by which all its commits are built."""

    repository: Repository
    name: str  # by which a worker finds it: a folder, or owner/name
    config: Config
    config_sha: str
    # Which commits may write the caches that later builds start from. Ancestors: of `config_sha`.
    trusts: Literal["all", "ancestors", "none"] = "all"
    branches: tuple[str, ...] = ()  # those of the pull request's own commits, as in a `Revision`

    def __post_init__(self) -> None:
        recipe_of(self.config)  # refuses a project that cannot be built

    def revision(self, sha: str) -> Revision:
        is_merged = self.trusts == "all" or self.repository.is_ancestor(sha, self.config_sha)
        return Revision(
            repository=self.name,
            sha=sha,
            recipe=recipe_of(self.config),
            trusted=is_merged and self.trusts != "none",
            branches=self.branches[:-1] if is_merged else self.branches,
            fetch_from=self.config_sha,
        )

    def with_runner(self, options: TraceOptions) -> TraceOptions:
        return with_scripts(options, partial(self.repository.read, self.config_sha))

    def side(self, sha: str, label: str | None = None) -> Side:
        return Side(label or sha, self.revision(sha))


def prebuilt_sides(
    commands: Sequence[str], reproducers: Sequence[Reproducer], options: TraceOptions
) -> list[Side]:
    """Check that each compiler command can run the reproducers, and wrap it for comparison."""
    for compiler in map(Compiler.from_command, commands):
        for reproducer in (each for each in reproducers if not each.is_only_for_lit):
            require_runnable(compiler, reproducer, options)
    return [Side(command, Prebuilt(command)) for command in commands]


def for_any_of(commands: Sequence[str], reproducers: Sequence[Reproducer]) -> list[Reproducer]:
    """Let a RUN line that names one of several compilers stand for each of them in turn.

    Otherwise, where they lie in one folder, every side would run the one that it names.
    """
    names = {without_version(Compiler.from_command(each).name) for each in commands}

    def for_any(it: Reproducer) -> Reproducer:
        if not names > {without_version(it.program)}:
            return it
        test = it.part.source if it.part else None
        return with_test(replace(it, program=""), test and replace(test, tool=it.program))

    return list(map(for_any, reproducers))


def compare_commits(
    project: Project,
    change: Change,
    base: Side,
    head: Side,
    selection: Selection,
    options: TraceOptions,
    *,
    pasted: Sequence[Reproducer] = (),
    with_lit_tests: bool = True,
    uses_base_config: bool = True,
) -> CompareSpec:
    ends = change.fork_point, change.head
    tests = lit_tests(project.repository, *ends, project.config) if with_lit_tests else []
    # A test is edited too when a file that it reads is.
    edited = [each for each in tests_in(selection.reproducers).values() if each.role == "changed"]
    tests += [each for each in edited if all(each.name != other.name for other in tests)]
    return CompareSpec(
        base=base,
        head=head,
        reproducers=selection.reproducers,
        options=replace(options, output="as-seen"),
        skipped=selection.skipped,
        pasted=[each.name for each in pasted],
        newer=selection.newer,
        reproducer_changes=selection.changes,
        config_change=change.config_change(project.config, uses_base_config),
        tests=tests,
        earlier_tests=earlier_versions(project.repository, *ends, tests),
        lit=project.config.lit,
        offers_test=with_lit_tests,
    )


def compare_tools(
    base: str, head: str, reproducers: list[Reproducer], options: TraceOptions
) -> CompareSpec:
    sides = prebuilt_sides([base, head], reproducers, options)
    options, reproducers = replace(options, output="as-seen"), for_any_of([base, head], reproducers)
    return CompareSpec(base=sides[0], head=sides[1], reproducers=reproducers, options=options)


def commits(
    project: Project, old: str | None, new: str, descend: bool, try_first: str | None = None
) -> Commits:
    """Describe a range of commits to bisect. With no `old`, the bisection finds one itself."""
    trusted_from = project.config_sha if project.trusts == "ancestors" else None
    return Commits(
        new=project.revision(new),
        old=old,
        try_first=try_first,
        trusted_from=trusted_from,
        descend=descend or project.config.bisect.descend,
    )


def reduce(
    sides: list[Side],
    reproducers: list[Reproducer],
    options: TraceOptions,
    seconds: float,
    wants_test: bool,
    follow: Follow | None,
) -> ReduceSpec:
    if follow and MEASURED[follow].is_of_whole_test:
        raise PassblameError(
            "a test's CHECK lines would not fit a smaller input. Give --follow output instead."
        )
    if follow and not sides[1:]:
        raise PassblameError(
            f"following the {follow} takes a second compiler to compare with. Give --good-tool."
        )
    # Of two commits either may be the bad one. Of two tools, the user has said which.
    may_swap = isinstance(sides[0].source, Revision) and not follow
    spec = ReduceSpec(
        sides=sides,
        reproducers=reproducers,
        options=options,
        seconds=seconds,
        wants_test=wants_test,
    )
    return replace(spec, may_swap=may_swap, follow=follow)


def sweep(
    project: Project,
    previous: SweepState | None,
    options: TraceOptions,
    *,
    most_new: int,
    args: Sequence[str] | None = None,
    watched: Sequence[Reproducer] = (),
    known: Sequence[str] = (),
    workers: int = 1,
) -> SweepSpec:
    """Plan a run of all of a project's reproducers, to be compared with the `previous` one.

    `watched` are extra reproducers, `known` are bugs not to report, and `most_new` caps new
    reports.
    """
    repository, config, sha = project.repository, project.config, project.config_sha
    entries = configured_files(repository, sha, config)
    reproducers, skipped = load_reproducers(repository, sha, entries, args, config)
    skipped += unmatched_globs(repository, [sha], config)
    if not reproducers and not watched:
        raise PassblameError(no_reproducer(config, skipped))
    return SweepSpec(
        head=project.revision(sha),
        previous=previous,
        reproducers=[*reproducers, *watched],
        options=options,
        skipped=skipped,
        known=list(known),
        most_new=most_new,
        max_builds=config.bisect.max_builds,
        descend=config.bisect.descend,
        expects_same=config.sweep.expect_same,
        compares_times=config.sweep.time,
        workers=workers,
    )
