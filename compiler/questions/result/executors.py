"""Choose what lowers a module and runs it."""

from collections.abc import Sequence

from compiler.backends.executor import Executor, Jit, Script, jits
from compiler.backends.program import Compiler, Program
from compiler.backends.runner import Runner
from compiler.backends.upstream import UPSTREAM, runners, with_own_libraries
from compiler.commands.options import RunSettings
from compiler.support.errors import PassblameError


def executors_for(like: Runner, run: RunSettings | None, runner: Program | None) -> list[Executor]:
    """List the ways to lower and run a module, the best first.

    They come from `--run`, or from `runner`, the `mlir-runner` at the end of the user's command.
    """
    if run and run.command != (UPSTREAM,):
        return [Script(like, run.command, run.scripts)]
    if run and run.jit:
        runner = Program(like.compiler.another(run.jit.program), run.jit, False)
    installed = list(runners(like.compiler))
    if runner:
        own, args, env = runner.compiler, runner.stage.args, runner.stage.env
        newer = [each for each, _ in installed if _release(each) > _release(own)]
        found: list[Jit] = []
        for each in newer:
            found += jits(like, each, with_own_libraries(each, args, every=True), env)
        found += jits(like, own, args, env)
    else:
        found = [jit for each, flags in installed for jit in jits(like, each, flags, None)]
    # An old lowering may have a bug that the tool has fixed, and would make the fix look wrong.
    found.sort(key=lambda it: -_release(it.lowering_tool))
    if not found and not runner:
        raise PassblameError(
            f"the runner `{UPSTREAM}` needs mlir-opt, mlir-runner and libmlir_c_runner_utils.so, "
            "on PATH or beside the tool. Debian has them in mlir-22-tools and libmlir-22-dev."
        )
    return list(found)


def with_installed_jits(executors: Sequence[Executor], like: Runner) -> list[Executor]:
    """Return the executors if one is MLIR's JIT, or else executors for the installed JITs."""
    if any(isinstance(each, Jit) for each in executors):
        return list(executors)
    return [jit for each, flags in runners(like.compiler) for jit in jits(like, each, flags, None)]


def _release(program: Compiler | None) -> int:
    return int((program and program.llvm_version) or 0)
