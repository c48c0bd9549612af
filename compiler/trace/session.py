"""The runs of one compiler on one input."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from compiler import arguments
from compiler.checks.base import Check
from compiler.config import Driver, Limits
from compiler.dumps.nesting import Nesting
from compiler.dumps.stream import LARGEST_DUMP, MOST_MESSAGES, DumpStream
from compiler.errors import NoEvidence, PassblameError
from compiler.failure import shows_nothing
from compiler.host.limits import Watchdog
from compiler.host.process import Command, Excerpt, Finished
from compiler.pipeline import MODULE_OP, Leaf, format_pipeline, parse_pipeline
from compiler.progress import Progress, silent
from compiler.tool import Compiler

ONE_THREAD = "--mlir-disable-threading"
# Generic form spells out every value's type, and prints without verifying; local scope puts each
# location on its op.
WHOLE_IR = ("--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope")
OBSERVED = (ONE_THREAD, *WHOLE_IR, "--mlir-elide-elementsattrs-if-larger=256")
AROUND_EVERY_PASS = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all")

_LARGE_INPUT = 256 << 10
_MOST_DUMPS = 64 << 30
_serial = itertools.count()


@dataclass(frozen=True)
class Session:
    compiler: Compiler
    source: Path
    typed_args: Sequence[str]
    checks: Sequence[Check]
    timeout: float
    scratch: Path
    progress: Progress = field(default=silent)
    keeps_diffs: bool = False
    explains: bool = False
    limits: Limits = field(default_factory=Limits)
    configured_driver: Driver | None = None

    @property
    def driver(self) -> Driver | None:
        """A project's `opt` tool needs none of what its driver does."""
        return None if self.takes_pipelines else self.configured_driver

    @cached_property
    def args(self) -> list[str]:
        """The user's arguments, less those that write files or hide a failure."""
        args = [*self.compiler.own_args, *arguments.without_side_effects(self.typed_args)]
        if not self.takes_pipelines:
            # A driver may insist on its output, which must not land among the user's files.
            output = self._own_folder / "output"
            args += ["-o", str(output)] if arguments.find_flag(self.typed_args, "o") else []
            return [word.replace("{output}", str(output)) for word in args]
        leaves = self.typed_leaves(args)
        if self._has_implicit_module and leaves and leaves[0].anchors[:1] == (MODULE_OP,):
            return self.with_pipeline(args, leaves)
        return args

    @cached_property
    def quiet_args(self) -> list[str]:
        return arguments.without_printing(self.args)

    @property
    def is_large(self) -> bool:
        """Then nothing is run a second time merely to be thorough."""
        return self.source.stat().st_size > _LARGE_INPUT

    @property
    def takes_pipelines(self) -> bool:
        """False for a driver, whose pipeline is built in."""
        return bool(self.compiler.features.passes)

    @property
    def _has_implicit_module(self) -> bool:
        # Up to MLIR 15, `builtin.module(...)` means a module inside the module: it runs nothing.
        return self.takes_pipelines and not self.supports("dump-pass-pipeline")

    def supports(self, flag: str) -> bool:
        return flag in self.compiler.features.flags

    def typed_leaves(self, args: Sequence[str] | None = None) -> list[Leaf]:
        if args is None:
            args = [*self.compiler.own_args, *self.typed_args]
        return arguments.typed_leaves(args, self.compiler.features.passes)

    def announced_leaves(self, output: str) -> list[Leaf] | None:
        """The pipeline, from what the compiler said before its first pass."""
        if self._has_implicit_module:
            flag = arguments.find_flag(self.args, "pass-pipeline")
            return parse_pipeline(f"{MODULE_OP}({flag.value})") if flag else None
        _, marker, text = output.partition("Pass Manager with ")
        text = text.partition("\n")[2].replace("(\n\n", "(")
        try:
            return parse_pipeline(text.partition("\n\n")[0]) if marker else None
        except PassblameError:
            return None

    def ask_for_pipeline(self) -> list[Leaf] | None:
        said = Excerpt(4 << 20)
        if self.supports("dump-pass-pipeline"):
            args = [*self.quiet_args, "--dump-pass-pipeline"]
            self.run(args, Path(os.devnull), on_output=said.add)
        return self.announced_leaves(str(said))

    def anchored(self, typed: Sequence[Leaf]) -> list[Leaf]:
        """Leaves of this compiler's own spelling, with the module that it may leave implicit."""
        outer = (MODULE_OP,) if self._has_implicit_module else ()
        return [leaf._replace(anchors=(*outer, *leaf.anchors)) for leaf in typed]

    def with_pipeline(self, args: Sequence[str], leaves: Sequence[Leaf]) -> list[str]:
        args = arguments.without_passes(args, self.compiler.features.passes)
        if self._has_implicit_module:
            leaves = [leaf._replace(anchors=leaf.anchors[1:]) for leaf in leaves]
        return [*args, f"--pass-pipeline={format_pipeline(leaves)}"] if leaves else args

    def new_path(self, suffix: str = ".mlir") -> Path:
        return self.scratch / f"run-{next(_serial)}{suffix}"

    def new_folder(self) -> Path:
        folder = self.new_path("")
        folder.mkdir()
        return folder

    @cached_property
    def _own_folder(self) -> Path:
        """The compiler's temporary files go here, where they are counted and cleared away."""
        return self.new_folder()

    def run(
        self,
        args: Sequence[str],
        source: Path | None = None,
        *,
        timeout: float | None = None,
        env: Mapping[str, str] = {},
        stdout: Path | None = None,
        merge_stdout: bool = False,
        terminal: bool = False,
        on_output: Callable[[bytes], None] | None = None,
        on_tick: Callable[[], object] | None = None,
        writable: Sequence[Path] = (),
    ) -> Finished:
        source = source or self.source
        args = args if any("{input}" in word for word in args) else [*args, "{input}"]
        command = Command(
            [word.replace("{input}", str(source)) for word in args],
            timeout or self.timeout,
            env={"TMPDIR": str(self._own_folder), **env},
            stdout=stdout,
            most_output=_MOST_DUMPS if on_output else MOST_MESSAGES,
            merge_stdout=merge_stdout or terminal,
            terminal=terminal,
            on_output=on_output,
            on_tick=on_tick,
            watchdog=Watchdog(self.limits, self.scratch, stdout),
            readable=[source],
            writable=[self._own_folder, *writable],
        )
        finished = self.compiler.run(command)
        if reason := shows_nothing(finished):
            raise NoEvidence(f"{self.compiler.label} {reason}")
        return finished

    def plain(self, *, one_thread: bool = False) -> Finished:
        is_set = arguments.find_flag(self.args, ONE_THREAD.lstrip("-"))
        args = (
            [*self.args, ONE_THREAD] if one_thread and not is_set and not self.driver else self.args
        )
        return self.run(args, merge_stdout=self.driver is not None)

    def compile_to_file(
        self, leaves: Sequence[Leaf], flags: Sequence[str], source: Path | None = None
    ) -> tuple[Finished, Path]:
        """Run another pipeline than the user's, and keep what it prints."""
        output = self.new_path()
        args = [*self.with_pipeline(self.quiet_args, leaves), *flags]
        return self.run(args, source, stdout=output), output

    def follow_headers(self, args: Sequence[str], source: Path) -> tuple[Finished, Nesting]:
        """A run that shows only which pass is running."""
        nesting = Nesting()
        stream = DumpStream(nesting.on_dump, nesting.on_text)
        brief = ["--mlir-print-skip-regions"] if self.supports("mlir-print-skip-regions") else []
        flags = [*OBSERVED, *AROUND_EVERY_PASS, *brief]
        finished = self.run([*args, *flags], source, on_output=stream.feed)
        if cut_off := stream.close():
            nesting.on_dump(cut_off)
        return finished, nesting


def read_ir(file: Path) -> str:
    """Read and delete the IR that a run printed."""
    if file.stat().st_size > LARGEST_DUMP:
        raise PassblameError("the IR is larger than 1 GiB. Reduce the input.")
    text = file.read_bytes().decode("latin-1").strip("\n")
    file.unlink()
    return text
