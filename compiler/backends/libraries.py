"""The runtime libraries that a command names. Their paths are often those of a report's author."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from compiler.backends.program import Compiler
from compiler.commands.stages import Stage

_LIBRARY = re.compile(r"[^=,\s]+\.(?:so(?:\.\d[\w.]*+)?|dylib|dll)(?![^,\s])")
_LOADS = re.compile(r"--?(?:shared-libs|dlopen|load)")
_ANY_NAME = re.compile(r"(?<![^=,])[^-=,][^=,]*+")
_ALWAYS_HARMLESS = "libmlir_c_runner_utils.so"


class Libraries(NamedTuple):
    args: tuple[str, ...]
    missing: tuple[str, ...]  # the libraries that are nowhere here, which the arguments lack


def with_installed_libraries(
    program: Compiler, stage: Stage, only_its_own: bool = False
) -> Libraries:
    """Point a stage's arguments at the libraries beside its program, or else at another release's.

    Unless `only_its_own` is set, a library that exists is kept.
    """
    missing: list[str] = []
    used: list[Path] = []

    def installed(name: str) -> Path | None:
        folders = _folders(program)[: 1 if only_its_own else None]
        found = next((it / name for it in folders if os.path.exists(it / name)), None)  # noqa: PTH110
        used.extend([found.parent] if found else [])
        return found

    def found(named: re.Match[str]) -> str:
        path, name = os.path.expanduser(named[0]), Path(named[0]).name  # noqa: PTH111
        is_mlirs = name.startswith(("libmlir", "mlir_"))
        # The loader looks for a bare name by itself.
        is_there = os.path.exists(path) or not (is_mlirs or "/" in path)  # noqa: PTH110
        if is_there and not (only_its_own and is_mlirs):
            return path
        here = re.sub(r"^(?:lib)?(.*?)\.(?:so|dylib|dll).*", r"lib\1.so", name)
        if not (own := installed(here)) and not is_there:
            # Reports list libraries by habit, so the program may well run without this one.
            missing.append(named[0])
            own = installed(_ALWAYS_HARMLESS)
        return str(own or path)

    def is_list(flag: str, word: str) -> bool:
        return _LOADS.fullmatch(word.partition("=")[0] if word[:1] == "-" else flag) is not None

    pairs = zip(("", *stage.args), stage.args, strict=False)
    args = [(_ANY_NAME if is_list(*each) else _LIBRARY).sub(found, each[1]) for each in pairs]
    if stage.links:
        for name in (word[2:] for word in args if word.startswith("-lmlir")):
            installed(f"lib{name}.so")
        args += [flag for it in dict.fromkeys(used) for flag in (f"-L{it}", f"-Wl,-rpath,{it}")]
    return Libraries(tuple(args), tuple(missing))


def _folders(program: Compiler) -> list[Path]:
    """List the program's own folder of libraries, and then those of MLIR's releases on PATH."""
    tools = (each for folder in os.get_exec_path() for each in Path(folder).glob("mlir-opt*"))
    others = sorted({each.resolve().parent.parent / "lib" for each in tools}, reverse=True)
    return [program.path.resolve().parent.parent / "lib", *others]
