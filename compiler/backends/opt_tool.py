"""An `opt` tool: it tells its pipeline, and runs any passes that it is given."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from compiler.backends import mlir
from compiler.backends.backend import Ended
from compiler.backends.flags import FOR_CHECKS, ONE_THREAD, WHOLE_IR
from compiler.backends.runner import Runner, read_ir
from compiler.backends.start_up import ANNOUNCE, UNLISTED_FLAGS, StartUp
from compiler.commands import arguments
from compiler.commands.pipeline import (
    MODULE_OP,
    PipelinePass,
    announced_pipeline,
    format_pipeline,
    parse_pipeline,
)
from compiler.commands.variables import quoted
from compiler.dumps.diagnostics import describe, usage_error
from compiler.dumps.events import Dump, Dumping, Listener
from compiler.dumps.nesting import Nesting
from compiler.host.process import Excerpt, Finished
from compiler.ir.outline import outline
from compiler.support.errors import OutOfMemory

# Below this size the stream's cost is less than that of the extra run that files need.
_SMALL_INPUT = 4 << 10
_LONGEST_PIPELINE = 4 << 20
_CANNOT_SCHEDULE = "unable to schedule pass"


class OptTool(mlir.MlirCompiler):
    def __init__(self, runner: Runner, typed_args: Sequence[str], start_up: StartUp) -> None:
        super().__init__(runner, typed_args)
        self._start_up = start_up
        self.pass_flags = start_up.pass_flags or frozenset()

    @cached_property
    def args(self) -> list[str]:
        args = [*self.runner.compiler.own_args, *arguments.without_side_effects(self.typed_args)]
        passes = arguments.typed_passes(args, self.pass_flags)
        if self._has_implicit_module and passes and passes[0].anchors[:1] == (MODULE_OP,):
            return self.with_passes(args, passes)
        return args

    def supports(self, flag: str) -> bool:
        is_unlisted = flag in UNLISTED_FLAGS and not self.runner.compiler.features.passes
        return super().supports(flag) or (is_unlisted and self._start_up.takes(flag))

    @property
    def opt_tool(self) -> "OptTool":
        return self

    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        streams = [Dumping.STREAM, Dumping.STREAM_AS_RUN]
        if preferred == "stream" or not self.can_dump_to_files or self._has_implicit_module:
            return streams
        if preferred == "auto" and self.runner.source.stat().st_size < _SMALL_INPUT:
            return [Dumping.SHORT_STREAM, Dumping.STREAM_AS_RUN]
        # A failure among dumps of changes is placed by headers, so both need those.
        cheapest = [Dumping.CHANGES if needs_ir else Dumping.HEADERS] * self.can_leave_out_ir
        return [*cheapest, Dumping.FILES, *streams]

    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        if not dumping.has_pipeline:
            return super().watch(dumping, listener, timeout)
        announcing = _Announcing(listener, self._pipeline_in)
        args = [*self.quiet_args, *[ANNOUNCE] * (not self._has_implicit_module)]
        # The result shows whether the dumps add up, where they alone might not.
        is_checked = dumping is Dumping.CHANGES or (dumping.has_ir_before_passes)
        is_kept = self.keeps_output and dumping.has_ir
        output = self.runner.new_path() if is_checked or is_kept else None
        ended = self._watch(args, dumping, announcing, timeout, output)
        announcing.announce()
        return ended._replace(result=read_ir(output)) if output and ended.finished.ok else ended

    def run_whole_file(
        self, flags: Sequence[str], output: Path, on_output: Callable[[bytes], None]
    ) -> Finished:
        """Run a test's command on all its parts at once, each with its pipeline announced."""
        args = [*self.quiet_args, *arguments.whole_file_flags(self.typed_args), *flags]
        args += [ANNOUNCE, ONE_THREAD, *WHOLE_IR]
        return self.runner.run(args, stdout=output, on_output=on_output)

    @property
    def announces_pipeline(self) -> bool:
        return not self._has_implicit_module

    def with_own_diagnostics(self) -> tuple[Finished, str] | None:
        flags = arguments.diagnostic_flags(self.typed_args, "{scratch}/reproducer.mlir")
        if not flags or self.runner.has_large_input:
            return None
        said = Excerpt(_LONGEST_PIPELINE)
        finished = self.runner.run([*self.args, *flags], on_output=said.add)
        names = " ".join(f"--{flag.name}" for flag in arguments.flags(flags))
        return replace(finished, output=str(said)), names

    def read_input(self) -> str | None:
        return self.ir_after([], FOR_CHECKS)

    def crashes_on_its_input(self) -> bool:
        """Whether the tool crashes before it announces its pipeline, as it does once IR is read."""
        args = [*self.with_passes(self.quiet_args, []), *[ANNOUNCE] * self.announces_pipeline]
        finished = self.runner.run([*args, *FOR_CHECKS])
        return finished.signal is not None and announced_pipeline(finished.output) is None

    def complaint_about_arguments(self, failure: Finished) -> str | None:
        if self.compile([], ())[0].ok:  # the input is sound, so it is the pipeline that is not
            message = describe(failure).message
            nested = self._nested_as_needed() if _CANNOT_SCHEDULE in message else None
            return f"{message.rstrip('!')}. Nest it: {shlex.quote(nested)}" if nested else message
        return super().complaint_about_arguments(failure)

    def _nested_as_needed(self) -> str | None:
        """Suggest a `--pass-pipeline` that nests each of the user's passes on a fitting op."""
        inner = dict.fromkeys(part.key[0] for part in outline(self.read_input() or ""))
        choices = [(MODULE_OP,), *((MODULE_OP, name) for name in inner)]
        passes, seconds = [], 0.3 + 2 * self.compile([], ())[0].seconds
        for typed in self.typed_passes():
            nestings = dict.fromkeys([typed.anchors, *choices])
            tries = (typed._replace(anchors=anchors) for anchors in nestings)
            said = ((each, self._start_of(each, seconds)) for each in tries)
            fitting = next((each for each, output in said if _CANNOT_SCHEDULE not in output), None)
            if fitting is None:
                return None
            passes.append(fitting)
        return arguments.pipeline_flag(format_pipeline(passes))

    def _start_of(self, one: PipelinePass, seconds: float) -> str:
        """Return what the tool says as it starts a pass, which may go on to hang or eat memory."""
        with contextlib.suppress(OutOfMemory):
            return self.runner.run(self.with_passes(self.quiet_args, [one]), timeout=seconds).output
        return ""

    def accepts(self, passes: Sequence[PipelinePass]) -> list[PipelinePass] | None:
        """Return these passes with every option spelled out, or None if the tool refuses one."""
        said, args = Excerpt(_LONGEST_PIPELINE), self.with_passes(self.quiet_args, passes)
        flags = [] if self._has_implicit_module else [ANNOUNCE]
        self.runner.run([*args, *flags], Path(os.devnull), on_output=said.add)
        return None if usage_error(str(said)) else announced_pipeline(str(said)) or list(passes)

    def print_after(self, passes: Sequence[PipelinePass], source: Path) -> Path | None:
        """Run these passes with the user's print flags. Return the output file, or None."""
        output = self.runner.new_path()
        finished = self.runner.run(self.with_passes(self.args, passes), source, stdout=output)
        return output if finished.ok else None

    def typed_passes(self, args: Sequence[str] | None = None) -> list[PipelinePass]:
        """List the passes in the user's arguments as written, with no pipeline expanded."""
        passes = arguments.typed_passes(self.args if args is None else args, self.pass_flags)
        outer = (MODULE_OP,) if self._has_implicit_module else ()
        return [each._replace(anchors=(*outer, *each.anchors) or (MODULE_OP,)) for each in passes]

    def pipeline(self) -> list[PipelinePass] | None:
        """List the passes with named pipelines expanded, and every option spelled out."""
        said = Excerpt(_LONGEST_PIPELINE)
        if not self._has_implicit_module:
            self.runner.run([*self.quiet_args, ANNOUNCE], Path(os.devnull), on_output=said.add)
        return self._pipeline_in(str(said))

    def as_typed(self, announced: Sequence[PipelinePass]) -> list[PipelinePass] | None:
        """Put the user's options on the passes that the tool listed. None if the names differ."""
        typed = self.typed_passes()
        if [each.name for each in typed] != [each.name for each in announced]:
            return None
        return [a._replace(options=t.options) for a, t in zip(announced, typed, strict=True)]

    def runnable(self, announced: Sequence[PipelinePass]) -> list[PipelinePass]:
        """Return the passes that the tool listed, in a form that it accepts as a pipeline."""
        return self.as_typed(announced) or list(announced)

    def with_passes(self, args: Sequence[str], passes: Sequence[PipelinePass]) -> list[str]:
        """Return `args` with their passes replaced by `passes`."""
        args, start_up = arguments.without_passes(args, self.pass_flags), self._start_up
        if start_up.needed and start_up.stand_in is None:
            return [*args, *start_up.with_passes_as_flags(passes)]
        args += start_up.stand_in or ()
        if self._has_implicit_module:
            passes = [each._replace(anchors=each.anchors[1:]) for each in passes]
        if passes:
            return [*args, arguments.pipeline_flag(format_pipeline(passes))]
        # Given no passes at all, some tools run a pipeline of their own.
        has_own = not self._has_implicit_module and not self.typed_passes()
        return [*args, *[arguments.pipeline_flag(f"{MODULE_OP}()")] * has_own]

    def compile(
        self, passes: Sequence[PipelinePass], form: Sequence[str], source: Path | None = None
    ) -> tuple[Finished, Path]:
        """Run these passes with the print flags `form`. Return the run and its output file."""
        output = self.runner.new_path()
        args = [*self.with_passes(self.quiet_args, passes), *form]
        return self.runner.run(args, source, stdout=output), output

    def ir_after(
        self, passes: Sequence[PipelinePass], form: Sequence[str], source: Path | None = None
    ) -> str | None:
        finished, output = self.compile(passes, form, source)
        text = read_ir(output)
        return text if finished.ok and text else None

    def with_verifier(self) -> "OptTool":
        return OptTool(self.runner, arguments.with_verifier(self.typed_args), self._start_up)

    def unverified(self, form: Sequence[str]) -> list[str]:
        """Return the flags `form` plus `--verify-each=false`, if the tool has that flag."""
        is_set = arguments.find_flag(self.args, "verify-each")
        return [*form, *["--verify-each=false"] * (not is_set and self.supports("verify-each"))]

    def run_passes(self, passes: Sequence[PipelinePass], source: Path) -> Finished:
        return self.runner.run(self.with_passes(self.quiet_args, passes), source)

    def follow(
        self, passes: Sequence[PipelinePass], source: Path, verifies: bool = True
    ) -> tuple[Finished | None, Nesting]:
        """Run these passes on a file, printing only pass names, to see in which one it fails."""
        nesting, args = Nesting(), self.with_passes(self.quiet_args, passes)
        return self.follow_passes(nesting, verifies=verifies, args=args, source=source), nesting

    def command(self, passes: Sequence[PipelinePass], form: Sequence[str], file: str) -> str:
        args, runner = self.with_passes(self.quiet_args, passes), self.runner
        words = (w.replace("{scratch}", tempfile.gettempdir()) for w in args if w != "{input}")
        words = (word.replace("{file}", str(runner.source)) for word in words)
        quote = partial(quoted, names=runner.compiler.inherited)
        variables = (f"{name}={quote(value)}" for name, value in runner.env.items())
        return " ".join([*variables, *map(quote, [runner.compiler.program, *words, *form, file])])

    @property
    def can_log_rewrites(self) -> bool:
        return self.supports("log-actions-to")

    def only_rewrites(self, count: int) -> list[str] | None:
        """Return the flags that stop pattern rewriting after `count` tries, if there are any."""
        flag = f"--mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count={count}"
        return [flag] if self.supports("mlir-debug-counter") else None

    def log_rewrites(
        self,
        one: PipelinePass,
        source: Path,
        on_output: Callable[[bytes], None],
        form: Sequence[str] = (),
    ) -> Finished:
        """Run one pass with `--log-actions-to`, unbuffered so that the log survives a crash."""
        args = [*self.with_passes(self.quiet_args, [one]), ONE_THREAD, "--log-actions-to=-"]
        args += ["--mlir-elide-elementsattrs-if-larger=8", *form, "-o", os.devnull]
        return self.runner.run(args, source, on_output=on_output, terminal=True)

    @property
    def _has_implicit_module(self) -> bool:
        # Up to MLIR 15, `builtin.module(...)` means a module inside the module: it runs nothing.
        return not self.supports(ANNOUNCE.lstrip("-"))

    def _pipeline_in(self, said: str) -> list[PipelinePass] | None:
        if not self._has_implicit_module:
            return announced_pipeline(said)
        flag = arguments.find_flag(self.args, "pass-pipeline")
        return parse_pipeline(f"{MODULE_OP}({flag.value})") if flag else None


class _Announcing(Listener):
    """Hands a listener the pipeline that the tool prints before its first pass."""

    def __init__(
        self, listener: Listener, read: Callable[[str], list[PipelinePass] | None]
    ) -> None:
        self._listener = listener
        self._read = read
        self._said: Excerpt | None = Excerpt(_LONGEST_PIPELINE)

    def announce(self) -> None:
        if self._said is not None:
            said, self._said = str(self._said), None
            self._listener.on_pipeline(self._read(said))

    def on_dump(self, dump: Dump) -> None:
        self.announce()
        self._listener.on_dump(dump)

    def on_text(self, data: bytes) -> None:
        if self._said is not None:
            self._said.add(data)
        self._listener.on_text(data)

    def on_caught_up(self) -> None:
        self._listener.on_caught_up()
