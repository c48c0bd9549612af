"""The report on standard output, and progress on standard error."""

import json
import os
import shutil
import sys
import threading
import time
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from bot.cli.short_paths import with_short_paths
from bot.report.document import to_json
from bot.report.styles import Markdown, Terminal, one_line, printable
from compiler.commands.variables import own_secrets, with_references

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_COUNTS = 20


def show(report: msgspec.Struct, options: Namespace, **context: object) -> None:
    if escaped := {name: json.dumps(value)[1:-1] for name, value in own_secrets().items()}:
        # Unlike msgspec's encoder, this one takes a file's name that is not UTF-8.
        document = json.dumps(msgspec.to_builtins(report))
        if (hidden := with_references(document, escaped)) != document:
            report = msgspec.convert(json.loads(hidden), type(report), str_keys=True)
    if options.html:
        from bot.report.page import report_page

        Path(options.html).write_text(report_page(report), "utf-8", "replace")
    if options.json:
        text = to_json(report)
    else:
        from bot.report.render import render_report

        columns = shutil.get_terminal_size((100, 24)).columns
        terminal = Terminal(_has_colour(options), options.verbose, columns)
        text = render_report(report, Markdown() if options.markdown else terminal, **context)
        text = text if options.markdown else with_short_paths(text)
    sys.stdout.buffer.write(text.encode("utf-8", "replace"))
    sys.stdout.flush()


def say(message: str) -> None:
    """Print a line on standard error."""
    print(f"passblame: {printable(with_references(message, own_secrets()))}", file=sys.stderr)


def _has_colour(options: Namespace) -> bool:
    if options.color != "auto":
        return bool(options.color == "always")
    is_unwanted = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not is_unwanted


class StatusLine:
    """One line that is rewritten as work goes on. A log gets milestones and counts."""

    def __init__(self) -> None:
        self._live = _live_line() if sys.stderr.isatty() else None
        self._queued, self._done, self._told = 0, 0, time.monotonic()
        self._counting = threading.Lock()

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def update(self, message: str) -> None:
        if self._live:
            self._live.update(self._live.task_ids[0], description=one_line(message))

    def count(self, queued: int = 0, done: int = 0) -> None:
        """Add to the number of runs that are known to be needed, and to that of finished ones."""
        with self._counting:
            self._queued, self._done = self._queued + queued, self._done + done
            if self._live and self._queued:
                self._live.update(self._live.task_ids[0], total=self._queued, completed=self._done)
            elif done and time.monotonic() > self._told + _SECONDS_BETWEEN_COUNTS:
                self._told = time.monotonic()
                self.milestone(f"Finished {self._done:,} of {self._queued:,} runs")

    def installing(self, release: str, message: str) -> None:
        if message == "installing":
            self.milestone(f"Installing {release}")
        self.update(f"{release}: {message}")

    def milestone(self, message: str) -> None:
        # With its end in one write, the lines of two threads do not run together.
        print(f"{one_line(message)}\n", end="", file=sys.stderr, flush=True)


def _live_line() -> "Progress":
    # Only a terminal needs rich, which is slow to import.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
    from rich.table import Column

    # The total grows as results call for more runs, so a percentage would go backwards.
    count = TaskProgressColumn("{task.completed:,}/{task.total:,}")
    text = TextColumn(
        "{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True)
    )
    columns, console = (TimeElapsedColumn(), BarColumn(20), count, text), Console(stderr=True)
    line = Progress(*columns, console=console, expand=True, transient=True, redirect_stdout=False)
    line.add_task("", total=None)
    return line
