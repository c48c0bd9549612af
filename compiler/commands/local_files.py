"""What the user's own command takes from this machine: response files, and folders to go to."""

# Unlike pathlib, os.path takes a word of any length, and leaves one alone that is no path.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113, PTH118

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from compiler.commands.shell import Call
from compiler.support.errors import PassblameError
from compiler.support.text import decode

INPUT_SUFFIXES = (".mlir", ".mlirbc")

_DEEPEST_RESPONSE_FILE = 4


def with_response_files(args: Sequence[str], folder: str = "", depth: int = 0) -> list[str]:
    """Replace each `@FILE` with the arguments in that file, which may hold an `-o` or a pass."""
    words: list[str] = []
    for word in args:
        file = os.path.join(folder, word[1:])
        if word[:1] != "@" or not os.path.isfile(file):
            words.append(word)
            continue
        try:
            if depth == _DEEPEST_RESPONSE_FILE:
                raise ValueError("response files are nested too deeply")
            inner = shlex.split(decode(Path(file).read_bytes()))
        except ValueError as error:
            raise PassblameError(f"cannot read the arguments in '{file}': {error}.") from None
        words += with_response_files(inner, folder, depth + 1)
    return words


def resolve_files(calls: Sequence[Call]) -> None:
    """Expand `@FILE` arguments in place, and make relative paths follow any `cd` before them."""
    folder = ""
    for call in calls:
        program, *args = call.words
        if program == "cd" and args:
            target = os.path.join(folder, os.path.expanduser(args[-1]))
            folder = target if os.path.isdir(target) else folder
            continue
        args = [_from(folder, word) for word in with_response_files(args, folder)]
        call.words = [_from(folder, program) if "/" in program else program, *args]
        call.stdin, call.stdout = (it and _from(folder, it) for it in (call.stdin, call.stdout))


def _from(folder: str, word: str) -> str:
    name = re.sub(r"^-[^=]*+=?", "", word)
    path = os.path.join(folder, name)
    is_path = name and (name.endswith(INPUT_SUFFIXES) or os.path.exists(path))
    return word.removesuffix(name) + path if is_path else word
