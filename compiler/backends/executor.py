"""Finish a module and run it. The program is a stranger's code, and gets what a compiler gets."""

import copy
import dataclasses
import itertools
import re
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from compiler.backends import upstream
from compiler.backends.companions import companion
from compiler.backends.program import Compiler
from compiler.backends.runner import Runner
from compiler.dumps.diagnostics import describe
from compiler.host.process import REPORTED_FAILURE, Finished
from compiler.model.results import masked
from compiler.model.trace import Printed
from compiler.support.errors import LimitExceeded, NoEvidence, PassblameError

LARGEST_RESULT = 16 << 20
SCRIPTS = "{scripts}/"  # stands for the folder of the repository's files in a runner's command

_CANNOT_RUN = 125
_LONGEST_SCRIPT = 1 << 16
# A program hangs once it takes this much longer than the unoptimised input.
_TIMES_THE_INPUT, _SHORTEST_HANG = 30, 10.0
# How MLIR's runner refuses a module, also from inside a script. It then exits with 1.
_REFUSAL = (
    r"(?m)^could not parse the input IR|^Error: |^JIT session error|^Failed to (?:load|create)"
    r"|Unknown command line argument"
)
_ERROR = r"\berror: |: (?:command )?not found|No such file or directory"
_fillers = itertools.cycle([0x55, 0x13, 0xC8, 0x7E, 0x2A])


class CannotRun(Exception):
    """The IR cannot be lowered or run, so it gives no result, right or wrong."""


class _Flood(Exception):
    pass


class Executor(ABC):
    seconds = 0.0  # that the latest program took
    lowering_tool: Compiler | None = None  # what lowers the IR, where that is known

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
        tunables = f"glibc.malloc.tcache_count=0:glibc.malloc.perturb={next(_fillers)}"
        env = {"GLIBC_TUNABLES": tunables}
        try:
            finished = runner.run(
                args, file, timeout=timeout, env=env, stdout=output, on_tick=refuse_flood
            )
            self.seconds, ending = finished.seconds, _ending(finished, not output.stat().st_size)
        except (_Flood, LimitExceeded):
            ending = "flood"
        except NoEvidence as error:
            raise CannotRun(str(error)) from None
        finally:
            text = output.read_bytes().decode("utf-8", "replace") if output.exists() else ""
            output.unlink(missing_ok=True)
        # How far a program got before it was stopped is chance.
        return Printed("" if ending in ("flood", "hang") else masked(text), ending)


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
        return self._result(self._own, self._args, file, timeout)

    def own_lowering(self, ir: str) -> str:
        with self._program.open("rb") as stream:
            text = " ".join([stream.read(_LONGEST_SCRIPT).decode("latin-1"), *self._args])
        tool = rf"PASSBLAME_TOOL|(?<![\w/.-]){re.escape(self._like.compiler.program)}(?![\w.-])"
        return text if re.search(tool, text) else ""

    def commands(self, ir: str) -> list[list[str]]:
        tool = ["env", f"PASSBLAME_TOOL={self._like.compiler.name}"] * self._names_tool
        return [[*tool, *self._words, "{input}"]]


class Jit(Executor):
    """Runs a module with MLIR's JIT, after a plain lowering by `lowering_tool` if there is one."""

    def __init__(
        self,
        like: Runner,
        lowering_tool: Compiler | None,
        runner: Compiler,
        args: Sequence[str],
        env: Mapping[str, str] | None = None,
    ) -> None:
        # With no `env`, the arguments are not a command's own, and so name no entry point.
        super().__init__(like)
        self.lowering_tool = lowering_tool
        self._lowering_runner = self._runner(lowering_tool) if lowering_tool else None
        self._jit = self._runner(runner, env or {})
        self._args, self._finds_entry = list(args), env is None
        self._entry = upstream.entry_point("") if env is None else []

    def run(self, file: Path, timeout: float) -> Printed:
        if (lowering_tool := self._lowering_runner) is not None:
            args = upstream.lowering(lowering_tool.compiler, file.read_bytes().decode("latin-1"))
            source, file = file, lowering_tool.new_path()
            if not (finished := lowering_tool.run(args, source, stdout=file)).ok:
                raise CannotRun(describe(finished).message)
        if self._finds_entry:
            self._entry = upstream.entry_point(file.read_bytes().decode("latin-1"))
        return self._result(self._jit, [*self._entry, *self._args], file, timeout)

    def at_level(self, level: int) -> "Jit":
        """Return a copy of this executor that runs the JIT with `-O` at this level."""
        other = copy.copy(self)
        other._args = [*(w for w in self._args if not re.fullmatch(r"--?O\d", w)), f"--O{level}"]
        return other

    def own_lowering(self, ir: str) -> str:
        # Another binary of the same release, such as a wrapper, has the same upstream passes.
        lowering_tool, tool = self.lowering_tool, self._like.compiler
        if lowering_tool is None or (
            lowering_tool.path.resolve() != tool.path.resolve()
            and lowering_tool.llvm_version != tool.llvm_version
        ):
            return ""
        return " ".join(upstream.lowering(lowering_tool, ir))

    def commands(self, ir: str) -> list[list[str]]:
        tools = [each.compiler for each in filter(None, [self._lowering_runner])]
        lowering = [[upstream.name_on_path(each), *upstream.lowering(each, ir)] for each in tools]
        return [*lowering, [upstream.name_on_path(self._jit.compiler), *self._entry, *self._args]]


def jits(
    like: Runner, runner: Compiler, args: Sequence[str], env: Mapping[str, str] | None
) -> Iterator[Jit]:
    """Yield executors for an `mlir-runner`: one lowers with its `mlir-opt`, one with the tool."""
    tools = [companion(runner, "mlir-opt"), like.compiler.another(like.compiler.program)]
    for lowering_tool in {it.path.resolve(): it for it in tools if it}.values():
        if "convert-func-to-llvm" in lowering_tool.features.passes:
            yield Jit(like, lowering_tool, runner, args, env)


def hang_limit(executor: Executor, timeout: float) -> float:
    """Return how long a program may run before it counts as hung, from its last run's time."""
    return min(timeout, max(_TIMES_THE_INPUT * executor.seconds, _SHORTEST_HANG))


def pipe_text(commands: Sequence[Sequence[str]], file: str) -> str:
    """Return the end of a shell line that feeds output to `commands`, by a pipe or by `file`."""
    lines = [shlex.join(words).replace("'{input}'", file) for words in commands]
    return f" > {file} && {lines[0]}" if "{input}" in commands[0] else f" | {' | '.join(lines)}"


def _ending(finished: Finished, is_silent: bool) -> str:
    if finished.timed_out:
        return "hang"
    is_refusal = finished.status == 1 and re.search(_REFUSAL, finished.output)
    # In a script, a pipe's last program can succeed although the runner before it never ran.
    is_swallowed = finished.ok and is_silent and re.search(f"{_REFUSAL}|{_ERROR}", finished.output)
    if is_swallowed:
        raise CannotRun(describe(REPORTED_FAILURE, finished.output).message)
    if finished.status == _CANNOT_RUN or is_refusal:
        raise CannotRun(describe(finished).message or "exit status 125")
    return finished.signal or (f"exit status {finished.status}" if finished.status else "")
