"""What a compiler said between its dumps, and what the dumps as a whole can and cannot show."""

import time

from compiler.dumps.header import Dump
from compiler.dumps.stream import refuse_flood
from compiler.failure import failure_words, is_diagnostic, pass_named_in
from compiler.host.process import Excerpt
from compiler.ir.scanner import is_generic
from compiler.model import Note, Pass
from compiler.trace.as_run import matching
from compiler.trace.as_run.chronicle import Chronicle
from compiler.trace.as_run.runs import Ending


class Transcript:
    def __init__(self, chronicle: Chronicle, is_live: bool) -> None:
        self.chronicle = chronicle
        self.is_live = is_live
        self.dumps = 0
        self._first: Dump | None = None
        self.said = Excerpt()
        self.last_words = Excerpt()  # since the last dump that was no failure's
        self._words_before_failure: str | None = None
        self.failed_in_generic_form = False
        self.has_custom_form = False
        self.since = time.monotonic()
        self._complaint: tuple[Ending, Excerpt] | None = None
        self.cut_off: Dump | None = None
        self._skips_regions = False
        self.may_be_overwritten = ""  # the folder of ops that can share their files in a tree
        self._arguments: dict[str, str] = {}  # of passes, by their classes

    @property
    def words_at_failure(self) -> str | None:
        before = self._words_before_failure
        return None if before is None else failure_words(before, str(self.last_words))

    def on_text(self, data: bytes) -> None:
        self.said.add(data)
        self.last_words.add(data)
        if self.is_live:
            refuse_flood(self.said.size)
        if not self.chronicle.runs.has_after and b"error: " in data and self.complaint is None:
            running = self.chronicle.running_now()
            is_its = running and is_diagnostic(data.decode("latin-1"))
            self._complaint = (running, self.last_words) if running and is_its else None

    @property
    def complaint(self) -> tuple[Ending, Excerpt] | None:
        """With no `After` dumps: the pass that printed an error, if none ran on its op after it."""
        if self._complaint and self._complaint[0].unit.floor > self._complaint[0].pass_.position:
            return None
        return self._complaint

    def on_log_text(self, text: str) -> None:
        self.on_text(text.encode("latin-1"))

    def heard_apart(self, output: str, seconds_since_last_dump: float) -> None:
        """Where dumps go to files, nothing tells between which of them something was said."""
        self._words_before_failure = None
        self.on_text(output.encode())
        self.since = time.monotonic() - seconds_since_last_dump

    def is_followed_by(self, dump: Dump) -> bool:
        """Whether another compile begins: the first pass runs again, on another module or anew."""
        first = self._first
        if first is None or dump.folders is not None or not dump.text:
            return False
        if (dump.pass_name, dump.is_before) != (first.pass_name, first.is_before):
            return False
        return self.chronicle.is_idle and matching.starts_over(
            self.chronicle.timeline.root, first.text, dump.text
        )

    def on_dump(self, dump: Dump) -> None:
        self._first = self._first or dump
        self.dumps += 1
        self._arguments[dump.class_name.rpartition("::")[2]] = dump.pass_name
        self.cut_off = None if dump.text or dump.failed else dump
        if dump.failed and self._words_before_failure is None:
            self._words_before_failure = str(self.last_words)
            self.failed_in_generic_form = is_generic(dump.text) or not dump.text
        elif dump.text and not dump.failed:
            self.last_words, self.since = Excerpt(), time.monotonic()
            self.has_custom_form |= not is_generic(dump.text)
            self._skips_regions |= "\n" not in dump.text and "{...}" in dump.text
        self.chronicle.add(dump)
        if dump.folders and (
            self.chronicle.subjects.overwritten or "no-symbol-name" in "".join(dump.folders)
        ):
            self.may_be_overwritten = "/".join(dump.folders)

    def close(self, has_failed: bool, suspect: Ending | None = None) -> Ending | None:
        """The pass at fault, if the run failed and the dumps name one. Settles all before it."""
        chronicle = self.chronicle
        ending = chronicle.ending
        if ending and not ending.reported and (self.cut_off or not has_failed):
            ending = None
        if has_failed and not (ending and ending.reported):
            ending = self._named_by_message(ending) or suspect or ending
        chronicle.settle_through(ending.pass_.position - 1 if ending else len(chronicle.passes))
        return ending

    def notes(self) -> list[Note]:
        chronicle, timeline = self.chronicle, self.chronicle.timeline
        is_unblamed = any(each.origin == "pass" and not each.pass_ for each in timeline.findings)
        wanted = {
            "skipped-regions": self._skips_regions and timeline.checks,
            "no-input-dump": not chronicle.runs.has_before,
            "no-dump-after": not chronicle.runs.has_after and not self.is_live,
            "threads": chronicle.runs.is_threaded and chronicle.runs.is_paired and not self.is_live,
            "no-module-dump": not chronicle.subjects.has_module,
            "inside-inliner": chronicle.is_inliner_unclear and is_unblamed,
            "custom-form": self.has_custom_form
            and any(each.check != "duplicate-location" for each in timeline.findings),
        }
        notes = [Note(code) for code, is_wanted in wanted.items() if is_wanted]
        return notes + ([Note("cut-off", self.cut_off.pass_name)] if self.cut_off else [])

    def _named_by_message(self, running: Ending | None) -> Ending | None:
        """A compiler whose passes fail by exceptions prints no `Failed` dump, but says the name."""
        class_name, chronicle = pass_named_in(str(self.last_words)), self.chronicle
        if class_name is None:
            return None
        name = self._arguments.get(class_name.rpartition("::")[2], class_name)
        if running and running.pass_.name == name:
            return running._replace(reported=True)
        chronicle.passes.append(name)
        return Ending(chronicle.timeline.root, Pass(name, len(chronicle.passes)), None, True)
