"""The compilers that a job is about, and what became of building them."""

from collections.abc import Sequence

from msgspec import Struct

from compiler.host.revision import Build, Revision
from workers.flows.observations import Observations
from workers.flows.trace_report import BuiltSide
from workers.steps import BuildStep, Refused, Source


class Side(Struct, frozen=True):
    label: str  # as the user named it
    source: Source


def build_all(sides: Sequence[Side], seen: Observations) -> list[BuiltSide]:
    builds = seen.need([BuildStep(side.source) for side in sides], Build)
    return [
        BuiltSide(
            side.label,
            side.source.sha if isinstance(side.source, Revision) else None,
            Build(error=build.reason.rstrip(".")) if isinstance(build, Refused) else build,
        )
        for side, build in zip(sides, builds, strict=True)
    ]
