"""A Python script, which the tool runs under a hook that records each compile in it."""

import io
import json
import shutil
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal, TypeVar

import msgspec
from msgspec import Struct

from compiler.backends.no_passes import NoPasses
from compiler.dumps import tree
from compiler.dumps.events import LostDumps
from compiler.host.process import Finished

_HOOK = Path(__file__).with_name("script_hook.py")
_LONGEST_RECORD = 1 << 20

Record = TypeVar("Record")


class Compile(Struct, frozen=True):
    """One run of a pass manager inside the script, or of a compiler that the script starts."""

    line: int | None  # of the script
    dumps: Literal["around", "before", "after"] | None = None  # its passes; None for a program
    opt: str | None = None  # the `opt` tool of the pass manager's package
    command: list[str] = []
    input: str = ""  # among the command's words


class Raised(Struct, frozen=True):
    """The exception that ended the script."""

    name: str
    message: str
    cause: str
    compile: str | None  # the run of a pass manager that raised it, or one of its causes
    line: int | None
    lines: list[int]  # of the script, through which it and its causes came
    missing: str | None  # the module that could not be imported
    is_unreadable: bool  # the script is no Python
    is_own: bool  # of a kind that no compiler raises for a failed pass


class _Start(Struct):
    is_windows: bool


class _End(Struct):
    status: int


class _OutOfReach(Struct):
    package: str


class _ThroughShell(Struct):
    line: int | None


class Recording:
    """What the hook wrote in one run. The script may be a stranger's, so no link is followed."""

    def __init__(self, folder: Path, finished: Finished) -> None:
        self.finished = finished
        self._folder = folder
        is_moved = folder.resolve() != folder
        self._files = set() if is_moved else set(tree.list_files(folder))
        start = self._read(_Start, "start.json")
        self.has_started = start is not None
        # Windows has no signals, so there a crash shows only in that Python never got to its end.
        self.has_died = bool(start and start.is_windows and not self._read(_End, "end.json"))
        self.raised = self._read(Raised, "exception.json")
        self.has_too_many = ("too-many.json",) in self._files
        self.reads_input = ("reads-input.json",) in self._files
        self.through_shell = self._read(_ThroughShell, "through-shell.json")
        beyond = self._read(_OutOfReach, "out-of-reach.json")
        self.out_of_reach = beyond.package if beyond else None

    @cached_property
    def compiles(self) -> dict[str, Compile]:
        names = sorted({path[0] for path in self._files if path[0].isdecimal()}, key=int)
        return {name: it for name in names if (it := self._read(Compile, name, "start.json"))}

    def status_of(self, name: str) -> int | None:
        """Return how a compile ended, or None if it was under way when the script did."""
        end = self._read(_End, name, "end.json")
        return end.status if end else None

    @cached_property
    def fatal_compile(self) -> str | None:
        """The compile that the script fails for. One that it merely survives is none."""
        if self.finished.ok:
            return None
        if self.raised and self.raised.compile:
            return self.raised.compile
        name, last = next(reversed(self.compiles.items()), ("", None))
        if last is None or (status := self.status_of(name)) == 0:
            return None
        # A program's failure is known only by the line from which the exception came.
        is_raised_for = self.raised and last.command and last.line in self.raised.lines
        return name if status is None or is_raised_for else None

    def last_written(self, name: str) -> float:
        is_there = (name, "log") in self._files
        return (self._folder / name / "log").lstat().st_mtime if is_there else 0

    def is_silent(self, name: str) -> bool:
        """Whether a pass manager printed nothing, as one does that has no pass to run."""
        is_there = (name, "log") in self._files
        return not is_there or not (self._folder / name / "log").lstat().st_size

    def open(self, *path: str) -> AbstractContextManager[BinaryIO]:
        """Open a recorded file. One that is not there reads as empty."""
        is_there = path in self._files
        return tree.open_below(self._folder, path) if is_there else io.BufferedReader(io.BytesIO())

    def _read(self, kind: type[Record], *path: str) -> Record | None:
        try:
            with self.open(*path) as stream:
                return msgspec.json.decode(stream.read(_LONGEST_RECORD), type=kind)
        except (msgspec.DecodeError, OSError, LostDumps, RecursionError):
            return None


class Script(NoPasses):
    @cached_property
    def args(self) -> list[str]:
        """Python's own flags, the script, and its arguments. Only a release needs the hook."""
        return self._with(self._hook(watches=False) if self.runner.compiler.release else None)

    def plain(self, *, one_thread: bool = False) -> Finished:
        return self.runner.run(self.args, env=self._variables(), merge_stdout=True)

    def timed(self, *flags: str) -> Finished:
        return self.runner.run(self.args, env=self._variables(), is_metered=True)

    def record(self) -> Recording:
        hook = self._hook(watches=True)
        finished = self.runner.run(self._with(hook), env=self._variables(), merge_stdout=True)
        return Recording(hook.with_name("records"), finished)

    def _with(self, hook: Path | None) -> list[str]:
        typed = self.typed_args if "{input}" in self.typed_args else ["{input}", *self.typed_args]
        at = next(at for at, word in enumerate(typed) if word in ("-m", "{input}"))
        own = [*self.runner.compiler.own_args, *typed[:at]]
        return [*own, *([str(hook)] if hook else []), *typed[at:]]

    def _hook(self, watches: bool) -> Path:
        folder, release = self._folder(), self.runner.compiler.release
        (folder / "records").mkdir()
        script = str(self.runner.source)
        settings = {"script": script, "release": release and str(release), "watches": watches}
        (folder / "settings.json").write_text(json.dumps(settings))
        return Path(shutil.copy(_HOOK, folder / "hook.py"))

    def _variables(self) -> dict[str, str]:
        # A kernel from Triton's cache would run no pass, and could be another release's.
        cache = {"TRITON_CACHE_DIR": str(self._folder()), "TRITON_ALWAYS_COMPILE": "1"}
        return cache | {"PYTHONUNBUFFERED": "1"}

    def _folder(self) -> Path:
        folder = self.runner.own_folder.resolve() / self.runner.new_path("").name
        folder.mkdir()
        return folder
