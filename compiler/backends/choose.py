"""Which backend a compiler gets. It is probed, and never known by its name or version."""

from collections.abc import Sequence

from compiler.backends.backend import Backend
from compiler.backends.configured_driver import ConfiguredDriver
from compiler.backends.mlir import MlirCompiler
from compiler.backends.opt_tool import OptTool
from compiler.backends.runner import Runner
from compiler.backends.start_up import StartUp
from compiler.config import Driver


def choose_backend(runner: Runner, args: Sequence[str], driver: Driver | None) -> Backend:
    start_up = StartUp(runner, args)
    # A project's `opt` tool needs none of what its driver does.
    if start_up.pass_flags is not None:
        return OptTool(runner, args, start_up)
    return ConfiguredDriver(runner, args, driver) if driver else MlirCompiler(runner, args)
