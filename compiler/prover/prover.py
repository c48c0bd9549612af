"""Decide what proof a suspect needs before it is named. No other module decides that.

A pass is run alone whenever the report is to show a command for it. A blame from cheap dumps stands
only if that run confirms it; otherwise `LostDumps` sends the tracer on to surer dumps. And plain
runs have the last word on whether there is a failure at all.
"""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from compiler.backends.choose import opt_tool_for
from compiler.backends.flags import FOR_ANOTHER_RUN
from compiler.backends.opt_tool import OptTool
from compiler.commands.options import TraceOptions
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.events import Dumping, LostDumps
from compiler.model.trace import Note, Outcome, Pass, Replay, Rewrite
from compiler.prover.alone import Attempt, NotRun, Test, run_alone
from compiler.prover.enablers import enablers
from compiler.support.errors import OutOfTime, PassblameError
from compiler.watch.run import WatchedRun
from compiler.watch.tracker.timeline import Checkpoint

SaveFile = Callable[[Path, str], Path]  # copies a file out of the scratch folder, under a name
_LARGEST_INLINE = 12 << 10


class Suspect(NamedTuple):
    pass_: Pass
    before: Checkpoint
    # What points at it: a failure or a count in the dumps, or runs of the pipeline's first passes.
    basis: Literal["failure", "count", "result", "prefixes"]
    shows_problem: Test
    form: Sequence[str] = ()  # the flags with which a reader sees the problem
    pipe: str = ""  # what must follow the one-pass command for that


class Explanation(NamedTuple):
    rewrite: Rewrite | None = None
    enablers: list[Pass] | None = None


@dataclass
class Prover:
    run: WatchedRun
    options: TraceOptions
    save: SaveFile
    notes: list[Note] = field(default_factory=list)
    offset: int = 0  # the passes of earlier stages, where suspects' positions count those too

    @cached_property
    def tool(self) -> OptTool | None:
        """The `opt` tool with which a single pass can be run, if there is one."""
        backend = self.run.backend
        return opt_tool_for(backend, self.options.opt_tool) if backend.can_run_again else None

    @property
    def takes_plain_replay(self) -> bool:
        """Whether to confirm a crash by running its pass alone, to spare a large input a rerun."""
        is_cheap = self.run.dumping in (Dumping.HEADERS, Dumping.CHANGES)
        return is_cheap and self.run.backend.runner.has_large_input

    def run_alone(self, suspect: Suspect) -> Attempt | None:
        """Run the suspected pass alone on the IR before it. None if not needed or not possible.

        Raises `LostDumps` if the blame rests on that run, and it does not show the problem.
        """
        is_required = self._must_show_alone(suspect)
        if not (is_required or self.options.evidence) or self.tool is None:
            return None
        run, name = self.run, suspect.pass_.name
        attempt = run_alone(
            self.tool,
            run.pipeline,
            Pass(name, suspect.pass_.position - self.offset),
            suspect.before,
            suspect.shows_problem,
            # Invalid or unparsable IR may survive only in generic form.
            for_reading=self.options.evidence and suspect.basis != "prefixes",
            ran_with=run.record.options.get(name, ()) if run.record else (),
        )
        if is_required and not attempt.confirmed:
            raise LostDumps("the blamed pass does not show the problem alone")
        return attempt

    def replay(self, suspect: Suspect, attempt: Attempt | None) -> Replay | None:
        """Save the IR before the suspected pass, and the command with which `attempt` ran it."""
        if not self.options.evidence:
            return None
        saved = self.save_ir(attempt.file if attempt else suspect.before.file, suspect.pass_)
        if attempt is None or self.tool is None:
            return saved
        command = self.tool.command([attempt.alone], suspect.form, saved.file) + suspect.pipe
        saved = replace(saved, command=command)
        return replace(saved, confirmed=attempt.confirmed, obstacle=attempt.obstacle)

    def save_ir(self, file: Path, guilty: Pass) -> Replay:
        safe_name = re.sub(r"[^\w-]+", "_", guilty.name, flags=re.ASCII)[:80]
        name = f"before-{guilty.position}-{safe_name}.mlir"
        try:
            saved = self.save(file, name)
        except (OSError, PassblameError) as error:
            # A full cache must not cost a finished trace.
            note = Note("cache-unwritable", getattr(error, "strerror", None) or str(error))
            self.notes.extend([note] * (note not in self.notes))
            saved = Path(shutil.copyfile(file, Path(tempfile.mkdtemp(prefix="passblame-"), name)))
        is_short = file.stat().st_size <= _LARGEST_INLINE
        ir = file.read_text("utf-8", "replace").strip() if is_short else None
        return Replay(file=str(saved), command=None, confirmed=False, ir=ir)

    def blame_by_prefixes(
        self, outcome: Outcome, is_bad: Test, shows: Test, form: Sequence[str] = (), pipe: str = ""
    ) -> Outcome:
        """Find the guilty pass by bisecting over prefixes of the pipeline with `is_bad`.

        Returns the outcome with that pass. `shows` tests it alone, with the flags `form` and the
        `pipe`.
        """
        tool = self.run.backend.opt_tool
        assert tool is not None
        passes = tool.runnable(self.run.pipeline)
        bad, good, stride = len(passes), -1, 1
        while bad - good > 1:
            middle = max(bad - stride, 0) if good < 0 else (good + bad) // 2
            if is_bad(tool, passes[:middle], tool.runner.source):
                bad, stride = middle, 2 * stride
            else:
                good = middle
        outcome = replace(outcome, pass_=Pass(passes[bad - 1].name, bad) if bad else None)
        if outcome.pass_ is None or not self.options.evidence:
            return outcome
        finished, file = tool.compile(passes[: bad - 1], FOR_ANOTHER_RUN)
        suspect = Suspect(outcome.pass_, Checkpoint(file, ()), "prefixes", shows, form, pipe)
        replay = self.replay(suspect, self.run_alone(suspect)) if finished.ok else None
        return replace(outcome, replay=replay)

    def explain(
        self,
        suspect: Suspect,
        attempt: Attempt | None,
        find_rewrite: Callable[[OptTool, PipelinePass, Path], Rewrite],
        still_shows: Test | None,
    ) -> Explanation:
        """Find the rewrite pattern at fault, and the earlier passes that the problem needs.

        This is done only with `--patterns`, and only if `attempt` showed the problem in one pass.
        """
        if not self.options.patterns or not (self.options.evidence or attempt):
            return Explanation()
        tool, pipeline = self.tool, self.run.pipeline
        if tool is None or attempt is None or not attempt.confirmed:
            return Explanation(Rewrite(absent="no-replay"))
        found = Explanation()
        with contextlib.suppress(OutOfTime, NotRun):
            found = Explanation(find_rewrite(tool, attempt.alone, attempt.file))
            if pipeline and still_shows:
                earlier = tool.runnable(pipeline)[: suspect.pass_.position - 1]
                source = tool.runner.source
                needed = enablers(
                    earlier, lambda it: still_shows(tool, [*it, attempt.alone], source)
                )
                found = found._replace(enablers=needed)
        return found

    def needs_plain_runs(self, outcome: Outcome) -> bool:
        """Whether to rerun without dumps to confirm an outcome, since dumping can change it."""
        if self.run.finished is None or self.options.plain_runs != 1:
            return self.run.finished is not None and self.options.plain_runs > 1
        if outcome.failed:
            return not (outcome.kind == "crash" and self.takes_plain_replay)
        return self.run.backend.dumps_ir

    def _must_show_alone(self, suspect: Suspect) -> bool:
        dumping = self.run.dumping
        if not dumping.has_pipeline:
            return False
        if suspect.basis == "failure":  # with dumps in files, only that run shows its own messages
            return not dumping.has_ir_before_passes
        if suspect.basis != "count" or not self.options.evidence or self.run.timed_out:
            return False
        # For a small input, the stream is cheap enough to ask as well.
        is_small = not self.run.backend.runner.has_large_input
        return dumping is Dumping.CHANGES or (dumping.in_files and is_small)
