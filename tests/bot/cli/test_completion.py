"""The completion script, in a real shell."""

import shlex
import subprocess
from pathlib import Path

import pytest

from tests.helpers import passblame

# Calls the function that the script registers, as bash does on Tab.
_PRESS_TAB = """
source completion.bash
COMP_WORDS=({words}) COMP_CWORD={last} COMP_LINE={line} COMP_POINT={point}
function=$(complete -p passblame | sed 's/.*-F \\([^ ]*\\).*/\\1/')
$function passblame "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
printf '%s\\n' "${{COMPREPLY[@]}}"
"""
_OFFERS = {
    "passblame bi": ["bisect"],
    "passblame compare --base-": ["--base-tool"],
    "passblame bisect --follow ": ["output", "test", "time"],
    "passblame trace mo": ["model.mlir", "models"],
    "passblame sweep --repo mo": ["models"],
}


def _offers(line):
    words = line.split(" ")
    script = _PRESS_TAB.format(
        words=shlex.join(words), last=len(words) - 1, line=shlex.quote(line), point=len(line)
    )
    done = subprocess.run(["bash", "--norc", "-c", script], capture_output=True, text=True)
    return sorted(done.stdout.split())


def test_bash_completes_commands_flags_choices_and_paths():
    Path("completion.bash").write_text(passblame("completion", "bash").out)
    Path("model.mlir").touch()
    Path("models").mkdir()
    assert {line: _offers(line) for line in _OFFERS} == _OFFERS


@pytest.mark.parametrize(
    ("shell", "status", "start"), [("zsh", 0, "#compdef passblame"), ("csh", 2, "")]
)
def test_other_shells(shell, status, start):
    run = passblame("completion", shell)
    assert (run.status, run.first_line) == (status, start)
