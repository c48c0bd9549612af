"""A compiler binary: what it can do, and how to run it."""

import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from compiler.errors import PassblameError
from compiler.host.process import Command, Finished, Launcher, run_directly

_PROBE_SECONDS = 20
_LONGEST_HELP = 16 << 20
_MOST_DUMPS = 64 << 30
_MOST_MESSAGES = 256 << 20
# Naming the frames of a crash takes seconds, and a release build names the wrong ones.
_QUIET_CRASHES = {"LLVM_DISABLE_SYMBOLIZATION": "1"}


@dataclass(frozen=True)
class Features:
    flags: frozenset[str]
    passes: frozenset[str]  # passes and named pipelines that are flags; none for a driver


@dataclass(frozen=True)
class Compiler:
    program: str
    own_args: Sequence[str] = ()  # given with the program, so they come first in every run
    label: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    launch: Launcher = run_directly
    readable: Sequence[Path] = ()

    @classmethod
    def from_command(cls, command: str) -> "Compiler":
        """The compiler that `--tool` names: a program, with optional arguments."""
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
        return cls(program, words[1:], label=command)

    @cached_property
    def features(self) -> Features:
        """Probed, because a version number says nothing about a downstream compiler."""
        text = self._help()
        flags = frozenset(re.findall(r"(?m)^  --?([\w-]+)", text))
        if "mlir-print-ir-after-all" not in flags:
            said = text.strip().partition("\n")[0][:200]
            raise PassblameError(
                f"'{self.label}' is not an MLIR compiler: its --help-hidden does not list "
                "--mlir-print-ir-after-all" + (f" (it says: {said})." if said else ".")
            )
        listed = text.partition("\n    Passes:\n")[2]
        return Features(flags, frozenset(re.findall(r"(?m)^      --([^\s=]+)", listed)))

    def run(
        self,
        args: Sequence[str],
        source: Path,
        timeout: float,
        *,
        stdout: Path | None = None,
        on_output: Callable[[bytes], None] | None = None,
        on_tick: Callable[[], None] | None = None,
        writable: Sequence[Path] = (),
        terminal: bool = False,
    ) -> Finished:
        """Compile `source`. `args` are all the arguments, what is wanted of `own_args` included."""
        command = Command(
            [self.program, *args, str(source)],
            timeout,
            env={**_QUIET_CRASHES, **self.env},
            stdout=stdout,
            on_output=on_output,
            on_tick=on_tick,
            most_output=_MOST_DUMPS if on_output else _MOST_MESSAGES,
            readable=[*self.readable, source],
            writable=writable,
            terminal=terminal,
            merge_stdout=terminal,
        )
        return self.launch(command)

    def _help(self) -> str:
        text = bytearray()

        def collect(data: bytes) -> None:
            text.extend(data)
            if len(text) > _LONGEST_HELP:
                raise PassblameError(
                    f"'{self.label}' is not an MLIR compiler: its help never ends."
                )

        command = Command(
            [self.program, *self.own_args, "--help-hidden"],
            _PROBE_SECONDS,
            env=self.env,
            merge_stdout=True,
            on_output=collect,
            readable=self.readable,
        )
        # A compiler that crashes at random may do so here too.
        for _ in range(5):
            text.clear()
            finished = self.launch(command)
            if finished.timed_out:
                raise PassblameError(
                    f"'{self.label}' does not answer --help-hidden in {_PROBE_SECONDS} s."
                )
            if finished.signal is None:
                break
        return text.decode("utf-8", "replace")
