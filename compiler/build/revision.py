"""A commit to build, and what came of building it."""

import msgspec

from compiler.config import Recipe


class Revision(msgspec.Struct, frozen=True, kw_only=True, tag="revision"):
    """A commit to build, and how."""

    repository: str
    sha: str
    recipe: Recipe
    trusted: bool = True  # False for a pull request's code
    fetch_from: str | None = None  # the commit in whose files the recipe's `fetch` runs
    revert: bytes = b""  # a patch to undo before building


class Build(msgspec.Struct, frozen=True, kw_only=True, tag="build"):
    key: str = ""
    digest: str = ""
    cached: bool = False
    is_clean: bool = False  # no other revision's files can have had a part in it
    may_be_stale: bool = False  # its checkout had held source files that this revision lacks
    seconds: float = 0
    error: str | None = None
    log: str = ""  # its end, if the build failed
