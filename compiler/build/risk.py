"""Whether a commit can be built in a copy of another commit's tree."""

import enum
import posixpath
import re
from collections import Counter
from collections.abc import Sequence

import msgspec

from compiler.build import roles
from compiler.build.built_tree import BuiltTree
from compiler.build.dependencies import Dependencies
from compiler.build.revision import Build
from compiler.host.git import Repository, Tree

_DEPENDENCY_TRACKERS = {"CMakeCache.txt", ".ninja_deps"}
_LINK_MODE = "120000"
_FILE_WITH_ERROR = re.compile(r"([^\s/:]+):\d+(?::\d+)?: (?:fatal )?error: ")


class Risk(enum.IntEnum):
    """What can go wrong when a commit is built in a copy of another commit's tree."""

    NONE = 0  # each file that differs is one that the build tool tracks, or that nothing reads
    LEFTOVERS = 1  # nothing, if the build writes all of the old build's files again
    STALE = 2  # a cached setting, or something made from a file that is gone, can stay


class Inputs(msgspec.Struct, frozen=True):
    """All that can differ between two builds of one recipe."""

    files: dict[str, str]  # each path's mode and blob, submodules included
    environment: str

    @classmethod
    def of(cls, trees: Sequence[Tree], environment: str) -> "Inputs":
        files = {
            posixpath.normpath(f"{tree.path}/{entry.path}"): f"{entry.mode} {entry.sha}"
            for tree in trees
            for entry in Repository(tree.git_dir).listing(tree.sha)
            if entry.mode != "160000"
        }
        return cls(files, environment)

    def changed_in(self, other: "Inputs") -> set[str]:
        return {name for name, _ in self.files.items() ^ other.files.items()}


class CleanTree(msgspec.Struct, frozen=True):
    inputs: Inputs
    slot: int | None  # the checkout whose path it holds; in the sandbox, all have one path
    made: list[str]  # the files that its build wrote
    size: int = 0
    dependencies: Dependencies = Dependencies()
    format: int = 1

    def distance(self, wanted: Inputs, command: str) -> tuple[Risk, int]:
        """Rate building `wanted` on top of this tree: the risk, and how many files differ."""
        old, new, known = self.inputs.files, wanted.files, self.dependencies
        if wanted.environment != self.inputs.environment:
            return Risk.STALE, len(old)
        changed, old_names = self.inputs.changed_in(wanted), set(map(posixpath.basename, old))
        patched = old.keys() & self.made  # a checkout undoes what the build did to these
        made_names = set(map(posixpath.basename, self.made))
        is_tracked = not made_names.isdisjoint(_DEPENDENCY_TRACKERS)
        objects = {_stem(name) for name in made_names if name.endswith(".o")}
        units = Counter(map(_stem, filter(roles.is_unit, old)))

        def is_unread(name: str) -> bool:
            may_be_embedded = known.reads_mlir and name.endswith(".mlir")
            if name in known.declared or (may_be_embedded and not roles.is_in_tests(name)):
                return False
            return roles.is_test_or_document(name) and posixpath.basename(name) not in made_names

        def is_noticed(name: str) -> bool:
            """Whether the build tool will redo all that an edit of this file calls for."""
            if not is_tracked:  # only a source with an object of its own is sure to be compiled
                return roles.is_unit(name) and _stem(name) in objects and units[_stem(name)] == 1
            if roles.is_generator_input(name):  # LLVM tracks TableGen's includes only with ninja
                is_reported = posixpath.splitext(name)[1] in known.reported_suffixes
                return is_reported and name in known.declared
            is_unused = roles.is_source(name) and name not in known.maybe_probed
            return name in known.declared or is_unused

        def risk(name: str) -> Risk:
            if roles.is_rule(name, command):
                return Risk.STALE
            if is_unread(name):
                return Risk.NONE
            # A build tool takes a link's time from its target, which need not be new.
            is_link = any(it.get(name, "").startswith(_LINK_MODE) for it in (old, new))
            if name in old and name in new and name not in patched and not is_link:
                if is_noticed(name):
                    return Risk.NONE
            elif is_tracked and not is_link and _is_c_header(name):
                # Unless it hides another, a new header only has to be seen in use afterwards.
                is_taken = any(posixpath.basename(name) in it for it in (old_names, made_names))
                return Risk.STALE if is_taken else Risk.NONE
            # CMake and ninja always leave files as they are, so there is no need to try.
            return Risk.STALE if is_tracked or name not in new else Risk.LEFTOVERS

        return max(map(risk, changed | patched), default=Risk.NONE), len(changed)

    def has_leftovers_in(self, tree: BuiltTree) -> bool:
        """Whether an incremental build in `tree` did not rewrite a file that this one built."""
        return not set(self.made).difference(tree.written).isdisjoint(tree.files)

    def has_unseen_headers(self, wanted: Inputs, tree: BuiltTree) -> bool:
        """Whether the build in `tree` did not read a new header, which a glob may have missed."""
        added = set(filter(_is_c_header, wanted.files.keys() - self.inputs.files.keys()))
        return bool(added) and added != Dependencies.of(tree, added, "").declared

    def is_own_failure(self, wanted: Inputs, failure: Build) -> bool:
        """Whether a build that failed in a copy would fail from an empty folder too.

        That is sure only of an error in an edited file, where nothing that is generated differs.
        """
        changed = self.inputs.changed_in(wanted)
        edited = [name for name in changed if not roles.is_test_or_document(name)]
        named = _FILE_WITH_ERROR.findall(failure.first_error or failure.log)[:1]
        is_plain = all(roles.is_source(it) and not roles.is_generator_input(it) for it in edited)
        is_plain &= self.inputs.files.keys() >= set(edited)
        is_named = any(posixpath.basename(name) in named for name in edited)
        return is_plain and is_named and not failure.may_pass


def likely_risk(built_first: Inputs, wanted: Inputs, command: str) -> Risk:
    """Rate building `wanted` on top of a commit that has no tree yet, at best."""
    made = ["CMakeCache.txt"] * ("CMakeLists.txt" in map(posixpath.basename, built_first.files))
    others = frozenset(it for it in built_first.files if not roles.is_test_or_document(it))
    known = Dependencies(others, frozenset(posixpath.splitext(name)[1] for name in others))
    hopeful = CleanTree(built_first, None, made, dependencies=known)
    return hopeful.distance(wanted, command)[0]


def _is_c_header(name: str) -> bool:
    return roles.is_header(name) and not roles.is_generator_input(name)


def _stem(name: str) -> str:
    return posixpath.basename(name).partition(".")[0]
