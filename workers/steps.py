"""The steps that flows are made of. Each is idempotent, and keyed by its inputs."""

import hashlib

import msgspec

from compiler.host.build import Build, Revision
from compiler.model import Trace
from compiler.reproducer import Reproducer
from compiler.trace.options import TraceOptions


class Prebuilt(msgspec.Struct, frozen=True, tag="prebuilt"):
    command: str


Source = Revision | Prebuilt


class BuildStep(msgspec.Struct, frozen=True, tag="build"):
    source: Source


class TraceStep(msgspec.Struct, frozen=True, kw_only=True, tag="trace"):
    source: Source
    build_key: str
    reproducer: Reproducer
    options: TraceOptions
    attempt: int = 0  # a rerun is another step


Step = BuildStep | TraceStep


class Traced(msgspec.Struct, frozen=True, tag="traced"):
    trace: Trace


class Refused(msgspec.Struct, frozen=True, tag="refused"):
    """The step could not be done with these inputs. That is never a finding."""

    reason: str


Observation = Build | Traced | Refused


def key_of(step: Step) -> str:
    return hashlib.sha256(msgspec.json.encode(step, order="deterministic")).hexdigest()[:32]
