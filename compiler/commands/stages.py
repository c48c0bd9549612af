"""Follow an input through the programs of a command: along pipes, and through the files between."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from compiler.commands import arguments
from compiler.commands.shell import Call, calls
from compiler.support.errors import PassblameError

RUNNERS = ("mlir-runner", "mlir-cpu-runner")  # the second is its name up to MLIR 19
SCRIPT_SUFFIX = ".py"

_MOST_INVOCATIONS, _MOST_CALLS = 100, 1000
_PASS_IT_ON = frozenset({"cat", "cp", "mv", "tee"})
# What is piped into these is only looked at.
_ONLY_LOOK = frozenset({"FileCheck", "cmp", "count", "diff", "head", "less", "tail", "test", "wc"})
_HOUSEKEEPING = frozenset(
    {"cd", "cmake", "echo", "git", "ls", "make", "mkdir", "ninja", "rm", "split-file", "touch"}
)
_EDITS = frozenset({"grep", "sed"})
_RUNS = re.compile(r"(?<![a-z])(?:run|jit|exec|interp|lli)")
_TRANSLATES = re.compile(r"translate|compile|export|import|^llvm-|^clang|^llc$|opt$|cc$|as$")


class Stage(Struct, frozen=True):
    """One program that the input, or what has become of it, goes through."""

    program: str  # as it was written
    args: tuple[str, ...]  # less its input
    env: dict[str, str] = {}
    suffix: str = ".mlir"  # of its input
    is_runnable: bool = True  # False if it has a substitution that nothing gives a value
    file_check: tuple[str, ...] | None = None  # the arguments of a FileCheck that reads its result

    @property
    def name(self) -> str:
        return PurePosixPath(self.program).name

    @property
    def runs_the_program(self) -> bool:
        return without_version(self.program) in RUNNERS

    def may_run_the_program(self, has_passes: bool) -> bool:
        """Guess from its name whether this program executes its input, as `lli` does."""
        name = without_version(self.program)
        return bool(_RUNS.search(name) if has_passes else not _TRANSLATES.search(name))

    def __str__(self) -> str:
        return shlex.join([self.program, *self.args])


Invocation = tuple[Stage, ...]


def is_script(name: str) -> bool:
    return name.lower().endswith(SCRIPT_SUFFIX)


def without_version(program: str) -> str:
    """Return a program's name without its folder and its version: `mlir-opt` for `mlir-opt-19`."""
    return re.sub(r"-\d+$", "", PurePosixPath(program).name)


def is_called_opt(program: str) -> bool:
    return without_version(program).endswith("opt")


def is_helper(call: Call) -> bool:
    return without_version(call.words[0]) in _PASS_IT_ON | _ONLY_LOOK | _HOUSEKEEPING | _EDITS


@dataclass
class InputFlow:
    """Takes a command's calls in order. Each path from the input to an end is an invocation."""

    is_input: Callable[[str], bool]
    unreached: list[str] = field(default_factory=list)  # programs that the input never gets to
    written: dict[str, Invocation | None] = field(default_factory=dict)  # None: from elsewhere
    _found: list[Invocation] = field(default_factory=list)
    _file_checks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    _piped: Invocation | None = None
    _calls: int = 0

    def add(self, call: Call) -> Invocation | None:
        """Take the next call. If the input gets there, return the programs that it went through."""
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise PassblameError(f"it has more than {_MOST_CALLS:,} commands.")
        name, flags = PurePosixPath(call.words[0]).name, list(arguments.flags(call.words[1:]))
        named = [flag.value or "" for flag in flags if not flag.name]
        file = next(filter(self._is_known, [*filter(None, [call.stdin]), *named]), None)
        so_far = self._piped if call.is_piped_into else None
        is_checker = without_version(name) == "FileCheck"  # its file holds the CHECK lines
        if file is not None and not (call.is_piped_into and (name == "tee" or is_checker)):
            so_far = self.written.get(file, ())
        given = so_far
        outputs = [call.stdout, *(flag.value for flag in flags if flag.name == "o")]
        # The CHECK lines of a single stage are about IR.
        if so_far and so_far[1:] and is_checker and any(map(self.is_input, named)):
            words = tuple(word for word in call.words[1:] if not self.is_input(word))
            self._file_checks.setdefault(repr(so_far), words)
        if name in _PASS_IT_ON:
            outputs += named if name == "tee" else named[1:] if name != "cat" else []
        elif so_far is None or (is_helper(call) and name not in _EDITS):
            self.unreached += [] if is_helper(call) else [shlex.join(call.words)]
            so_far = None
        elif so_far or name not in _EDITS:
            kept = (flag for flag in flags if flag.name or flag.value not in (file, "-"))
            args = tuple(word for flag in kept for word in flag.words)
            if file and is_script(file):  # the words before a script are its Python's
                args = tuple("{input}" if word == file else word for word in call.words[1:])
            suffix = PurePosixPath(file or "").suffix
            is_named = so_far and suffix[1:].isalnum() and suffix != ".tmp"  # lit's `%t` ends so
            suffix = suffix if is_named else ".mlir"
            so_far = (*so_far, Stage(call.words[0], args, call.env, suffix))
            self._found.append(so_far)
        else:
            so_far = None  # an edited input is not the file's own
        self._piped = so_far
        self.written |= dict.fromkeys((each for each in outputs if each and each != "-"), so_far)
        return so_far or given

    def invocations(self) -> list[Invocation]:
        """List each full chain of programs that the input goes through, less a final `grep`."""
        found = _unique(_without_final_edits(each) for each in self._found)
        ends = [a for a in found if not any(len(b) > len(a) and b[: len(a)] == a for b in found)]
        if len(ends) > _MOST_INVOCATIONS:
            raise PassblameError(f"it has more than {_MOST_INVOCATIONS} RUN commands.")
        checked = ((each, self._file_checks.get(repr(each))) for each in ends)
        return [(*each[:-1], replace(each[-1], file_check=args)) for each, args in checked]

    def _is_known(self, word: str) -> bool:
        return word in self.written or self.is_input(word)


def stages_in(command: str, file: str) -> Invocation:
    """Parse a command that passblame wrote into the chain of programs that `file` goes through."""
    flow = InputFlow(is_input=lambda word: word == file)
    for call in calls(command):
        flow.add(call)
    return flow.invocations()[0]


def _without_final_edits(stages: Invocation) -> Invocation:
    while stages[-1].name in _EDITS:
        stages = stages[:-1]
    return stages


def _unique(invocations: Iterable[Invocation]) -> list[Invocation]:
    return list({repr(each): each for each in invocations}.values())
