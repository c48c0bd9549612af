"""From an issue, as reporters write it, to an answer; and commands however they are given."""

import pytest

from bot.github.events.bot_command import parse_command
from bot.github.events.comments import read_comment, read_issue
from tests.bot.service.conversation import (
    UNDER_WAY,
    ask,
    config,
    open_fix,
    report_for,
    text_of,
)
from tests.helpers import CORPUS, wait_until

# MLIR 22 crashes on it, and MLIR 19 does not.
IR = (CORPUS / "typed/crash-in-second-opt/input.mlir").read_text().split("\n", 3)[3]
REPORT = f"""git version: 0123abc

system: `Ubuntu 18.04.6 LTS`

reproduce with: `mlir-opt -cse -generate-runtime-verification a.mlir`

<details><summary>a.mlir</summary>
```
{IR}```
</details>

stack trace:
```console
PLEASE submit a bug report to https://github.com/llvm/llvm-project/issues/ and include the crash.
Stack dump:
0.\tProgram arguments: /data/llvm/bin/mlir-opt -cse -generate-runtime-verification a.mlir
 #0 0x000055d2 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int)
```
"""


def repository_with(fleet, project, releases):
    settings = config('[bot]\ntriage-label = "crash"')
    commits = [project.commit(release, settings) for release in releases]
    return fleet.github.create_repository(project.folder), commits


def final_reply(issue):
    def text():
        return issue.replies and not text_of(issue.replies[0]).startswith(UNDER_WAY)

    wait_until(lambda: text(), 120)
    return text_of(issue.replies[0])


def test_a_label_gets_one_comment_with_the_pass_the_commit_and_a_test(fleet, project):
    repository, commits = repository_with(fleet, project, [19, 22, 22])
    issue = repository.open_issue("[mlir] crash", REPORT, by="stranger")
    issue.label("crash", by="stranger")
    issue.label("question")
    fleet.settle()
    assert issue.replies == []

    issue.label("Crash")
    report = final_reply(issue)

    assert report.startswith("**Reproduces** on the default branch")
    assert "`generate-runtime-verification` (pass 2 of 2)" in report.partition("\n")[0]
    assert f"**Cause:** `{commits[1][:10]}`" in report
    assert f"seen to fail there, and to pass on `{commits[0][:10]}`" in report
    assert (
        "// RUN: opt %s '--pass-pipeline=builtin.module(generate-runtime-verification)'" in report
    )
    fleet.settle()
    assert len(issue.replies) == 1


def test_triage_names_an_open_issue_with_the_same_signature(fleet, project):
    repository, _ = repository_with(fleet, project, [19, 22])
    first, second = (repository.open_issue("A crash", REPORT) for _ in range(2))

    assert "is open" not in report_for(first.say("/passblame triage"), 120)
    second.say("/passblame triage")
    second.wait_for(f"#{first.number} is open", seconds=120)


def test_triage_finds_the_commit_that_already_fixed_it(fleet, project):
    repository, commits = repository_with(fleet, project, [22, 22, 19, 19])
    report = report_for(repository.open_issue("A crash", REPORT).say("/passblame triage"), 120)

    assert report.startswith("**Does not reproduce**")
    assert f"**Gone:** `{commits[2][:10]}`" in report
    assert f"to pass on `{commits[3][:10]}`" in report


def test_commands_on_an_issue_take_what_they_lack_from_its_text(fleet, project):
    repository, _ = repository_with(fleet, project, [22])
    issue, empty = repository.open_issue("A crash", REPORT), repository.open_issue("Help", "No IR")

    assert "(pass 2 of 2)" in ask(issue, "/passblame trace")
    assert ask(issue, "/passblame trace -- -cse").startswith("**Clean:**")
    assert "works on pull requests" in ask(issue, "/passblame compare")
    assert "neither the comment nor the issue has IR" in ask(empty, "/passblame trace")


def test_an_edit_a_path_and_a_rerun_give_commands(fleet, project):
    pull = open_fix(fleet, project)
    typo = pull.say("/pasblame trace tests/bug.mlir")
    typo.edit("/passblame trace tests/bug.mlir")
    assert "`tests/bug.mlir`" in report_for(typo)
    fleet.settle()

    typo.edit("Thanks!\n\n/passblame trace tests/bug.mlir")
    pull.repository.rerun(pull.check_runs[0], by="stranger")
    fleet.settle()
    assert len(pull.replies) == 1

    pull.repository.rerun(pull.check_runs[0])
    fleet.settle()
    assert [text_of(reply)[:10] for reply in pull.replies] == ["**Clean:**"] * 2
    assert "has no such file" in ask(pull, "/passblame trace tests/other.mlir")


@pytest.mark.parametrize(
    "body",
    [
        "<details>\n\nA log\n\n</details>\n/passblame compare -- -cse",
        "- one\n- two\n/passblame compare -- -cse",
        "> You wrote:\r\n/passblame compare -- -cse",
        "@passblame compare -- -cse",
        "/passblame compare -- \\\n  -cse",
        "1. one\n/passblame compare -- \\\n  -cse",
        "@passblame is great, thanks\n/passblame compare -- -cse",
    ],
)
def test_a_command_is_found_wherever_it_starts_a_line(body):
    [command] = map(parse_command, read_comment(body).commands)
    assert (command.name, command.args) == ("compare", ["-cse"])


@pytest.mark.parametrize(
    "text",
    [
        "Run `mlir-opt a.mlir -cse` on this:",
        "```\n$ mlir-opt a.mlir \\\n  -cse\nSegmentation fault\n```",
        "Reproduce with:\n\n    mlir-opt a.mlir -cse",
        "mlir-opt crashes on this input\n\n```\n$ mlir-opt --version\n$ mlir-opt a.mlir -cse\n```",
        "`mlir-opt` crashes.\n\nmlir-opt a.mlir -cse",
        "```\nStack dump:\n0.\tProgram arguments: mlir-opt a.mlir -cse\n```",
    ],
)
def test_the_compilers_command_is_found_in_an_issue(text):
    found = read_issue(f"{text}\n\n```\n{IR}```")
    assert ([each.split() for each in found.commands], found.untagged) == (
        [["mlir-opt", "a.mlir", "-cse"]],
        [IR],
    )


def test_a_stack_dump_of_a_later_stage_is_no_command_of_its_own():
    typed = "mlir-opt a.mlir -cse | mlir-opt -inline"
    text = f"`{typed}`\n```\nStack dump:\n0.\tProgram arguments: mlir-opt -inline\n```"
    assert read_issue(text).commands == [typed]


def test_a_range_can_be_given_as_on_the_command_line():
    assert parse_command("bisect --old main --new=fix").operands == ["main..fix"]


def test_triage_runs_every_command_that_an_issue_shows(fleet, project):
    repository, commits = repository_with(fleet, project, [19, 22])
    report = REPORT.replace(IR, f"// RUN: mlir-opt %s --canonicalize\n{IR}")
    issue = repository.open_issue("A crash", f"`mlir-opt a.mlir -cse` is fine.\n\n{report}")
    assert f"**Cause:** `{commits[1][:10]}`" in report_for(issue.say("/passblame triage"), 120)


def test_triage_takes_neither_new_syntax_nor_a_finding_for_the_reported_crash(fleet, project):
    repository, _ = repository_with(fleet, project, [16, 22])
    source = """func.func @f(%a: i32, %t: tensor<0xf32>) -> i32 {
      %0 = arith.addi %a, %a overflow<nsw> : i32
      return %0 : i32
    }"""
    issue = repository.open_issue("A", f"`mlir-opt --cse t.mlir` segfaults\n```\n{source}\n```")
    report = report_for(issue.say("/passblame triage"), 120)
    assert report.startswith("**Does not reproduce**") and "It was run with `--cse`." in report
    assert "No commit is named as a fix" in report and "**Gone" not in report
