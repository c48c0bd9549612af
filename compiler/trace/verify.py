"""What proof a suspect needs before it is named. No other module decides that.

A pass is run alone whenever the report is to show a command for it. A blame from cheap dumps stands
only if that run confirms it; otherwise `LostDumps` sends the tracer on to surer dumps. And plain
runs have the last word on whether there is a failure at all.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from compiler.backends.backend import Backend
from compiler.backends.choose import opt_tool_for
from compiler.backends.no_passes import PLAIN
from compiler.backends.opt_tool import CHANGES, HEADERS, OptTool
from compiler.commands.pipeline import PipelinePass
from compiler.dumps.events import LostDumps
from compiler.model.trace import Note, Outcome, Pass, Replay, Rewrite
from compiler.support.errors import OutOfTime
from compiler.trace.enablers import enablers
from compiler.trace.options import TraceOptions
from compiler.trace.replay import Attempt, NotRun, Test, run_alone
from compiler.trace.saved_ir import SaveFile, save_ir
from compiler.trace.tracker.timeline import Checkpoint
from compiler.trace.watch import WatchedRun


class Suspect(NamedTuple):
    pass_: Pass
    before: Checkpoint
    is_failure: bool
    shows_problem: Test
    form: Sequence[str]  # the flags with which a reader sees the problem


class Explanation(NamedTuple):
    rewrite: Rewrite | None = None
    enablers: list[Pass] | None = None


@dataclass
class Verifier:
    backend: Backend
    run: WatchedRun
    options: TraceOptions
    save: SaveFile
    notes: list[Note] = field(default_factory=list)

    @cached_property
    def tool(self) -> OptTool | None:
        """What runs one pass, if anything does."""
        return opt_tool_for(self.backend, self.options.opt_tool)

    @property
    def takes_plain_replay(self) -> bool:
        """For a crash on a large input, the one-pass run is also the plain run that confirms it."""
        return self.run.dumping in (HEADERS, CHANGES) and self.backend.runner.has_large_input

    def run_alone(self, suspect: Suspect) -> Attempt | None:
        """None if no such run is needed, or none can be had."""
        is_required = self._must_show_alone(suspect)
        if not (is_required or self.options.evidence) or self.tool is None:
            return None
        where, reads = (suspect.pass_, suspect.before), self.options.evidence
        attempt = run_alone(
            self.tool,
            self.run.pipeline,
            *where,
            suspect.shows_problem,
            reads,
            self.run.options.get(suspect.pass_.name, ()),
        )
        if is_required and not attempt.confirmed:
            raise LostDumps("the blamed pass does not show the problem alone")
        return attempt

    def replay(self, suspect: Suspect, attempt: Attempt | None) -> Replay | None:
        """The IR from before the pass, and the command, for the report."""
        if not self.options.evidence:
            return None
        file = attempt.file if attempt else suspect.before.file
        saved = save_ir(file, suspect.pass_, self.save, self.notes)
        if attempt is None or self.tool is None:
            return saved
        command = self.tool.command([attempt.alone], suspect.form, saved.file)
        return replace(
            saved, command=command, confirmed=attempt.confirmed, obstacle=attempt.obstacle
        )

    def explain(
        self,
        suspect: Suspect,
        attempt: Attempt | None,
        find_rewrite: Callable[[OptTool, PipelinePass, Path], Rewrite],
        still_shows: Test | None,
    ) -> Explanation:
        """On request: the pattern at fault, and the earlier passes that the problem needs."""
        if not self.options.patterns or not (self.options.evidence or attempt):
            return Explanation()
        tool, pipeline = self.tool, self.run.pipeline
        if tool is None or attempt is None or not attempt.confirmed:
            return Explanation(Rewrite(absent="no-replay"))
        found = Explanation()
        with contextlib.suppress(OutOfTime, NotRun):
            found = Explanation(find_rewrite(tool, attempt.alone, attempt.file))
            if pipeline and still_shows:
                earlier = (tool.as_typed(pipeline) or pipeline)[: suspect.pass_.position - 1]
                source = tool.runner.source
                needed = enablers(
                    earlier, lambda passes: still_shows(tool, [*passes, attempt.alone], source)
                )
                found = found._replace(enablers=needed)
        return found

    def needs_plain_runs(self, outcome: Outcome) -> bool:
        """Dumping changes a command, so nothing succeeds until it has been run as it was given."""
        if self.run.finished is None or self.options.plain_runs != 1:
            return self.run.finished is not None and self.options.plain_runs > 1
        if outcome.failed:
            return not (outcome.kind == "crash" and self.takes_plain_replay)
        return self.run.dumping is not PLAIN

    def _must_show_alone(self, suspect: Suspect) -> bool:
        dumping = self.run.dumping
        if not dumping.has_pipeline:
            return False
        if suspect.is_failure:  # with dumps in files, only that run tells the pass's own words
            return dumping.in_files or not dumping.has_ir
        if not self.options.evidence or self.run.timed_out:
            return False
        # For a small input, the stream is cheap enough to ask as well.
        return dumping.only_changes or (
            dumping.in_files and not self.backend.runner.has_large_input
        )
