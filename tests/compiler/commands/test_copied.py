"""A file that was copied out of a console, a CI log or a page reads as the clean one does."""

from pathlib import Path

import pytest

from compiler.commands.reading import parse_reproducers
from compiler.config import Config
from tests.helpers import CORPUS, passblame

REPRODUCER = (CORPUS / "typed/reproducer-option-drift/input.mlir").read_text()
LOG = (CORPUS / "typed/after-all-log-with-arguments/input.mlir").read_text()
CONSOLE = "a.mlir:3:5: error: Failures have been detected\nTraceback (most recent call last):\n"


def prefixed(text, prefix):
    return "".join(
        prefix.format(number) + line for number, line in enumerate(text.splitlines(True))
    )


def read(text):
    [found] = parse_reproducers("a.txt", text.encode(), None, Config())
    return found.args, found.content.split()


@pytest.mark.parametrize(
    "text",
    [
        REPRODUCER + CONSOLE,
        CONSOLE + REPRODUCER,
        prefixed(REPRODUCER, "2026-03-01T10:00:{:02}.1234567Z "),
        prefixed(REPRODUCER + CONSOLE, "(Worker_TP0 pid=4242) "),
        prefixed(REPRODUCER, "[rank0]: ").replace("\n", "\r\n"),
        f"It crashes:\n\n```console\n$ make\n```\n\n```mlir\n{REPRODUCER}```\n\nAny idea?\n",
    ],
    ids=["console after", "console before", "timestamps", "worker", "rank", "fence"],
)
def test_a_crash_reproducer_is_read_through_what_surrounds_it(text):
    assert read(text) == read(REPRODUCER)


@pytest.mark.parametrize(
    "text",
    [
        '```mlir\nemitc.include <"a.h">\n```\n',
        'So:\n```\nemitc.include <"a.h">\n```',
        'emitc.include\u00a0<"a.h">\n```\n',
    ],
)
def test_any_op_may_come_first(text):
    [found] = parse_reproducers("a.mlir", text.encode(), ["-cse"], Config())
    assert found.content.strip() == b'emitc.include <"a.h">'


def test_each_fence_is_a_reproducer():
    text = "This works:\n```\nmodule @a {}\n```\nThis does not:\n```\nmodule @b {}\n```\n"
    found = parse_reproducers("a.md", text.encode(), ["-cse"], Config())

    assert {each.name: each.content.strip() for each in found} == {
        "a.md:3": b"module @a {}",
        "a.md:7": b"module @b {}",
    }


def test_a_log_is_read_through_a_prefix_too():
    Path("ci.log").write_text(prefixed(LOG, "2026-03-01T10:00:00.{:07}Z "))
    outcome = passblame("trace", "--log", "ci.log", "--json").json["outcome"]

    assert outcome["pass"] == {"name": "generate-runtime-verification", "position": 4}


def test_a_stack_trace_alone_gives_the_crash_and_the_command_to_run_next():
    Path("stack.txt").write_text(LOG[LOG.index("PLEASE submit") :])
    outcome = passblame("trace", "--log", "stack.txt", "--json").json["outcome"]

    assert (outcome["kind"], outcome["pass"]) == ("crash", None)
    assert outcome["frames"]
    assert not any(
        "PrintStackTrace" in frame or "PassManager" in frame for frame in outcome["frames"]
    )
    assert "passblame trace --command" in passblame("trace", "--log", "stack.txt").out
