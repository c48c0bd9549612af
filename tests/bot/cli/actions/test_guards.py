"""What the actions refuse, and what they keep as text."""

import json
import os
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from bot.cli.actions import check, comment
from bot.cli.actions.runner import Annotation, annotate
from bot.cli.actions.untrusted import read_report
from compiler.support.errors import PassblameError

SHA = "a" * 40
MARKER = "<!-- passblame action: passblame -->\n"


@pytest.fixture(autouse=True)
def variables(monkeypatch, api):
    for name, value in {
        "GITHUB_API_URL": api.url,
        "GITHUB_EVENT_PATH": "event.json",
        "GITHUB_REPOSITORY": "acme/toy",
        "GITHUB_SERVER_URL": "https://github.invalid",
        "GITHUB_SHA": SHA,
        "GITHUB_STEP_SUMMARY": "summary",
        "GITHUB_TOKEN": "the-jobs-token",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "RUNNER_TEMP": str(Path.cwd()),
        "PASSBLAME_NAME": "passblame",
        "CMAKE_C_COMPILER_LAUNCHER": "",
        "CMAKE_CXX_COMPILER_LAUNCHER": "",
    }.items():
        monkeypatch.setenv(name, value)


def post(**changes):
    run = {"id": 5, "event": "pull_request", "conclusion": "failure", "head_sha": SHA}
    run |= {"head_branch": "fix", "head_repository": {"id": 2, "full_name": "guest/toy"}}
    Path("event.json").write_text(json.dumps({"workflow_run": run | changes}))
    return comment.run(Path())


def test_only_the_runs_own_pull_request_and_our_own_comment_are_written(api):
    api.add_pull(1, "acme:fix", SHA, repository=1)
    api.add_pull(2, "guest:fix", SHA, repository=3)
    api.add_pull(3, "guest:fix", SHA, repository=2)
    api.add_comment(3, "guest", MARKER)
    api.add_comment(3, "github-actions[bot]", "Coverage fell.")

    assert (post(), post(conclusion="timed_out")) == (0, 0)
    assert [each["body"] for each in api.comments[:2]] == [MARKER, "Coverage fell."]
    [ours] = api.comments[2:]
    assert ours["on"] == 3
    assert ours["body"].endswith("ran out of time.\n\nIt left no report. Its log says why.\n")


@pytest.mark.parametrize(
    "changes",
    [
        {"head_sha": "b" * 40},
        {"conclusion": "cancelled"},
        {"event": "push"},
        {"head_repository": None},
    ],
)
def test_a_run_that_speaks_for_no_pull_request_posts_nothing(api, changes):
    api.add_pull(3, "guest:fix", SHA, repository=2)
    assert (post(**changes), api.comments) == (0, [])


def test_two_pull_requests_from_one_branch_are_not_guessed_between(api, capsys):
    api.add_pull(3, "guest:fix", SHA, repository=2)
    api.add_pull(4, "guest:fix", SHA, repository=2)
    assert (post(), api.comments) == (0, [])
    assert capsys.readouterr().out.startswith("::warning title=passblame::Pull requests 3 and 4")


def test_a_comment_workflow_that_is_set_up_wrongly_is_told_the_way_out(api):
    api.add_pull(3, "guest:fix", SHA, repository=2)
    api.can_write = False
    with pytest.raises(PassblameError, match=r"answered 403 .* needs `pull-requests: write`"):
        post()
    Path("event.json").write_text('{"pull_request": {}}')
    with pytest.raises(PassblameError, match="with `on: workflow_run`"):
        comment.run(Path())


@pytest.mark.parametrize(
    ("event", "arguments", "words"),
    [
        ("pull_request_target", "", "does not run on `pull_request_target`"),
        ("pull_request", "'open", "no closing quotation"),
        ("pull_request", "--markdown", "does not take the input `arguments`"),
        ("pull_request", "--repo nowhere", "leave the input `checkout` on"),
        ("pull_request", "--repo project", "not the pull request's merge commit"),
    ],
)
def test_a_comparison_that_is_set_up_wrongly_is_told_the_way_out(
    project, monkeypatch, event, arguments, words
):
    project.commit(19), project.commit(22)
    monkeypatch.setenv("GITHUB_EVENT_NAME", event)
    monkeypatch.setenv("PASSBLAME_ARGUMENTS", arguments)
    with pytest.raises(PassblameError, match=words):
        check.run(Path("report"))
    assert words in Path("summary").read_text()


def test_an_annotation_is_one_command_whatever_it_quotes(capsys):
    annotate(Annotation("error", "%0A\n::warning::x\r", "a::b,line=9", 3))
    expected = "file=a%3A%3Ab%2Cline=9,line=3::%250A%0A::warning::x\ufffd\n"
    assert capsys.readouterr().out == f"::error title=passblame,{expected}"


@pytest.mark.parametrize(
    "text",
    [
        "Ask @someone",
        "Ask &#64;someone",
        "Closes #1",
        "[here](page)",
        "![](picture.png)",
        "See https://example.invalid",
        "<img src=x>",
        "<details><summary>A</summary>\n<a href=x>",
        "```\n```\n/merge",
        "```mermaid\ngraph\n```",
        "| a | b |\n|---|---|\n| `x | @someone` |",
        ">" * 30 + " @someone",
        pytest.param("@someone\n" * 20_000, id="long"),
    ],
)
def test_a_report_with_markup_of_its_own_becomes_text(text):
    Path("report.md").write_text(text)
    shown = read_report(Path("report.md"))
    fence = MarkdownIt().parse(shown)[0]
    assert fence.type == "fence" and fence.content.startswith(text[:900])
    assert len(shown) < 60_000


def test_a_report_may_quote_anything_as_code_but_may_not_be_a_link():
    text = "**Fixed:** `@main` and `#1`\n\n```mlir\nfunc.func @f() // <img>\n```"
    Path("report.md").write_text(text)
    Path("link.md").symlink_to("report.md")
    assert (read_report(Path("report.md")), read_report(Path("link.md"))) == (text, None)
