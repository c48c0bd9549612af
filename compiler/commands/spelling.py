"""Write a chain of programs as a line of shell, with pipes where they do and files where not."""

import itertools
import re
import shlex
from collections.abc import Sequence

from compiler.commands import arguments
from compiler.commands.stages import Stage


def chained(stages: Sequence[Stage]) -> list[list[str]]:
    """Spell each stage as its words. One that cannot read a pipe reads the file `{input}.N`."""
    commands: list[list[str]] = []
    for number, stage in enumerate(stages, 1):
        words = [*[stage.program] * (not stage.is_compiled), *arguments.without_output(stage.args)]
        if commands and any("{input}" in word for word in words):
            file = f"{{input}}.{number}{'' if stage.is_compiled else stage.suffix}"
            words = [word.replace("{input}", file) for word in words]
            commands[-1] += ["-o", file] * bool(arguments.find_flag(stages[number - 2].args, "o"))
        variables = [f"{name}={value}" for name, value in stage.env.items()]
        commands.append([*["env"] * bool(variables), *variables, *words])
    return commands


def shell_line(commands: Sequence[Sequence[str]], file: str) -> str:
    """Join commands so that each gets the output of the last. `file` stands for `{input}`."""

    def spelled(word: str) -> str:
        return word.replace("{input}.", f"{file.removesuffix('.mlir')}.").replace("{input}", file)

    line = shlex.join(map(spelled, commands[0]))
    for earlier, words in itertools.pairwise(commands):
        read = re.search(r"\{input\}\S*", " ".join(arguments.without_output(words)))
        if read and read[0] not in earlier:
            line += f" > {spelled(read[0])}"
        line += f" {'&&' if read else '|'} {shlex.join(map(spelled, words))}"
    return line


def pipe_text(commands: Sequence[Sequence[str]], file: str) -> str:
    """Return the end of a shell line that feeds output to `commands`, by a pipe or by `file`."""
    return shell_line([[], *commands], file)
