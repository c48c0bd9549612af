"""What a compiler that dumps no IR says of its failure: the pass, the op and its types."""

import re

from msgspec.structs import replace

from compiler.dumps.diagnostics import first_error, has_backtrace, passes_named_in
from compiler.model.trace import Outcome, Pass
from compiler.support.text import without_colour

# The lines of LLVM's stack dump go from the outermost pass manager to the pass.
_RUNNING = r"""(?m)^.{0,200}?\d+\.\s+Running pass (["'])(.*?)\1 on (?:function ["']@?(.*?)["'])?"""
# The verifier only finds what some other pass has left.
_NO_CULPRIT = r"\(.*\)$|Pass ?Manager|PassAdaptor|^verify$|^Module Verifier$"
# The NPU compiler logs these at its level LOG_DEBUG.
_STARTS_AND_ENDS = r"\b(Start|End) Pass (\S+) on Operation"
_ZERO_SIZED = r"\b(?:tensor|memref|vector)<(?:[\d?]+x)*?0x[^<>\n]{1,80}>"
_NAMED_LOCATION = r'(?m)loc\(fused(?:<\{.{0,500}?\}>)?\[("[^\]\n]*")\]\): error: '


def explained(outcome: Outcome, words: str) -> Outcome:
    """Add to a failure in no known pass what the compiler's messages say about it."""
    if not outcome.failed or outcome.pass_:
        return outcome
    words = without_colour(words)
    if outcome.message.startswith("LLVM ERROR: "):  # that only says that it gives up
        before = words.partition("LLVM ERROR: ")[0].splitlines()[-5:]
        outcome = replace(outcome, message=first_error("\n".join(before)) or outcome.message)
    if outcome.kind != "timeout" and has_backtrace(words):  # clang's driver outlives its crash
        outcome = replace(outcome, kind="crash")
    zero_sized = re.search(_ZERO_SIZED, outcome.log)
    outcome = replace(outcome, zero_sized=zero_sized.group() if zero_sized else None)
    if outcome.kind == "crash" and (running := _running_in(words)):
        return replace(outcome, pass_=Pass(running[0], None), function=running[1])
    if outcome.kind != "timeout" and (names := passes_named_in(words)):
        kind = outcome.kind if outcome.kind in ("crash", "verifier") else "pass-failure"
        return replace(outcome, kind=kind, pass_=Pass(names[0], None))
    location = re.search(_NAMED_LOCATION, words)
    return replace(outcome, trail=re.findall(r'"(.*?)"', location[1])[:20] if location else [])


def _running_in(words: str) -> tuple[str, str | None] | None:
    """Return the pass that was running when the compiler died, and its function, if it is sure."""
    if lines := re.findall(_RUNNING, words):
        _, name, function = lines[-1]
        is_pass = not re.search(_NO_CULPRIT, name)
        return (re.sub(r"<.*>$", "", name), function or None) if is_pass else None
    unended: list[str] = []
    # The middle of a long output is left out, and with it the ends of the passes before it.
    for event, name in re.findall(_STARTS_AND_ENDS, words.rpartition("\n...\n")[2]):
        if event == "Start" and "PassAdaptor" not in name:
            unended.append(name)
        elif name in unended:
            unended.remove(name)
    return (unended[0], None) if len(set(unended)) == 1 else None
