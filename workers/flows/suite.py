"""Run the LIT tests that reproducers come from, and hold each part's trace to its test."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from compiler.commands.lit_test import LitTest
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import NO_COMMAND, Reproducer, Skipped, tests_in, with_test
from compiler.lit.expectations import (
    EXCLUDED,
    MISCONFIGURED,
    SWITCHED_OFF,
    UNSUPPORTED,
    LitRun,
    with_red_explained,
)
from compiler.lit.first_pass import FirstPass
from compiler.model.comparison import Compared
from compiler.model.lit_result import LitResult
from compiler.model.trace import Trace
from compiler.trace.whole_file import with_digest_of
from workers.flows.observations import Observations
from workers.steps import Built, FirstPassStep, Refused

# Enough tests to make the start of lit vanish, few enough to spread over the workers.
_USUAL_BATCH, _USUAL_BATCH_OF_MANY, _MANY = 20, 100, 500

AnyResult = TypeVar("AnyResult", bound=Compared)
Tests = Mapping[str, LitTest]


@dataclass(frozen=True)
class SuiteRun:
    """What one compiler makes of some LIT tests."""

    runs: dict[str, LitRun]
    healthy: dict[str, Trace]  # the cheap traces, by the part's name

    def of(self, reproducer: Reproducer) -> LitRun | None:
        return self.runs.get(reproducer.part.test) if reproducer.part else None

    def left_out(self, reproducer: Reproducer) -> Refused | None:
        run = self.of(reproducer)
        return Refused(run.why_left_out) if run and run.why_left_out else None

    def judged(self, reproducer: Reproducer, found: Trace | Refused) -> Trace | Refused:
        """Apply a test's expectations to the trace of one of its parts, or to the lack of one."""
        if (run := self.of(reproducer)) is None:
            return found
        if isinstance(found, Trace):
            return run.applied_to(reproducer, found)
        return run.in_place_of_trace(reproducer, found.reason) or found

    def traces(
        self,
        reproducers: Sequence[Reproducer],
        in_full: Callable[[Sequence[Reproducer]], list[Trace | Refused]],
        will_do: Callable[[Trace], bool] = lambda _: True,
    ) -> list[Trace | Refused]:
        """Give each reproducer its cheap trace if that `will_do`, or else one made `in_full`."""
        found: dict[str, Trace | Refused] = {n: it for n, it in self.healthy.items() if will_do(it)}
        wanted = [it for it in reproducers if it.name not in found and not self.left_out(it)]
        for each, full in zip(wanted, in_full(wanted), strict=True):
            cheap = self.healthy.get(each.name)
            found[each.name] = with_digest_of(cheap, full) if isinstance(full, Trace) else full
        for parts in by_test(reproducers).values():
            judged = [self.left_out(it) or self.judged(it, found[it.name]) for it in parts]
            found.update(zip((it.name for it in parts), with_red_explained(judged), strict=True))
        return [found[each.name] for each in reproducers]


def run_suite(
    build: Built,
    tests: Tests,
    reproducers: Sequence[Reproducer],
    options: TraceOptions,
    observed: Observations,
    *,
    traces: bool = True,
    attempt: int = 0,
    so_far: bool = False,
) -> SuiteRun:
    """Run under lit each of `tests` that has a part among the reproducers."""
    groups = {name: parts for name, parts in by_test(reproducers).items() if name in tests}
    plain = TraceOptions(timeout=options.timeout, limits=options.limits)
    steps = []
    for names in _batches(list(groups), tests):
        parts = (each for name in names for each in groups[name] if traces and each.part)
        bare = [replace(with_test(each, None), content=b"", path=None) for each in parts]
        own = {name: tests[name] for name in names}
        steps.append(
            FirstPassStep(*build, own, bare, options.quick() if traces else plain, attempt)
        )
    steps = [each for each in steps if not so_far or observed.get(each, FirstPass)]
    found = SuiteRun({}, {})
    for step, done in zip(steps, observed.need(steps, FirstPass), strict=True):
        if isinstance(done, Refused):
            done = FirstPass(dict.fromkeys(step.tests, LitResult("not-run", done.reason)))
        found.runs.update({name: LitRun(tests[name], it) for name, it in done.results.items()})
        found.healthy.update(done.traces)
    return found


def by_test(reproducers: Sequence[Reproducer]) -> dict[str, list[Reproducer]]:
    """Group the parts of each LIT test under its name. Any other reproducer is a group alone."""
    groups: dict[str, list[Reproducer]] = {}
    for each in reproducers:
        groups.setdefault(each.part.test if each.part else each.name, []).append(each)
    return groups


def _batches(names: list[str], tests: Tests) -> Iterator[list[str]]:
    """Cut at names, not at counts, so that a new test changes only its own batch's key."""
    usual = _USUAL_BATCH if len(names) < _MANY else _USUAL_BATCH_OF_MANY
    # Two versions of one test have the same path, and so cannot lie in one folder.
    for role in dict.fromkeys(tests[name].role for name in names):
        batch: list[str] = []
        for name in (each for each in names if tests[each].role == role):
            batch.append(name)
            is_cut = zlib.crc32(name.encode("utf-8", "replace")) % usual == 0
            if is_cut or len(batch) == 2 * usual:
                yield batch
                batch = []
        yield from filter(None, [batch])


def set_aside(
    results: Sequence[AnyResult], reproducers: Sequence[Reproducer]
) -> tuple[list[AnyResult], list[Skipped], list[str]]:
    """Split off the tests that were not run: return the rest, the skipped and the unsupported."""
    by_name = {each.name: each for each in reproducers}
    kept, skipped, unsupported = list[AnyResult](), list[Skipped](), dict[str, None]()
    for result in results:
        doubt, part = result.doubt, by_name[result.reproducer].part
        if part is None or doubt is None or doubt.reason != "refused":
            kept.append(result)
        elif doubt.detail == UNSUPPORTED:
            unsupported[part.test] = None
        elif doubt.detail in (SWITCHED_OFF, MISCONFIGURED):
            skipped.append(Skipped(part.test, doubt.detail, doubt.detail == MISCONFIGURED))
        elif part.source and part.why_not_traced and doubt.detail != EXCLUDED:
            is_asked_for = part.source.role in ("named", "configured")
            skipped.append(Skipped(part.test, part.why_not_traced, is_asked_for))
        elif doubt.detail != EXCLUDED:
            kept.append(result)
    return kept, list(dict.fromkeys(skipped)), list(unsupported)


def without_non_tests(
    skipped: Sequence[Skipped], others: Sequence[Reproducer], build: Built, observed: Observations
) -> list[Skipped]:
    """Drop the files with no RUN line that the project's LIT configuration says are no tests."""
    spelled = tuple(sorted({name for it in tests_in(others).values() for name in it.spelled_out}))
    names = (each.name for each in skipped if each.reason == NO_COMMAND)
    tests = {name: LitTest(name, b"", spelled_out=spelled) for name in names}
    found = tests and observed.one(FirstPassStep(*build, tests, [], TraceOptions()), FirstPass)
    results = found.results if isinstance(found, FirstPass) else {}
    return [it for it in skipped if it.name not in results or not results[it.name].is_excluded]
