"""Run a module with the last steps of the user's command, after a plain lowering."""

import copy
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.backends import upstream
from compiler.backends.companions import companion
from compiler.backends.executor import CANNOT_RUN, CannotRun, Executor, is_complaint
from compiler.backends.program import Compiler, Program
from compiler.backends.runner import Runner
from compiler.commands import arguments
from compiler.commands.spelling import chained
from compiler.commands.stages import Stage
from compiler.dumps.diagnostics import describe
from compiler.host.process import Finished
from compiler.ir.llvm_ir import Signature, signatures_in
from compiler.model.trace import Printed

_VOID_MAIN = rb"llvm\.func @main\([^)]*+\) (?:attributes|\{)"


class Steps(Executor):
    """Takes a module through programs such as `mlir-translate`, `clang` and what that builds."""

    def __init__(
        self, like: Runner, lowering_tool: Compiler | None, steps: Sequence[Program]
    ) -> None:
        super().__init__(like)
        self.lowering_tool = lowering_tool
        self._lowering_runner = self._runner(lowering_tool) if lowering_tool else None
        self._stages = [each.stage for each in steps]
        self._runners = [self._runner(each.compiler, each.stage.env) for each in steps]
        self._exits_with_the_result = not self._stages[-1].is_mlir_runner
        self._edit: Callable[[str], str] | None = None

    def editing(self, edit: Callable[[str], str]) -> "Steps":
        other = copy.copy(self)
        other._edit = edit
        return other

    def run(self, file: Path, timeout: float) -> Printed:
        file, signatures = self._finished(file)
        for name, types in self.interface.items():
            if signatures.get(name, types) != types:
                raise CannotRun(f"@{name} is lowered to other types than the linked code uses")
        result = self._result(self._runners[-1], self._stages[-1].args, file, timeout)
        flag = arguments.find_flag(self._stages[-1].args, "entry-function")
        entry = signatures.get(flag.value if flag and flag.value else "main")
        # Without an integer to return, the exit status is whatever a register happens to hold.
        has_no_status = entry and not re.fullmatch(r"i\d+", entry.result)
        return replace(result, ending="") if has_no_status and self.ends_well(result) else result

    def signatures_of(self, file: Path) -> dict[str, Signature]:
        """Return the types with which a module's functions end up in LLVM IR."""
        return self._finished(file)[1]

    def ends_well(self, result: Printed) -> bool:
        is_result = self._exits_with_the_result and result.ending.startswith("exit")
        return is_result or not result.ending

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
        tools = filter(None, [self.lowering_tool])
        stages = [Stage(upstream.name_on_path(it), (*upstream.lowering(it, ir),)) for it in tools]
        for stage, runner in zip(self._stages, self._runners, strict=True):
            # Only LLVM's own tools are known to read a pipe.
            needs_file = not stage.is_compiled and not runner.compiler.is_llvm_tool
            has_file = any("{input}" in word for word in stage.args)
            args = (*stage.args, *["{input}"] * (needs_file and not has_file))
            name = upstream.name_on_path(runner.compiler)
            if needs_file and not shutil.which(name):
                name = str(runner.compiler.path.absolute())
            stages.append(replace(stage, program=name, args=args))
        return chained(stages)

    def _lowered(self, file: Path) -> Path:
        if (runner := self._lowering_runner) is None:
            return file
        args = upstream.lowering(runner.compiler, file.read_bytes().decode("latin-1"))
        lowered = _output_of(runner, args, file, ".mlir")
        if self._edit:
            lowered.write_bytes(
                self._edit(lowered.read_bytes().decode("latin-1")).encode("latin-1")
            )
        return lowered

    def _finished(self, file: Path) -> tuple[Path, dict[str, Signature]]:
        """Return what the last step runs, and the functions of the LLVM IR on the way there."""
        file, signatures = self._lowered(file), dict[str, Signature]()
        if not self._stages[1:] and re.search(_VOID_MAIN, file.read_bytes()):  # a script does all
            return file, {"main": Signature("void", ())}
        for at, reader in enumerate(self._stages[1:]):
            file = _output_of(self._runners[at], self._stages[at].args, file, reader.suffix)
            signatures = signatures_in(file) or signatures
        return file, signatures

    def _ending(self, finished: Finished, is_silent: bool) -> str:
        # A sandbox reports a signal as an exit status.
        is_signal = finished.status < 0 or (finished.signal and self._like.compiler.is_sandboxed)
        last = self._stages[-1]
        if finished.ok or finished.timed_out or is_signal or last.is_mlir_runner:
            return super()._ending(finished, is_silent)
        # Only its silence tells an unknown runner's result from its refusal.
        is_refusal = finished.output.strip() or finished.status == CANNOT_RUN
        if is_complaint(finished.output) or (is_refusal and not last.exits_with_the_result):
            raise CannotRun(describe(finished).message or f"exit status {finished.status}")
        return f"exit status {finished.status}"


class Interpreter(Steps):
    """Gives IR as it is to a runner of the user's own, which may need no lowering."""

    def ends_well(self, result: Printed) -> bool:
        return not result.ending  # another status more likely says that it does need one


class Jit(Steps):
    """Runs a module with MLIR's JIT."""

    def __init__(
        self, like: Runner, lowering_tool: Compiler | None, jit: Program, finds_entry: bool = False
    ) -> None:
        super().__init__(like, lowering_tool, [jit])
        self._args, self._finds_entry = jit.stage.args, finds_entry
        self._entry = upstream.entry_point("") if finds_entry else []

    def run(self, file: Path, timeout: float) -> Printed:
        file = self._lowered(file)
        if self._finds_entry:
            self._entry = upstream.entry_point(file.read_bytes().decode("latin-1"))
        return self._result(self._runners[0], [*self._entry, *self._args], file, timeout)

    def at_level(self, level: int) -> "Jit":
        """Return a copy of this executor that runs the JIT with `-O` at this level."""
        other = copy.copy(self)
        other._args = (*(w for w in self._args if not re.fullmatch(r"--?O\d", w)), f"--O{level}")
        return other

    def commands(self, ir: str) -> list[list[str]]:
        name = upstream.name_on_path(self._runners[0].compiler)
        return [*super().commands(ir)[:-1], [name, *self._entry, *self._args]]


def executor_of(like: Runner, lowering_tool: Compiler | None, steps: Sequence[Program]) -> Steps:
    if steps[0].stage.is_mlir_runner:
        return Jit(like, lowering_tool, steps[0])
    return Steps(like, lowering_tool, steps)


def lowering_tools(like: Runner, reader: Compiler) -> Iterator[Compiler]:
    """Yield the tools that can lower IR for a program: its own `mlir-opt`, and the traced one."""
    tools = [companion(reader, "mlir-opt"), like.compiler.another(like.compiler.program)]
    for tool in {it.path.resolve(): it for it in tools if it}.values():
        if "convert-func-to-llvm" in tool.features.passes:
            yield tool


def _output_of(runner: Runner, args: Sequence[str], file: Path, suffix: str) -> Path:
    output = runner.own_folder / runner.new_path(suffix).name
    names_output = arguments.find_flag(args, "o") is not None
    args = [*arguments.without_side_effects(args), *["-o", str(output)] * names_output]
    printed = runner.new_path(suffix)
    if not (finished := runner.run(args, file, stdout=printed)).ok:
        raise CannotRun(describe(finished).message)
    # The program may be a stranger's, and could leave a link to a file outside its sandbox.
    return output.replace(printed) if output.is_file() and not output.is_symlink() else printed
