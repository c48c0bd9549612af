"""From a webhook's payload to the jobs that it asks for. No I/O."""

import re
from collections.abc import Callable

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from bot.github.app_manifest import EVENTS
from bot.github.events.comments import read_comment, read_issue
from bot.github.events.pasted import Pasted
from bot.store.requests import (
    CommentRequest,
    MergeGroupRequest,
    Place,
    Pull,
    PushRequest,
    Repo,
    Request,
    job_id,
    merge_group_job,
)


class _User(Struct):
    login: str
    type: str = "User"


class _Numbered(Struct):
    id: int


class _Repository(Struct):
    full_name: str
    clone_url: str
    id: int | None = None
    default_branch: str = "main"
    private: bool = True


class IssueComment(Struct):
    id: int
    user: _User | None
    body: str = ""
    created_at: str = ""


class _Review(Struct):
    id: int
    user: _User | None
    body: str | None = None
    submitted_at: str | None = None


class _MergeGroup(Struct):
    head_sha: str
    head_ref: str
    base_sha: str
    base_ref: str


class _Issue(Struct):
    number: int
    body: str | None = None
    pull_request: dict[str, object] | None = None


class _Head(Struct):
    sha: str


class _Pull(Struct):
    number: int
    head: _Head


class _Label(Struct):
    name: str


class _CheckRun(Struct):
    name: str
    external_id: str | None = None
    pull_requests: list[_Pull] = []


class _CheckSuite(Struct):
    id: int
    head_sha: str
    pull_requests: list[_Pull] = []


class _Earlier(Struct):
    text: str = field(default="", name="from")


class _Changes(Struct):
    body: _Earlier | None = None


class _Event(Struct, kw_only=True):
    action: str = ""
    issue: _Issue | None = None
    comment: IssueComment | None = None
    pull_request: _Pull | None = None
    before: str = ""
    sender: _User | None = None
    label: _Label | None = None
    check_run: _CheckRun | None = None
    check_suite: _CheckSuite | None = None
    review: _Review | None = None
    merge_group: _MergeGroup | None = None
    changes: _Changes | None = None


class _AnyEvent(Struct):
    repository: _Repository | None = None
    installation: _Numbered | None = None


def requests_in(
    event_name: str, body: bytes, identify: Callable[[Repo], Repo] = lambda repo: repo
) -> dict[str, Request]:
    """Parse a webhook into the commands that it asks for, keyed by job id.

    `identify` maps the repository to our record of it. A bad body raises `msgspec.DecodeError`.
    """
    is_read = event_name in EVENTS
    try:
        about = msgspec.json.decode(body, type=_AnyEvent)
    except msgspec.DecodeError:
        if is_read:
            raise
        return {}
    if (seen := about.repository) is None:
        return {}
    installation = about.installation.id if about.installation else None
    repo = Repo(
        name=seen.full_name,
        clone_url=seen.clone_url,
        default_branch=seen.default_branch,
        private=seen.private,
    )
    repo = replace(repo, id=seen.id, installation=installation)
    repo = repo if seen.id is None else identify(repo)
    if not is_read:
        return {}
    event = msgspec.json.decode(body, type=_Event)
    if event.pull_request and event.action in ("opened", "synchronize", "reopened"):
        number, sha = event.pull_request.number, event.pull_request.head.sha
        request = PushRequest(repo=repo, number=number, pushed=sha, before=event.before)
        return {job_id(repo.name, number, body): request}
    if event.comment and event.issue:
        issue = event.issue
        text = None if issue.pull_request is not None else lambda: issue.body or ""
        return _in_comment_event(repo, event, issue.number, event.comment, text)
    if event.comment and event.pull_request:
        return _in_comment_event(
            repo, event, event.pull_request.number, event.comment, None, "diff"
        )
    if (review := event.review) and event.pull_request:
        summary = IssueComment(review.id, review.user, review.body or "", review.submitted_at or "")
        return _in_comment_event(repo, event, event.pull_request.number, summary, None, "review")
    if event.merge_group and event.action in ("checks_requested", "destroyed"):
        return _of_merge_group(repo, event.merge_group, event.action == "destroyed")
    asked = _without_a_comment(repo, event)
    return {job_id(repo.name, asked.number, body): asked} if asked else {}


def requests_in_comment(
    repo: Repo,
    number: int,
    comment: IssueComment,
    issue_text: Callable[[], str] | None,
    place: Place = "conversation",
) -> dict[str, CommentRequest]:
    """Parse a comment into one request per `/passblame` line, keyed by job id.

    `issue_text` reads the issue's body, which may hold the IR. It is None on a pull request.
    """
    if comment.user is None or comment.user.type == "Bot":
        return {}
    asked = read_comment(comment.body)
    pasted = asked.pasted
    if asked.commands and issue_text:
        pasted = pasted.or_else(read_issue(issue_text()))
    request = _request(repo, number, comment.user, pasted, is_pull=issue_text is None)
    request = replace(request, comment=comment.id, asked_at=comment.created_at, place=place)
    name = comment.id if place == "conversation" else (place, comment.id)
    lines = enumerate(asked.commands)
    return {job_id(repo.name, name, at): replace(request, line=line) for at, line in lines}


def _in_comment_event(
    repo: Repo,
    event: _Event,
    number: int,
    comment: IssueComment,
    text: Callable[[], str] | None,
    place: Place = "conversation",
) -> dict[str, Request]:
    if event.action in ("created", "submitted"):
        return {**requests_in_comment(repo, number, comment, text, place)}
    if event.action != "edited" or not event.changes or not event.changes.body:
        return {}
    # Whoever edits a comment answers for the commands that it gains, and only for those.
    earlier = read_comment(event.changes.body.text).commands
    found = requests_in_comment(repo, number, replace(comment, user=event.sender), text, place)
    return {job_id(job, each.line): each for job, each in found.items() if each.line not in earlier}


def _of_merge_group(repo: Repo, group: _MergeGroup, is_destroyed: bool) -> dict[str, Request]:
    last = re.search(r"/pr-(\d{1,9})-[0-9a-f]+$", group.head_ref)
    branch = group.base_ref.removeprefix("refs/heads/")
    # Only someone with write access can queue a pull request, and so vouches for a fork's code.
    commits = Pull(head=group.head_sha, base=group.base_sha, base_branch=branch, is_fork=False)
    number = int(last[1]) if last else 0
    request = MergeGroupRequest(repo=repo, number=number, group=commits, is_destroyed=is_destroyed)
    job = merge_group_job(request)
    return {job_id(job, "destroyed") if is_destroyed else job: request}


def _without_a_comment(repo: Repo, event: _Event) -> CommentRequest | None:
    if event.sender is None or event.sender.type == "Bot":
        return None
    if event.action == "labeled" and event.label and event.issue:
        pasted = read_issue(event.issue.body or "")
        request = _request(repo, event.issue.number, event.sender, pasted, is_pull=False)
        return replace(request, line="triage", label=event.label.name)
    if event.action == "rerequested" and (run := event.check_run):
        number = run.pull_requests[0].number if run.pull_requests else 0
        request = _request(repo, number, event.sender, Pasted(), is_pull=True)
        line = "compare" if run.name == "passblame" else ""
        return replace(request, line=line, rerun_of=run.external_id or "")
    if event.action == "rerequested" and (suite := event.check_suite):
        number = suite.pull_requests[0].number if suite.pull_requests else 0
        request = _request(repo, number, event.sender, Pasted(), is_pull=True)
        return replace(request, line="compare", rerun_of_suite=(suite.id, suite.head_sha))
    return None


def _request(repo: Repo, number: int, user: _User, pasted: Pasted, is_pull: bool) -> CommentRequest:
    return CommentRequest(
        repo=repo,
        number=number,
        is_pull=is_pull,
        author=user.login,
        comment=0,
        asked_at="",
        line="",
        blocks=pasted.blocks,
        untagged=pasted.untagged,
        # A report is full of links and logs that nobody expects to be run.
        ignored=pasted.ignored if is_pull or not pasted.blocks + pasted.untagged else [],
        pasted_command="".join(pasted.commands[:1]),
        other_commands=pasted.commands[1:],
        tells_of_failure=pasted.tells_of_failure,
    )
