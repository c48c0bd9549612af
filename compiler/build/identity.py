"""Whether two toolchains, or two compilers, are the same."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from compiler.backends.program import Compiler
from compiler.config import Recipe

_BUILD_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "ld", "cmake", "ninja", "make")
_BUILD_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def toolchain(recipe: Recipe) -> str:
    """Hash the compilers, build tools and prebuilt LLVM that this recipe would use here."""
    env = {**os.environ, **recipe.env}
    variables = [env.get(name, "") for name in _BUILD_VARIABLES]
    words = re.findall(r"[\w+./-]+", " ".join([recipe.command, *variables]))
    # A relative path is a file of the checkout, which the commit accounts for.
    names = [word for word in (*_BUILD_TOOLS, *words) if word[0] == "/" or "/" not in word]
    programs = filter(None, (shutil.which(name, path=env.get("PATH")) for name in names))
    packages = mlir_packages([*recipe.mounts, *recipe.env.values(), *words])
    return digest(platform.machine(), variables, stamps([*map(Path, programs), *packages]))


def mlir_packages(words: Iterable[str]) -> list[Path]:
    """List the paths of LLVM's CMake files under each word that is an absolute path."""
    names = ("MLIRConfig.cmake", "LLVMConfig.cmake", "lib/cmake/mlir/MLIRConfig.cmake")
    return [Path(word, name) for word in words if word.startswith("/") for name in names]


def prebuilt_digest(compiler: Compiler) -> str:
    """Hash a compiler's binary, its arguments, and the sizes and times of its shared libraries."""
    program = compiler.path
    return digest(file_digest(program), list(compiler.own_args), stamps(_libraries(program)))


def _libraries(program: Path) -> list[Path]:
    try:
        listing = subprocess.run(["ldd", program], capture_output=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [Path(os.fsdecode(path)) for path in re.findall(rb"=> (/.*) \(0x", listing)]


def stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    files = {path.resolve() for path in paths if os.path.isfile(path)}  # noqa: PTH113
    return sorted((str(file), file.stat().st_size, int(file.stat().st_mtime)) for file in files)
