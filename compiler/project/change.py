"""What a change is judged by. It cannot choose that itself, so the base has its say too."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from compiler.commands.lit_inputs import input_paths
from compiler.commands.lit_test import Role
from compiler.commands.reproducer import BASES_VERSION, Reproducer, Skipped, with_test
from compiler.config import CONFIG_NAME, Config, parse_config
from compiler.host.git import Entry, Repository
from compiler.project.files import (
    changed_tests,
    configured_files,
    load_reproducers,
    recipe_of,
    unmatched_globs,
)
from compiler.project.options import options_of
from compiler.support.errors import PassblameError


class ReproducerChanges(Struct, frozen=True):
    """The base's reproducers that the head does not have as they are, by path."""

    deleted: list[str] = []
    edited: list[str] = []
    newer: list[str] = []  # added or changed by the base, since the head left it


class ConfigChange(Struct, frozen=True, kw_only=True):
    base_was_used: bool
    is_deleted: bool = False
    error: str | None = None  # what is wrong with the head's
    changes_build: bool = False  # its [build] table is another, and the head was not built by it


class Selection(Struct, frozen=True):
    reproducers: list[Reproducer]
    skipped: list[Skipped] = []
    changes: ReproducerChanges = ReproducerChanges()
    newer: list[str] = []  # the names of the reproducers that come from `changes.newer`


@dataclass(frozen=True)
class Change:
    repository: Repository
    tip: str  # of the base branch
    fork_point: str
    head: str

    def select(
        self, args: Sequence[str] | None, config: Config, limit: tuple[int, int] | None = None
    ) -> Selection:
        """Gather the head's reproducers, plus the base's version of each one that differs.

        `args` replace their RUN lines. `limit` is the most files and the most bytes.
        """
        repository = self.repository
        configured = configured_files(repository, self.head, config)
        changed = changed_tests(repository, self.fork_point, self.head, config)
        own = {entry.path: entry for entry in configured + changed}
        at_fork = {e.path: e.sha for e in configured_files(repository, self.fork_point, config)}
        at_head = {path: entry.sha for path, entry in own.items()}
        at_tip = configured_files(repository, self.tip, config)
        bases = [entry for entry in at_tip if entry.sha != at_head.get(entry.path)]
        if limit:
            _require_within([*own.values(), *bases], *limit)
        newer = {e.path for e in bases if at_head.get(e.path) == at_fork.get(e.path)}
        touched = [entry.path for entry in bases if entry.path not in newer]
        deleted = [path for path in touched if path not in own]
        changes = ReproducerChanges(deleted, [it for it in touched if it in own], sorted(newer))

        kept = [entry for entry in configured if entry not in changed]
        reproducers, skipped = load_reproducers(repository, self.head, kept, args, config)
        touched_files = repository.changed_files(self.fork_point, self.head)
        reproducers = [_as_changed_by(touched_files, each) for each in reproducers]
        found, unusable = load_reproducers(repository, self.head, changed, args, config, "changed")
        # Where a test of the change expects an error, to give it for the base's is as intended.
        expected = tuple(dict.fromkeys(error for each in found for error in each.expected_errors))
        order = {path: at for at, path in enumerate(own)}
        reproducers = sorted(reproducers + found, key=lambda it: order.get(it.file_name, 0))
        skipped += unusable
        asked_for = {each.path for each in configured}
        skipped = [replace(each, is_asked_for=each.name in asked_for) for each in skipped]
        skipped += unmatched_globs(repository, [self.head, self.tip], config)
        newer_names: list[str] = []
        for entry in bases:
            path = entry.path
            label = path + BASES_VERSION if path in own else path
            role: Role = "newer" if path in newer else "replaced"
            found, unusable = load_reproducers(repository, self.tip, [entry], args, config, role)
            for each in found:
                errors = each.expected_errors + expected
                reproducers.append(replace(each.renamed(path, label), expected_errors=errors))
                newer_names += [reproducers[-1].name] if path in newer else []
            # A change that mends or deletes a file that cannot be run is not held up by it.
            skipped += [Skipped(label, each.reason, is_asked_for=False) for each in unusable]
        return Selection(reproducers, skipped, changes, newer_names)

    def config_change(self, used: Config, base_was_used: bool = True) -> ConfigChange | None:
        own = self.repository.read(self.head, CONFIG_NAME)
        if own == self.repository.read(self.fork_point, CONFIG_NAME):
            return None
        if own is None:
            return ConfigChange(base_was_used=base_was_used, is_deleted=True)
        try:
            config = parse_config(own, CONFIG_NAME)
            recipe_of(config)
            options_of(config, None, diffs=False)
        except PassblameError as error:
            return ConfigChange(base_was_used=base_was_used, error=str(error))
        recipes = map(recipe_of, (config, used))
        builds = {(it.command, it.tool, it.artifacts, repr(it.env)) for it in recipes}
        return ConfigChange(base_was_used=base_was_used, changes_build=len(builds) > 1)


def _as_changed_by(files: Sequence[str], reproducer: Reproducer) -> Reproducer:
    """Mark a test as one that the change edits, if it reads one of these files through `%S`."""
    test = reproducer.part.source if reproducer.part else None
    if test is None:
        return reproducer
    named = input_paths(test, posixpath.dirname(test.name))
    is_edited = any(f"{file}/".startswith(f"{path}/") for path in named for file in files)
    return with_test(reproducer, replace(test, role="changed")) if is_edited else reproducer


def _require_within(entries: Sequence[Entry], files: int, size: int) -> None:
    if len(entries) > files or sum(entry.size for entry in entries) > size:
        raise PassblameError(
            f"the reproducers are over the limit of {files:,} files or {size >> 20} MiB."
        )
