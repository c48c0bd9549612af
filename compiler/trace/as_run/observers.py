"""Watch a run whose pipeline is not known, through dumps before and after every pass."""

import math
import re
import time
from pathlib import Path

from compiler.dumps import tree
from compiler.dumps.header import Dump, LostDumps
from compiler.dumps.log import LogReader
from compiler.dumps.sources import read_folder, read_stream
from compiler.dumps.stream import DumpStream
from compiler.host.process import Finished
from compiler.model import Note
from compiler.trace.as_run.chronicle import Chronicle
from compiler.trace.as_run.transcript import Transcript
from compiler.trace.observer import Observer, Stop
from compiler.trace.session import AROUND_EVERY_PASS, OBSERVED, Session
from compiler.trace.units import Unit

_SHAPED = re.compile(r"(?:tensor|memref|vector)<|<[\d?]+x")


class AsRunObserver(Observer):
    """On the error stream: slow, but complete and in order."""

    way = "stream"

    def __init__(self, session: Session, first_only: bool) -> None:
        super().__init__(session, first_only)
        module = self._read_input() if session.takes_pipelines else None
        folder = session.new_folder()
        self._chronicle = Chronicle(session.checks, folder, session.keeps_diffs, module)
        self._transcript = Transcript(self._chronicle, is_live=True)
        self._behind: dict[str, int] = {}
        self.timeline, self.passes = self._chronicle.timeline, self._chronicle.passes

    def behind(self) -> dict[str, int]:
        return self._behind

    def _whereabouts(self) -> str:
        return f" in or after {self.passes[-1]}" if self.passes else ""

    def _run(self, timeout: float) -> None:
        transcript, chronicle = self._transcript, self._chronicle
        self.finished = finished = self._watch(timeout)
        self.output = str(transcript.said)
        self.output_since_last_pass = str(transcript.last_words)
        if not transcript.dumps:
            if finished.ok:
                raise LostDumps("the compiler printed no dump")
            self.timeline = None
            return
        ending = transcript.close(has_failed=not finished.ok)
        if finished.ok and transcript.cut_off:
            raise LostDumps("the last dump was cut off")
        self.last_position = len(self.passes)
        self.notes += transcript.notes()
        if ending is not None:
            self._behind = chronicle.runs.behind(ending)
            self.stop = Stop(
                pass_=ending.pass_,
                function=ending.function,
                reported=ending.reported,
                checkpoint=chronicle.timeline.checkpoint(ending.pass_.position, ending.unit),
                seconds=time.monotonic() - transcript.since,
                inner=ending.inner,
                output=transcript.words_at_failure or self.output_since_last_pass,
            )

    def _watch(self, timeout: float) -> Finished:
        session = self.session
        stream = DumpStream(self._on_dump, self._transcript.on_text)
        args = [*session.quiet_args, *OBSERVED, *AROUND_EVERY_PASS]
        finished = session.run(args, timeout=timeout, on_output=stream.feed)
        if cut_off := stream.close():
            self._on_dump(cut_off)
        return finished

    def _on_dump(self, dump: Dump) -> None:
        self.session.require_time_for_dumps()
        self._transcript.on_dump(dump)
        self.session.progress(f"pass {len(self.passes)}: {dump.pass_name}")
        self._stop_at_finding()


class AsRunFileObserver(AsRunObserver):
    """Through a tree of files. Cheap, but gives up where it could be wrong."""

    way = "files"

    def __init__(self, session: Session, first_only: bool) -> None:
        super().__init__(session, first_only)
        self._overwritten: set[Unit] = set()

    def _run(self, timeout: float) -> None:
        super()._run(timeout)
        assert self.finished is not None
        if self.finished.timed_out:
            return
        if not self.finished.ok and self.stop is None and self.timeline is not None:
            raise LostDumps("the files do not tell which pass failed")
        tree.require_all_written(self.output)
        if any(
            each.origin == "pass" and not each.pass_ for each in self._chronicle.timeline.findings
        ):
            raise LostDumps("the files do not tell where a finding began")

    def _watch(self, timeout: float) -> Finished:
        session, folder = self.session, self.session.new_folder()
        dumps = tree.DumpTree(folder, self._on_dump, by_stretch=True)
        flags = [*OBSERVED, *AROUND_EVERY_PASS, f"--mlir-print-ir-tree-dir={folder}"]
        finished = session.run(
            [*session.quiet_args, *flags], timeout=timeout, on_tick=dumps.poll, writable=[folder]
        )
        ended = time.time()
        dumps.close(finished.timed_out)
        self._transcript.heard_apart(finished.output, ended - dumps.last_written)
        return finished

    def _on_dump(self, dump: Dump) -> None:
        super()._on_dump(dump)
        # Ops of one name are seen only before and after their stretch of passes. That is enough
        # for those without a shaped type, such as IREE's initializers once they are lowered.
        if unseen := self._chronicle.subjects.overwritten - self._overwritten:
            self._overwritten = set(self._chronicle.subjects.overwritten)
            if any(_SHAPED.search(unit.text_at(math.inf)) for unit in unseen):
                raise LostDumps("ops of the same name overwrite each other's dumps")
            self.notes.append(Note("overwritten", next(iter(unseen)).key[0]))


class ConfiguredObserver(AsRunObserver):
    """Through the flags and variables that the project says make its driver dump IR."""

    way = "driver"

    def _watch(self, timeout: float) -> Finished:
        session, transcript = self.session, self._transcript
        assert session.driver is not None
        folder = session.new_folder()
        (folder / "tree").mkdir()
        places = {"{dump-file}": folder / "dumps.mlir", "{dump-folder}": folder / "tree"}
        reader = LogReader(self._on_dump, transcript.on_log_text)
        is_on_disk = session.driver.dumps_to_disk
        finished = session.run(
            [*session.args, *(_filled(word, places) for word in session.driver.args)],
            timeout=timeout,
            env={name: _filled(value, places) for name, value in session.driver.env.items()},
            on_output=None if is_on_disk else lambda data: reader.feed(data.decode("latin-1")),
            merge_stdout=True,
            writable=[folder],
        )
        ended = time.time()
        if not is_on_disk:
            reader.flush()
            return finished
        files = tree.list_files(folder)
        try:
            if ("dumps.mlir",) in files:
                with tree.open_below(folder, ("dumps.mlir",)) as stream:
                    read_stream(stream, reader)
            elif files and not (folder / "tree").is_symlink():
                read_folder(folder / "tree", self._on_dump, transcript.on_log_text)
        except OSError as error:
            raise LostDumps(f"a dump cannot be read: {error.strerror}") from None
        written = max((folder.joinpath(*path).lstat().st_mtime for path in files), default=ended)
        transcript.heard_apart(finished.output, ended - written)
        return finished


def _filled(word: str, places: dict[str, Path]) -> str:
    for placeholder, path in places.items():
        word = word.replace(placeholder, str(path))
    return word
