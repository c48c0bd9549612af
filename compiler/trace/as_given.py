"""A command may fail only with the flags that split its file or check its diagnostics.

A trace leaves those out, and takes one part at a time. So the command is also run as it was given.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.backends.program import Program
from compiler.commands import arguments
from compiler.commands.parts import expected_errors, parts_of
from compiler.commands.reproducer import Reproducer
from compiler.dumps.diagnostics import describe
from compiler.model.trace import Outcome

Open = Callable[[Program, Path], Backend]


def failure_of_whole(
    reproducer: Reproducer, programs: Sequence[Program], file: Path, backend_of: Open
) -> Outcome | None:
    """Return how the command fails on the whole file, unless one of its parts accounts for that."""
    failure = _failure(programs, file, backend_of, is_whole=True)
    if failure is None or failure.kind == "timeout":  # all parts together may need more time
        return None
    args, runner = reproducer.args or (), backend_of(programs[0], file).runner
    for piece in parts_of(file.read_bytes().decode("latin-1"), args)[0]:
        errors = expected_errors(piece.text) * arguments.expects_errors(args)
        with runner.file_with(piece.text) as part:
            own = _failure(programs, part, backend_of, is_whole=False)
        if own and not replace(reproducer, expected_errors=errors).expects_failure(own):
            return None
    return replace(failure, phase="whole-file")


def _failure(
    programs: Sequence[Program], file: Path, backend_of: Open, is_whole: bool
) -> Outcome | None:
    for program in programs:
        backend = backend_of(program, file)
        finished, file = backend.result(with_whole_file_flags=is_whole)
        if not finished.ok:
            return describe(finished, error_kind="stage-failure")
    return None
