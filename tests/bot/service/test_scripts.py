"""The bot runs a script in the sandbox, with the built tool as its Python."""

from tests.bot.service.conversation import BUG, BUGGY, FIXED, ask, open_fix
from tests.helpers import corpus_case

FILE, PIPELINE = corpus_case("dedupe-function-constant")
SCRIPT = f"""import os, subprocess
command = [os.environ["OPT"], "-", {PIPELINE!r}]
subprocess.run(command, input={FILE.read_bytes()!r}, check=True)
"""
PYTHON = {
    "build.sh": """mkdir -p build
        printf '#!/bin/sh\\nOPT=mlir-opt-%s exec /usr/bin/python3 "$@"\\n' $(cat release) > py
        install py build/python""",
    ".passblame.toml": '[build]\ncommand = "sh build.sh"\ntool = "build/python"\n'
    '[reproducers]\npaths = ["bugs/*.py"]\n',
    "bugs/own.py": SCRIPT,
}


def test_a_pasted_script_and_a_committed_one_are_compared(fleet, project):
    pull = open_fix(fleet, project, base=PYTHON)
    report = ask(pull, f"/passblame compare\n\n```python\n{SCRIPT}```")
    assert report.startswith("**Fixed:** the verifier error after `duplicate-function-elimination`")
    assert "`comment-1.py`" in report and "`bugs/own.py`" in report


def test_an_issues_script_is_bisected(fleet, project):
    commits = [project.commit(release, PYTHON) for release in (FIXED, BUGGY, BUGGY)]
    repository = fleet.github.create_repository(project.folder)
    trace = "```python\nTraceback (most recent call last):\nimport x\n```"
    issue = repository.open_issue("crash", f"```python\n{SCRIPT}```\n\n{trace}", by="stranger")
    report = ask(issue, "/passblame triage")
    assert f"**Cause:** `{commits[1][:10]}`" in report and "issue-block-2" not in report


def test_a_script_is_ignored_where_the_tool_is_no_python(fleet, project):
    pull = open_fix(fleet, project, base={"tests/bug.mlir": BUG})
    report = ask(pull, "/passblame compare\n\n```python\nimport os\n```")
    assert report.startswith("**Fixed:**") and "a script is run only where" in report
