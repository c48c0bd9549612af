"""In a log with dumps only after passes, one that crashed left none. The command may name it."""

import contextlib

from compiler.commands import arguments
from compiler.commands.pipeline import MODULE_OP, PipelinePass
from compiler.commands.shell import calls
from compiler.model.trace import Pass
from compiler.support.errors import PassblameError
from compiler.trace.tracker.positions import LastPass
from compiler.trace.tracker.tracker import Tracker


def pass_after_last_dump(tracker: Tracker, command: str) -> tuple[LastPass, list[str]] | None:
    """The pass that was running, and the whole pipeline. None unless only one can have been."""
    args, pipeline = _pipeline_of(command)
    names, latest, done = (
        [each.name for each in pipeline],
        tracker.positions.latest,
        len(tracker.passes),
    )
    # A named pipeline, or a pass that runs others, shows as a difference here.
    if (
        latest is None
        or tracker.positions.has_before
        or not arguments.dumps_after_every_pass(args)
        or names[:done] != tracker.passes
    ):
        return None
    position = latest.ran + 1
    if latest.parent is not None:
        siblings = latest.parent.latest.by_name.get(latest.key[0], ())
        are_all_there = tracker.locator.has_module and all(
            each.ran == latest.ran for each in siblings
        )
        goes_on = (
            position <= len(names)
            and pipeline[position - 1].anchors == pipeline[position - 2].anchors
        )
        if not are_all_there and not (goes_on and arguments.runs_on_one_thread(args)):
            return None
    if position > len(names):
        return None
    return LastPass(tracker.timeline.root, Pass(names[position - 1], position), None, False), names


def _pipeline_of(command: str) -> tuple[list[str], list[PipelinePass]]:
    with contextlib.suppress(PassblameError):
        for call in calls(command):
            args = call.words[1:]
            flags = {
                flag.name for flag in arguments.flags(args) if arguments.may_be_pass(flag.name)
            }
            flags = set() if flags & arguments.PIPELINE_FLAGS else flags
            typed = arguments.typed_passes(args, flags)
            return args, [each._replace(anchors=each.anchors or (MODULE_OP,)) for each in typed]
    return [], []
