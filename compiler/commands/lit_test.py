"""A LIT test as a whole, and the place in it of each reproducer that it gives."""

import re
from typing import Literal

from msgspec import Struct

from compiler.config import LitSettings

# `named`: given by name or pasted, so it may be a stranger's. `configured`: one of the project's.
# `changed`: the head adds or edits it. `replaced`: the base's version of one that the head edits or
# deletes. `newer`: the base has added or changed it since the head left.
Role = Literal["named", "configured", "changed", "replaced", "newer"]

_EXPECTATION = r"XFAIL:|RUN:.*(?:verify-diagnostics|FileCheck|\b(?:not|diff|grep|count|cmp) )"


class LitTest(Struct, frozen=True):
    name: str  # its path in the repository
    content: bytes
    inputs: dict[str, bytes] = {}  # the files that it names through %S
    tool: str = ""  # what it calls the compiler, where that is known
    lit: LitSettings = LitSettings()
    role: Role = "configured"
    # The folders and files that the user has spelled out, which count although lit excludes them.
    spelled_out: tuple[str, ...] = ()
    folder_in_suite: str = ""  # of a named test whose `inputs` begin at the top of its suite

    @property
    def has_expectations(self) -> bool:
        """Whether it asks for more, or for something else, than that its commands succeed."""
        lines = (it for it in self.content.splitlines() if b"RUN:" in it or b"XFAIL:" in it)
        return any(re.search(_EXPECTATION.encode(), line[:10_000]) for line in lines)


class LitPart(Struct, frozen=True, kw_only=True):
    """One `// -----` part of a test, under one of its commands."""

    test: str  # the name that all its parts share
    path: str = ""  # of the test in the repository, if it is one of the project's own
    source: LitTest | None = None  # only the first part holds it, so that a job stores it once
    run_lines: tuple[int, ...] = ()  # those that its command answers for
    is_first_command: bool = True
    first_line: int = 1
    last_line: int | None = None  # None for the last part
    index: int = 0  # among the `count` pieces that the compiler splits the file into
    count: int = 1
    expects: Literal["success", "failure", "crash"] = "success"  # by `not` and `not --crash`
    why_not_traced: str = ""  # if so, this one part stands for the test, which only lit can run

    def holds(self, line: int) -> bool:
        return self.first_line <= line <= (self.last_line or line)
