"""A commit to build, and what came of building it."""

import msgspec

from compiler.config import Recipe
from compiler.host.pin import Pin


class Revision(msgspec.Struct, frozen=True, kw_only=True, tag="revision"):
    """A commit to build, and how."""

    repository: str
    sha: str
    recipe: Recipe
    trusted: bool = True  # False for a pull request's code
    fetch_from: str | None = None  # the commit in whose files the recipe's `fetch` runs
    revert: bytes = b""  # a patch to undo before building
    pin: Pin | None = None
    # The refs that lead from the default branch to an untrusted commit: another base branch, a pull
    # request, or both. What its build leaves serves only commits whose own refs begin with these.
    branches: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        held = f" with {self.pin.path} at {self.pin.sha[:10]}" if self.pin else ""
        return self.sha[:10] + held

    @property
    def pin_key(self) -> tuple[str, ...]:
        """The overridden submodule's path and commit, for a cache key. Empty if there is none."""
        return (self.pin.path, self.pin.sha) if self.pin else ()


class Build(msgspec.Struct, frozen=True, kw_only=True, tag="build"):
    key: str = ""
    digest: str = ""
    cached: bool = False
    is_clean: bool = False  # no other revision's files can have had a part in it
    may_be_stale: bool = False  # another commit's build may show in it; only a bisection takes that
    seconds: float = 0
    error: str | None = None
    log: str = ""  # its end, if the build failed
    log_file: str | None = None  # all of it, on the machine that built
    first_error: str = ""  # with the lines after it, unless `log` starts with it
    may_pass: bool = False  # the failure may be the machine's, so another try is worth it
    repository: str | None = None  # the address that a release's package gives for its source
    remembered_in: str | None = None  # the file that stood in for a third try
