"""Trace a script: each of its compiles in turn, and then whatever ended it."""

import dataclasses
import os
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from compiler.backends.choose import choose_backend
from compiler.backends.recorded import RecordedPipeline
from compiler.backends.script import Raised, Recording, Script
from compiler.backends.script_hook import MOST_COMPILES
from compiler.dumps.diagnostics import describe
from compiler.dumps.events import Dumping, LostDumps
from compiler.dumps.own_words import explained
from compiler.host.process import Finished
from compiler.model.joining import append_compile
from compiler.model.trace import Note, Outcome, Trace
from compiler.prover.plain_runs import confirm
from compiler.prover.prover import Prover, SaveFile
from compiler.support.errors import BadArguments, PassblameError
from compiler.support.text import shorten
from compiler.trace.stage import MOST_OF_THE_TIME, StageTracer, answer
from compiler.watch.listener import Tracking
from compiler.watch.watcher import watch

_MOST_CAUGHT = 3
_HOOKS_FRAME = r'  File ".*hook\.py", line \d+, in watched_.*\n(?:    .*\n)*'


@dataclass
class ScriptTracer:
    script: Script
    tracking: Tracking
    save: SaveFile

    def trace(self) -> Trace:
        self.tracking.progress("running the script")
        recording = self.script.record()
        ended = time.time()
        self._require_a_run(recording)
        result = Trace(outcome=Outcome(kind="ok"), dumping=Dumping.NONE.label)
        caught: list[Outcome] = []
        for name, each in recording.compiles.items():
            try:
                part = self._part(recording, name, ended, len(result.passes))
            except (LostDumps, BadArguments, OSError) as error:
                result.notes.append(Note("compile-not-seen", f"line {each.line}: {error}"))
                continue
            if part is None:
                continue
            outcome = append_compile(result, part)
            result.dumping = Dumping.SCRIPT.label
            if outcome.kind == "stopped":
                return replace(result, outcome=outcome)
            if outcome.failed and name == recording.fatal_compile:
                result.outcome = outcome
                break
            caught += [outcome] * outcome.failed
        if recording.finished.ok:
            _note_ignored(result, next(iter(caught), describe(recording.finished)))
        else:
            result.outcome = result.outcome if result.outcome.failed else _own_failure(recording)
            result.notes += dict.fromkeys(map(_note_caught, caught[-_MOST_CAUGHT:]))
        result.notes += [Note("too-many-compiles", str(MOST_COMPILES))] * recording.has_too_many
        if recording.through_shell:
            result.notes.append(Note("through-shell", str(recording.through_shell.line or "")))
        if recording.out_of_reach and result.passes:
            result.notes.append(Note("out-of-reach", recording.out_of_reach))
        # A plain run prints the words of the failures that the script survives. The hook kept them.
        said = "\n".join([recording.finished.output, *(each.message for each in caught)])
        return self._confirmed(result, replace(recording.finished, output=said))

    def _require_a_run(self, recording: Recording) -> None:
        python, raised = self.script.runner.compiler.label, recording.raised
        if not recording.has_started:
            said = describe(recording.finished).message or "it says nothing"
            raise PassblameError(
                f"'{python}' does not run a script as Python does ({shorten(said, 200)}). "
                "The tool for a .py file is a Python 3.9 or later, as in `python3 -m pytest FILE`."
            )
        if recording.reads_input:
            raise PassblameError(
                "the script reads its standard input, and gets none here. Have it read a file."
            )
        if raised and raised.is_unreadable:
            raise PassblameError(f"Python cannot read the script: {raised.message}.")
        if raised and raised.missing:
            flag = "--with" if self.script.runner.compiler.release else "--pip"
            raise PassblameError(
                f"the script imports '{raised.missing}', which '{python}' lacks. Name its package "
                f"with {flag}, or a Python that has it with --tool."
            )

    def _part(self, recording: Recording, name: str, ended: float, offset: int) -> Trace | None:
        """Trace one compile. None if it ran no pass, or was no MLIR compiler's."""

        def save(file: Path, title: str) -> Path:
            return self.save(
                file, re.sub(r"\d+", lambda it: str(int(it[0]) + offset), title, count=1)
            )

        if recording.compiles[name].command:
            return self._of_program(recording, name, save)
        runner, options = self.script.runner, self.tracking.options
        backend = RecordedPipeline(runner, recording, name)
        opt = recording.compiles[name].opt
        # The record may be a stranger's, so it names one program and never a command.
        is_program = opt and os.path.isabs(opt) and os.path.isfile(opt)  # noqa: PTH113, PTH117
        options = replace(options, opt_tool=options.opt_tool or (opt if is_program else None))
        try:
            run = watch(backend, Dumping.SCRIPT, self.tracking, runner.timeout)
        except LostDumps:
            if not recording.is_silent(name):
                raise
            return None
        if run.record is None:
            return None
        is_stuck = ended - recording.last_written(name) > runner.timeout * MOST_OF_THE_TIME
        if run.timed_out and not is_stuck:
            part = answer(Prover(run, options, save), describe(backend.ending, ""))
            return replace(part, notes=[*part.notes, Note("slow-not-stuck")])
        part = answer(Prover(run, options, save))
        part.notes += [Note("unprintable", part.passes[-1])] * backend.lacks_last_ir
        # Triton catches a signal inside a pass, and raises as it does for any failure.
        is_caught = recording.compiles[name].dumps == "before" and not backend.has_reported_failure
        if is_caught and part.outcome.kind in ("pass-failure", "verifier"):
            part.outcome = replace(part.outcome, kind="crash")
        return part

    def _of_program(self, recording: Recording, name: str, save: SaveFile) -> Trace | None:
        """Trace a compiler that the script started, by running it again on the input it got."""
        own, like = recording.compiles[name], self.script.runner
        compiler = like.compiler.another(own.command[0])
        if not compiler.can_dump_ir:
            return None
        suffix = re.search(r"\.[a-z]{1,8}$", own.input)
        source = like.new_folder() / f"input{suffix.group() if suffix else '.mlir'}"
        with recording.open(name, "input") as kept, source.open("wb") as copy:
            shutil.copyfileobj(kept, copy)
        runner = dataclasses.replace(like, compiler=compiler, source=source)
        args = ["{input}" if word == own.input else word for word in own.command[1:]]
        # The script's own plain run confirms all of its compiles.
        options = replace(self.tracking.options, plain_runs=0, output=None, is_timed=False)
        tracking = dataclasses.replace(self.tracking, options=options)
        part = StageTracer(choose_backend(runner, args, None), tracking, save).trace()
        if part.outcome.kind != "stopped" and part.outcome.failed == (
            recording.status_of(name) == 0
        ):
            raise LostDumps(f"{compiler.name} ends otherwise when it is run apart from the script")
        return part

    def _confirmed(self, result: Trace, ending: Finished) -> Trace:
        if runs := self.tracking.options.plain_runs:
            self.tracking.progress("confirming with a plain run")
            found = confirm(self.script, result.outcome, ending, runs, None)
            result.outcome, result.flaky = found.outcome, found.flaky
            if found.outcome.kind == "pass-failure" and found.outcome.pass_ is None:
                result.outcome = replace(found.outcome, kind="stage-failure")  # of a plain run
            result.notes += [found.note] if found.note else []
            result.partial |= result.outcome.kind == "ok" and not ending.ok
        return result


def _note_ignored(result: Trace, error: Outcome) -> None:
    message = error.message or "a compile fails" * error.failed
    result.outcome = Outcome(kind="ok", message=message)
    result.notes += [Note("error-in-pass", error.pass_.name)] if error.pass_ else []


def _note_caught(failure: Outcome) -> Note:
    where = f"{failure.pass_.name}: " if failure.pass_ else ""
    return Note("caught-failure", where + failure.message)


def _own_failure(recording: Recording) -> Outcome:
    """Describe a failure outside the compiles that the hook saw."""
    finished, raised = recording.finished, recording.raised
    if raised and raised.is_own and not finished.timed_out:
        return _of_exception(raised, finished.output)
    said = describe(finished, None, "crash" if recording.has_died else "stage-failure")
    said = explained(said, finished.output)
    if raised and said.pass_ is None and not (finished.signal or finished.timed_out):
        return explained(_of_exception(raised, finished.output), finished.output)
    return said if said.message else replace(said, message=f"exit status {finished.status}")


def _of_exception(raised: Raised, output: str) -> Outcome:
    # Triton's frontend quotes the kernel, and leaves what is wrong with it to the cause.
    is_quotation = "\n" in raised.message and raised.cause
    words = " ".join((raised.cause if is_quotation else raised.message).split())
    message = shorten(f"{raised.name}: {words}" if words else raised.name, 600)
    frames = output.rpartition("Traceback (most recent call last):")[2]
    last = re.sub(_HOOKS_FRAME, "", frames).strip("\r\n").splitlines()
    shown = last if len(last) <= 12 else [*last[:4], "  ...", *last[-7:]]
    log = "\n".join(shorten(line, 300) for line in shown)
    return Outcome(kind="stage-failure", message=message, line=raised.line, log=log)
