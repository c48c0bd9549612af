"""Run a script as its Python would, and record each compile in it.

This file is copied beside a `settings.json`, and is run by the user's Python, which may be old or
run under Wine. So it uses only the standard library. It is the main program and no `sitecustomize`,
which leaves the user's own in place.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import io
import itertools
import json
import os
import re
import runpy
import shlex
import shutil
import signal
import site
import subprocess
import sys
import threading
import traceback
import types
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

MOST_COMPILES = 200

_HERE = Path(__file__).absolute().parent
_RECORDS = _HERE / "records"
_AS_CHILD = "--passblame-child"
_OF_COMPILE = "_passblame_compile"  # marks the exception of a failed pass manager
_COMPILER = re.compile(r".*-(?:compile|opt|translate)(?:-\d+)?|catalyst")
_PLAIN_WORDS = re.compile(r"""(?:[\w \t=,./:@%+-]|'[^']*'|"[^"$`\\]*")*""")  # a shell only unquotes
# These packages make their pass managers in C++.
_OUT_OF_REACH = ("jaxlib", "openvino", "tensorflow")
_THROUGH_CTYPES = "iree.compiler.api"  # so does this module, which loads no native one
_OWN_MISTAKES = (AssertionError, AttributeError, LookupError, NameError, TypeError)
_FOR_CHECKS = {
    "large_elements_limit": 256,
    "enable_debug_info": True,
    "print_generic_op_form": True,
}
_one_at_a_time = threading.RLock()  # all threads share the error stream
_script = ""


def _write(file: Path, **fields: object) -> None:
    file.write_text(json.dumps(fields, ensure_ascii=False), "utf-8", "replace")


def _line_of_script() -> int | None:
    frames = traceback.walk_stack(None)
    return next((line for frame, line in frames if frame.f_code.co_filename == _script), None)


def _new_record(**fields: object) -> Path | None:
    """Make the next compile's folder. Forked processes take their numbers from the same series."""
    line = _line_of_script()
    for number in range(MOST_COMPILES):
        with contextlib.suppress(FileExistsError):
            (folder := _RECORDS / str(number)).mkdir()
            _write(folder / "start.json", line=line, **fields)
            return folder
    _write(_RECORDS / "too-many.json")
    return None


@contextlib.contextmanager
def _recording(folder: Path) -> Iterator[None]:
    """Send the error stream to a compile's log, and record how the compile ends."""
    with _one_at_a_time, (folder / "log").open("ab", buffering=0) as log:
        stream = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception as error:
            # The bindings keep diagnostics for their exception.
            for each in getattr(error, "error_diagnostics", ()):
                log.write(f"\n{each.location}: error: {each.message}\n".encode("utf-8", "replace"))
            _write(folder / "end.json", status=1)
            vars(error)[_OF_COMPILE] = folder.name
            raise
        else:
            _write(folder / "end.json", status=0)
        finally:
            os.dup2(stream, 2)
            os.close(stream)


def _opt_tool_near(library: str) -> str | None:
    """Find the `opt` tool in the package of a native module."""
    package = (it for it in Path(library).parents[1].glob("*") if it.is_dir())
    for folder in (Path(library).parent, *package):
        if tools := [it for it in folder.glob("*-opt") if os.access(it, os.X_OK)]:
            return str(tools[0])
    return None


def _watch_bindings(manager: Any, library: str) -> None:
    run, add, parse = manager.run, getattr(manager, "add", None), manager.parse
    enable_printing = manager.enable_ir_printing
    has_both = "print_before_all" in (enable_printing.__doc__ or "")
    form = {name: it for name, it in _FOR_CHECKS.items() if name in (enable_printing.__doc__ or "")}
    # A reference would keep a manager alive past its context. An id is forgotten when it is reused.
    printing: set[int] = set()

    def watched_run(self: Any, *args: Any, **named: Any) -> Any:
        given = next(iter((*args, *named.values())), None)
        op = getattr(given, "operation", None)
        kind = "around" if has_both else "after"
        if op is None or not (folder := _new_record(dumps=kind, opt=_opt_tool_near(library))):
            return run(self, *args, **named)
        module = op.get_asm(use_local_scope=True, **_FOR_CHECKS)
        (folder / "input").write_bytes(module.encode("utf-8", "replace"))
        op.context.enable_multithreading(False)
        if id(self) not in printing:
            printing.add(id(self))
            enable_printing(self, **form, **({"print_before_all": True} if has_both else {}))
        with _recording(folder):
            return run(self, *args, **named)

    def watched_add(self: Any, *args: Any, **named: Any) -> Any:
        printing.discard(id(self))
        return add and add(self, *args, **named)

    def watched_parse(*args: Any, **named: Any) -> Any:
        printing.discard(id(made := parse(*args, **named)))
        return made

    manager.run, manager.parse = watched_run, staticmethod(watched_parse)
    manager.enable_ir_printing = lambda *_, **__: None  # its dumps would mix with ours
    if add:
        manager.add = watched_add


def _print_apart(module: object, file: Path) -> None:
    """Print a module in a forked process, since some releases crash on their own last IR."""
    if not hasattr(os, "fork"):
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about threads, which the child does not use
        child = os.fork()
    if child == 0:
        try:
            os.close(2)
            file.write_bytes(str(module).encode("utf-8", "replace"))
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def _watch_triton(manager: Any, library: str) -> None:
    run, enable_debug = manager.run, manager.enable_debug

    def watched_run(self: Any, module: Any, *args: Any) -> Any:
        if not (folder := _new_record(dumps="before", opt=_opt_tool_near(library))):
            return run(self, module, *args)
        with _recording(folder):
            os.environ.pop("MLIR_DUMP_PATH", None)  # it would take the dumps elsewhere
            os.environ["MLIR_ENABLE_DUMP"] = "1"
            enable_debug(self)
            del os.environ["MLIR_ENABLE_DUMP"]
            result = run(self, module, *args)
            _print_apart(module, folder / "output")
            return result

    manager.run, manager.enable_debug = watched_run, lambda _: False


def _watch(module: types.ModuleType) -> None:
    """Wrap the pass manager of a native module, if it has one."""
    inner, library = vars(module), getattr(module, "__file__", None) or ""
    if manager := getattr(inner.get("passmanager"), "PassManager", None):
        _watch_bindings(manager, library)
    elif hasattr(manager := getattr(inner.get("ir"), "pass_manager", None), "enable_debug"):
        _watch_triton(manager, library)
    if (package := module.__name__.partition(".")[0]) in _OUT_OF_REACH:
        _write(_RECORDS / "out-of-reach.json", package=package)


def _watch_native_modules() -> None:
    loader: Any = importlib.machinery.ExtensionFileLoader
    load = loader.exec_module

    def load_and_watch(self: Any, module: types.ModuleType) -> None:
        load(self, module)
        _watch(module)

    for module in list(sys.modules.values()):  # a `sitecustomize` may have loaded some
        if isinstance(getattr(module, "__loader__", None), loader):
            _watch(module)
    loader.exec_module = load_and_watch


def _compile_in(line: str) -> list[str]:
    """Split a shell's command if it only starts a compiler. Record one that does more with it."""
    if not any(_COMPILER.fullmatch(word) for word in re.findall(r"[\w.+-]+", line)):
        return []
    if os.name != "nt" and _PLAIN_WORDS.fullmatch(line.strip()):
        words = shlex.split(line)
        if _COMPILER.fullmatch(Path(words[0]).name):
            return words
    _write(_RECORDS / "through-shell.json", line=_line_of_script())
    return []


def _watch_system() -> None:
    system = os.system

    def watched_system(command: Any) -> int:
        if not _compile_in(os.fsdecode(command)):
            return system(command)
        status = subprocess.call(command, shell=True)
        return -status if status < 0 else status << 8  # as `wait` encodes it

    os.system = watched_system


def _watch_children() -> None:
    popen: Any = subprocess.Popen
    start: Callable[..., None] = popen.__init__

    def watched_start(self: Any, args: Any, *others: Any, **named: Any) -> None:
        words = list(map(os.fsdecode, args if isinstance(args, (list, tuple)) else [args]))
        words = _compile_in(words[0]) if words and named.get("shell") else words
        words = [] if others or named.get("executable") else words
        program = shutil.which(words[0]) if words else None
        folder = None
        if program and _COMPILER.fullmatch(Path(program).name):
            source = _input_among(words[1:], Path(named.get("cwd") or ""), named.get("stdin"))
            command = [str(Path(program).absolute()), *words[1:]]
            folder = _new_record(command=command, input=source) if source else None
        if folder is None:
            return start(self, args, *others, **named)
        named["shell"] = False
        start(self, [sys.executable, "-I", __file__, _AS_CHILD, str(folder)], **named)
        self.args = args
        return None

    popen.__init__ = watched_start


def _input_among(args: list[str], cwd: Path, stdin: object) -> str | None:
    """Return the argument that names a compiler's input, or `-` for its standard input."""
    pairs = zip(["", *args], args)  # noqa: B905
    named = [word for before, word in pairs if before != "-o" and not word.startswith("--")]
    files = (word for word in named if word == "-" or os.path.isfile(cwd / word))  # noqa: PTH113
    is_question = any(word.lstrip("-").startswith(("help", "version")) for word in args)
    return None if is_question else next(files, None if stdin is None else "-")


def _run_child(folder: Path) -> None:
    """Stand between the script and a compiler that it starts, to keep that one's input."""
    record, kept = json.loads((folder / "start.json").read_text("utf-8")), folder / "input"
    is_piped = record["input"] == "-"
    kept.write_bytes(sys.stdin.buffer.read() if is_piped else Path(record["input"]).read_bytes())
    with kept.open("rb") as source:
        status = subprocess.call(record["command"], stdin=source if is_piped else None)
    _write(folder / "end.json", status=status)
    if status < 0:
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


def _use_release(folder: str) -> None:
    """Put an installed release before all other packages, for child processes too."""
    folder, known = str(Path(folder).absolute()), list(sys.path)
    site.addsitedir(folder)
    sys.path[:] = [*(each for each in sys.path if each not in known), *known]
    for name, own in (("PYTHONPATH", folder), ("PATH", str(Path(folder, "bin")))):
        os.environ[name] = os.pathsep.join(filter(None, [own, os.environ.get(name)]))
    # A package may look for its own programs where pip would have put them.
    import sysconfig

    get_paths, scripts = sysconfig.get_paths, {"scripts": str(Path(folder, "bin"))}
    sysconfig.get_paths = lambda *args, **named: {**get_paths(*args, **named), **scripts}


def _record_exception(error: BaseException) -> None:
    def lines_of(each: BaseException) -> list[int]:
        frames = traceback.walk_tb(each.__traceback__)
        return [line for frame, line in frames if frame.f_code.co_filename == _script]

    def causes(each: BaseException | None) -> Iterator[BaseException]:
        while each is not None:
            yield each
            each = each.__cause__ or each.__context__

    chain = list(itertools.islice(causes(error), 20))
    is_unreadable = isinstance(error, SyntaxError) and error.filename == _script
    _write(
        _RECORDS / "exception.json",
        name=type(error).__name__,
        message=str(error)[:4000],
        cause=str(error.__cause__ or "")[:4000],
        compile=next(filter(None, (getattr(each, _OF_COMPILE, None) for each in chain)), None),
        line=next(reversed(lines_of(error)), None),
        lines=[line for each in chain for line in lines_of(each)],
        missing=error.name if isinstance(error, ModuleNotFoundError) else None,
        is_unreadable=is_unreadable,
        is_own=isinstance(error, _OWN_MISTAKES) and len(chain) == 1,
    )


def _watch_unittest(failures: list[BaseException]) -> None:
    """Collect the exceptions of failing tests, which their runner keeps to itself."""
    import unittest

    def keeping(add: Callable[..., None]) -> Callable[..., None]:
        def keep_and_add(self: Any, test: Any, info: Any) -> None:
            failures.append(info[1])
            add(self, test, info)

        return keep_and_add

    for name in ("addError", "addFailure"):
        setattr(unittest.TestResult, name, keeping(getattr(unittest.TestResult, name)))


def _watch_pytest(failures: list[BaseException]) -> None:
    calls = importlib.import_module("pytest").CallInfo
    make_call = calls.from_call

    def call_and_keep(*args: Any, **named: Any) -> Any:
        call = make_call(*args, **named)
        if call.excinfo and isinstance(call.excinfo.value, Exception):
            failures.append(call.excinfo.value)
        return call

    calls.from_call = call_and_keep


class _NoInput(io.RawIOBase):
    """Stands for the empty standard input, and records that the script has asked for some."""

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, _: Any) -> int:
        _write(_RECORDS / "reads-input.json")
        return 0


def _run_as_main() -> None:
    if sys.argv[0] == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return
    # Pickling, and a spawned process, look for the script under this name.
    sys.modules["passblame_hook"], module = sys.modules["__main__"], types.ModuleType("__main__")
    sys.modules["__main__"], module.__file__ = module, _script
    exec(compile(Path(_script).read_bytes(), _script, "exec", dont_inherit=True), vars(module))


def _run_script() -> None:
    global _script
    settings = json.loads((_HERE / "settings.json").read_text("utf-8"))
    _write(_RECORDS / "start.json", is_windows=os.name == "nt")
    del sys.argv[0]
    _script = str(Path(settings["script"]).absolute())
    has_own_folder = Path(sys.path[0]).resolve() == _HERE.resolve()
    del sys.path[:has_own_folder]
    if settings["release"]:
        _use_release(settings["release"])
    first = Path.cwd() if sys.argv[0] == "-m" else Path(_script).parent
    failed_tests: list[BaseException] = []
    if settings["watches"]:
        _watch_native_modules()
        _watch_children()
        _watch_system()
        text = f"{sys.argv[1:2] * (sys.argv[0] == '-m')} {Path(_script).read_bytes()!r}"
        for runner, watch in (("unittest", _watch_unittest), ("pytest", _watch_pytest)):
            if runner in text and importlib.util.find_spec(runner):
                watch(failed_tests)
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_NoInput()), "utf-8")
    sys.path[:0] = [str(first)] * has_own_folder
    try:
        _run_as_main()
    except SystemExit as ending:
        if ending.code:
            _record_exception(next(iter(failed_tests), ending))
        raise
    except Exception as error:
        _record_exception(error)
        own = error.__traceback__
        while own and own.tb_frame.f_globals is globals():
            own = own.tb_next
        sys.excepthook(type(error), error.with_traceback(own), own)
        sys.exit(1)
    finally:
        if _THROUGH_CTYPES in sys.modules:
            _write(_RECORDS / "out-of-reach.json", package=_THROUGH_CTYPES)
        _write(_RECORDS / "end.json", status=0)


if __name__ == "__main__":
    _run_child(Path(sys.argv[2])) if sys.argv[1] == _AS_CHILD else _run_script()
