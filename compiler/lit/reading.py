"""Read what lit prints of one test: whether it is green, and which line fails."""

import os
import re
import signal
from pathlib import Path

from compiler.dumps.diagnostics import error_lines, lacks_feature, shows_nothing, usage_error
from compiler.host.process import Finished
from compiler.model.lit_result import LitResult
from compiler.support.text import decode, shorten

NAMED = "named-"  # begins the folder of a test that comes from no commit
_COMMAND = re.compile(r"(?m)^# executed command: ")
_STATUS = re.compile(r"(?m)^# error: command failed with exit status: (-?\d+)")
# A program whose reader has given up dies of that. LLVM's tools turn the signal into status 74.
_BROKEN_PIPE = (-signal.SIGPIPE, os.EX_IOERR)


def result_of(code: str, output: str, root: Path, name: str, content: bytes) -> LitResult:
    """Interpret lit's `code` and `output` for the test with this `name`, in the folder `root`."""
    if code in ("PASS", "FLAKYPASS"):
        return LitResult("green")
    if code == "XFAIL":
        return LitResult("green", "it is expected to fail, and does", is_xfail=True)
    if code == "XPASS":
        return LitResult("red", "it is marked XFAIL, but passes")
    if code == "UNSUPPORTED":
        why = "its REQUIRES or UNSUPPORTED line rules out [lit] features"
        return LitResult("not-run", why, is_unsupported=True)
    if missing := re.search(r"'([^'\n]+)': command not found", output):
        tool = missing[1].removeprefix(f"{root}/")
        why = f"it needs {tool}, which neither [build] artifacts nor [lit] path has"
        return LitResult("not-run", why, lacks_feature=True)
    if lost := _lost_file(output, root):
        if name.startswith(NAMED):
            return LitResult("not-run", f"it needs {lost.partition('/')[2]}, which is missing")
        return LitResult("not-run", f"it needs {lost}, which [build] artifacts lacks")
    if code != "FAIL":
        return LitResult("not-run", shorten(" ".join(output.replace(f"{root}/", "").split()), 300))
    if "error: no check strings found" in output and name.startswith(NAMED):
        # A bug report often keeps a test's RUN line, and none of its CHECK lines.
        return LitResult("not-run", "it has no CHECK line for its FileCheck command")
    return _failure(output.replace(f"{root}/", ""), name, content)


def _failure(output: str, name: str, content: bytes) -> LitResult:
    commands = ((it, _STATUS.search(it)) for it in _COMMAND.split(output)[1:])
    failed = [(it, int(status[1])) for it, status in commands if status]
    block, status = min(failed, key=lambda it: it[1] in _BROKEN_PIPE, default=("", 1))
    program = next((it for it in block.split() if it not in ("not", "--crash", "env")), "it")
    said = "\n".join(re.findall(r"(?m)^# \| (.*)", block.rpartition("# .---command stderr")[2]))
    finished = Finished(status, False, said, 0)
    if why := shows_nothing(finished):
        return LitResult("not-run", f"{Path(program).name} {why}")
    error = next(iter(re.findall(r"(?m)^.*(?:error:|Assertion|ERROR).*", said)), "")
    error = error or usage_error(said) or ""
    ending = f"dies of {finished.signal}" if finished.signal else f"exits with status {status}"
    if block.startswith(("not ", "! ")) and not finished.signal:
        error, ending = "", "does not fail as the test expects"
    line = next(iter(error_lines(error, name)), None)
    run_line = re.search(r"(?m)^# RUN: at line (\d+)", output)
    text = "".join(decode(content).split("\n")[line - 1 : line]).strip() if line else ""
    detail = error.partition("error: ")[2] if line else error
    return LitResult(
        "red",
        shorten(detail or f"{Path(program).name} {ending}", 300),
        lacks_feature=program.rpartition("/")[2] != "FileCheck" and lacks_feature(said),
        run_line=int(run_line[1]) if run_line else None,
        line=line,
        text=shorten(text, 300),
    )


def _lost_file(output: str, root: Path) -> str | None:
    """Find a file under `root` that a test's commands name, and that does not exist."""
    commands = " ".join(re.findall(r"(?m)^# executed command: .*", output))
    names = re.findall(rf"{re.escape(str(root))}/([\w./+-]+)", commands)
    return next((name for name in names if not os.path.lexists(root / name)), None)
