"""Choose what lowers a module and runs it."""

from collections.abc import Sequence

from msgspec.structs import replace

from compiler.backends.companions import companion
from compiler.backends.executor import Executor, Script
from compiler.backends.finishing import Interpreter, Jit, executor_of, lowering_tools
from compiler.backends.libraries import with_installed_libraries
from compiler.backends.program import Compiler, Program
from compiler.backends.runner import Runner
from compiler.backends.upstream import UPSTREAM, runners
from compiler.commands.options import RunSettings
from compiler.commands.stages import Stage
from compiler.support.errors import PassblameError


def executors_for(
    like: Runner, run: RunSettings | None, steps: Sequence[Program]
) -> list[Executor]:
    """List the ways to lower and run a module, the best first.

    They come from `--run`, or from `steps`, with which the user's command runs its program.
    """
    if run and run.command != (UPSTREAM,):
        return [Script(like, run.command, run.scripts)]
    if run and run.steps:
        steps = [Program(like.compiler.another(it.program), it, False) for it in run.steps]
    if not steps:
        if jits := installed_jits(like):
            return _newest_first(jits)
        raise PassblameError(
            f"the runner `{UPSTREAM}` needs mlir-opt, mlir-runner and libmlir_c_runner_utils.so, "
            "on PATH or beside the tool. Debian has them in mlir-22-tools and libmlir-22-dev."
        )
    own = steps[0].compiler
    newer = (each for each, _ in runners(like.compiler) if _release(each) > _release(own) > 0)
    chains = [*([_of_release(each, step) for step in steps] for each in newer), steps]
    found = [
        executor_of(like, tool, chain)
        for chain in chains
        for tool in lowering_tools(like, chain[0].compiler)
    ]
    # A runner of the user's own may be an interpreter, which needs no lowering.
    is_known = steps[-1].stage.runs_the_program
    return [*[Interpreter(like, None, steps)] * (not is_known), *_newest_first(found)]


def installed_jits(like: Runner) -> list[Executor]:
    return [
        Jit(like, tool, Program(jit, Stage(jit.name, tuple(flags)), False), finds_entry=True)
        for jit, flags in runners(like.compiler)
        for tool in lowering_tools(like, jit)
    ]


def with_installed_jits(executors: Sequence[Executor], like: Runner) -> list[Executor]:
    """Return the executors if one is MLIR's JIT, or else executors for the installed JITs."""
    has_jit = any(isinstance(each, Jit) for each in executors)
    return list(executors) if has_jit else installed_jits(like)


def _of_release(jit: Compiler, step: Program) -> Program:
    """Return a step with the program and the libraries of the JIT's release, where it has them."""
    if step.stage.is_compiled or (other := companion(jit, step.stage.program)) is None:
        return step
    args = with_installed_libraries(other, step.stage, only_its_own=True).args
    return Program(other, replace(step.stage, args=args), False)


def _newest_first(executors: Sequence[Executor]) -> list[Executor]:
    # An old lowering may have a bug that the tool has fixed, and would make the fix look wrong.
    return sorted(executors, key=lambda it: -_release(it.lowering_tool))


def _release(program: Compiler | None) -> int:
    return int((program and program.llvm_version) or 0)
