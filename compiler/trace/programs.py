"""Which program runs each stage of a reproducer's command."""

import re
import shutil
from typing import NamedTuple

from compiler.backends.companions import companion
from compiler.backends.program import Compiler
from compiler.commands.reproducer import Reproducer
from compiler.commands.stages import Stage, without_version
from compiler.model.trace import Note
from compiler.support.errors import PassblameError

# Through these, a stranger's RUN line could have any code run.
_LOADS_CODE = re.compile(
    r"LD_(?:PRELOAD|AUDIT|LIBRARY_PATH)|PATH|PYTHON\w+|BASH_ENV|ENV|\w+_SYMBOLIZER_PATH"
)


class Program(NamedTuple):
    compiler: Compiler
    stage: Stage
    is_the_tool: bool


def programs_of(compiler: Compiler, reproducer: Reproducer) -> tuple[list[Program], list[Note]]:
    """Up to the first that cannot be run; and what is left out."""
    stages = [Stage(reproducer.program, reproducer.args or (), reproducer.env), *reproducer.stages]
    names = [without_version(each.program) for each in stages]
    # The tool stands in for the program of its name, or else for the first.
    own = without_version(compiler.name)
    own = own if own in names and (own == names[0] or companion(compiler, names[0])) else names[0]
    programs: list[Program] = []
    left_out = [reproducer.later_stage] * bool(reproducer.later_stage)
    ignored: list[str] = []
    for stage, name in zip(stages, names, strict=True):
        found = compiler if name == own else _other(compiler, stage, reproducer.is_own_command)
        if found is None and reproducer.is_own_command:
            raise PassblameError(f"the command's '{stage.program}' was not found. Put it on PATH.")
        if found is None or not stage.is_runnable:
            left_out.insert(0, " | ".join(map(str, stages[len(programs) :])))
            break
        unsafe = [] if reproducer.is_own_command else list(filter(_LOADS_CODE.fullmatch, stage.env))
        env = {variable: value for variable, value in stage.env.items() if variable not in unsafe}
        ignored += unsafe
        programs.append(
            Program(
                found,
                Stage(stage.program or found.name, stage.args, env, stage.suffix),
                name == own,
            )
        )
    notes = [Note("later-stage", "; ".join(left_out))] if left_out else []
    return programs, notes + ([Note("variables-ignored", ", ".join(ignored))] if ignored else [])


def _other(compiler: Compiler, stage: Stage, may_be_any: bool) -> Compiler | None:
    """A program that the user names by its path or its version is that very one."""
    named = shutil.which(stage.program) if may_be_any else None
    if named and stage.program != without_version(stage.program):
        return compiler.another(named)
    return companion(compiler, stage.program) or (compiler.another(named) if named else None)
