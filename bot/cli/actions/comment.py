"""The comment action's step. Its token can write, so it runs nothing of a pull request."""

from pathlib import Path
from urllib.parse import quote

import msgspec
from github import Auth, Github, GithubException
from github.PullRequest import PullRequest
from github.Repository import Repository

from bot.cli.actions import runner
from bot.cli.actions.runner import Annotation
from bot.cli.actions.untrusted import read_report
from bot.report.render import render
from bot.report.styles import Markdown
from compiler.support.errors import PassblameError

_AUTHOR = "github-actions[bot]"


class _Origin(msgspec.Struct):
    id: int
    full_name: str


class _Run(msgspec.Struct):
    """What GitHub itself says of the run that compared."""

    id: int
    event: str
    conclusion: str | None
    head_sha: str
    head_branch: str | None
    head_repository: _Origin | None  # None once a fork is deleted


class _Event(msgspec.Struct):
    workflow_run: _Run


def run(folder: Path) -> int:
    ended = _ended_run()
    if ended.event != "pull_request" or ended.conclusion not in ("success", "failure", "timed_out"):
        print("That run compared no pull request, so there is nothing to post.")
        return 0
    # PyGithub's retry would post a comment twice.
    github = Github(
        auth=Auth.Token(runner.variable("GITHUB_TOKEN")),
        base_url=runner.variable("GITHUB_API_URL"),
        per_page=100,
        retry=None,
        lazy=True,
        seconds_between_requests=None,
        seconds_between_writes=None,
    )
    try:
        pulls = _pull_requests(github.get_repo(runner.variable("GITHUB_REPOSITORY")), ended)
        if len(pulls) == 1:
            _post(pulls[0], ended, read_report(folder / runner.REPORT_FILE))
        else:
            numbers = [pull.number for pull in pulls]
            text = render("actions/not_posted", Markdown(), numbers=numbers, sha=ended.head_sha)
            runner.annotate(Annotation("warning" if pulls else "notice", text.strip()))
    except GithubException as error:
        raise PassblameError(_refusal(error)) from None
    except OSError as error:
        raise PassblameError(f"cannot reach GitHub: {error}. Run this job again.") from None
    return 0


def _ended_run() -> _Run:
    try:
        event = Path(runner.variable("GITHUB_EVENT_PATH")).read_bytes()
        return msgspec.json.decode(event, type=_Event).workflow_run
    except msgspec.DecodeError:
        raise PassblameError(
            "no workflow run started this job. Give the comment action a workflow of its own, "
            "with `on: workflow_run`."
        ) from None


def _pull_requests(repository: Repository, ended: _Run) -> list[PullRequest]:
    """Find the open pull requests whose head is the commit that the ended workflow ran on."""
    origin = ended.head_repository
    if origin is None or ended.head_branch is None:
        return []
    owner = origin.full_name.partition("/")[0]
    pulls = repository.get_pulls(state="open", head=f"{owner}:{ended.head_branch}")
    same = (it for it in pulls if (it.head.sha, it.head.ref) == (ended.head_sha, ended.head_branch))
    return [pull for pull in same if pull.head.repo is not None and pull.head.repo.id == origin.id]


def _post(pull: PullRequest, ended: _Run, report: str | None) -> None:
    marker = f"<!-- passblame action: {quote(runner.variable('PASSBLAME_NAME'))} -->\n"
    link = f"{runner.site()}/actions/runs/{ended.id}"
    body = marker + render("actions/comment", Markdown(), run=ended, link=link)
    body += f"\n{report}\n" if report else "\n" + render("actions/no_report", Markdown())
    for comment in pull.get_issue_comments():
        if comment.user and comment.user.login == _AUTHOR and comment.body.startswith(marker):
            comment.edit(body)
            print(f"Updated the comment on pull request {pull.number}.")
            return
    pull.create_issue_comment(body)
    print(f"Posted a comment on pull request {pull.number}.")


def _refusal(error: GithubException) -> str:
    said = error.data.get("message") if isinstance(error.data, dict) else None
    way_out = "Run this job again later."
    if error.status in (403, 404) and "rate limit" not in str(said).lower():
        way_out = "The job needs `pull-requests: write`, and a conversation that is not locked."
    return f"GitHub answered {error.status}{f' ({said})' if said else ''}. {way_out}"
