"""A compiler binary: what it can do, and how to run it."""

import dataclasses
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from compiler.commands.local_files import with_response_files
from compiler.commands.stages import Stage
from compiler.commands.variables import run_hiding, secrets_among, with_values
from compiler.host.meter import metered
from compiler.host.process import Command, Finished, Launcher, run_directly
from compiler.support.errors import PassblameError

_PROBE_SECONDS = 20
_LONGEST_HELP = 16 << 20
_PASS_FLAG = r"\n      --([^\s=]+)"
# Naming the frames of a crash takes seconds, and a release build names the wrong ones.
_QUIET_CRASHES = {"LLVM_DISABLE_SYMBOLIZATION": "1"}


class Features(Struct, frozen=True):
    flags: frozenset[str]
    first_words: str
    passes: frozenset[str]  # passes and named pipelines that are flags; none for a driver
    may_be_opt_tool: bool
    pipelines: frozenset[str] = frozenset()  # the named pipelines among `passes`


@dataclass(frozen=True)
class Compiler:
    program: str
    own_args: Sequence[str] = ()  # given with the program, so they come first in every run
    label: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    launch: Launcher = run_directly
    readable: Sequence[Path] = ()
    is_sandboxed: bool = False  # then it must be shown no file that a stranger's command names
    inherited: Mapping[str, str] = field(default_factory=dict)  # what each `${NAME}` stands for
    release: Path | None = None  # a folder of packages that this Python is to see first
    # Shared with its copies and the programs beside it, so that each is probed once.
    probed: dict[tuple[str, ...], Features] = field(default_factory=dict, compare=False)

    @classmethod
    def from_command(cls, command: str) -> "Compiler":
        """Make the compiler that `--tool` names: a program, with optional arguments."""
        try:
            words = [command] if Path(command).is_file() else shlex.split(command)
        except (ValueError, OSError) as error:
            raise PassblameError(f"cannot read the tool '{command}': {error}.") from None
        program = str(Path(words[0]).expanduser()) if words and words[0][:1] == "~" else None
        program = program or (words[0] if words else "")
        if shutil.which(program) is None:
            problem = "is not executable" if Path(program).is_file() else "was not found"
            raise PassblameError(
                f"the tool '{program}' {problem}. Give a program on PATH, or the path of one."
            )
        return cls(program, with_response_files(words[1:]), label=command)

    @property
    def name(self) -> str:
        return Path(self.program).name

    @property
    def path(self) -> Path:
        return Path(shutil.which(self.program) or self.program)

    @property
    def is_built(self) -> bool:
        """Whether it comes from a project's stored build, and was not named by the user."""
        return bool(self.readable)

    @property
    def features(self) -> Features:
        """The flags and passes that the compiler's `--help-hidden` lists."""
        key = (self.program, *self.own_args)
        if key not in self.probed:
            self.probed[key] = self._features()
        return self.probed[key]

    def another(self, program: str, own_args: Sequence[str] = ()) -> "Compiler":
        """Return a `Compiler` for another program, with this one's sandbox and environment."""
        label = Path(program).name
        return dataclasses.replace(self, program=program, own_args=own_args, label=label)

    @cached_property
    def llvm_version(self) -> str | None:
        command = Command(["--version"], _PROBE_SECONDS, merge_stdout=True)
        found = re.search(r"(?:LLVM|clang) version (\d+)", self.run(command).output)
        return found.group(1) if found else None

    @property
    def can_dump_ir(self) -> bool:
        return "mlir-print-ir-after-all" in self.features.flags

    def _features(self) -> Features:
        text = self._help()
        flags = frozenset(re.findall(r"\n  --?([\w-]+)", text))
        listed = text.partition("\n    Passes:")[2]
        passes = frozenset(re.findall(_PASS_FLAG, listed))
        may_be_opt_tool = "Available Dialects:" in text or "opt" in self.name
        pipelines = frozenset(re.findall(_PASS_FLAG, listed.partition("\n    Pass Pipelines:")[2]))
        first_words = text.strip().partition("\n")[0][:200]
        return Features(flags, first_words, passes, may_be_opt_tool, pipelines)

    @property
    def is_llvm_tool(self) -> bool:
        return self.can_dump_ir or "help-list-hidden" in self.features.flags

    def require_llvm_tool(self) -> None:
        if not self.is_llvm_tool:
            said = f" (it says: {self.features.first_words})" if self.features.first_words else ""
            raise PassblameError(
                f"'{self.label}' is not an MLIR compiler: its --help-hidden does not list "
                f"--mlir-print-ir-after-all{said}. If it dumps IR in another way, "
                "say how in the [driver] table of .passblame.toml."
            )

    def run(self, command: Command, is_metered: bool = False) -> Finished:
        """Run the program with exactly `command.argv`, to which `own_args` are not added."""
        launch = partial(metered, self.launch) if is_metered else self.launch
        env = {**_QUIET_CRASHES, **self.env, **command.env}
        readable = [*self.readable, *command.readable]
        command = replace(command, argv=[self.program, *command.argv], env=env, readable=readable)
        return self._run_with_values(launch, command) if self.inherited else launch(command)

    def _run_with_values(self, launch: Launcher, command: Command) -> Finished:
        """Run with each `${NAME}` replaced by its value, and hide secrets in the output."""
        argv = [with_values(word, self.inherited) for word in command.argv]
        env = {name: with_values(value, self.inherited) for name, value in command.env.items()}
        filled = replace(command, argv=argv, env=env)
        return run_hiding(secrets_among(self.inherited), launch, filled)

    def _help(self) -> str:
        args = [*self.own_args, "--help-hidden"]
        command = Command(args, _PROBE_SECONDS, merge_stdout=True, most_output=_LONGEST_HELP)
        # A compiler that crashes at random may do so here too.
        for _ in range(5):
            pieces: list[bytes] = []
            finished = self.run(replace(command, on_output=pieces.append))
            if finished.timed_out:
                return f"nothing, for {_PROBE_SECONDS} s"
            if finished.signal is None:
                break
        return b"".join(pieces).decode("utf-8", "replace")


class Program(NamedTuple):
    compiler: Compiler
    stage: Stage
    is_the_tool: bool
    missing_libraries: tuple[str, ...] = ()  # that the command names, and this machine lacks
