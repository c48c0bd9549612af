"""Which program runs each stage of a reproducer's command."""

import dataclasses
import itertools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import PurePath

from msgspec.structs import replace

from compiler.backends.companions import companion, is_built_beside, later_release
from compiler.backends.libraries import Libraries, with_installed_libraries
from compiler.backends.program import Compiler, Program
from compiler.commands.options import RunSettings
from compiler.commands.reproducer import Reproducer
from compiler.commands.stages import Stage, is_called_opt, without_version
from compiler.model.trace import Note
from compiler.support.errors import PassblameError

# Through these, a stranger's RUN line could have any code run.
LOADS_CODE = re.compile(
    r"LD_(?:PRELOAD|AUDIT|LIBRARY_PATH)|PATH|PYTHON\w+|BASH_ENV|ENV|\w+_SYMBOLIZER_PATH"
)


def programs_of(compiler: Compiler, reproducer: Reproducer) -> tuple[list[Program], list[Note]]:
    """Choose the binary for each program of a reproducer's pipe, with notes on any left out."""
    if reproducer.inherits:
        inherited = {name: os.environ.get(name, "") for name in reproducer.inherits}
        compiler = dataclasses.replace(compiler, inherited=inherited)
    first = Stage(reproducer.program, reproducer.args or (), reproducer.env)
    if reproducer.is_script:  # the tool is its Python, and no other program gets IR from it
        left = " | ".join(map(str, reproducer.stages)) or reproducer.later_stage
        return [Program(compiler, first, True)], [Note("later-stage", left)] * bool(left)
    stages = [replace(first, is_runnable=reproducer.is_runnable), *reproducer.stages]
    names = [without_version(each.program) for each in stages]
    own = replaced_by(compiler, names, reproducer.is_own_command)
    programs: list[Program] = []
    left_out = [reproducer.later_stage] * bool(reproducer.later_stage)
    ignored: list[str] = []
    notes: list[Note] = []
    for stage, name in zip(stages, names, strict=True):
        if programs and stage.names_input_in_flag and _is_driver(programs[-1].compiler):
            notes.append(Note("runner-takes-no-ir", stage.name))
            break
        # A command that names two releases means both.
        is_other_release = reproducer.is_own_command and _names_another(stage, stages[0])
        is_own = name == own and not is_other_release and not stage.is_compiled
        found = compiler if is_own else _other(compiler, stage, reproducer.is_own_command)
        if found is None and reproducer.is_own_command:
            raise PassblameError(f"the command's '{stage.program}' was not found. Put it on PATH.")
        if not programs and (found is None or not stage.is_runnable):
            raise PassblameError(_why_not_started(compiler, stage))
        if found is None or not stage.is_runnable:
            left_out.insert(0, " | ".join(map(str, stages[len(programs) :])))
            break
        unsafe = [] if reproducer.is_own_command else list(filter(LOADS_CODE.fullmatch, stage.env))
        env = {variable: value for variable, value in stage.env.items() if variable not in unsafe}
        ignored += unsafe
        loads = stage.runs_the_program or stage.links
        args, missing = (
            with_installed_libraries(found, stage) if loads else Libraries(stage.args, ())
        )
        notes += [Note("library-missing", ", ".join(missing))] * bool(missing)
        stage = replace(stage, program=stage.program or found.name, args=args, env=env)
        programs.append(Program(found, stage, is_own, missing))
    notes += [Note("later-stage", "; ".join(left_out))] if left_out else []
    return programs, notes + ([Note("variables-ignored", ", ".join(ignored))] if ignored else [])


def replaced_by(tool: Compiler, names: list[str], is_own_command: bool = False) -> str | None:
    """Return which of the command's program `names` the user's `--tool` stands for, if any."""
    own = without_version(tool.name)
    fitting = [each for each in names if _can_stand_for(tool, each)]
    # The tool that a user gives with a command is meant for it, whatever the two are called.
    first = fitting[0] if fitting else names[0] if is_own_command else None
    if own in names and (first == own or companion(tool, names[0])):
        return own
    return first


def _can_stand_for(tool: Compiler, name: str) -> bool:
    """Whether the user's `--tool` may be run in place of a command's program of this name."""
    if is_built_beside(tool, name):  # a project can have several `opt` tools
        return False
    if name in tool.name or name.startswith("%") or is_called_opt(name):
        return True
    is_opt_tool = bool(tool.features.passes) or tool.features.may_be_opt_tool
    is_same_kind = not is_opt_tool and ("translate" in name) == ("translate" in tool.name)
    return is_same_kind and companion(tool, name) is None


def _why_not_started(tool: Compiler, stage: Stage) -> str:
    if not stage.is_runnable:
        return (
            f"the RUN line of {stage.name} has a substitution with no value. "
            "Give it one in the [lit.substitutions] table of .passblame.toml."
        )
    return (
        f"the RUN line is for {stage.name}, which is not {tool.name} and does not lie beside it. "
        "Name it with --tool, or list it under [build] artifacts."
    )


def _names_another(stage: Stage, first: Stage) -> bool:
    versions = [each.name.removeprefix(without_version(each.program)) for each in (stage, first)]
    return all(versions) and versions[0] != versions[1]


def _other(compiler: Compiler, stage: Stage, may_be_any: bool) -> Compiler | None:
    """Find the binary for another program of the pipe: beside the compiler, or else on PATH."""
    if stage.is_compiled:
        return dataclasses.replace(compiler.another("/usr/bin/env"), label=stage.name)
    named = shutil.which(stage.program) if may_be_any else None
    if named and stage.program != without_version(stage.program):
        return compiler.another(named)
    found = companion(compiler, stage.program)
    found = found or (later_release(compiler, stage.program) if may_be_any else None)
    named = named or (shutil.which(without_version(stage.program)) if may_be_any else None)
    return found or (compiler.another(named) if named else None)


def _is_driver(compiler: Compiler) -> bool:
    features = compiler.features
    return compiler.can_dump_ir and not features.passes and not features.may_be_opt_tool


def running_steps(programs: Sequence[Program]) -> list[Program]:
    """List the programs after the last pass that finish a module and run it. The last may not."""
    last = programs[-1]
    if not programs[1:] or not last.stage.may_run_the_program(has_passes=False):
        return []
    if last.stage.is_mlir_runner:
        return [last]
    if not last.stage.runs_the_program and last.compiler.can_dump_ir:
        return []

    after = [*itertools.takewhile(lambda it: not it.compiler.can_dump_ir, programs[-2:0:-1])]
    # An edit of MLIR is no part of finishing, and may be what is wrong.
    return [*itertools.dropwhile(lambda it: it.stage.edits_text, reversed(after)), last]


def without_own_runner(reproducer: Reproducer, run: RunSettings | None) -> Reproducer:
    """Drop the last program of a test's pipe if it is the same script as `--run`."""
    last = reproducer.stages[-1] if reproducer.stages else None
    if last is None or run is None or last.name not in (PurePath(w).name for w in run.command):
        return reproducer
    return replace(reproducer, stages=reproducer.stages[:-1], check_flags=last.file_check)
