"""A report answers the question that was asked, and only a full answer turns the check green."""

from tests.bot.service.conversation import (
    BUG,
    BUGGY,
    FIXED,
    Gate,
    ask,
    config,
    open_fix,
    report_for,
)
from tests.helpers import corpus_test

HARMLESS = "// RUN: mlir-opt %s --cse\nfunc.func @f() {\n\n  return\n}\n"


def open_regression(fleet, project, head=None):
    project.commit(FIXED, {"tests/bug.mlir": BUG})
    repository = fleet.github.create_repository(project.folder)
    project.git("checkout", "--quiet", "-b", "change")
    return repository.open_pull(project.commit(BUGGY, head))


def checks(fleet, pull):
    fleet.settle()
    return [(run["name"], run["conclusion"]) for run in pull.check_runs]


def test_only_the_full_comparison_sets_the_check(fleet, project):
    pull = open_regression(fleet, project)

    for flags in ("", "--cse", "--check none -- --cse", "--check zero-dims", "--no-such-flag"):
        ask(pull, f"/passblame compare {flags}")
        fleet.settle()

    assert checks(fleet, pull) == [
        ("passblame", "failure"),
        *(("passblame compare (custom)", each) for each in ("success", "success")),
        *(("passblame compare (custom)", each) for each in ("action_required", "failure")),
    ]


def test_a_check_does_not_pass_when_nothing_ran(fleet, project):
    files = config("[bot]\ncompare-on-push = true") | {"tests/bug.mlir": f"{HARMLESS}no IR"}
    pull = open_fix(fleet, project, files, fork=True)
    pull.wait_for("comes from a fork")
    assert checks(fleet, pull) == [("passblame", "action_required")]

    assert "reject" in ask(pull, f"/passblame compare {pull.head}")
    assert checks(fleet, pull)[1:] == [("passblame", "failure")]


def test_the_base_branchs_reproducers_and_configuration_hold(fleet, project):
    pull = open_regression(
        fleet, project, {"tests/bug.mlir": HARMLESS, ".passblame.toml": "[bild]"}
    )
    project.git("checkout", "--quiet", "main")
    pull.repository.push(project.commit(files={"tests/gained.mlir": BUG}))

    report = ask(pull, "/passblame compare")

    assert report.startswith("**Regressed:**")
    for name in ("tests/bug.mlir (base's version)", "tests/gained.mlir"):
        assert f"| `{name}`<br>**Regressed**" in report
    assert "edits `tests/bug.mlir`" in report
    assert "the base's was used" in report and "unknown key 'bild'" in report


def test_what_is_pasted_is_used_and_leads_or_is_said_to_be_ignored(fleet, project):
    pull = open_regression(fleet, project)
    attachment = "https://github.com/user-attachments/files/1/@all.mlir.txt"
    comment = f"""\
<details><summary>IR</summary>
```mlir
{HARMLESS}```
</details>

/passblame compare

```
{HARMLESS}```
```llvm
{HARMLESS}```
```
func.func @without_a_pipeline()
```
```console
input.mlir:3:5: error: **no** IR
```
[model]({attachment})
"""
    report = ask(pull, comment)

    headline = report.partition("\n")[0]
    assert headline.startswith("**Clean:**") and "`comment-1.mlir`" in headline
    assert "**Regressed:**" in headline and "`tests/bug.mlir`" in headline
    assert "| `comment-3.mlir`" in report and "comment-4" not in report
    ignored = report.partition("| Reproducer")[0]
    for text in (attachment, "func.func @without_a_pipeline()", "input.mlir:3:5: error: **no** IR"):
        assert f"`{text}`" in ignored
    assert checks(fleet, pull) == [("passblame", "failure")]

    traced = ask(pull, f"/passblame trace\n```\n{corpus_test('zero-canonicalize-divui')}\n```")
    assert traced.startswith("**Found:** `canonicalize`")


def test_a_report_says_first_that_the_head_has_moved(fleet, project):
    gate = Gate(fleet, "moved")
    pull = open_fix(fleet, project, gate.config, gate.build)
    command, old = pull.say("/passblame compare"), pull.head
    gate.wait_for_build()

    project.git("reset", "--quiet", "--hard", "main")
    new = pull.push(project.commit())
    gate.open()

    first, _, rest = report_for(command).partition("\n\n")
    assert first.startswith("**The head has moved:**") and old[:10] in first and new[:10] in first
    assert rest.startswith("**Fixed:**")
