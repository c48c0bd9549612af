"""Choose a compiler's backend by probing it, never by its name or version."""

import dataclasses
from collections.abc import Sequence

from compiler.backends.backend import Backend
from compiler.backends.companions import opt_tool_of
from compiler.backends.configured_driver import ConfiguredDriver
from compiler.backends.mlir import MlirCompiler
from compiler.backends.no_passes import NoPasses
from compiler.backends.opt_tool import OptTool
from compiler.backends.runner import Runner
from compiler.backends.start_up import StartUp
from compiler.commands import arguments
from compiler.config import Driver
from compiler.support.errors import PassblameError


def choose_backend(runner: Runner, args: Sequence[str], driver: Driver | None) -> Backend:
    start_up = StartUp(runner, args)
    # A project's `opt` tool needs none of what its driver does.
    if start_up.pass_flags is not None:
        return OptTool(runner, args, start_up)
    if driver and driver.says_how_to_dump:
        return ConfiguredDriver(runner, args, driver)
    return MlirCompiler(runner, args) if runner.compiler.can_dump_ir else NoPasses(runner, args)


def opt_tool_for(backend: Backend, named: str | None) -> OptTool | None:
    """Return the backend if it is an `opt` tool, or else the `named` one or the one beside it."""
    if not named and not backend.has_opt_tool_beside:
        return None
    if backend.opt_tool or (compiler := opt_tool_of(backend.runner.compiler, named)) is None:
        return backend.opt_tool
    has_flags = backend.dumps_ir and backend.has_opt_tool_beside
    shared = compiler.features.flags - compiler.features.passes - {"o"} if has_flags else ()
    args = arguments.without(backend.args, lambda name: name not in shared)
    runner = dataclasses.replace(backend.runner, compiler=compiler)
    tool = choose_backend(runner, arguments.without_printing(args), None).opt_tool
    if tool is None and named and backend.has_opt_tool_beside:
        raise PassblameError(f"'{named}' is no opt tool: its --help lists no passes.")
    return tool
