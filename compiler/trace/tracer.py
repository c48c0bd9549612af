"""Run one reproducer's command, stage by stage, and tell what went wrong where."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from compiler import checks
from compiler.backends.backend import Backend
from compiler.backends.choose import choose_backend
from compiler.backends.default_options import without_lacking
from compiler.backends.no_passes import NoPasses
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler
from compiler.backends.runner import Runner
from compiler.commands.reproducer import Reproducer
from compiler.dumps.diagnostics import describe, is_unknown_syntax
from compiler.host.scratch import scratch_folder
from compiler.model.joining import append_stage
from compiler.model.trace import Note, Outcome, Stage, Trace
from compiler.support.errors import BadArguments, PassblameError
from compiler.support.progress import Progress, silent
from compiler.trace.one_stage import StageTracer
from compiler.trace.options import TraceOptions
from compiler.trace.programs import Program, programs_of
from compiler.trace.questions.unreadable import unparsable
from compiler.trace.saved_ir import SaveFile
from compiler.trace.watch import Watcher


def trace(
    compiler: Compiler,
    reproducer: Reproducer,
    options: TraceOptions,
    save: SaveFile,
    progress: Progress = silent,
) -> Trace:
    require_runnable(compiler, reproducer, options)
    programs, notes = programs_of(compiler, reproducer)
    with scratch_folder() as folder:
        source = reproducer.materialize(folder)
        # The compiler reads copies, or an absolute path. Users know the files by other names.
        names = {str(source): reproducer.file_name}
        command = _Command(
            reproducer, options, folder, _renaming(save, names, reproducer), progress
        )
        result = command.trace(programs, source, names)
    result.reproducer, result.tool = reproducer.name, compiler.label
    result.notes[:0] = notes
    if reproducer.is_own_command and result.note("later-stage") and not result.outcome.failed:
        result.partial = True  # what its reporter saw may be in the rest
    if (
        reproducer.args is None
        and not compiler.own_args
        and result.outcome.kind not in ("ok", "crash")
    ):
        reproducer.require_arguments()  # so it did need some
    document = msgspec.json.encode(result)
    for path, name in names.items():
        old, new = (msgspec.json.encode(each)[1:-1] for each in (path, name))
        document = document.replace(old, new)
    return msgspec.json.decode(document, type=Trace)


def require_runnable(compiler: Compiler, reproducer: Reproducer, options: TraceOptions) -> None:
    if options.driver is None:
        compiler.require_llvm_tool()
    # Without passes, an `opt` tool would do nothing. A driver may need no arguments.
    if not compiler.own_args and (compiler.features.passes or compiler.features.may_be_opt_tool):
        reproducer.require_arguments()


@contextlib.contextmanager
def open_backend(
    compiler: Compiler, reproducer: Reproducer, options: TraceOptions, stage: int = 0
) -> Iterator[Backend]:
    """That of a stage, whose input is what the stages before it have made."""
    require_runnable(compiler, reproducer, options)
    programs, _ = programs_of(compiler, reproducer)
    with scratch_folder() as folder:
        command = _Command(reproducer, options, folder, lambda file, _: file, silent)
        backend = command.backend(programs[0], reproducer.materialize(folder))
        for number, program in enumerate(programs[1 : stage + 1], 2):
            backend = command.backend(program, command.hand_over(backend, program, number))
        yield backend


@dataclass
class _Command:
    reproducer: Reproducer
    options: TraceOptions
    folder: Path
    save: SaveFile
    progress: Progress

    def trace(self, programs: list[Program], source: Path, names: dict[str, str]) -> Trace:
        backend, result = self._trace_stage(self.backend(programs[0], source))
        if not programs[1:]:
            return result
        result.stage_ends = [len(result.passes)]
        for number, program in enumerate(programs[1:], 2):
            if result.outcome.kind != "ok" or result.partial:
                break
            source = self.hand_over(backend, program, number)
            names[str(source)] = f"<the output of stage {number - 1}>"
            earlier = backend
            backend, part = self._trace_stage(self.backend(program, source))
            found = self._unreadable(earlier, backend, part.outcome)
            append_stage(result, part, program.stage.name, found)
        if result.outcome.failed:
            position = len(result.stage_ends)
            stage = Stage(programs[position - 1].stage.name, position)
            result.outcome = replace(result.outcome, stage=stage)
        return result

    def backend(self, program: Program, source: Path) -> Backend:
        options, stage = self.options, program.stage
        runner = Runner(
            program.compiler, source, options.timeout, self.folder, options.limits, stage.env
        )
        return choose_backend(runner, stage.args, options.driver if program.is_the_tool else None)

    def hand_over(self, backend: Backend, to: Program, number: int) -> Path:
        finished, output = backend.result()
        if not finished.ok:
            said = describe(finished, finished.output).message
            raise PassblameError(
                f"{backend.runner.compiler.label} succeeded and then failed ({said}), "
                f"so it is flaky, and {to.stage.name} has no input."
            )
        folder = self.folder / f"stage-{number}"
        folder.mkdir()
        return Path(shutil.move(output, folder / f"input{to.stage.suffix}"))

    def _trace_stage(self, backend: Backend) -> tuple[Backend, Trace]:
        """Also the backend that ran, which may have had to leave options out."""
        try:
            return backend, self._trace_with(backend)
        except BadArguments:
            if not isinstance(backend, OptTool):
                raise
            passes, dropped = without_lacking(backend, self.reproducer.default_options)
            if not dropped:
                raise
        args = backend.with_passes(backend.typed_args, passes)
        backend = choose_backend(backend.runner, args, None)
        result = self._trace_with(backend)
        result.notes.insert(0, Note("options-dropped", ", ".join(dropped)))
        return backend, result

    def _trace_with(self, backend: Backend) -> Trace:
        options = self.options
        selected = (
            [] if isinstance(backend, NoPasses) else checks.select(options.checks, options.settings)
        )
        backend.runner.start_clock()
        result = StageTracer(Watcher(backend, selected, options, self.progress), self.save).trace()
        result.checks = [check.name for check in selected]
        return result

    def _unreadable(self, writer: Backend, reader: Backend, outcome: Outcome) -> Outcome | None:
        """If that is why the reader failed: from which of the writer's passes it cannot read."""
        if outcome.kind != "rejected" and not (
            outcome.kind == "stage-failure" and is_unknown_syntax(outcome.message)
        ):
            return None
        judge = reader if isinstance(reader, OptTool) else writer
        if not isinstance(writer, OptTool) or not isinstance(judge, OptTool):
            return replace(outcome, kind="unparsable")

        def parses(file: Path) -> bool:
            return judge.compile([], (), file)[0].ok

        if parses(reader.runner.source):  # the reader lacks a dialect, and no pass is at fault
            return replace(outcome, kind="unparsable")
        save = self.save if self.options.evidence else None
        return unparsable(writer, outcome, parses, judge.command([], (), "-"), save)


def _renaming(save: SaveFile, names: dict[str, str], reproducer: Reproducer) -> SaveFile:
    """Saved IR must not point into the scratch folder, which is about to go."""

    def rename_and_save(file: Path, name: str) -> Path:
        for path in (each for each in names if each != reproducer.path):
            known_as = json.dumps(names[path].encode("ascii", "replace").decode()).encode()
            file.write_bytes(file.read_bytes().replace(f'"{path}"'.encode(), known_as))
        return save(file, name)

    return rename_and_save
