"""The runs of one compiler on one input."""

import itertools
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from compiler import arguments
from compiler.checks.base import Check
from compiler.config import Driver, Limits
from compiler.dumps.nesting import Nesting
from compiler.dumps.stream import LARGEST_DUMP, MOST_MESSAGES, DumpStream
from compiler.errors import NoEvidence, OutOfTime, PassblameError
from compiler.failure import shows_nothing
from compiler.host.limits import Watchdog
from compiler.host.process import Command, Excerpt, Finished
from compiler.pipeline import MODULE_OP, Leaf, announced_pipeline, format_pipeline, parse_pipeline
from compiler.progress import Progress, silent
from compiler.tool import Compiler
from compiler.trace.start_up import UNLISTED_FLAGS, StartUp

ONE_THREAD = "--mlir-disable-threading"
# Generic form spells out every value's type, and prints without verifying; local scope puts each
# location on its op.
WHOLE_IR = ("--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope")
OBSERVED = (ONE_THREAD, *WHOLE_IR, "--mlir-elide-elementsattrs-if-larger=256")
AROUND_EVERY_PASS = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all")

_LARGE_INPUT = 256 << 10
_MOST_DUMPS = 64 << 30
# A whole trace ends within so many timeouts, and its runs with dumps leave time for the proof.
_TIMEOUTS_IN_ALL, _TIMEOUTS_FOR_DUMPS, _SHORTEST_TIMEOUT = 8, 5, 3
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
    started: float = math.inf  # of a trace, whose time is bounded

    def _seconds_left(self, timeouts: int) -> float:
        return self.started + timeouts * max(self.timeout, _SHORTEST_TIMEOUT) - time.monotonic()

    @property
    def time_for_dumps(self) -> float:
        return self._seconds_left(_TIMEOUTS_FOR_DUMPS)

    def require_time_for_dumps(self) -> None:
        if self.time_for_dumps < 0:
            raise self._out_of_time()

    def _out_of_time(self) -> OutOfTime:
        return OutOfTime(
            f"the trace is not done after {_TIMEOUTS_IN_ALL} times the timeout. Raise --timeout."
        )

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
        return self._pass_flags is not None

    @property
    def _has_implicit_module(self) -> bool:
        # Up to MLIR 15, `builtin.module(...)` means a module inside the module: it runs nothing.
        return self.takes_pipelines and not self.supports("dump-pass-pipeline")

    def supports(self, flag: str) -> bool:
        features = self.compiler.features
        is_unlisted = not features.passes and flag in UNLISTED_FLAGS and self.takes_pipelines
        return flag in features.flags or (is_unlisted and self._start_up.takes(flag))

    @cached_property
    def _start_up(self) -> StartUp:
        def run(args: Sequence[str]) -> tuple[bool, str]:
            said = Excerpt(4 << 20)
            return self.run(args, Path(os.devnull), on_output=said.add).ok, str(said)

        args = [*self.compiler.own_args, *arguments.without_side_effects(self.typed_args)]
        return StartUp(self.compiler.features, arguments.without_printing(args), run)

    @property
    def _pass_flags(self) -> frozenset[str] | None:
        return self._start_up.pass_flags

    @property
    def pass_flags(self) -> frozenset[str]:
        """The names of the flags that add passes."""
        return self._pass_flags or frozenset()

    def typed_leaves(self, args: Sequence[str] | None = None) -> list[Leaf]:
        if args is None:
            args = [*self.compiler.own_args, *self.typed_args]
        return arguments.typed_leaves(args, self.pass_flags)

    def announced_leaves(self, output: str) -> list[Leaf] | None:
        """The pipeline, from what the compiler said before its first pass."""
        if self._has_implicit_module:
            flag = arguments.find_flag(self.args, "pass-pipeline")
            return parse_pipeline(f"{MODULE_OP}({flag.value})") if flag else None
        return announced_pipeline(output)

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
        args, start_up = arguments.without_passes(args, self.pass_flags), self._start_up
        if start_up.needed and start_up.stand_in is None:
            return [*args, *start_up.with_passes_as_flags(leaves)]
        args += start_up.stand_in or ()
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
        source, timeout = source or self.source, timeout or self.timeout
        if (left := self._seconds_left(_TIMEOUTS_IN_ALL)) <= 0:
            raise self._out_of_time()
        args = args if any("{input}" in word for word in args) else [*args, "{input}"]
        command = Command(
            [word.replace("{input}", str(source)) for word in args],
            min(timeout, left),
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
        if finished.timed_out and left < timeout:
            raise self._out_of_time()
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

    @property
    def header_flags(self) -> list[str]:
        brief = ["--mlir-print-skip-regions"] if self.supports("mlir-print-skip-regions") else []
        return [*OBSERVED, *AROUND_EVERY_PASS, *brief]

    def follow_headers(self, args: Sequence[str], source: Path) -> tuple[Finished, Nesting]:
        """A run that shows only which pass is running."""
        nesting = Nesting()
        stream = DumpStream(nesting.on_dump, nesting.on_text)
        finished = self.run([*args, *self.header_flags], source, on_output=stream.feed)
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
