"""The one account of what was in question and was not looked at, and the status that follows."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from compiler.model.trace import NO_RESULT, Trace, Unchecked

# What a note says was out of sight, although the compile as a whole was seen.
_OUT_OF_SIGHT = {
    "no-pass-ran": ("the pipeline", "the input has no op that its passes run on"),
    "no-dump-after": ("the last pass", "no dump shows the IR after it"),
    "no-module-dump": ("the ops that no pass ran on", "no dump shows the whole module"),
    "tree-hides-crash": ("the end of the compile", "these files do not show a crash"),
    "chosen-passes": ("the passes that have no dump", "the dumps are of chosen passes"),
    "overwritten": ("some steps of ops that share a name", "their dump files are overwritten"),
    "may-be-overwritten": ("some steps of ops that share a name", "their files may be overwritten"),
    "compile-not-seen": ("a compile in the script", "its passes could not be followed"),
    "through-shell": ("a compile in the script", "a shell's command hides it"),
    "unprintable": ("the last pass of a pipeline", "the compiler cannot print the IR after it"),
    "too-many-compiles": ("the script's later compiles", "only the first ones are watched"),
    "out-of-reach": ("the passes that a package runs from C++", "they dump nothing"),
    "shared-steps": ("the steps after the last pass", "the reference result went through them too"),
    "variables-ignored": ("the effect of some variables", "a RUN line may not set them"),
}
_NO_IR = Unchecked("the IR between its passes", "the compiler dumps none", "passes", False)


def exit_status(is_wrong: bool, unchecked: Iterable[Unchecked]) -> int:
    """Return 1 for a problem, 2 if something that was asked for went unchecked, or else 0."""
    return 1 if is_wrong else 2 if any(each.is_asked_for for each in unchecked) else 0


def unchecked_in(
    trace: Trace, checks: Sequence[Unchecked], is_result_asked_for: bool
) -> list[Unchecked]:
    """List the passes, programs, checks and results that a successful trace did not cover.

    `checks` are the checks that could not be applied. After a failure, the list is empty.
    """
    if trace.outcome.failed:
        return []
    # Where a check is on, it says so itself.
    unseen = [_NO_IR] * (trace.has_no_dumps and not checks)
    found = [
        *_stages(trace),
        *_passes(trace),
        *checks,
        *unseen,
        *_results(trace, is_result_asked_for),
    ]
    return list(dict.fromkeys(found))


def unchecked_among(traces: Sequence[tuple[str, Sequence[Unchecked]]]) -> list[Unchecked]:
    """Merge the "not checked" lists of several reproducers, naming the reproducer in each.

    A check that could be applied to at least one of them no longer fails the command.
    """
    missed = Counter(it.what for _, own in traces for it in own if it.kind == "check")
    found = [replace(each, reproducer=name) for name, own in traces for each in own]
    partly_run = {what for what, count in missed.items() if count < len(traces)}
    return [replace(it, is_asked_for=False) if it.what in partly_run else it for it in found]


def _stages(trace: Trace) -> Iterable[Unchecked]:
    if note := trace.note("later-stage"):
        yield Unchecked(note.detail, "this part of the command was not run", "stage", True)
    if trace.note("no-plain-run"):
        yield Unchecked("the command as it was given", "time ran out", "passes", True)


def _passes(trace: Trace) -> Iterable[Unchecked]:
    rest = f"the passes after pass {trace.reached}" if trace.reached else "the passes"
    if trace.outcome.kind == "stopped":
        why = "the log does not show them" if trace.is_log else "--first ended the run"
        yield Unchecked(rest, why, "passes", True)
    elif trace.partial and not trace.why_not_run and not trace.note("later-stage"):
        yield Unchecked(rest, "their dumps could not be read to the end", "passes", True)
    for note in trace.notes:
        if note.code in _OUT_OF_SIGHT:
            yield Unchecked(*_OUT_OF_SIGHT[note.code], "passes", False)


def _results(trace: Trace, is_asked_for: bool) -> Iterable[Unchecked]:
    if note := trace.why_not_run:
        yield Unchecked("the program's result", NO_RESULT[note.code], "result", is_asked_for)
    if trace.note("not-run-before"):
        what = "the effect of the first passes on the result"
        yield Unchecked(what, "the IR before them cannot be run", "result", False)
    if note := trace.note("shared-lowering"):
        is_whole = set(trace.passes) <= set(note.detail.split(", "))
        what = "the program's result" if is_whole else "the effect of some passes on the result"
        why = f"the reference result was lowered by the same compiler, also with {note.detail}"
        yield Unchecked(what, why, "result", is_whole and is_asked_for)
