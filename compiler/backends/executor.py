"""Finish a module and run it. The program is a stranger's code, and gets what a compiler gets."""

import dataclasses
import itertools
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from compiler.backends import upstream
from compiler.backends.program import Compiler
from compiler.backends.runner import Runner
from compiler.dumps.diagnostics import describe
from compiler.host.process import REPORTED_FAILURE, Finished
from compiler.ir.llvm_ir import Signature
from compiler.model.results import masked
from compiler.model.trace import Printed
from compiler.support.errors import LimitExceeded, NoEvidence, PassblameError

LARGEST_RESULT = 16 << 20
SCRIPTS = "{scripts}/"  # stands for the folder of the repository's files in a runner's command

CANNOT_RUN = 125
_LONGEST_SCRIPT = 1 << 16
# A program hangs once it takes this much longer than the unoptimised input.
_TIMES_THE_INPUT, _SHORTEST_HANG = 30, 10.0
# How MLIR's runner refuses a module, also from inside a script. It then exits with 1.
_REFUSAL = (
    r"(?m)^could not parse the input IR|^Error: |^JIT session error|^Failed to (?:load|create)"
    r"|Unknown command line argument"
)
_ERROR = r"\berror: |: (?:command )?not found|No such file or directory"
# Odd and even in turn, since an `i1` is the lowest bit of its byte. Every other run has none,
# since memory that is filled with one byte can hide what leftovers show.
_fillers = itertools.cycle([0x55, None, 0xC8, None, 0x13, None, 0x7E, None])


class CannotRun(Exception):
    """The IR cannot be lowered or run, so it gives no result, right or wrong."""


class _Flood(Exception):
    pass


class Executor(ABC):
    seconds = 0.0  # that the latest program took
    lowering_tool: Compiler | None = None  # what lowers the IR, where that is known
    # How code that is linked with the module calls its functions, or is called by them.
    interface: Mapping[str, Signature] = {}
    _exits_with_the_result = False

    def __init__(self, like: Runner) -> None:
        self._like = like

    @abstractmethod
    def run(self, file: Path, timeout: float) -> Printed: ...

    @abstractmethod
    def commands(self, ir: str) -> list[list[str]]:
        """Return the shell commands, to be joined by pipes, that lower this IR and run it."""

    @abstractmethod
    def own_lowering(self, ir: str) -> str:
        """Return this executor's lowering command if the traced compiler runs it, or else ""."""

    def as_it_is_run(self, file: Path) -> Path:
        """Return the module that is lowered in place of this one."""
        return file

    def editing(self, edit: Callable[[str], str]) -> "Executor | None":
        """Return a copy that edits the IR after its lowering, or None if that is out of sight."""
        return None

    def ends_well(self, result: Printed) -> bool:
        """Whether the program ran to its end."""
        return not result.ending

    def shares(self, passes: Sequence[str], ir: str) -> list[str]:
        """List those of `passes` that this executor also lowers with, so their bugs would hide."""
        named = {word.lstrip("-") for word in re.findall(r"[\w-]+", self.own_lowering(ir))}
        # That pass is made of the patterns of all the others of its kind.
        named |= {"convert-to-llvm"} if any(each.endswith("-to-llvm") for each in named) else set()
        return [each for each in dict.fromkeys(passes) if each in named]

    def _runner(self, program: Compiler, env: Mapping[str, str] = {}) -> Runner:
        like = self._like
        return Runner(program, like.source, like.timeout, like.scratch, like.limits, env)

    def _result(self, runner: Runner, args: Sequence[str], file: Path, timeout: float) -> Printed:
        output = runner.new_path(".txt")

        def refuse_flood() -> None:
            if output.stat().st_size > LARGEST_RESULT:
                raise _Flood

        # glibc then fills fresh memory, differently in each run, so that a read of it shows.
        filler = next(_fillers)
        tunables = f"glibc.malloc.tcache_count=0:glibc.malloc.perturb={filler}"
        env = {"GLIBC_TUNABLES": tunables} if filler else {}
        try:
            finished = runner.run(
                args,
                file,
                timeout=timeout,
                env=env,
                stdout=output,
                on_tick=refuse_flood,
                takes_any_status=self._exits_with_the_result,
            )
            self.seconds = finished.seconds
            ending = self._ending(finished, not output.stat().st_size)
        except (_Flood, LimitExceeded):
            ending = "flood"
        except NoEvidence as error:
            raise CannotRun(str(error)) from None
        finally:
            text = output.read_bytes().decode("utf-8", "replace") if output.exists() else ""
            output.unlink(missing_ok=True)
        # How far a program got before it was stopped is chance.
        return Printed("" if ending in ("flood", "hang") else masked(text), ending)

    def _ending(self, finished: Finished, is_silent: bool) -> str:
        if finished.timed_out:
            return "hang"
        is_refusal = finished.status == 1 and re.search(_REFUSAL, finished.output)
        # In a script, a pipe's last program can succeed although the runner before it never ran.
        is_swallowed = finished.ok and is_silent and is_complaint(finished.output)
        if is_swallowed:
            raise CannotRun(describe(REPORTED_FAILURE, finished.output).message)
        if finished.status == CANNOT_RUN or is_refusal:
            raise CannotRun(describe(finished).message or "exit status 125")
        return finished.signal or (f"exit status {finished.status}" if finished.status else "")


class Script(Executor):
    """Runs a module with the user's own command, which gets the file as its last argument."""

    def __init__(self, like: Runner, words: Sequence[str], scripts: Mapping[str, bytes]) -> None:
        super().__init__(like)
        tool, folder = like.compiler, like.new_folder()
        for name, text in scripts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.replace(b"\r\n", b"\n") if text[:2] == b"#!" else text)
            (folder / name).chmod(0o755)
        self._words = [SCRIPTS + str(Path(w)) if str(Path(w)) in scripts else w for w in words]
        program, *self._args = (word.replace(SCRIPTS, f"{folder}/") for word in self._words)
        built = (str(root / program) for root in tool.readable[:1])
        if (found := next(filter(shutil.which, [*built, program]), None)) is None:
            problem = "is not executable" if Path(program).is_file() else "was not found"
            raise PassblameError(
                f"the runner '{words[0]}' {problem}. Give a program, a script of the repository, "
                f"one of [build] artifacts, or `{upstream.UPSTREAM}`."
            )
        if found != program:  # a test finds it beside the tool
            self._words[0] = Path(found).name
        elif "/" in program and not self._words[0].startswith(SCRIPTS):
            self._words[0] = str(Path(program).absolute())
        self._names_tool = any(b"PASSBLAME_TOOL" in each for each in scripts.values())
        self._program = Path(shutil.which(found) or found)
        own = dataclasses.replace(tool.another(found), readable=[*tool.readable, folder])
        tool_path = shutil.which(tool.program) or tool.program
        self._own = self._runner(own, {"PASSBLAME_TOOL": tool_path})

    def run(self, file: Path, timeout: float) -> Printed:
        if erasing := upstream.erasing_scripts(
            self._like.compiler, file.read_bytes().decode("latin-1")
        ):
            tool = self._runner(self._like.compiler)
            output = tool.new_path()
            file = output if tool.run(erasing, file, stdout=output).ok else file
        return self._result(self._own, self._args, file, timeout)

    def own_lowering(self, ir: str) -> str:
        with self._program.open("rb") as stream:
            text = " ".join([stream.read(_LONGEST_SCRIPT).decode("latin-1"), *self._args])
        tool = rf"PASSBLAME_TOOL|(?<![\w/.-]){re.escape(self._like.compiler.program)}(?![\w.-])"
        return text if re.search(tool, text) else ""

    def commands(self, ir: str) -> list[list[str]]:
        tool = ["env", f"PASSBLAME_TOOL={self._like.compiler.name}"] * self._names_tool
        erasing = upstream.erasing_scripts(self._like.compiler, ir)
        first = [[self._like.compiler.name, *erasing]] if erasing else []
        return [*first, [*tool, *self._words, "{input}"]]


def is_complaint(output: str) -> bool:
    """Whether the error stream holds the words of a runner, a shell or the loader that gave up."""
    return re.search(f"{_REFUSAL}|{_ERROR}", output) is not None


def hang_limit(executor: Executor, timeout: float) -> float:
    """Return how long a program may run before it counts as hung, from its last run's time."""
    return min(timeout, max(_TIMES_THE_INPUT * executor.seconds, _SHORTEST_HANG))
