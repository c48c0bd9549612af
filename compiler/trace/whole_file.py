"""Trace all the parts of a split test in one run of each program, as far as they are healthy.

A part in which any check counts something, or that fails without its test expecting it, gets no
trace here, and needs a full one.
"""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from compiler import checks
from compiler.backends.backend import Backend
from compiler.backends.choose import choose_backend
from compiler.backends.flags import dump_flags
from compiler.backends.opt_tool import OptTool
from compiler.backends.program import Compiler, Program
from compiler.backends.runner import Runner
from compiler.checks.base import Check, Tally, matcher
from compiler.commands import arguments
from compiler.commands.lit_test import LitPart
from compiler.commands.options import TraceOptions
from compiler.commands.pipeline import announced_pipeline
from compiler.commands.reproducer import Reproducer
from compiler.dumps.diagnostics import error_lines, first_error
from compiler.dumps.events import Dump, Outgrown
from compiler.dumps.stream import DumpStream
from compiler.host.process import Finished
from compiler.host.scratch import scratch_folder
from compiler.ir.scanner import Ir
from compiler.model.measured import WHOLE_FILE, output_of
from compiler.model.trace import Note, Outcome, Trace
from compiler.model.unchecked import unchecked_in
from compiler.questions.output import PRINTED, digest_of_output
from compiler.questions.timing import WORTH_TIMING
from compiler.support.errors import PassblameError
from compiler.trace.joined_tests import WholeTest, in_groups, joined
from compiler.trace.programs import programs_of
from compiler.trace.unapplied import unapplied_checks

# LLVM writes dumps a few bytes at a time, so past these sizes a full trace is cheaper.
_LARGEST_TEST, _MOST_DUMPED, _LARGEST_OUTPUT = 1 << 20, 2 << 20, 32 << 20
_SECONDS_PER_PART = 0.01
_ANNOUNCEMENT = "Pass Manager with "
# Up to MLIR 19, a part's lines count from the marker above it.
_POSITION = re.compile(rb'"(?:within split at )?/input\.\w++(?::(\d++) offset )?":(\d++)(:\d++)')


class _NeedsFullTrace(Exception):
    pass


@dataclass
class _StageRun:
    """What one program did with the whole file."""

    program: str
    finished: Finished
    said: str
    outputs: list[bytes]  # one for each piece of a split file, and empty for one that failed
    passes: list[str] = field(default_factory=list)
    troubled: set[int] = field(default_factory=set)  # the pieces in which a check counts something
    located: set[int] = field(default_factory=set)  # those with locations that a check can compare


@dataclass
class WholeFileTracer:
    compiler: Compiler
    options: TraceOptions
    _adds_passes: bool = False  # the tool was seen to run more passes than it was given

    def trace(self, tests: Sequence[WholeTest]) -> list[Trace]:
        """Return the traces of those parts of the tests that are healthy."""
        # A time, and a way of printing, belong to one command of one test.
        is_alone = self.options.is_timed or self.options.output == "as-printed"
        found: list[Trace] = []
        for group in ([each] for each in tests) if is_alone else in_groups(tests):
            shared = {it.reproducer: it for it in self._traces(joined(group))} if group[1:] else {}
            for test in group:
                own = [shared[each.name] for each in test.parts if each.name in shared]
                found += own or self._traces(test)  # another test may have spoilt the shared run
        return found

    def _traces(self, test: WholeTest) -> list[Trace]:
        content, parts, may_fail, _ = test
        if len(content) > _LARGEST_TEST or self.options.run:
            return []
        with (
            contextlib.suppress(_NeedsFullTrace, Outgrown, PassblameError),
            scratch_folder() as tmp,
        ):
            source = tmp / f"input{parts[0].suffix}"
            source.write_bytes(content)
            runs = self._run_stages(parts[0], source, b"loc(" in content)
            traces = [self._trace_of(each, runs, str(source), may_fail) for each in parts]
            if self.options.output == "as-printed":
                self._add_printed_digests(parts, traces, source)
            varying = self._varying(parts, source) if self.options.output_runs > 1 else set()
            return [each for each in traces if each and each.reproducer not in varying]
        return []

    def as_expected(self, part: Reproducer, passes: Sequence[str] = ()) -> Trace:
        """Return the trace of a part that fails as its test expects."""
        trace = Trace(outcome=Outcome(kind="expected"), reproducer=part.name, dumping=WHOLE_FILE)
        return replace(trace, tool=self.compiler.label, passes=list(passes))

    @cached_property
    def _checks(self) -> list[Check]:
        return checks.select(self.options.checks, self.options.settings)

    def _run_stages(
        self, command: Reproducer, source: Path, has_locations: bool
    ) -> list[_StageRun]:
        programs, notes = programs_of(self.compiler, command)
        runs: list[_StageRun] = []
        if notes or self.options.driver or any(each.stage.runs_the_program for each in programs):
            raise _NeedsFullTrace
        for program in programs:
            backend = self._backend(program, source)
            source = backend.runner.new_path()
            if tool := backend.opt_tool:
                if runs and program is programs[-1] and not tool.typed_passes():
                    break  # lit has seen that it reads what the one before it prints
                runs.append(self._run_opt(tool, source, has_locations))
            elif backend.dumps_ir or program.stage.may_run_the_program(has_passes=False):
                raise _NeedsFullTrace
            else:
                finished, label = _run_as_given(backend, source), program.compiler.label
                runs.append(_StageRun(label, finished, finished.output, _outputs(backend, source)))
            if not runs[-1].finished.ok:
                break
        return runs

    def _backend(self, program: Program, source: Path) -> Backend:
        options, stage = self.options, program.stage
        given = source, options.timeout, source.parent, options.limits, stage.env
        return choose_backend(Runner(program.compiler, *given), stage.args, None)

    def _add_printed_digests(
        self, parts: Sequence[Reproducer], traces: Sequence[Trace | None], source: Path
    ) -> None:
        """Run the command as it is given, and record in each trace what its part is printed as."""
        backend, outputs = self._as_given(parts[0], source)
        for each, trace in zip(parts, traces, strict=True):
            assert each.part is not None
            output = outputs[each.part.index] if len(outputs) == each.part.count else b""
            if output and trace and trace.output_digests:
                trace.output_digests[PRINTED] = digest_of_output(backend, output)

    def _varying(self, parts: Sequence[Reproducer], source: Path) -> set[str]:
        """Name the parts that several runs of the command do not all print alike."""
        runs = [self._as_given(parts[0], source)[1] for _ in range(self.options.output_runs)]

        def is_steady(part: LitPart | None) -> bool:
            assert part is not None
            own = (it[part.index : part.index + 1] if len(it) == part.count else it for it in runs)
            return len(set(map(tuple, own))) == 1

        return {each.name for each in parts if not is_steady(each.part)}

    def _as_given(self, command: Reproducer, source: Path) -> tuple[Backend, list[bytes]]:
        """Run the command on a whole file. Return its last program, and each part's output."""
        for program in programs_of(self.compiler, command)[0]:
            backend = self._backend(program, source)
            source = backend.runner.new_path()
            _run_as_given(backend, source)
        return backend, _outputs(backend, source)

    def _run_opt(self, tool: OptTool, output: Path, has_locations: bool) -> _StageRun:
        if not tool.announces_pipeline or arguments.turns_verifier_off(tool.args):
            raise _NeedsFullTrace
        selected = self._checks
        looking = _Looking(selected, sees_module=has_locations)
        typed = [each.name for each in tool.typed_passes()]
        # A check that the user named counts in the input too.
        sees_input = any(each.is_named for each in selected)
        has_pipeline = not tool.runner.compiler.features.pipelines.isdisjoint(typed)
        # The output is the dump of the last pass, and is written far more quickly.
        after = None if has_pipeline or sees_input or self._adds_passes else sorted({*typed[:-1]})
        flags = dump_flags(after=after, before=sees_input, of_module=has_locations)
        stream = DumpStream(looking.on_dump, looking.said.extend, _MOST_DUMPED)
        finished = tool.run_whole_file(
            flags if selected and after != [] else [], output, stream.feed
        )
        stream.close()
        said = looking.said.decode("utf-8", "replace")
        passes = [each.name for each in announced_pipeline(said) or ()]
        if selected and after is not None and not set(passes[:-1]) <= set(after):
            self._adds_passes = True
            return self._run_opt(tool, output, has_locations)
        label = tool.runner.compiler.label
        run = _StageRun(label, finished, said, _outputs(tool, output), passes)
        looking.conclude(run)
        return run

    def _trace_of(
        self, reproducer: Reproducer, runs: list[_StageRun], source: str, may_fail: bool
    ) -> Trace | None:
        part, options = reproducer.part, self.options
        assert part is not None
        trace = Trace(outcome=Outcome(kind="ok"), reproducer=reproducer.name, dumping=WHOLE_FILE)
        trace.tool, is_located = self.compiler.label, False
        for run in runs:
            own = [part.index] if len(run.outputs) == part.count else range(len(run.outputs))
            output = b"".join(run.outputs[at] for at in own)
            trace.passes = trace.passes + run.passes
            if run.troubled.intersection(own) or run.finished.timed_out:
                return None
            if not run.finished.ok and may_fail:
                return self.as_expected(reproducer, trace.passes)
            if not _has_ended_well(run, reproducer, part, source):
                return None
            if not output:
                is_expected = arguments.expects_errors(reproducer.args or ())
                return self.as_expected(reproducer, trace.passes) if is_expected else None
            is_located |= bool(run.located.intersection(own))
        busy = sum(each.finished.seconds - each.finished.waited for each in runs)
        if options.is_timed and busy - _SECONDS_PER_PART * (part.count - 1) >= WORTH_TIMING:
            return None
        trace.seconds = round(min(busy, WORTH_TIMING), 3) if options.is_timed else None
        trace.output_digests = {WHOLE_FILE: _digest(output, part)}
        trace.reached = len(trace.passes)
        selected = self._checks
        if _ANNOUNCEMENT in runs[0].said:
            trace.checks = [each.name for each in selected]
            trace.unapplied = [each.name for each in selected if not _begins(each, trace.passes)]
            trace.notes = [Note("no-locations")] * bool(options.checks and not is_located)
        else:
            trace.dumping = "plain"
        unapplied = unapplied_checks(trace, options, self.compiler.features.passes, runs[0].program)
        trace.unchecked = unchecked_in(trace, unapplied, False)
        return trace


def is_same_run(first: Trace, second: Trace) -> bool:
    """Whether a part ends alike, and in the same IR, in two runs of its whole file."""
    is_same = first.outcome.kind == "expected" or output_of(first, second) == "same"
    return is_same and first.outcome.kind == second.outcome.kind


def with_digest_of(cheap: Trace | None, full: Trace) -> Trace:
    """Add a cheap trace's digest to a full one, so that a later cheap one can be compared."""
    if cheap is None or not full.output_digests:
        return full
    return replace(full, output_digests=full.output_digests | cheap.output_digests)


def _digest(output: bytes, part: LitPart) -> str:
    """Hash a part's output, with lines counted from the part's start, wherever that lies."""

    def from_start(place: re.Match[bytes]) -> bytes:
        line = int(place[1] or 1) + int(place[2]) - part.first_line
        # A module that the parser adds is placed at line 0, or on the marker above the part.
        return b":%d%b" % (line, place[3]) if line > 0 else b":0"

    return hashlib.sha256(_POSITION.sub(from_start, output)).hexdigest()[:16]


def _has_ended_well(run: _StageRun, reproducer: Reproducer, part: LitPart, source: str) -> bool:
    """Whether nothing that a program complains of, in a run on the whole file, is of this part."""
    if run.finished.ok and first_error(run.said) is None:
        return True
    lines = error_lines(run.said, source)
    is_placed = bool(lines) and len(run.outputs) == part.count and not run.finished.signal
    return is_placed and not reproducer.stages and not any(map(part.holds, lines))


def _run_as_given(backend: Backend, output: Path) -> Finished:
    args = [*backend.args, *arguments.whole_file_flags(backend.typed_args)]
    return backend.runner.run(args, stdout=output)


def _begins(check: Check, passes: Sequence[str]) -> bool:
    start = check.settings.start
    return start is None or any(map(matcher([start]), passes))


def _outputs(backend: Backend, printed: Path) -> list[bytes]:
    if printed.stat().st_size > _LARGEST_OUTPUT:
        raise _NeedsFullTrace
    data = backend.runner.without_scratch(printed.read_bytes())
    is_split = arguments.split_marker(backend.typed_args) is not None
    return [each.strip() for each in (re.split(rb"(?m)^// -----$", data) if is_split else [data])]


@dataclass
class _Looking:
    """Runs the checks on each dump as it comes, and notes to which piece of the file it belongs."""

    checks: list[Check]
    sees_module: bool = False  # a nested pass's dump is of the whole module
    said: bytearray = field(default_factory=bytearray)
    _troubled: set[int] = field(default_factory=set)  # by the count of pipelines announced before

    def on_dump(self, dump: Dump) -> None:
        tallies = self._tallies(dump.text)
        # In one function's dump, any key may be another function's too.
        if any(check.count(tally) if self.sees_module else tally for check, tally in tallies):
            self._troubled.add(self.said.count(_ANNOUNCEMENT.encode()) - 1)

    def conclude(self, run: _StageRun) -> None:
        pieces = list(range(len(run.outputs)))
        for at in pieces:
            for check, tally in self._tallies(run.outputs[at].decode("latin-1")):
                run.troubled |= {at} if check.count(tally) else set()
                run.located |= {at} if tally and check.compares_locations else set()
        # A piece that does not parse announces no pipeline.
        announced = run.said.count(_ANNOUNCEMENT)
        started = pieces if announced == len(pieces) else [at for at in pieces if run.outputs[at]]
        if len(started) == announced:
            run.troubled |= {started[at] for at in self._troubled}
        elif self._troubled:
            run.troubled = set(pieces)

    def _tallies(self, text: str) -> list[tuple[Check, Tally]]:
        return [
            (each, each.tally(Ir(text))) for each in self.checks if text and each.may_apply(text)
        ]
