"""Keep a comparison's runs of its base, so that the next push need not repeat them.

A kept run cannot start a blame: a change that no earlier push showed is confirmed by reruns, and
those have not been kept. Comparing the same head again is a wish for fresh runs, and gets them.
"""

import contextlib
import time
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec.structs import replace

from compiler.build.identity import digest
from compiler.build.revision import Revision
from compiler.host.home import remove_unused
from compiler.lit.first_pass import FirstPass
from compiler.model.lit_result import LitResult
from workers.flows.compare import CompareReport, CompareSpec, compare
from workers.flows.observations import Observations, Observed
from workers.steps import FirstPassStep, LitStep, Refused, Step, Traced, TraceStep, key_of

KEPT_SECONDS = 3 * 86400
_LARGEST = 16 << 20
_KEPT = TraceStep | LitStep | FirstPassStep


class RunCache(Protocol):
    """Stores records by name, and may drop one after `KEPT_SECONDS`."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, record: bytes) -> None: ...


class _Run(msgspec.Struct, frozen=True):
    observation: Traced | LitResult | FirstPass
    head: str  # what it was last compared with
    made: float


class _Record(msgspec.Struct, frozen=True):
    runs: dict[str, _Run]  # by the step's key
    format: int = 1


def compare_reusing_base(spec: CompareSpec, known: Observations, cache: RunCache) -> CompareReport:
    base, head = spec.base.source, spec.head.source
    if not isinstance(base, Revision) or not isinstance(head, Revision) or not base.trusted:
        return compare(spec, known)
    name = digest([base.repository, base.sha])
    observed = _WithKeptRuns(known, _read(cache, name), spec, head.sha)
    report = compare(spec, observed)
    # A doubt may be the work of a kept run, so none outlives it.
    is_steady = not any(each.doubt and each.doubt.reason == "flaky" for each in report.results)
    record = msgspec.json.encode(_Record(observed.kept | observed.used if is_steady else {}))
    if len(record) <= _LARGEST:
        cache.write(name, record)
    return report


def _read(cache: RunCache, name: str) -> dict[str, _Run]:
    try:
        runs = msgspec.json.decode(cache.read(name) or b"", type=_Record).runs
    except msgspec.DecodeError:
        return {}
    return {key: run for key, run in runs.items() if run.made > time.time() - KEPT_SECONDS}


class _WithKeptRuns(Observations):
    def __init__(
        self, known: Observations, kept: dict[str, _Run], spec: CompareSpec, head: str
    ) -> None:
        self._known = known
        self.kept = kept
        self.used: dict[str, _Run] = {}
        self._spec = spec
        self._head = head

    def get(self, step: Step, kind: type[Observed]) -> Observed | Refused | None:
        found = self._known.get(step, kind)
        if not isinstance(step, _KEPT) or step.source != self._spec.base.source:
            return found
        if isinstance(step, TraceStep) and step.reproducer.name in self._spec.pasted:
            return found
        if isinstance(step, FirstPassStep) and any(
            it.role == "named" for it in step.tests.values()
        ):
            return found
        key = key_of(step)
        if found is None and (run := self.kept.get(key)) and run.head != self._head:
            assert isinstance(run.observation, kind)
            self.used[key] = replace(run, head=self._head)
            return run.observation
        if isinstance(found, Traced | LitResult | FirstPass) and _will_hold(found):
            self.used[key] = _Run(found, self._head, time.time())
        return found


def _will_hold(found: Traced | LitResult | FirstPass) -> bool:
    """Whether a run's result can be cached. A timeout cannot, as load may have caused it."""
    if isinstance(found, FirstPass):
        return all(map(_will_hold, found.results.values()))
    if isinstance(found, LitResult):
        return found.status == "green" or found.is_unsupported or found.run_line is not None
    return not found.trace.outcome.is_runaway and not found.trace.partial


class FolderRunCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, name: str) -> bytes | None:
        with contextlib.suppress(OSError):
            return (self._folder / name).read_bytes()
        return None

    def write(self, name: str, record: bytes) -> None:
        with contextlib.suppress(OSError):  # a full disk must not cost the report
            remove_unused(self._folder, KEPT_SECONDS)
            (self._folder / name).write_bytes(record)
