"""Follow an input through the programs of a command: along pipes, and through the files between."""

import os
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
_HELPERS = _PASS_IT_ON | _ONLY_LOOK | _HOUSEKEEPING | _EDITS
_KNOWN_TOOL = re.compile(
    r"[\w.-]+[-_](?:opt|compile|translate|runner)|iree-[\w-]+|opt|lli|llc|clang|python[\d.]*"
)
# Their input is a file, whose suffix and place among the libraries both matter.
_LINKS = re.compile(r"clang(?:\+\+)?|g?cc|[gc]\+\+")
_RUNS = re.compile(r"(?<![a-z])(?:run(?:ner)?|jit|exec(?:ute|utor)?|interp\w*|lli)(?![a-z])")
_TRANSLATES = re.compile(r"translate|compile|export|import|^llvm-|^clang|^llc$|opt$|cc$|as$|\+\+$")


class Stage(Struct, frozen=True):
    """One program that the input, or what has become of it, goes through."""

    program: str  # as it was written
    args: tuple[str, ...]  # less its input
    env: dict[str, str] = {}
    suffix: str = ".mlir"  # of its input
    is_runnable: bool = True  # False if it has a substitution that nothing gives a value
    file_check: tuple[str, ...] | None = None  # the arguments of a FileCheck that reads its result
    is_compiled: bool = False  # the program is the file that the stage before it made

    @property
    def name(self) -> str:
        return PurePosixPath(self.program).name

    @property
    def runs_the_program(self) -> bool:
        """Whether it is known to execute its input."""
        return self.is_mlir_runner or self.exits_with_the_result

    @property
    def is_mlir_runner(self) -> bool:
        return without_version(self.program) in RUNNERS

    @property
    def exits_with_the_result(self) -> bool:
        """Whether its exit status is what the compiled program's `main` returns."""
        return self.is_compiled or without_version(self.program) == "lli"

    @property
    def links(self) -> bool:
        """Whether it is a C compiler that makes an executable."""
        is_c_compiler = _LINKS.fullmatch(without_version(self.program)) is not None
        return is_c_compiler and {"-c", "-S", "-E"}.isdisjoint(self.args)

    @property
    def edits_text(self) -> bool:
        return self.name in _EDITS

    @property
    def names_input_in_flag(self) -> bool:
        return any(word.endswith("={input}") for word in self.args)

    def may_run_the_program(self, has_passes: bool) -> bool:
        """Guess from its name whether this program executes its input, as `lli` does."""
        name = without_version(self.program)
        is_guessed = _RUNS.search(name) if has_passes else not _TRANSLATES.search(name)
        return self.runs_the_program or bool(is_guessed)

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
    return without_version(call.words[0]) in _HELPERS


def is_known_program(word: str) -> bool:
    """Whether a word is a program by its name alone, wherever the command was run."""
    name = without_version(word.replace("\\", "/").removesuffix(".exe"))
    return name in _HELPERS or _KNOWN_TOOL.fullmatch(name) is not None


@dataclass
class InputFlow:
    """Takes a command's calls in order. Each path from the input to an end is an invocation."""

    is_input: Callable[[str], bool]
    # Also follow a file that is run, or named in a flag. In a LIT test, those are left to lit.
    follows_any_use: bool = False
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
        uses = [*filter(None, [call.stdin]), *named]
        file = next(filter(self._is_known, uses), None) or self._other_use(call, flags)
        so_far = self._piped if call.is_piped_into else None
        is_checker = without_version(name) == "FileCheck"  # its file holds the CHECK lines
        if file is not None and not (call.is_piped_into and (name == "tee" or is_checker)):
            so_far = self.written.get(os.path.normpath(file), ())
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
            stage = _stage_of(call, file, is_first=not so_far)
            if self.follows_any_use and (implied := _implied_output(stage, file)):
                stage, outputs = replace(stage, args=(*stage.args, "-o", implied)), [implied]
            so_far = (*so_far, stage)
            self._found.append(so_far)
        else:
            so_far = None  # an edited input is not the file's own
        self._piped = so_far
        self.written |= {os.path.normpath(it): so_far for it in outputs if it and it != "-"}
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
        return os.path.normpath(word) in self.written or self.is_input(word)

    def _other_use(self, call: Call, flags: list[arguments.Flag]) -> str | None:
        """Find an earlier stage's file that this call runs, or that one of its flags names."""
        is_compiler = is_called_opt(call.words[0])  # its flags name libraries of IR, not its input
        if not self.follows_any_use or call.is_piped_into or is_helper(call) or is_compiler:
            return None
        words = [call.words[0], *(it.value for it in flags if it.value and not it.words[1:])]
        return next((word for word in words if self.written.get(os.path.normpath(word))), None)


def _stage_of(call: Call, file: str | None, is_first: bool) -> Stage:
    """Make the stage of a call that reads this file, or its standard input."""
    program, *words = call.words
    suffix = PurePosixPath(file or "").suffix
    is_named = not is_first and suffix[1:].isalnum() and suffix != ".tmp"  # lit's `%t` ends so
    stage = Stage(program, (), call.env, suffix if is_named else ".mlir")
    if file == program:
        return replace(stage, args=("{input}", *words), is_compiled=True)
    # The words before a script are its Python's.
    if (file and is_script(file)) or (stage.links and not is_first):
        return replace(stage, args=tuple("{input}" if it in (file, "-") else it for it in words))
    kept = [flag for flag in arguments.flags(words) if flag.name or flag.value not in (file, "-")]
    args = [word for flag in kept for word in flag.words]
    if file and file not in (call.stdin, *words):
        args = [re.sub(f"={re.escape(file)}$", "={input}", word) for word in args]
    return replace(stage, args=tuple(args))


def _implied_output(stage: Stage, file: str | None) -> str | None:
    """Return the file that one of LLVM's tools writes when it is given no `-o`."""
    name, source = without_version(stage.program), PurePosixPath(file or "-")
    if arguments.find_flag(stage.args, "o") or not source.name:
        return None
    if stage.links:
        return "a.out"
    if _LINKS.fullmatch(name) and "-E" not in stage.args:
        return source.stem + (".s" if "-S" in stage.args else ".o")
    if file and name == "llc":
        return str(source.with_suffix(".o" if "filetype=obj" in str(stage) else ".s"))
    return str(source.with_suffix(".bc")) if file and name == "llvm-as" else None


def stages_in(command: str, file: str) -> Invocation:
    """Parse a command that passblame wrote into the chain of programs that `file` goes through."""
    flow = InputFlow(is_input=lambda word: word == file)
    for call in calls(command):
        flow.add(call)
    return flow.invocations()[0]


def _without_final_edits(stages: Invocation) -> Invocation:
    while stages[-1].edits_text:
        stages = stages[:-1]
    return stages


def _unique(invocations: Iterable[Invocation]) -> list[Invocation]:
    return list({repr(each): each for each in invocations}.values())
