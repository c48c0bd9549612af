"""Read LLVM's stack dump: the program's arguments, and the frames that matter."""

import re

from compiler.support.text import shorten

_ARGUMENTS = re.compile(r"Program arguments: (.*)")
# With a symbolizer, and without.
_FRAME = re.compile(
    r"(?m)(?:#\d++ 0x[0-9a-f]++|(?:^|\s)\d++ ++\S++ ++0x[0-9a-f]++) ++(?![(+])(\S.*)"
)
_PLUMBING = re.compile(
    r"llvm::sys::|SignalHandler|CrashRecovery|__restore_rt|_sigtramp|raise\b|gsignal|abort\b|_*pthread_"
    r"|__assert|_nl_load|__GI_|llvm::(?:report_\w+|llvm_unreachable_internal|function_ref)|std::"
    r"|\S+ (?:std::|llvm::function_ref)|main\b|_start\b|__libc_"
)
_PASS_MANAGER = re.compile(r"mlir::(?:detail::OpToOpPassAdaptor|PassManager::run|MlirOptMain)")
_RUNNING_A_PASS = re.compile(r"OpToOpPassAdaptor|mlir::PassManager::run|::runOnOperation")
_BOTTOM = re.compile(r"_start\b|__libc_start|mlir::MlirOptMain")
_MOST_FRAMES = 6


def program_arguments(text: str) -> str | None:
    """Return the command line after "Program arguments:" in LLVM's stack dump."""
    found = _ARGUMENTS.search(text)
    return found.group(1).strip() if found else None


def crashed_in_a_pass(text: str) -> bool | None:
    """Whether a stack trace is inside the pass manager. None if it has too few symbols."""
    frames = _FRAME.findall(text)
    if any(map(_RUNNING_A_PASS.search, frames)):
        return True
    is_whole = any(map(_BOTTOM.match, frames))  # a stack that overflowed is cut short
    return False if is_whole and any("mlir::" in each for each in frames) else None


def innermost_frames(text: str) -> list[str]:
    """List the frames between the handler of the signal and the pass manager."""
    frames: dict[str, None] = {}
    for line in _FRAME.findall(text):
        if _PASS_MANAGER.match(line) or len(frames) == _MOST_FRAMES:
            break
        if not _PLUMBING.match(line):
            name = re.split(r"\((?!anonymous)| \+ \d+$| \S*[/:]\S+$", line, maxsplit=1)[0]
            frames[shorten(name.strip(), 160)] = None
    return list(frames)
