"""Run LIT tests with one compiler, under the real `lit`, wherever that compiler runs."""

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from compiler.backends.companions import companion, file_check
from compiler.backends.private_files import PrivateFiles, files_named_in
from compiler.backends.program import Compiler
from compiler.commands.lit_test import LitTest
from compiler.commands.run_lines import as_patterns, run_lines
from compiler.commands.stages import without_version
from compiler.config import Limits, LitSettings
from compiler.host.limits import Watchdog
from compiler.host.process import Command
from compiler.host.python import in_python, lit_package
from compiler.host.scratch import scratch_folder
from compiler.lit.configuration import Configuration, RecordedSuites
from compiler.lit.expectations import EXCLUDED
from compiler.lit.reading import NAMED, result_of
from compiler.lit.safety import programs_in, why_unsafe
from compiler.lit.tools import tool_folders, tools_of, write_wrappers
from compiler.model.lit_result import LitResult
from compiler.support.errors import PassblameError
from compiler.support.text import decode, shorten

_SCRIPT = Path(__file__).with_name("lit_main.py")
_MOST_TIMEOUTS = 3  # for a test of many RUN lines
_SECONDS_TO_START = 2


class _Job(NamedTuple):
    test: LitTest
    name: str  # its path below the root
    settings: dict[str, object]
    seconds: float
    replaced: str  # a program of another name, for which the tool stands in


class _Stuck(Exception):
    pass


def run_test(compiler: Compiler, test: LitTest, settings: LitSettings, timeout: float) -> LitResult:
    return run_tests(compiler, [replace(test, lit=settings)], timeout, Limits())[0]


def run_tests(
    compiler: Compiler, tests: Sequence[LitTest], timeout: float, limits: Limits
) -> list[LitResult]:
    """Run tests one after another in one process of lit's. No two of a project may share a path."""
    with scratch_folder() as scratch:
        suite = _Suite(compiler, scratch, timeout)
        prepared = [suite.add(test, number) for number, test in enumerate(tests)]
        waiting, done = [each for each in prepared if isinstance(each, _Job)], list[LitResult]()
        while waiting[len(done) :]:  # a test that hangs takes lit with it
            done += suite.run(waiting[len(done) :], limits)
    results = iter(done)
    found = (next(results) if isinstance(each, _Job) else each for each in prepared)
    return [
        replace(result, is_configured=suite.is_configured(test))
        for test, result in zip(tests, found, strict=True)
    ]


@dataclass
class _Suite:
    """A scratch copy of some tests. The project's own lit.cfg.py needs its build folder."""

    compiler: Compiler
    scratch: Path
    timeout: float
    _wrappers: dict[tuple[tuple[str, str], ...], Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._root, self._output = self.scratch / "suite/tests", self.scratch / "output"
        self._root.mkdir(parents=True)
        self._output.mkdir()
        self._recorded = RecordedSuites(self.compiler, self._root)
        # `not` and its kin lie beside FileCheck.
        self._llvm = [found.parent] if (found := file_check()) else []

    def add(self, test: LitTest, number: int) -> _Job | LitResult:
        """Write a test's files. Return how to run it, or else why it is not run."""
        is_named, text = test.role == "named", decode(test.content)
        own = Configuration() if is_named else self._recorded.settings_for(test.name)
        if not is_named and self._recorded.excludes(test.name, test.spelled_out):
            return LitResult("not-run", EXCLUDED, True, is_excluded=True)
        if own.unsupported:
            return LitResult(
                "not-run", "the project's LIT configuration marks it unsupported", True
            )
        features = [*test.lit.features, *own.features]
        given = test.lit.substitutions
        try:
            lines = run_lines(text, given | dict.fromkeys(own.names, "true") | given, features)
            if unknown := [name for line in lines for name in line.unknown_substitutions]:
                raise PassblameError(f"it uses {unknown[0]}, which [lit] substitutions lacks")
            if not lines:
                raise PassblameError("it has no RUN line")
            tools = tools_of(self.compiler, test, programs_in(lines), partial(self._is_given, own))
            if is_named and not self.compiler.is_sandboxed:
                why = why_unsafe(lines, test, tools) or _why_tool_is_unsafe(self.compiler)
                if why:
                    raise PassblameError(f"{why}, and only a committed test may")
            name = self._write(test, number)
        except PassblameError as error:
            return LitResult("not-run", shorten(str(error).rstrip("."), 300))
        substitutions = [*as_patterns(given), *own.substitutions, (r"%T\b", str(self._output))]
        settings: dict[str, object] = {
            "name": name,
            "root": str(self._root),
            "output": str(self._output),
            "env": self._environment(tools, test.lit, own),
            "inherits": is_named,  # a user's own tool may need any of their variables
            "substitutions": substitutions,
            "features": features,
            "pipefail": own.pipefail,
            "expansions": own.expansions,
        }
        seconds, tool = self.timeout * min(len(lines), _MOST_TIMEOUTS), self.compiler.name
        replaced = (it for it in tools if it != tool and tools[it] == tools[tool])
        return _Job(test, name, settings, seconds, next(replaced, ""))

    def _is_given(self, own: Configuration, program: str) -> bool:
        """Whether the project's own lit would find a program of this name."""
        is_on_path = shutil.which(program, path=own.env.get("PATH", "")) is not None
        return is_on_path or program in self._recorded.built_programs

    def is_configured(self, test: LitTest) -> bool | None:
        # The base's version of a test may lie in a folder that the change has moved.
        is_heads = test.role in ("configured", "changed")
        return self._recorded.covers(test.name) if is_heads else None

    def run(self, jobs: Sequence[_Job], limits: Limits) -> list[LitResult]:
        """Run the jobs up to the first that lit does not survive. That one gets a result too."""
        file, package = self._root.with_name("jobs.json"), lit_package()
        file.write_text(json.dumps([each.settings for each in jobs]))
        said, deadline = bytearray(), time.monotonic() + jobs[0].seconds + _SECONDS_TO_START

        def on_output(data: bytes) -> None:
            nonlocal deadline
            said.extend(data)
            if b"\n" in data:
                deadline = time.monotonic() + jobs[min(said.count(b"\n"), len(jobs) - 1)].seconds

        def on_tick() -> None:
            if time.monotonic() > deadline:
                raise _Stuck

        command = Command(
            (),
            sum(each.seconds for each in jobs) + 2 * _SECONDS_TO_START,
            merge_stdout=True,
            on_output=on_output,
            on_tick=on_tick,
            watchdog=Watchdog(limits, self.scratch, None),
            readable=self.compiler.readable,
            writable=[self._output],
        )
        needs = [*self._llvm, self._root.parent, package, _SCRIPT]
        command = in_python(command, str(_SCRIPT), str(package.parent), str(file), needs=needs)
        try:
            ending = self.compiler.launch(command).output.strip().rpartition("\n")[2]
            last = LitResult("not-run", shorten(f"lit ended without a result: {ending}", 300))
        except _Stuck:
            last = LitResult("red", "it does not finish in time")
        except PassblameError as error:
            last = LitResult("not-run", str(error))
        return [*self._results(jobs, bytes(said)), last][: len(jobs)]

    def _results(self, jobs: Sequence[_Job], said: bytes) -> Iterator[LitResult]:
        with contextlib.suppress(ValueError, TypeError):  # what follows is no result
            for job, line in zip(jobs, said.split(b"\n"), strict=False):
                code, output = json.loads(line)
                output = str(output).replace(f"{self._output}/", "")
                result = result_of(code, output, self._root, job.name, job.test.content)
                is_misfit = job.replaced and result.status == "red" and result.lacks_feature
                yield self._as_stand_in(result, job) if is_misfit else result

    def _as_stand_in(self, result: LitResult, job: _Job) -> LitResult:
        """Say that a test which asks for more than the tool has was written for another one."""
        tool, meant = self.compiler, job.replaced
        if tool.is_built:
            return replace(result, detail=f"{result.detail} (with {tool.name} in place of {meant})")
        is_another = without_version(meant) not in map(without_version, (tool.name, job.test.tool))
        if is_another and companion(tool, meant):
            why = f"it is for {meant}, so give that as the tool. {tool.name} says: {result.detail}"
            return LitResult("not-run", why, lacks_feature=True)
        return result

    def _write(self, test: LitTest, number: int) -> str:
        """Write a test and its inputs below the root, and return its path there."""
        content = test.content
        if test.tool and test.role != "named" and not self.compiler.is_sandboxed:
            # A generated test has the flags of the user's command.
            protect, (first, _, rest) = PrivateFiles(self.scratch).protect, content.partition(b"\n")
            content = " ".join(map(protect, decode(first).split(" "))).encode() + b"\n" + rest
        folder = f"{NAMED}{number}/" if test.role == "named" else ""
        own = PurePosixPath(folder, test.folder_in_suite, PurePosixPath(test.name).name)
        name = str(own) if folder else test.name
        name = re.sub(r"[^\w./+-]", "_", name)  # lit does not quote `%s`
        files = {folder + path: data for path, data in test.inputs.items()} | {name: content}
        for each, data in files.items():
            path = PurePosixPath(each)
            if path.is_absolute() or ".." in path.parts:
                raise PassblameError(f"'{each}' is not a path inside the repository.")
            file = self._root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)  # it may be a link into the stored build
            file.write_bytes(data)
            file.chmod(0o755 if data.startswith(b"#!") and not folder else 0o644)
        return name

    def _environment(
        self, tools: dict[str, str], settings: LitSettings, own: Configuration
    ) -> dict[str, str]:
        key, beside = tuple(sorted(tools.items())), tool_folders(self.compiler, settings)
        if key not in self._wrappers:
            self._wrappers[key] = folder = self._root.with_name(f"bin-{len(self._wrappers)}")
            write_wrappers(folder, tools, beside)
        compiler, inherited = self.compiler, os.environ.get("PATH", os.defpath)
        folders = [self._wrappers[key], *beside, own.env.get("PATH"), *self._llvm]
        libraries = [env.get("LD_LIBRARY_PATH") for env in (compiler.env, own.env)]
        env = {**compiler.env, **own.env, "LLVM_DISABLE_SYMBOLIZATION": "1"}
        env["PATH"] = ":".join(map(str, filter(None, [*folders, inherited])))
        return env | (
            {"LD_LIBRARY_PATH": ":".join(filter(None, libraries))} if any(libraries) else {}
        )


def _why_tool_is_unsafe(compiler: Compiler) -> str | None:
    """Only a trace gives the tool private copies of the files that its own arguments name."""
    names_file = any("/" in word or files_named_in(word) for word in compiler.own_args)
    return "its tool is given a file" if names_file else None
