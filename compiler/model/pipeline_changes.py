"""How two compilers' expanded pipelines differ."""

from typing import Literal

from msgspec import Struct, field

from compiler.model.alignment import align
from compiler.model.trace import Pass, Trace


class PipelineChange(Struct, frozen=True):
    change: Literal["added", "removed", "options"]
    pass_: Pass = field(name="pass")  # its position is the base's if it was removed
    detail: str = ""  # the options that have other values


def pipeline_changes(base: Trace, head: Trace) -> list[PipelineChange]:
    """List the passes that were added, removed or given other options between two traces."""
    if not base.passes or not head.passes or "as-run" in (base.numbering, head.numbering):
        return []
    length = min(len(base.stage_ends), len(head.stage_ends))  # a failure leaves later stages out
    old, new = (t.passes[: t.stage_ends[length - 1]] if length else t.passes for t in (base, head))
    matches = {at: was for at, was in align(old, new).items() if at and old[was - 1] == new[at - 1]}
    kept = set(matches.values())
    removed = (Pass(name, at) for at, name in enumerate(old, 1) if at not in kept)
    changes = [PipelineChange("removed", each) for each in removed]
    for at, name in enumerate(new, 1):
        if at not in matches:
            changes.append(PipelineChange("added", Pass(name, at)))
        elif detail := _other_values(base.options.get(matches[at], {}), head.options.get(at, {})):
            changes.append(PipelineChange("options", Pass(name, at), detail))
    return changes


def _other_values(old: dict[str, str], new: dict[str, str]) -> str:
    # An option that only one side has came with a release, and says nothing of the pipeline.
    changed = (name for name in new if old.get(name, new[name]) != new[name])
    return ", ".join(f"{name}: {old[name]} \u2192 {new[name]}" for name in changed)
