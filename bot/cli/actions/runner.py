"""Talk to GitHub's runner: its variables, the job's summary and workflow commands."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bot.report.styles import printable
from bot.report.truncate import truncate
from compiler.support.errors import PassblameError

Level = Literal["error", "warning", "notice"]
REPORT_FILE = "report.md"  # in the artifact, which passes from one workflow to the other

_LONGEST_SUMMARY = 1_000_000  # GitHub drops a summary of over 1 MiB
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


@dataclass(frozen=True)
class Annotation:
    level: Level
    message: str
    file: str | None = None
    line: int | None = None


def variable(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise PassblameError(f"{name} is not set. Run this through its action, in GitHub Actions.")


def site() -> str:
    return f"{variable('GITHUB_SERVER_URL')}/{variable('GITHUB_REPOSITORY')}"


def annotate(annotation: Annotation) -> None:
    given = {"title": "passblame", "file": annotation.file, "line": annotation.line}
    properties = ",".join(f"{k}={_escape(v, _IN_PROPERTY)}" for k, v in given.items() if v)
    message = _escape(annotation.message, _IN_MESSAGE)
    print(f"::{annotation.level} {properties}::{message}", flush=True)


@contextlib.contextmanager
def commands_stopped() -> Iterator[None]:
    """While in effect, GitHub's runner obeys no `::command::` line in what is printed."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def add_to_summary(markdown: str) -> None:
    with Path(variable("GITHUB_STEP_SUMMARY")).open("a", encoding="utf-8") as summary:
        summary.write(truncate(markdown, _LONGEST_SUMMARY))


def _escape(value: object, escapes: dict[str, str]) -> str:
    return printable(value).translate(str.maketrans(escapes))
