"""A reproducer: an input, and the arguments that a compiler takes with it."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from compiler.commands.lit_test import LitPart, LitTest
from compiler.commands.stages import Stage, is_script
from compiler.model.trace import Outcome, Printed, Unchecked
from compiler.support.errors import PassblameError

NO_COMMAND = "it has no RUN line that compiles %s."
BASES_VERSION = " (base's version)"  # follows the name of a file that a change edits


class Reproducer(Struct, frozen=True, kw_only=True):
    name: str
    args: tuple[str, ...] | None  # None where neither the user nor the file gives any
    path: str | None = None  # a file that the compiler can read as it is
    content: bytes = b""  # otherwise, the input
    suffix: str = ".mlir"
    expected_errors: tuple[str, ...] = ()  # what its own test expects the compiler to say
    later_stage: str = ""  # a part of its command that the input never gets to
    env: dict[str, str] = field(default_factory=dict, name="variables")
    stages: tuple[Stage, ...] = ()  # those after the first, each of which reads the one before
    program: str = ""  # what the command calls its first stage, unless that can only be the tool
    inherits: tuple[str, ...] = ()  # the user's variables that its command holds as `${NAME}`
    is_runnable: bool = True  # False if its first stage has a substitution with no value
    is_own_command: bool = False  # the user gave it, so it may run any program
    default_options: tuple[str, ...] = ()  # `pass{option=value}`s that some compiler has anyway
    check_lines: str = ""  # its test's comments, where FileCheck may read the program's result
    check_flags: tuple[str, ...] | None = None  # if it is another command of the test that does
    base_result: Printed | None = None  # what its program printed with an earlier compiler
    part: LitPart | None = None  # set if its command is that of a LIT test's own RUN lines
    # A first part holds all of its file where no run under lit shows how the command treats that.
    whole_file: bytes = b""

    @property
    def file_name(self) -> str:
        return file_name(self.name)

    @property
    def is_script(self) -> bool:
        return is_script(self.suffix) and self.part is None

    @property
    def is_only_for_lit(self) -> bool:
        """Whether it stands for a whole test that has no command which could be traced."""
        return self.part is not None and bool(self.part.why_not_traced)

    @property
    def why_unreadable(self) -> str:
        """Why its test's RUN lines could not be read, or "" if they could or there are none."""
        why = self.part.why_not_traced if self.part else ""
        return "" if why == NO_COMMAND else why

    def renamed(self, file: str, label: str) -> "Reproducer":
        """Return this reproducer with `label` in its name, in place of the leading `file`."""
        part = self.part and replace(self.part, test=label + self.part.test.removeprefix(file))
        return replace(self, name=label + self.name.removeprefix(file), part=part)

    def require_arguments(self) -> None:
        if self.why_unreadable:
            raise PassblameError(f"{self.name}: {self.why_unreadable}")
        if self.args is None:
            raise PassblameError(
                f"{self.name} has no `// RUN:` line that compiles %s. "
                "Add one, or give the compiler's arguments after `--`."
            )

    def materialize(self, folder: Path) -> Path:
        if self.path is not None:
            return Path(self.path)
        path = folder / f"input{self.suffix}"
        path.write_bytes(self.content)
        return path

    def expects(self, message: str) -> bool:
        """Whether one of the test's `expected-error` lines accounts for `message`."""
        expected = (each.split("\0") for each in self.expected_errors)
        return any(all(piece in message for piece in pieces) for pieces in expected)

    def expects_failure(self, outcome: Outcome) -> bool:
        return outcome.is_diagnosed and self.expects(outcome.message)


class Skipped(Struct, frozen=True):
    """A file that could not be made into a reproducer."""

    name: str
    reason: str
    is_asked_for: bool = True  # False for one that only came along, as a change's other files do

    @property
    def unchecked(self) -> Unchecked:
        return Unchecked(self.name, self.reason, "reproducer", self.is_asked_for)


def file_name(reproducer: str) -> str:
    """Return the file in a reproducer's name: `a.mlir` for `a.mlir:12 (RUN 2)`."""
    suffixes = rf"(?:{re.escape(BASES_VERSION)})?(?::\d+)?(?: \((?:RUN|command) \d+\))*$"
    return re.sub(suffixes, "", reproducer)


def tests_in(reproducers: Iterable[Reproducer]) -> dict[str, LitTest]:
    """Map the names of the LIT tests that these reproducers come from to those tests."""
    parts = (each.part for each in reproducers if each.part)
    return {part.test: part.source for part in parts if part.source}


def with_test(reproducer: Reproducer, test: LitTest | None) -> Reproducer:
    """Return a part of a LIT test, holding this as the whole test."""
    part = reproducer.part
    return replace(reproducer, part=replace(part, source=test)) if part else reproducer


def as_projects(parts: Iterable[Reproducer], test: LitTest) -> list[Reproducer]:
    """Return the parts of a LIT test as those of this committed one."""
    first, *others = (
        replace(it, part=it.part and replace(it.part, path=test.name)) for it in parts
    )
    return [with_test(first, test), *others]


def parts_with(reproducer: Reproducer, among: Iterable[Reproducer]) -> list[Reproducer]:
    """List all the parts of a reproducer's LIT test, or the reproducer alone if it has none."""
    if reproducer.part is None:
        return [reproducer]
    return [each for each in among if each.part and each.part.test == reproducer.part.test]
