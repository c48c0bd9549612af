"""The README and the guide show what their commands really print.

In a `console` block, `...` stands for any lines, or for any part of one. Measured times may differ.
After a change of wording, `REFRESH=1 pytest tests/docs/test_guide.py` puts the nearest real line
in the place of each that no longer fits. Read the diff.
"""

import difflib
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.helpers import BIN, ROOT

README, GUIDE = ROOT / "README.md", ROOT / "docs/guide.md"
_MEASURED = r"\b\d+(?:\.\d+)?(?:x| s)\b"


def _sections(page):
    """Those that show a command. Each must stand alone."""
    for text in re.split(r"(?m)^#+ (?=.*\n\n)", page.read_text()):
        if "```console" in text:
            name = re.sub(r"\W+", "-", text.partition("\n")[0].lower()).strip("-")
            yield pytest.param(page, text, id=name)


def _pattern(line):
    if line == "...":
        return r"(?:.*\n)*?"
    parts = (map(re.escape, re.split(_MEASURED, part)) for part in line.split("..."))
    return ".*".join(_MEASURED.join(part) for part in parts) + r"\n"


def fits(shown, printed):
    return re.fullmatch("".join(map(_pattern, shown.splitlines())), printed) is not None


def refreshed(shown, printed):
    def nearest(line):
        if not line or re.search(f"(?m)^{_pattern(line)}", printed):
            return line
        return difflib.get_close_matches(line, printed.splitlines(), n=1, cutoff=0)[0]

    return "".join(f"{nearest(line)}\n" for line in shown.splitlines())


@pytest.mark.parametrize(("page", "text"), [*_sections(README), *_sections(GUIDE)])
def test_the_output_is_real(page, text, request):
    if ".demo/quantc" in text:
        Path(".demo").mkdir()
        Path(".demo/quantc").symlink_to(request.getfixturevalue("quantc"))
    for name, content in re.findall(r"(?s)as\s`(\w+\.mlir)`:\n\n```mlir\n(.*?)```", text):
        Path(name).write_text(content)
    env = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "COLUMNS": "100"}
    for block in re.findall(r"(?s)```console\n(.*?)```", text):
        _, *steps = re.split(r"(?m)^\$ ((?:.*\\\n)*.*\n)", block)
        assert steps
        for command, shown in zip(steps[::2], steps[1::2], strict=True):
            done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=env)
            assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
            if os.environ.get("REFRESH"):
                old, shown = shown, refreshed(shown, done.stdout)
                page.write_text(page.read_text().replace(command + old, command + shown))
            assert fits(shown, done.stdout), f"$ {command}{done.stdout}"


def test_only_dots_and_times_are_wildcards():
    printed = "pass 7 takes 4.8x, or 0.31 s\nmore\nlast\n"
    assert fits("pass 7 takes 12x, or 1.20 s\n...\nl...t\n", printed)
    for wrong in ("pass 8 takes 4.8x, or 0.31 s\n...\n", "...\nmore\n", "...\nlast\nmore\n"):
        assert not fits(wrong, printed)
    assert refreshed("...\nmoor\n...\n", printed) == "...\nmore\n...\n"
