"""Run one reproducer's command, stage by stage, and tell what went wrong where."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from compiler import checks
from compiler.backends.backend import Backend
from compiler.backends.choose import choose_backend
from compiler.backends.configured_driver import ConfiguredDriver
from compiler.backends.default_options import without_lacking
from compiler.backends.private_files import mirror_in
from compiler.backends.program import Compiler, Program
from compiler.backends.runner import Runner
from compiler.backends.script import Script
from compiler.commands import arguments
from compiler.commands.local_files import INPUT_SUFFIXES
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.dumps.diagnostics import describe
from compiler.host.scratch import scratch_folder
from compiler.model.joining import append_stage
from compiler.model.measured import Located
from compiler.model.trace import Note, StageNumber, Trace
from compiler.model.unchecked import unchecked_in
from compiler.prover.prover import SaveFile
from compiler.questions.leftover import find_leftover
from compiler.questions.unreadable import blame_for_unparsable
from compiler.regressions.kind import Compilers, MeasuredKind
from compiler.support.errors import BadArguments, PassblameError
from compiler.support.progress import Progress, silent
from compiler.trace.as_given import failure_of_whole
from compiler.trace.programs import programs_of, running_steps, without_own_runner
from compiler.trace.set_up import refuse_fault_of_set_up
from compiler.trace.stage import StageTracer
from compiler.trace.unapplied import unapplied_checks
from compiler.watch.listener import Tracking

if TYPE_CHECKING:
    from compiler.trace.running import ResultCheck


def trace(
    compiler: Compiler,
    reproducer: Reproducer,
    options: TraceOptions,
    save: SaveFile,
    progress: Progress = silent,
) -> Trace:
    require_runnable(compiler, reproducer, options)
    reproducer = without_own_runner(reproducer, options.run)
    programs, notes = programs_of(compiler, reproducer)
    with scratch_folder() as folder:
        source = reproducer.materialize(folder)
        # The compiler reads copies, or an absolute path. Users know the files by other names.
        names = {str(mirror_in(folder)): "", str(source): reproducer.file_name}
        save = _renaming(save, names, reproducer)
        command = _Command(reproducer, options, folder, save, progress)
        result = command.trace(programs, source, names)
        if reproducer.part is None and reproducer.expects_failure(result.outcome):
            result = result.as_expected()
        if reproducer.whole_file and not result.outcome.failed:
            whole = folder / f"whole{reproducer.suffix}"
            whole.write_bytes(reproducer.whole_file)
            names[str(whole)], compiling = reproducer.file_name, programs[: _compiling(programs)]
            if failure := failure_of_whole(reproducer, compiling, whole, command.backend):
                result.outcome, result.output_digests = failure, {}
    result.reproducer, result.tool = reproducer.name, compiler.label
    # With `--run`, the result is checked without the command's own runner.
    is_moot = options.run is not None or result.outcome.failed
    result.notes[:0] = [it for it in notes if not (is_moot and it.code == "runner-takes-no-ir")]
    if reproducer.is_own_command and result.note("later-stage") and not result.outcome.failed:
        result.partial = True  # what its reporter saw may be in the rest
    kind = result.outcome.kind
    has_run = kind in ("ok", "crash", "wrong-result") or (kind == "stage-failure" and result.passes)
    has_run = has_run or (result.has_no_dumps and result.outcome.pass_ is not None)
    if reproducer.args is None and not compiler.own_args and not has_run:
        reproducer.require_arguments()  # so it did need some
    # A project's runner is for those of its tests that are programs.
    asks_for_result = options.run is None or options.run.is_asked_for
    first = programs[0].compiler.label
    known = () if reproducer.is_script else compiler.features.passes
    unapplied = unapplied_checks(result, options, known, first)
    result.unchecked = unchecked_in(result, unapplied, asks_for_result)
    document = msgspec.json.encode(result)
    for path, name in names.items():
        old, new = (msgspec.json.encode(each)[1:-1] for each in (path, name))
        document = document.replace(old, new)
    return msgspec.json.decode(document, type=Trace)


def require_runnable(compiler: Compiler, reproducer: Reproducer, options: TraceOptions) -> None:
    if reproducer.is_script:
        return
    # Any compiler may dump nothing, but one that is given MLIR and has no such flag is a mistake.
    if options.driver is None and reproducer.suffix in INPUT_SUFFIXES:
        compiler.require_llvm_tool()
    if reproducer.is_only_for_lit:
        reproducer.require_arguments()
    # Without passes, an `opt` tool would do nothing. A driver may need no arguments.
    if not compiler.own_args and (compiler.features.passes or compiler.features.may_be_opt_tool):
        reproducer.require_arguments()


@contextlib.contextmanager
def open_backend(
    compiler: Compiler, reproducer: Reproducer, options: TraceOptions, stage: int = 0
) -> Iterator[Backend]:
    """Yield the backend for one program of a pipe, after running those before it for its input."""
    with open_backends(compiler, reproducer, options, stage + 1) as backends:
        yield backends[-1]


@contextlib.contextmanager
def open_backends(
    compiler: Compiler, reproducer: Reproducer, options: TraceOptions, count: int | None = None
) -> Iterator[list[Backend]]:
    """Yield backends for the first `count` programs of a pipe, by default for all that compile."""
    require_runnable(compiler, reproducer, options)
    programs, _ = programs_of(compiler, without_own_runner(reproducer, options.run))
    with scratch_folder() as folder:
        command = _Command(reproducer, options, folder, lambda file, _: file, silent)
        source = reproducer.materialize(folder)
        backends = [command.lenient(command.backend(programs[0], source))[0]]
        for number, program in enumerate(programs[1 : count or _compiling(programs)], 2):
            source = command.hand_over(backends[-1], program, number)
            backends.append(command.lenient(command.backend(program, source))[0])
        yield backends


def locate(
    kind: MeasuredKind,
    base: Compiler,
    head: Compiler,
    reproducer: Reproducer,
    options: TraceOptions,
    against: float | None = None,
) -> Located:
    """Run the base and the head on a reproducer, and have `kind` find its regression."""
    with (
        open_backends(base, reproducer, options) as old,
        open_backends(head, reproducer, options) as new,
    ):
        return kind.locate(Compilers(old, new, options, against, reproducer.part))


def _compiling(programs: list[Program]) -> int:
    return len(programs) - (bool(programs[1:]) and programs[-1].stage.runs_the_program)


@dataclass
class _Command:
    reproducer: Reproducer
    options: TraceOptions
    folder: Path
    save: SaveFile
    progress: Progress

    def trace(self, programs: list[Program], source: Path, names: dict[str, str]) -> Trace:
        if self.reproducer.is_script:
            return self._trace_script(programs[0], source)
        compiling = _compiling(programs)
        backend, result = self._trace_stage(self.backend(programs[0], source), compiling == 1)
        backends, is_judged = [backend], False
        result.stage_ends = [len(result.passes)] if programs[1:] else []
        for number, program in enumerate(programs[1:], 2):
            if result.outcome.kind != "ok" or result.partial:
                break
            source = self.hand_over(backends[-1], program, number)
            names[str(source)] = f"<the output of stage {number - 1}>"
            steps = running_steps(programs) if number == len(programs) else []
            if is_judged := bool(steps) and self._result_check.by_steps(
                result, backends, steps, source
            ):
                break
            backend, part = self._trace_stage(self.backend(program, source), number == compiling)
            refuse_fault_of_set_up(part.outcome, program, programs[0])
            found = blame_for_unparsable(
                backends[-1], backend, part.outcome, self.options, self.save
            )
            append_stage(result, part, program.stage.name, found)
            if result.outcome.failed and self.options.evidence:
                leftover = find_leftover(backends, result.outcome, self.options)
                result.outcome = replace(result.outcome, leftover=leftover)
            backends.append(backend)
        if (
            self.options.run
            and not is_judged
            and compiling == len(programs)
            and result.outcome.kind == "ok"
        ):
            finished, final = backends[-1].result()
            if finished.ok and not result.partial:
                self._result_check.ask(result, backends, final)
        is_judged = result.result is not None or result.why_not_run is not None
        has_passes = backends[-1].dumps_ir
        is_whole = result.outcome.kind == "ok" and len(backends) == len(programs)
        may_run = (programs[1:] or not has_passes) and programs[-1].stage.may_run_the_program(
            has_passes
        )
        if is_whole and not is_judged and may_run:
            result.notes.append(Note("unknown-runner", programs[-1].stage.name))
        if result.outcome.failed and programs[1:]:
            position, guilty = len(result.stage_ends), result.outcome.pass_
            if result.outcome.compiles:
                position = result.stage_of(guilty.position) + 1 if guilty else len(programs)
            stage = StageNumber(programs[position - 1].stage.name, position)
            result.outcome = replace(result.outcome, stage=stage)
        if not result.outcome.compiles:
            result.output_digests, result.seconds = {}, None
        return result

    def _trace_script(self, program: Program, source: Path) -> Trace:
        from compiler.trace.script import ScriptTracer  # most reproducers are none

        options, script = self.options, Script(self._runner(program, source), program.stage.args)
        if options.driver and options.driver.says_how_to_dump:
            driver = ConfiguredDriver(script.runner, (), options.driver)
            driver.args = script.args
            try:
                result = self._trace_with(driver)
            except PassblameError:
                if driver.has_dumped:
                    raise
            if driver.has_dumped:  # a release build does not, whatever it is told
                return result
        selected = checks.select(options.checks, options.settings)
        script.runner.start_clock()
        result = ScriptTracer(script, Tracking(selected, options, self.progress), self.save).trace()
        result.checks = [check.name for check in selected if result.passes]
        if options.run and options.run.is_asked_for:
            result.notes.append(Note("cannot-run", "a script runs its own program"))
        return result

    @property
    def _result_check(self) -> "ResultCheck":
        # Few traces run a program, and every one should start quickly.
        from compiler.trace.running import ResultCheck

        return ResultCheck(self.reproducer, self.options, self.save, self.progress)

    def backend(self, program: Program, source: Path) -> Backend:
        runner, args = self._runner(program, source), program.stage.args
        if self.reproducer.is_script:
            return Script(runner, args)
        return choose_backend(runner, args, self.options.driver if program.is_the_tool else None)

    def _runner(self, program: Program, source: Path) -> Runner:
        options, env = self.options, program.stage.env
        return Runner(program.compiler, source, options.timeout, self.folder, options.limits, env)

    def hand_over(self, backend: Backend, to: Program, number: int) -> Path:
        backend.runner.start_clock()
        finished, output = backend.result()
        if not finished.ok:
            said = describe(finished).message
            raise PassblameError(
                f"{backend.runner.compiler.label} succeeded and then failed ({said}), "
                f"so it is flaky, and {to.stage.name} has no input."
            )
        folder = self.folder / f"stage-{number}"
        folder.mkdir()
        return Path(shutil.move(output, folder / f"input{to.stage.suffix}"))

    def _trace_stage(self, backend: Backend, is_last: bool) -> tuple[Backend, Trace]:
        """Trace one program of the pipe. Also return its backend, which may have lost options."""
        backend.keeps_output = keeps_output = is_last and self.options.output is not None
        try:
            return backend, self._trace_with(backend)
        except BadArguments:
            backend, dropped = self.lenient(backend)
            if not dropped:
                raise
        backend.keeps_output = keeps_output
        result = self._trace_with(backend)
        result.notes.insert(0, Note("options-dropped", ", ".join(dropped)))
        return backend, result

    def lenient(self, backend: Backend) -> tuple[Backend, Sequence[str]]:
        """Drop default-valued pass options that the tool lacks. Return the backend, and those."""
        if backend.opt_tool is None or not self.reproducer.default_options:
            return backend, []
        passes, dropped = without_lacking(backend.opt_tool, self.reproducer.default_options)
        args = backend.opt_tool.with_passes(backend.typed_args, passes)
        return choose_backend(backend.runner, args, None) if dropped else backend, dropped

    def _trace_with(self, backend: Backend) -> Trace:
        options = self.options
        selected = checks.select(options.checks, options.settings) if backend.dumps_ir else []
        backend.runner.start_clock()
        result = StageTracer(backend, Tracking(selected, options, self.progress), self.save).trace()
        result.checks = [check.name for check in selected]
        if not result.passes and not result.outcome.failed and not self.reproducer.is_script:
            _refuse_help_flags(backend)
        return result


def _refuse_help_flags(backend: Backend) -> None:
    """Raise if an argument would make the compiler print its help and compile nothing."""
    compiler = backend.runner.compiler
    known = compiler.features.flags | compiler.features.passes
    for flag in arguments.flags(backend.args) if "help-hidden" in known else ():
        is_unknown = flag.name.startswith("h") and flag.name not in known
        if is_unknown or flag.name in ("h", "help", "help-hidden", "version"):
            raise BadArguments(
                f"{compiler.label} only prints its help or its version when it is given "
                f"{flag.words[0]}, and compiles nothing. Its --help lists the passes that it has."
            )


def _renaming(save: SaveFile, names: dict[str, str], reproducer: Reproducer) -> SaveFile:
    """Wrap `save`, so that saved IR names the user's file and not the scratch folder."""

    def rename_and_save(file: Path, name: str) -> Path:
        for path in (each for each in names if each != reproducer.path and names[each]):
            known_as = json.dumps(names[path].encode("ascii", "replace").decode()).encode()
            file.write_bytes(file.read_bytes().replace(f'"{path}"'.encode(), known_as))
        return save(file, name)

    return rename_and_save
