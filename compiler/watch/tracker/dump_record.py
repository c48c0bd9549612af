"""A run's dumps and messages together: what they can and cannot show, and where it stopped."""

from compiler.commands import arguments
from compiler.commands.stages import is_called_opt
from compiler.dumps.diagnostics import is_from_a_pass, passes_named_in
from compiler.dumps.events import Dump
from compiler.dumps.stack import crashed_in_a_pass, program_arguments
from compiler.host.process import Excerpt
from compiler.ir.scanner import is_generic
from compiler.model.trace import Note, Pass
from compiler.watch.tracker import likeness
from compiler.watch.tracker.chosen_passes import leaves_passes_out
from compiler.watch.tracker.messages import Messages
from compiler.watch.tracker.positions import LastPass
from compiler.watch.tracker.tracker import Tracker


class DumpRecord:
    """Feeds a tracker, and keeps beside it what else the events tell."""

    def __init__(self, tracker: Tracker, messages: Messages, command: str | None = None) -> None:
        # `command` is what is known of how somebody else asked for the dumps. None if we did.
        self._command = command
        self._has_locations = False
        self.tracker = tracker
        self.messages = messages
        self.dumps = 0
        self.failed_in_generic_form = False
        self.has_custom_form = False
        self.cut_off: Dump | None = None
        self.may_be_overwritten = ""  # the folder of ops that can share their files in a tree
        self.options: dict[str, dict[str, None]] = {}  # with which each pass ran, the latest last
        self._first: Dump | None = None
        self._complaint: tuple[LastPass, Excerpt] | None = None
        self._skips_regions = False
        self.names: dict[str, str] = {}  # of passes, by their classes

    def on_text(self, data: bytes) -> None:
        self.messages.on_text(data)
        tracker = self.tracker
        may_tell = b"error: " in data and not tracker.positions.has_after and not tracker.pipeline
        if may_tell and self.complaint is None:
            running = tracker.running_now() if is_from_a_pass(data.decode("latin-1")) else None
            self._complaint = (running, self.messages.last) if running else None

    def on_dump(self, dump: Dump) -> None:
        self.dumps += 1
        self._has_locations = self._has_locations or " loc(" in dump.text
        self._first = self._first or (None if self.tracker.pipeline else dump)
        self.names[dump.class_name.rpartition("::")[2]] = dump.pass_name
        if dump.options and len(spellings := self.options.setdefault(dump.pass_name, {})) < 100:
            spellings.pop(dump.options, None)
            spellings[dump.options] = None
        self.cut_off = None if dump.text or dump.failed else dump
        if dump.failed and self.messages.at_failure is None:
            self.failed_in_generic_form = is_generic(dump.text) or not dump.text
        elif dump.text and not dump.failed:
            self.has_custom_form |= not is_generic(dump.text)
            self._skips_regions |= "\n" not in dump.text and "{...}" in dump.text
        # After a failure, a compiler may go on to other functions; their words are not its own.
        if self.tracker.add(dump) or self.tracker.failure:
            self.messages.on_dump(dump)
        is_nameless = "no-symbol-name" in "".join(dump.folders or ())
        if dump.folders and (self.tracker.locator.overwritten or is_nameless):
            self.may_be_overwritten = "/".join(dump.folders)

    @property
    def complaint(self) -> tuple[LastPass, Excerpt] | None:
        """The pass that printed an error and after which nothing ran, with that error, if any."""
        if self._complaint and self._complaint[0].unit.floor > self._complaint[0].pass_.position:
            return None
        return self._complaint

    def is_followed_by(self, dump: Dump) -> bool:
        """Whether this dump begins a new compile in the same log."""
        first = self._first
        if first is None or dump.folders is not None or not dump.text:
            return False
        if (dump.pass_name, dump.is_before) != (first.pass_name, first.is_before):
            return False
        root = self.tracker.timeline.root
        return self.tracker.is_idle and likeness.starts_over(root, first.text, dump.text)

    def close(self, has_failed: bool, suspect: LastPass | None = None) -> LastPass | None:
        """Finish processing the dumps. If the compile failed, return the failing pass, if known."""
        tracker = self.tracker
        last = tracker.last_pass
        # A dump of an inner pass that breaks off is still inside the pass that takes the blame.
        is_unsure = self.cut_off is not None and not tracker.pipeline
        if last and not last.reported and (is_unsure or not has_failed):
            last = None
        if has_failed and not (last and last.reported) and not tracker.pipeline:
            seen = suspect or (last if self._shows_failure_in_last_pass() else None)
            last = self._named_by_message(last) or (None if self.is_of_chosen_passes else seen)
        if last or not tracker.pipeline:
            # The checks see what the failing pass saw, even if later functions never came that far.
            tracker.settle_through(last.pass_.position - 1 if last else len(tracker.passes))
        return last

    @property
    def is_one_sided(self) -> bool:
        """Whether passes lack a `Before` or an `After` dump, in a log that we did not set up."""
        return self._command is not None and not self.tracker.positions.is_paired

    @property
    def is_of_chosen_passes(self) -> bool:
        passes, findings = self.tracker.passes, self.tracker.timeline.findings
        return self.is_one_sided and leaves_passes_out(passes, findings, self._known_command)

    @property
    def _known_command(self) -> str:
        # A stack dump repeats the command, and so does a script that runs under `set -x`.
        return f"{self._command} {self.messages.all}"

    def withdraw_unproven_origins(self, has_inferred_failure: bool = False) -> list[Note]:
        """If the dumps may skip passes, clear each finding's pass. Return notes that say so."""
        if not self.is_of_chosen_passes:
            timeline = self.tracker.timeline
            first = timeline.first_problem
            has_blame = has_inferred_failure or (first is not None and first.pass_ is not None)
            is_unsaid = arguments.dumps_every_pass(self._known_command.split()) is None
            return [Note("may-omit-passes")] * (self.is_one_sided and has_blame and is_unsaid)
        for finding in self.tracker.timeline.findings:
            finding.pass_, finding.before, finding.inner = None, [], None
        return [Note("chosen-passes")]

    def _shows_failure_in_last_pass(self) -> bool:
        """Whether the last pass with a dump was still running when the compiler failed."""
        if not self.is_one_sided:
            return True
        words = str(self.messages.last)
        program, *args = (program_arguments(words) or "").split() or [""]
        is_the_one_that_dumps = arguments.dumps_every_pass(args) is True
        if is_called_opt(program) and not is_the_one_that_dumps:  # only its flags make it dump
            return False
        if (is_in_a_pass := crashed_in_a_pass(words)) is not None:
            return is_in_a_pass
        if program:
            return is_the_one_that_dumps
        return is_from_a_pass(words)

    def notes(self, is_log: bool) -> list[Note]:
        tracker, positions = self.tracker, self.tracker.positions
        if tracker.pipeline:
            return []
        findings = tracker.timeline.findings
        is_unblamed = any(each.origin == "pass" and not each.pass_ for each in findings)
        wanted = {
            "skipped-regions": self._skips_regions and tracker.timeline.checks,
            "no-input-dump": not positions.has_before,
            "no-dump-after": not positions.has_after and is_log,
            "threads": positions.is_threaded and positions.is_paired and is_log,
            "locations-not-printed": not self._has_locations
            and any(check.needs_locations for check in tracker.timeline.checks),
            "no-module-dump": not tracker.locator.has_module,
            "inside-inliner": tracker.is_inliner_unclear and is_unblamed,
            "custom-form": self.has_custom_form
            and any(not each.traits.compares_locations for each in findings),
        }
        notes = [Note(code) for code, is_wanted in wanted.items() if is_wanted]
        return notes + ([Note("cut-off", self.cut_off.pass_name)] if self.cut_off else [])

    @property
    def is_incomplete(self) -> bool:
        """Whether the log lacks so much that it could hide a failure or a finding."""
        tracker = self.tracker
        # With no dump of the module, nothing at all is left of an op whose files were written over.
        is_lost = bool(self.may_be_overwritten) and not tracker.locator.has_module
        return bool(self.cut_off or (self._skips_regions and tracker.timeline.checks)) or is_lost

    def _named_by_message(self, running: LastPass | None) -> LastPass | None:
        """Find the failing pass from the class name in an exception's message."""
        classes, tracker = passes_named_in(str(self.messages.last)), self.tracker
        if not (names := [self.names.get(each.rpartition("::")[2], each) for each in classes]):
            return None
        if running and running.pass_.name in names:
            return running._replace(reported=True)
        tracker.passes.append(names[0])
        return LastPass(tracker.timeline.root, Pass(names[0], len(tracker.passes)), None, True)
