"""The report on standard output, and progress on standard error."""

import importlib
import os
import shutil
import sys
import threading
import time
from argparse import Namespace
from pathlib import Path
from typing import Self

import msgspec

from bot.report.document import to_json
from bot.report.styles import Markdown, Terminal, one_line

_QUIET_SECONDS = 0.5


def prepare_to_show(options: Namespace) -> threading.Thread:
    """Jinja takes as long to import as a small compile takes to run, so do both at once."""
    loader = threading.Thread(target=lambda: options.json or importlib.import_module("jinja2.ext"))
    loader.start()
    return loader


def show(report: msgspec.Struct, options: Namespace, **context: object) -> None:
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
    sys.stdout.buffer.write(text.encode("utf-8", "replace"))
    sys.stdout.flush()


def _has_colour(options: Namespace) -> bool:
    if options.color != "auto":
        return bool(options.color == "always")
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


class StatusLine:
    """One line that is rewritten as work goes on. A log gets only the milestones."""

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._started = time.monotonic()
        self._message = ""
        self._lock = threading.Lock()
        self._done = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Self:
        if self._is_live:
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            self._done.set()
            self._painter.join()
            self._write("")

    def update(self, message: str) -> None:
        self._message = message

    def milestone(self, message: str) -> None:
        self._write(one_line(message) + "\n")

    def _paint(self) -> None:
        while not self._done.wait(_QUIET_SECONDS):
            line = f"{time.monotonic() - self._started:3.0f} s  {one_line(self._message)}"
            self._write(line[: shutil.get_terminal_size().columns - 1])

    def _write(self, text: str) -> None:
        with self._lock:
            sys.stderr.write(("\r\x1b[K" if self._is_live else "") + text)
            sys.stderr.flush()
