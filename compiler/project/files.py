"""A project's configuration and reproducers, from its commits or from disk."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from compiler.commands.reproducer import LARGEST_IN_MEMORY, Reproducer, Skipped, parse_reproducers
from compiler.commands.run_lines import run_lines
from compiler.config import CONFIG_NAME, Config, Recipe, parse_config
from compiler.host.git import Entry, Repository
from compiler.lit.runner import LitTest
from compiler.support.errors import PassblameError
from compiler.support.text import decode

_MOST_INPUTS = 20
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
    return repository.matching(sha, config.reproducers.paths)


def unmatched_globs(repository: Repository, shas: Sequence[str], config: Config) -> list[Skipped]:
    """List the configured globs that name no file in any of these commits."""
    return [
        Skipped(glob, _NO_MATCH)
        for glob in config.reproducers.paths
        if not any(repository.matching(sha, [glob]) for sha in shas)
    ]


def changed_tests(repository: Repository, base: str, head: str) -> list[Entry]:
    """List the `.mlir` files that the head has added or changed since it left the base."""
    fork_point = repository.merge_base(base, head) or base
    changed = {it for it in repository.changed_files(fork_point, head) if it.endswith(".mlir")}
    if not changed:
        return []
    return repository.entries(head, where=lambda entry: entry.path in changed and entry.is_file)


def load_reproducers(
    repository: Repository, entries: Sequence[Entry], args: Sequence[str] | None, config: Config
) -> tuple[list[Reproducer], list[Skipped]]:
    entries = list(dict.fromkeys(entries))
    small = [entry for entry in entries if entry.size <= LARGEST_IN_MEMORY]
    large = (entry.path for entry in entries if entry.size > LARGEST_IN_MEMORY)
    why = "it is over 32 MiB; give {} as a file on disk."
    skipped = [Skipped(path, why.format(Path(path).name)) for path in large]
    reproducers = []
    for entry, data in zip(small, repository.read_all(small), strict=True):
        try:
            parts = parse_reproducers(entry.path, data, args, config)
        except PassblameError as error:
            skipped.append(Skipped(entry.path, str(error).removeprefix(f"{entry.path}: ")))
            continue
        if parts[0].args is not None:
            reproducers += parts
        elif "Inputs" not in Path(entry.path).parts:  # where LIT suites keep what tests read
            skipped.append(Skipped(entry.path, "it has no RUN line that compiles %s."))
    return reproducers, skipped


def no_reproducer(config: Config, skipped: Sequence[Skipped]) -> str:
    if files := [each for each in skipped if each.reason != _NO_MATCH]:
        return f"{files[0].name} cannot be run: {files[0].reason}"
    if config.reproducers.paths:
        paths = ", ".join(config.reproducers.paths)
        return f"no committed file matches [reproducers] paths: {paths}."
    return f"there is no reproducer. Name a FILE, or set [reproducers] paths in {CONFIG_NAME}."


def lit_tests(repository: Repository, base: str, head: str) -> list[LitTest]:
    """Load the LIT tests that the head adds or changes."""
    return _lit_tests_at(repository, head, changed_tests(repository, base, head))


def earlier_versions(repository: Repository, base: str, tests: Sequence[LitTest]) -> list[LitTest]:
    """Load the base's versions of these tests, where it has them."""
    names = {each.name for each in tests}
    entries = repository.entries(base, where=lambda it: it.path in names) if names else []
    return _lit_tests_at(repository, base, [each for each in entries if each.is_file])


def _lit_tests_at(repository: Repository, sha: str, entries: Sequence[Entry]) -> list[LitTest]:
    """Load LIT tests from a commit, each with the files that it names through %S."""
    entries = [each for each in entries if each.size <= LARGEST_IN_MEMORY]
    tests = []
    for entry, data in zip(entries, repository.read_all(entries), strict=True):
        if commands := " ".join(run_lines(decode(data))):
            folder = posixpath.dirname(entry.path)
            named = re.findall(r"%[Sp]/([\w./-]+)", commands)[:_MOST_INPUTS]
            paths = [posixpath.normpath(posixpath.join(folder, name)) for name in named]
            inside = [path for path in paths if not path.startswith(("..", "/"))]
            found = repository.entries(sha, *inside) if inside else []
            found = [e for e in found if e.is_file and e.size <= LARGEST_IN_MEMORY][:_MOST_INPUTS]
            inputs = dict(zip((e.path for e in found), repository.read_all(found), strict=True))
            tests.append(LitTest(entry.path, data, inputs))
    return tests
