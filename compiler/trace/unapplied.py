"""The checks that were on, and that a trace could not apply."""

from collections.abc import Collection, Iterator

from compiler import checks
from compiler.checks.base import Check
from compiler.commands.options import TraceOptions
from compiler.config import did_you_mean, nearest
from compiler.model.trace import Note, Trace, Unchecked
from compiler.support.errors import PassblameError


def unapplied_checks(
    trace: Trace, options: TraceOptions, known_passes: Collection[str] = (), program: str = ""
) -> list[Unchecked]:
    """List each enabled check that could not be applied to this trace, with the reason.

    `program` is the first one of its command, which need not be the tool.
    """
    passes = {*known_passes, *trace.passes}
    selected = checks.select(options.checks, options.settings)
    for check in selected:
        _refuse_misspelt_end(check, trace, passes)
    return [
        Unchecked(check.name, why, "check", check.is_named)
        for check in selected
        for why in _reasons(check, trace, passes, check.name in (options.checks or ()), program)
    ]


def _reasons(
    check: Check, trace: Trace, passes: Collection[str], is_for_this_input: bool, program: str
) -> Iterator[str]:
    if check.name not in trace.checks:
        if trace.has_no_dumps:
            yield f"{program or trace.tool} dumps no MLIR"
    elif check.name in trace.unapplied:
        start = check.settings.start or ""
        hint = "" if start in passes else did_you_mean(start, passes)
        yield f"it is set to begin at '{start}', which did not run{hint and '.'}{hint}"
    elif check.needs_locations and trace.note("locations-not-printed"):
        yield "the dumps were printed without --mlir-print-debuginfo"
    # IR that names no location has no duplicates, but whoever asks for them expects some names.
    elif check.compares_locations and trace.note("no-locations") and is_for_this_input:
        yield "the IR has no locations but file positions and unknown ones"


def _refuse_misspelt_end(check: Check, trace: Trace, passes: Collection[str]) -> None:
    """Raise if a check's `until` setting looks like a misspelt pass name."""
    until = check.settings.until
    has_overrun = until is not None and Note("stretch-never-ended", until) in trace.notes
    is_raised = any(each.check == check.name for each in trace.findings)
    if until and has_overrun and is_raised and until not in passes and nearest(until, passes):
        raise PassblameError(
            f"[checks.{check.name}] until = '{until}' names no pass of this compiler."
            f"{did_you_mean(until, passes)}"
        )
