"""The other programs that come with a compiler: its `opt` tool, and a command's later stages."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from compiler.backends.program import Compiler
from compiler.backends.runner import Runner
from compiler.commands.stages import RUNNERS, without_version

_SYSTEM_FOLDERS = frozenset(map(Path, ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin")))
_LLVM_TOOL = re.compile(r"mlir-[a-z-]+|llvm-(?:as|dis|link)|llc|lli|opt")
_READS_LLVM_IR = re.compile(r"llvm-(?:as|dis|link)|llc|lli|opt|clang(?:\+\+)?")
_RELEASES_AHEAD = 20
# A stranger's RUN line must not get these, which lie beside a tool in a Python environment.
_RUNS_ANY_CODE = re.compile(r"(?:i?python|pip|perl|ruby|node|uv|conda|lit|llvm-lit|clang).*|\w*sh")


def companion(compiler: Compiler, program: str) -> Compiler | None:
    """Find the program of that name beside the compiler, or LLVM's own of the same version."""
    name = without_version(program)
    if name in RUNNERS:
        return next(filter(None, (_companion(compiler, each) for each in RUNNERS)), None)
    return _companion(compiler, name)


def later_release(compiler: Compiler, program: str) -> Compiler | None:
    """Find the oldest release on PATH of one of LLVM's tools that reads the compiler's LLVM IR."""
    name = without_version(program)
    if not _READS_LLVM_IR.fullmatch(name) or not (version := compiler.llvm_version):
        return None
    numbered = (f"{name}-{each}" for each in range(int(version), int(version) + _RELEASES_AHEAD))
    found = map(compiler.another, filter(None, map(shutil.which, [name, *numbered])))
    return next((it for it in found if int(it.llvm_version or 0) >= int(version)), None)


def is_built_beside(compiler: Compiler, name: str) -> bool:
    """Whether the build that made the compiler has also left another program of this name."""
    if not compiler.is_built or name == without_version(compiler.name):
        return False
    return any(shutil.which(name, path=folder) for folder in _folders_of(compiler))


def file_check() -> Path | None:
    """Find FileCheck, which Debian keeps off the PATH."""
    debian = sorted(Path("/usr/lib").glob("llvm-*/bin/FileCheck"), reverse=True)
    found = shutil.which("FileCheck") or next(iter(debian), None)
    return Path(os.path.realpath(found)) if found else None


def file_checker(like: Runner, check_lines: Path) -> Runner | None:
    """Return a runner of FileCheck with these lines, in the sandbox and limits of `like`."""
    if (program := file_check()) is None:
        return None
    checker = like.compiler.another(str(program))
    return Runner(checker, check_lines, like.timeout, like.scratch, like.limits)


def _companion(compiler: Compiler, name: str) -> Compiler | None:
    if _RUNS_ANY_CODE.fullmatch(name) or not re.fullmatch(r"\w[\w.+-]*", name):
        return None
    for folder in _folders_of(compiler):
        if found := shutil.which(name, path=folder):
            return compiler.another(found)
    if _LLVM_TOOL.fullmatch(name) and (version := compiler.llvm_version):
        if found := shutil.which(f"{name}-{version}"):
            return compiler.another(found)
        other = compiler.another(found) if (found := shutil.which(name)) else None
        return other if other and other.llvm_version == version else None
    return None


def opt_tool_of(compiler: Compiler, named: str | None) -> Compiler | None:
    """Find the `opt` tool that the user or the project names, or else the one beside a driver."""
    if named:
        program = next(iter(shlex.split(named)), "") if not Path(named).is_file() else named
        # A path inside a checkout is that of an artifact, which now lies beside the built tool.
        is_artifact = compiler.is_built and not Path(program).is_absolute()
        if is_artifact and (found := companion(compiler, program)):
            return compiler.another(found.program, shlex.split(named)[1:])
        given = Compiler.from_command(named)
        return compiler.another(given.program, given.own_args)
    if found := companion(compiler, f"{compiler.name.partition('-')[0]}-opt"):
        return found
    tools = [each for folder in _folders_of(compiler) for each in folder.glob("*-opt")]
    only = {os.path.realpath(each) for each in tools if os.access(each, os.X_OK)}
    return compiler.another(str(tools[0])) if len(only) == 1 else None


def _folders_of(compiler: Compiler) -> Iterator[Path]:
    program = compiler.path.absolute()
    for folder in dict.fromkeys([program.parent, program.resolve().parent]):
        if folder not in _SYSTEM_FOLDERS:
            yield folder
