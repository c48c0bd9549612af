"""What a tool needs in order to start, and which flags are passes, from runs on an empty module.

Some tools, such as the NPU compiler's, pick their target from a flag before they register any pass.
They refuse to start without it, and their help lists no passes.
"""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from compiler.backends.runner import Runner
from compiler.commands import arguments
from compiler.commands.arguments import PIPELINE_FLAGS, Flag
from compiler.commands.pipeline import PipelinePass, announced_pipeline
from compiler.host.process import Excerpt

ANNOUNCE = "--dump-pass-pipeline"
# Registered together with the passes, and so missing from the same help. Each with a way to try it.
UNLISTED_FLAGS = {
    "dump-pass-pipeline": "",
    "verify-each": "=true",
    "log-actions-to": "=-",
    "mlir-debug-counter": "=apply-pattern-skip=0",
}


class StartUp:
    def __init__(self, runner: Runner, typed_args: Sequence[str]) -> None:
        self._runner = runner
        self._features = runner.compiler.features
        args = [*runner.compiler.own_args, *arguments.without_side_effects(typed_args)]
        self._args = arguments.without_printing(args)
        self._taken = {"dump-pass-pipeline": True}

    @cached_property
    def pass_flags(self) -> frozenset[str] | None:
        """The given flags that name passes, or None for a compiler with a built-in pipeline."""
        features = self._features
        if features.passes or not features.may_be_opt_tool:
            return features.passes or None
        if (whole := self._pipeline(self._args)) is None:
            return None
        names = {flag.name for flag in arguments.flags(self._args)}
        names -= {"", *features.flags, *PIPELINE_FLAGS}

        def adds_passes(name: str) -> bool:
            rest = self._pipeline(arguments.without(self._args, name.__eq__))
            if rest is not None:
                return rest != whole
            # The tool needs it. Passes as flags cannot be given beside a pipeline.
            own = arguments.without(self._args, name.__ne__)
            return bool(self._pipeline(own))

        return frozenset(filter(adds_passes, names))

    def takes(self, flag: str) -> bool:
        if flag not in self._taken:
            said = self._run([*self._args, f"--{flag}{UNLISTED_FLAGS[flag]}"])[1]
            self._taken[flag] = "Unknown command line argument" not in said
        return self._taken[flag]

    @cached_property
    def needed(self) -> Flag | None:
        """The pass flag without which the tool refuses to start, if there is one."""
        given = [flag for flag in arguments.flags(self._args) if flag.name in self._passes]
        if not given or self._starts():
            return None
        return next((flag for flag in given if self._starts(*flag.words)), None)

    @cached_property
    def stand_in(self) -> list[str] | None:
        """A flag that starts the tool in place of its required pass flag, and adds no pass."""
        options = re.findall(r"[\w-]+=[^\s,]+", self.needed.value or "") if self.needed else []
        return next(([f"--{option}"] for option in options if self._starts(f"--{option}")), None)

    def with_passes_as_flags(self, passes: Sequence[PipelinePass]) -> list[str]:
        """Spell `passes` as `--name` flags, for a tool that refuses `--pass-pipeline`."""
        assert self.needed is not None
        own = {self.needed.name, *(pass_.name for pass_ in self._own_passes)}
        others = (pass_ for pass_ in passes if pass_.name not in own)
        flags = (f"--{it.name}={it.options[1:-1].strip()}".removesuffix("=") for it in others)
        return [*self.needed.words, *flags]

    @cached_property
    def _own_passes(self) -> list[PipelinePass]:
        assert self.needed is not None
        return self._pipeline([*self._bare, *self.needed.words]) or []

    @property
    def _passes(self) -> frozenset[str]:
        return self.pass_flags or frozenset()

    @property
    def _bare(self) -> list[str]:
        return arguments.without_passes(self._args, self._passes)

    def _starts(self, *words: str) -> bool:
        return self._run([*self._bare, *words])[0]

    def _pipeline(self, args: Sequence[str]) -> list[PipelinePass] | None:
        return announced_pipeline(self._run([*args, ANNOUNCE])[1])

    def _run(self, args: Sequence[str]) -> tuple[bool, str]:
        """Run the tool on an empty module. Returns whether it succeeds, and what it prints."""
        said = Excerpt(4 << 20)
        return self._runner.run(args, Path(os.devnull), on_output=said.add).ok, str(said)
