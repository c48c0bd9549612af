"""A project's configuration and reproducers, from its commits or from disk."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.commands.lit_inputs import MOST_INPUTS, input_paths
from compiler.commands.lit_test import LitTest, Role
from compiler.commands.reading import LARGEST_IN_MEMORY, parse_reproducers
from compiler.commands.reproducer import NO_COMMAND, Reproducer, Skipped, as_projects
from compiler.config import CONFIG_NAME, Config, Recipe, parse_config
from compiler.host.git import Entry, Repository, path_matcher
from compiler.support.errors import PassblameError
from compiler.support.text import decode

_NO_MATCH = "no committed file matches this entry of [reproducers] paths."


def config_at(repository: Repository, sha: str) -> Config | None:
    data = repository.read(sha, CONFIG_NAME)
    return None if data is None else parse_config(data, f"{CONFIG_NAME} at {sha[:10]}")


def recipe_of(config: Config) -> Recipe:
    if config.build is None:
        raise PassblameError(
            f"{CONFIG_NAME} has no [build] table. Add one with `command` (how to build the "
            "compiler) and `tool` (the binary that this makes)."
        )
    return config.build


def configured_files(repository: Repository, sha: str, config: Config) -> list[Entry]:
    return without_excluded(repository.matching(sha, config.reproducers.paths), config)


def without_excluded(entries: Sequence[Entry], config: Config) -> list[Entry]:
    """Drop the files that `[reproducers] exclude` names, by themselves or by a folder."""
    globs = [each for glob in config.reproducers.exclude for each in (glob, f"{glob}/**/*")]
    is_excluded = path_matcher(globs)
    return [entry for entry in entries if not is_excluded(entry.path)]


def unmatched_globs(repository: Repository, shas: Sequence[str], config: Config) -> list[Skipped]:
    """List the configured globs that name no file in any of these commits."""
    return [
        Skipped(glob, _NO_MATCH)
        for glob in config.reproducers.paths
        if not any(repository.matching(sha, [glob]) for sha in shas)
    ]


def changed_tests(repository: Repository, base: str, head: str, config: Config) -> list[Entry]:
    """List the `.mlir` files that the head has added or changed since it left the base."""
    fork_point = repository.merge_base(base, head) or base
    changed = {it for it in repository.changed_files(fork_point, head) if it.endswith(".mlir")}
    if not changed:
        return []
    entries = repository.entries(head, where=lambda entry: entry.path in changed and entry.is_file)
    return without_excluded(entries, config)


def load_reproducers(
    repository: Repository,
    sha: str,
    entries: Sequence[Entry],
    args: Sequence[str] | None,
    config: Config,
    role: Role = "configured",
) -> tuple[list[Reproducer], list[Skipped]]:
    """Read files of the commit `sha` as reproducers. Also list those that give none."""
    entries = list(dict.fromkeys(entries))
    small = [entry for entry in entries if entry.size <= LARGEST_IN_MEMORY]
    large = (entry.path for entry in entries if entry.size > LARGEST_IN_MEMORY)
    why = "it is over 32 MiB; give {} as a file on disk."
    skipped = [Skipped(path, why.format(Path(path).name)) for path in large]
    reproducers, spelled_out = [], _spelled_out(config)
    for entry, data in zip(small, repository.read_all(small), strict=True):
        try:
            parts = parse_reproducers(entry.path, data, args, config)
        except PassblameError as error:
            skipped.append(Skipped(entry.path, str(error).removeprefix(f"{entry.path}: ")))
            continue
        if parts[0].part and (test := parts[0].part.source):
            whole = _with_inputs(repository, sha, replace(test, role=role, spelled_out=spelled_out))
            reproducers += as_projects(parts, whole)
        elif parts[0].args is not None:
            reproducers += parts
        elif "Inputs" not in Path(entry.path).parts:  # where LIT suites keep what tests read
            skipped.append(Skipped(entry.path, NO_COMMAND))
    return reproducers, skipped


def _spelled_out(config: Config) -> tuple[str, ...]:
    """List the names in the configured globs. Known bugs often lie where lit does not look."""
    return tuple(sorted({name for glob in config.reproducers.paths for name in glob.split("/")}))


def no_reproducer(config: Config, skipped: Sequence[Skipped]) -> str:
    if files := [each for each in skipped if each.reason != _NO_MATCH]:
        return f"{files[0].name} cannot be run: {files[0].reason}"
    if config.reproducers.paths:
        paths = ", ".join(config.reproducers.paths)
        return f"no committed file matches [reproducers] paths: {paths}."
    return f"there is no reproducer. Name a FILE, or set [reproducers] paths in {CONFIG_NAME}."


def lit_tests(repository: Repository, base: str, head: str, config: Config) -> list[LitTest]:
    """Load the LIT tests that the head adds or changes."""
    like = LitTest("", b"", lit=config.lit, spelled_out=_spelled_out(config))
    return _lit_tests_at(repository, head, changed_tests(repository, base, head, config), like)


def earlier_versions(
    repository: Repository, base: str, head: str, tests: Sequence[LitTest]
) -> list[LitTest]:
    """Load the base's versions of the head's tests, where it has them, also under another name."""
    if not (names := {each.name for each in tests}):
        return []
    at_base = [each for each in repository.listing(base) if each.is_file]
    paths, by_content = {each.path for each in at_base}, {each.sha: each.path for each in at_base}
    moved = (it for it in repository.listing(head) if it.path in names and it.path not in paths)
    old_names = {name: name for name in names & paths}
    old_names |= {each.path: by_content[each.sha] for each in moved if each.sha in by_content}
    entries = repository.entries(base, where=lambda it: it.path in old_names.values())
    found = {each.name: each for each in _lit_tests_at(repository, base, entries, tests[0])}
    return [replace(found[old], name=new) for new, old in sorted(old_names.items()) if old in found]


def as_committed(repository: Repository, sha: str, test: LitTest) -> LitTest | None:
    """Return a test that the user names as one of the project's own, if the commit has it so."""
    if repository.read(sha, test.name) != test.content:
        return None
    own = replace(test, role="configured", spelled_out=tuple(test.name.split("/")))
    own = replace(own, inputs={}, folder_in_suite="")
    return _with_inputs(repository, sha, own)


def _lit_tests_at(
    repository: Repository, sha: str, entries: Sequence[Entry], like: LitTest
) -> list[LitTest]:
    entries = [each for each in entries if each.size <= LARGEST_IN_MEMORY]
    files = zip(entries, repository.read_all(entries), strict=True)
    tests = [
        replace(like, name=entry.path, content=data, inputs={})
        for entry, data in files
        if "RUN:" in decode(data)
    ]
    return [_with_inputs(repository, sha, each) for each in tests]


def _with_inputs(repository: Repository, sha: str, test: LitTest) -> LitTest:
    """Add to a committed test the files that it names through `%S`."""
    if not (inside := input_paths(test, posixpath.dirname(test.name))):
        return test
    found = repository.entries(sha, *inside)
    found = [each for each in found if each.is_file and each.size <= LARGEST_IN_MEMORY][
        :MOST_INPUTS
    ]
    return replace(
        test, inputs=dict(zip((e.path for e in found), repository.read_all(found), strict=True))
    )
