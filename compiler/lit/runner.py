"""Run one LIT test with one compiler, under the real `lit`, wherever that compiler runs."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec import Struct

from compiler.backends.companions import file_check
from compiler.backends.private_files import PrivateFiles
from compiler.backends.program import Compiler
from compiler.commands.run_lines import compiler_name, run_lines
from compiler.commands.stages import is_called_opt
from compiler.config import LitSettings
from compiler.host.process import Command, Finished
from compiler.host.python import in_python, lit_package
from compiler.host.scratch import scratch_folder
from compiler.lit.configuration import Configuration, restore
from compiler.support.errors import PassblameError
from compiler.support.text import decode, shorten

# A project's own lit.cfg.py needs its build folder, which is not kept. This repeats what it set.
_CONFIG = """
import json, pathlib, lit.formats
settings = json.loads(pathlib.Path(__file__).with_name("settings.json").read_text())
config.name = "passblame"
config.test_format = lit.formats.ShTest()
config.suffixes = [settings["suffix"]]
config.test_exec_root = settings["output"]
config.environment.update(settings["env"])
config.substitutions.extend(map(tuple, settings["substitutions"]))
config.available_features.update(settings["features"])
config.pipefail = settings["pipefail"]
config.recursiveExpansionLimit = settings["expansions"]
"""
_START = "import sys; sys.path.append(sys.argv.pop(1)); from lit.main import main; main()"
_STATUS = re.compile(r"^([A-Z]+): passblame :: ", re.MULTILINE)
_MISSING_TOOL = re.compile(r"'([^'\n]+)': command not found")
_FOREIGN_SUBSTITUTION = re.compile(
    r"%(?!%|/?[sSptT]\b|[sSptT][^a-zA-Z]|\(line|if\b|else\b|basename_t|\{|\})[A-Za-z_]\w*%?"
)


class LitTest(Struct, frozen=True):
    name: str  # its path in the repository
    content: bytes
    inputs: dict[str, bytes] = {}  # the files that it names through %S
    tool: str = ""  # what it calls the compiler, where that is known


class LitResult(Struct, frozen=True, tag="lit"):
    status: Literal["green", "red", "not-run"]
    detail: str = ""
    is_unsupported: bool = False  # the test or its suite says that it is not to be run here


def run_test(compiler: Compiler, test: LitTest, settings: LitSettings, timeout: float) -> LitResult:
    text = decode(test.content)
    with scratch_folder() as scratch:
        suite, output = scratch / "suite", scratch / "output"
        root = suite / "tests"
        output.mkdir()
        if test.tool and not compiler.is_sandboxed:  # it has the flags of the user's command
            protect = PrivateFiles(scratch).protect
            first, _, rest = text.partition("\n")
            text = " ".join(map(protect, first.split(" "))) + f"\n{rest}"
        _write_files(root, {**test.inputs, test.name: text.encode()})
        recorded = restore(compiler, test.name, root)
        own = recorded or Configuration()
        if own.unsupported:
            why = "the project's LIT configuration marks it unsupported"
            return LitResult("not-run", why, is_unsupported=True)
        if unknown := _unknown_substitution(text, [*settings.substitutions, *own.names]):
            return LitResult("not-run", f"it uses {unknown}, which [lit] substitutions lacks")
        tools = _configure(suite, output, compiler, test, settings, own)
        package = lit_package()
        command = Command(
            (), timeout, merge_stdout=True, readable=compiler.readable, writable=[output]
        )
        args = [
            "-c",
            _START,
            str(package.parent),
            "--verbose",
            "--workers=1",
            str(root / test.name),
        ]
        command = in_python(command, *args, needs=[*tools, suite, package])
        finished = compiler.launch(command)
        result = _interpret(finished, f"{root}/")
        if recorded and result.status == "red" and (lost := _lost_file(finished.output, root)):
            return LitResult("not-run", f"it needs {lost}, which [build] artifacts lacks")
        return result


def _unknown_substitution(text: str, known: list[str]) -> str | None:
    commands = " ".join(run_lines(text)).replace("%%", "")
    for name in sorted(known, key=len, reverse=True):
        commands = commands.replace(name, "")
    return match.group() if (match := _FOREIGN_SUBSTITUTION.search(commands)) else None


def _lost_file(output: str, root: Path) -> str | None:
    """Find a file under `root` that a test's commands name, and that does not exist."""
    commands = " ".join(re.findall(r"(?m)^# executed command: .*", output))
    names = re.findall(rf"{re.escape(str(root))}/([\w./+-]+)", commands)
    return next((name for name in names if not os.path.lexists(root / name)), None)


def _write_files(root: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise PassblameError(f"'{name}' is not a path inside the repository.")
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        # A suite's configuration is code, and only ours may run.
        if not path.name.startswith("lit."):
            (root / path).write_bytes(content)
            (root / path).chmod(0o755 if content.startswith(b"#!") else 0o644)


def _configure(
    suite: Path,
    output: Path,
    compiler: Compiler,
    test: LitTest,
    settings: LitSettings,
    own: Configuration,
) -> list[Path]:
    """Write `lit.cfg.py` for one test. Return the extra folders that a sandbox must show it."""
    program = compiler.path.absolute()
    # Debian's `mlir-opt-16` is a link into the folder that has the other tools of its version.
    beside = [str(program.resolve().parent), str(program.parent), *settings.path]
    name = compiler_name(decode(test.content)) or ""
    name = test.tool or (name if _stands_in(compiler, name, beside) else program.name)
    wrapper = suite / "bin" / name
    wrapper.parent.mkdir()
    # A tool that is itself a wrapper must not find this one again.
    command = shlex.join([str(program), *compiler.own_args])
    wrapper.write_text(f'#!/bin/sh\nPATH=${{PATH#*:}}\nexec {command} "$@"\n')
    wrapper.chmod(0o755)
    llvm = [found.parent] if (found := file_check()) else []  # with `not` and their kin
    inherited = os.environ.get("PATH", os.defpath)
    folders = [wrapper.parent, *beside, own.env.get("PATH"), *llvm, inherited]
    libraries = [env.get("LD_LIBRARY_PATH") for env in (compiler.env, own.env)]
    substitutions = [(re.escape(old), new) for old, new in settings.substitutions.items()]
    env = {**compiler.env, **own.env, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    env["PATH"] = ":".join(map(str, filter(None, folders)))
    env |= {"LD_LIBRARY_PATH": ":".join(filter(None, libraries))} if any(libraries) else {}
    options = {
        "suffix": PurePosixPath(test.name).suffix,
        "output": str(output),
        "env": env,
        "substitutions": [*substitutions, *own.substitutions],
        "features": [*settings.features, *own.features],
        "pipefail": own.pipefail,
        "expansions": own.expansions,
    }
    (suite / "settings.json").write_text(json.dumps(options))
    (suite / "lit.cfg.py").write_text(_CONFIG)
    return llvm


def _stands_in(compiler: Compiler, name: str, folders: list[str]) -> bool:
    """Whether a RUN line's program `name` should run the compiler under test."""
    if not is_called_opt(name):
        return False
    return shutil.which(name, path=":".join(folders)) is None or compiler.features.may_be_opt_tool


def _interpret(finished: Finished, folder: str) -> LitResult:
    output = finished.output.replace(folder, "")
    if finished.timed_out:
        return LitResult("red", "it does not finish in time")
    # The first such line is lit's own: a test's output comes after it.
    status = match.group(1) if (match := _STATUS.search(output)) else None
    if status in ("PASS", "XFAIL"):
        return LitResult("green", "it is expected to fail, and does" if status == "XFAIL" else "")
    if status == "UNSUPPORTED":
        why = "its REQUIRES or UNSUPPORTED line rules out [lit] features"
        return LitResult("not-run", why, is_unsupported=True)
    if missing := _MISSING_TOOL.search(output):
        return LitResult("not-run", f"it needs {missing.group(1)}, which [lit] path lacks")
    if status == "XPASS":
        return LitResult("red", "it is marked XFAIL, but passes")
    said = re.search(r"(?m)^# \| .*(?:error|Assertion|ERROR).*", output)
    if status == "FAIL":
        return LitResult("red", shorten(said.group()[4:], 300) if said else "")
    reason = output.partition("*" * 20 + "\n")[2].partition("\n****")[0] or output
    return LitResult("not-run", shorten(" ".join(reason.split()), 300))
