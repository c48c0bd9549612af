"""Read a compiler's error output: what failed, and how."""

import re
from collections.abc import Callable

from compiler.host.process import Finished
from compiler.model.signature import HEAP_DAMAGE
from compiler.model.trace import Outcome, OutcomeKind
from compiler.support.text import shorten, without_colour

# These stay strings until they are needed: compiling them all slows every start.
_ERROR = r"(?m)(?:^|: )error: (?:loc\(.*?\): )?(.+)$"
_FATAL = (
    r"(?m)Assertion [`'\"].*|Assertion failed.*|LLVM ERROR: .*|^.*\n?UNREACHABLE executed.*"
    r"|^ *what\(\): .*"
    # Only the kind of a sanitizer's report: its addresses and frames differ from build to build.
    r"|(?<===ERROR: )\w+Sanitizer: (?:attempting |detected memory )?[\w-]+"
)
_USAGE = (
    r"(?m)Unknown command line argument '.*?'|for the --?\S* option: .*|Too many positional.*!"
    r"|'[^'\n]*' does not refer to a registered pass.*|no such option .*|failed to add `.*"
    r"|'-pass-pipeline' option can't be used.*"
)
# How Intel's NPU compiler reports the exception of a pass.
_THROWN = r"(?<![\w:])(\w[\w:]*+) Pass failed ?:\s*+(.*)"
# After a `WLM Failed Pass` it rolls back and goes on.
_FAILED_PASS = r"(?<!WLM )\bFailed Pass (\w[\w:]*+) on Operation"
# What MLIR says beside a crash reproducer, which Triton always asks for. The outermost is first.
_EXECUTING = r"Pipeline failed while executing (\[?`.*' operation)"
_SHELL_REPORTS = {
    r"Segmentation fault": "SIGSEGV",
    r"(?m)\bAborted\b(?: +\(core dumped\)|  |$)": "SIGABRT",
    r"Floating point exception": "SIGFPE",
    r"Illegal instruction": "SIGILL",
    r"Bus error": "SIGBUS",
    r"terminate called (?!.*bad_alloc)": "SIGABRT",
    HEAP_DAMAGE: "SIGABRT",
}
# How a shell, make, ninja or a CI says that some program has failed or was killed.
_FAILED_STEP = (
    r"(?m)^.{0,300}?(?:\b(?:Killed|Terminated|OOMKilled)\b|bad_alloc|\*\*\* .*Error \d|^FAILED: "
    r"|[Ee]xit(?:ed with)? (?:code|status):? -?[1-9]).*"
)
_DIAGNOSTIC = r"(?m)(?::\d+|\)): error: |\berror: (?:loc\(|'[\w.]+' op |failed to legalize)"
_LATER_STEP = r"(?m)\b(?:ptxas|nvlink|fatbinary|ld\.lld|lld|llc)\b.{0,300}\b(?:error|fatal) *: .*"
# What the parser and the translator of a later program say, with a location as a pass would.
_AFTER_THE_PASSES = (
    r"error: (?:loc\(.*?\): )?(?:cannot be converted to LLVM IR|LLVM Translation failed"
    r"|Dialect `.*' not found|custom op '.*' is unknown|unable to find printer for op)"
)
_REFUSED_OP = (
    r"custom op '([\w.]+)'|unregistered operation '([\w.]+)'"
    r"|dialect for op: ([\w.]+)|Translation failed for operation: (builtin\.\w+)"
    r"|'([\w.]+)' op (?:unable to find printer|created with unregistered dialect)"
)
_UNKNOWN_IR = (
    r"Dialect `[^'\n]*' not found|custom op '[^'\n]*' is unknown|unregistered operation '"
    r"|(?:parsed|created) with (?:an )?unregistered dialect|unknown +(?:type|attribute) `"
)
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
_OUT_OF_MEMORY = (
    r"LLVM ERROR: out of memory|instance of 'std::bad_alloc'"
    r"|Sanitizer:? (?:failed to allocate|(?:allocator is )?out of memory|hard rss limit)"
)
_SANITIZER_CANNOT_RUN = (
    r"Shadow memory range interleaves|ASan runtime does not come first"
    r"|LeakSanitizer has encountered a fatal error|ThreadSanitizer: unexpected memory mapping"
)
_VERIFIER_WORDS = ("null operand found", "does not dominate", "block with no terminator")
_BACKTRACE = r"(?m)^(?:PLEASE submit a bug report|Please report issues to|Stack dump)"


def first_error(output: str) -> str | None:
    if "error:" not in output and " Pass " not in output:
        return None
    output = without_colour(output)
    if thrown := _thrown(output):
        return shorten(f"{thrown.group(1)} Pass failed : {thrown.group(2).strip()}", 600)
    match = re.search(_ERROR, output)
    if not match and (failed := re.search(_FAILED_PASS, output)):
        match = re.search(rf"({re.escape(failed[1])} failed ?:.*)", output)
    return shorten(match.group(1).strip(), 600) if match else None


def error_location(output: str) -> str | None:
    """Return the first error's location, spelled as part of a `loc(...)` in a dump."""
    line = re.search(r"(?m)^.*\berror: .*", output)
    if position := line and re.match(r".*?(:\d+:\d+): error: ", line.group()):
        return f'"{position.group(1)}'
    name = line and re.search(r'(?:^|error: )loc\([^"]*("[^"]+")', line.group())
    return name.group(1) if name else None


def shows_nothing(finished: Finished) -> str | None:
    """Return why a run proves nothing, such as running out of memory, or else None."""
    if finished.signal in _FROM_OUTSIDE:
        return f"was killed from outside ({finished.signal}), as when memory runs out"
    if finished.ok or finished.timed_out:
        return None
    if could_not_allocate(finished):
        return "ran out of memory"
    if said := re.search(_SANITIZER_CANNOT_RUN, finished.output):
        return f"has a sanitizer that cannot work on this machine ({said.group()})"
    if finished.status in (126, 127) and not first_error(finished.output):
        return f"could not be started ({shorten(finished.output.strip(), 200)})"
    return None


def could_not_allocate(finished: Finished) -> bool:
    has_died = not (finished.ok or finished.timed_out or finished.signal in _FROM_OUTSIDE)
    return has_died and re.search(_OUT_OF_MEMORY, finished.output) is not None


def passes_named_in(output: str) -> list[str]:
    """List the class of the pass that a message names as failed, and of those running inside it."""
    output = without_colour(output)
    if named := _thrown(output) or re.search(_FAILED_PASS, output):
        return [named.group(1)]
    executing = re.search(_EXECUTING, output)
    names = re.findall(r"`([^`]+)` on '", executing.group(1)) if executing else []
    return [name for name in names if "PassAdaptor" not in name]


def signal_named_in(output: str) -> str | None:
    """Return the signal behind a shell's message such as "Segmentation fault", if there is one."""
    return next((name for words, name in _SHELL_REPORTS.items() if re.search(words, output)), None)


def failed_step_in(output: str) -> str | None:
    """Return the line in which a shell, a build tool or a CI says that some step failed."""
    match = re.search(_FAILED_STEP, without_colour(output))
    return shorten(" ".join(match.group().split()), 600) if match else None


def failure_words(before: str, at_end: str) -> str:
    """Pick the output that holds a failed pass's error: from before its dump, or from the end."""
    return at_end if first_error(at_end) and not first_error(before) else before


def is_diagnostic(output: str) -> bool:
    """Whether the output has an MLIR diagnostic, which is an error with a location in the IR."""
    return re.search(_DIAGNOSTIC, without_colour(output)) is not None


def is_from_a_pass(output: str) -> bool:
    """Whether the output has a diagnostic that is not from a later parser or translator."""
    return is_diagnostic(output) and not re.search(_AFTER_THE_PASSES, without_colour(output))


def other_programs_error(output: str) -> str | None:
    """Return the error of an assembler or a linker that ran after the passes, if any."""
    match = re.search(_LATER_STEP, output)
    return shorten(" ".join(match.group().split()), 600) if match else None


def is_unknown_syntax(message: str) -> bool:
    return re.search(r"^Dialect `.*' not found|^custom op '.*' is unknown", message) is not None


def refused_op(output: str) -> str | None:
    """Name the op that a parser or a translator does not know, if it says so."""
    found = re.search(_REFUSED_OP, output)
    return "".join(found.groups("")) if found else None


def lacks_feature(output: str) -> bool:
    """Whether a compiler says that it does not know a pass, an option, an op or a type."""
    return bool(usage_error(output) or re.search(_UNKNOWN_IR, output))


def error_lines(output: str, file: str) -> list[int]:
    """List the lines of a file that errors point at. Up to MLIR 19 they count from its part's."""
    found = re.findall(rf"{re.escape(file)}:(\d+)(?: offset :(\d+))?:\d+: error: ", output)
    return [int(line) + int(offset or 1) - 1 for line, offset in found]


def is_illegal_op_message(message: str) -> bool:
    """Whether a dialect conversion itself reports an op that it could not legalize."""
    return message.startswith("failed to legalize")


def is_verifier_error(message: str, evidence: Callable[[], bool | None]) -> bool:
    """Whether an error is the verifier's. If `evidence` gives None, the message's words decide."""
    if is_illegal_op_message(message):
        return False
    if (is_invalid := evidence()) is not None:
        return is_invalid
    is_about_an_op = message.startswith("'") and "' op " in message
    return is_about_an_op or any(words in message for words in _VERIFIER_WORDS)


def _thrown(output: str) -> re.Match[str] | None:
    return re.search(_THROWN, output) if " Pass failed" in output else None


def usage_error(output: str) -> str | None:
    """Return the compiler's complaint about its command line, if it has one."""
    match = re.search(_USAGE, output)
    return shorten(match.group(), 300) if match else None


def describe(
    finished: Finished, output: str | None = None, error_kind: OutcomeKind = "pass-failure"
) -> Outcome:
    """Classify a finished run as ok, a crash, a timeout, or else `error_kind`, with its message.

    `output` is the text to read the message from, by default all that the run printed.
    """
    output = finished.output if output is None else output
    fatal = _fatal_message(output)
    if finished.timed_out:
        return Outcome(kind="timeout", message="no exit before the timeout", log=excerpt(output))
    if finished.out_of_memory:
        return Outcome(kind="out-of-memory", message="no memory is left")
    if finished.ok:
        return Outcome(kind="ok", message=first_error(output) or "")
    if finished.signal or fatal:
        heap = re.search(HEAP_DAMAGE, output)
        message = fatal or first_error(output) or (heap and heap[0][:200]) or finished.signal or ""
        return Outcome(kind="crash", message=message, signal=finished.signal, log=excerpt(output))
    last_line = shorten(output.strip().rpartition("\n")[2], 600)
    message = first_error(output) or last_line
    return Outcome(kind=error_kind, message=message, log=excerpt(output))


def has_backtrace(output: str) -> bool:
    return re.search(_BACKTRACE, output) is not None


def excerpt(output: str) -> str:
    """Return the first lines of a failure's output, up to the backtrace."""
    text = re.split(_BACKTRACE, without_colour(output), maxsplit=1)[0]
    return "\n".join(shorten(line, 300) for line in text.strip("\n").splitlines()[:12])


def _fatal_message(output: str) -> str | None:
    words = ("Assertion", "LLVM ERROR", "UNREACHABLE", "what():", "Sanitizer: ")
    if not any(word in output for word in words):
        return None
    match = re.search(_FATAL, output)
    return shorten(" ".join(match.group().split()), 600) if match else None
