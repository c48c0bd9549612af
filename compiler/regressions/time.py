"""The compile takes longer than it did. Finding out takes many runs, so it must be asked for."""

import math
from functools import partial

from msgspec.structs import replace

from compiler.commands.options import TraceOptions
from compiler.model.comparison import Result
from compiler.model.measured import SLOWDOWN, Timing
from compiler.model.problem import Measured, Occurrence, Problem
from compiler.model.trace import Trace
from compiler.prover.prover import Prover
from compiler.questions.slow_pass import with_slow_pass
from compiler.questions.timing import NOTICEABLE, WORTH_TIMING, compare_times, usage_of
from compiler.regressions.kind import Compilers, Match, MeasuredKind, Runs
from compiler.support.errors import PassblameError

_SUSPICIOUS = 1.15  # times the usual time
_TIMEOUTS_FOR_TIMING = 2


class Slowdown(MeasuredKind):
    name = "time"
    runs_alone = True

    def owns(self, problem: Problem) -> bool:
        return problem.kind == SLOWDOWN

    def observe(self, prover: Prover, trace: Trace) -> None:
        if not prover.options.is_timed or (watched := prover.run.finished) is None:
            return
        # On a busy machine every small test would seem long, and second runs would keep it busy.
        if (busy := watched.seconds - watched.waited) < WORTH_TIMING:
            trace.seconds = round(busy, 3)
        elif (plain := prover.run.backend.timed()).ok:
            trace.seconds = round(plain.cpu_seconds, 3)

    def locate(self, compilers: Compilers) -> Timing:
        base, head, options, against, _ = compilers
        runs = partial(usage_of, base), partial(usage_of, head)
        timing = compare_times(*runs, _TIMEOUTS_FOR_TIMING * options.timeout, against)
        is_explained = timing.verdict == "slower" and against is None
        return with_slow_pass(timing, base, head, options) if is_explained else timing

    def detect(self, result: Result, runs: Runs) -> Result:
        if not runs.is_asked_for or result.doubt or not result.both_compile:
            return result
        timing: Timing = runs.locate()
        return replace(result, timing=timing, slower=timing.slower).with_measured(timing.regression)

    def match(self, known: Occurrence, runs: Runs) -> Match:
        """Time a compiler against the good one, and say if it has most of the known slowdown."""
        assert known.measured is not None
        timing: Timing = runs.locate(round(math.sqrt(float(known.measured.amounts["ratio"])), 3))
        if timing.verdict == "unsettled":
            raise PassblameError(f"its time, {timing.ratio:g}x, is not clearly that of one end")
        return Match(timing.verdict == "slower")

    def is_as_before(self, known: Measured, runs: Runs) -> bool:
        halfway = math.sqrt(float(known.amounts["base"]) * float(known.amounts["head"]))
        # A time too short for a run of its own includes the dumps, and may be well above the truth.
        is_quick = (runs.trace().seconds or math.inf) < max(halfway, WORTH_TIMING)
        # One run is too little to close an issue on.
        return is_quick and runs.locate().verdict in ("same", "faster")

    def is_suspected(self, usual: Trace, now: Trace, options: TraceOptions) -> bool:
        if not usual.seconds or not now.seconds:
            return False
        least = max(usual.seconds * _SUSPICIOUS, usual.seconds + NOTICEABLE, WORTH_TIMING)
        return now.seconds > least

    def may_be_fixed(self, result: Result) -> bool:
        return result.timing is not None and result.timing.verdict == "faster"

    def is_ruled_out(self, result: Result) -> bool:
        return result.timing.verdict == "same" if result.timing else result.output == "same"
