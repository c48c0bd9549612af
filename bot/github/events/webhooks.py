"""From a webhook's payload to the jobs that it asks for. No I/O."""

import msgspec
from msgspec import Struct

from bot.github.events.comments import MARKER, read_comment
from bot.store.requests import (
    CommentRequest,
    PushRequest,
    Repo,
    Request,
    job_id,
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


class _Issue(Struct):
    number: int
    body: str | None = None
    pull_request: dict[str, object] | None = None


class _Head(Struct):
    sha: str


class _Pull(Struct):
    number: int
    head: _Head


class _Event(Struct, kw_only=True):
    action: str = ""
    repository: _Repository | None = None
    installation: _Numbered | None = None
    issue: _Issue | None = None
    comment: IssueComment | None = None
    pull_request: _Pull | None = None


def requests_in(event_name: str, body: bytes) -> dict[str, Request]:
    """The requests, by job. Raises `msgspec.DecodeError` for what GitHub would not send."""
    if event_name not in ("issue_comment", "pull_request"):
        return {}
    event = msgspec.json.decode(body, type=_Event)
    if event.repository is None:
        return {}
    repo = Repo(
        name=event.repository.full_name,
        clone_url=event.repository.clone_url,
        default_branch=event.repository.default_branch,
        private=event.repository.private,
        id=event.repository.id,
        installation=event.installation.id if event.installation else None,
    )
    if event.comment and event.issue and event.action == "created":
        is_pull = event.issue.pull_request is not None
        if is_pull or (event.issue.body or "").startswith(MARKER):
            return requests_in_comment(repo, event.issue.number, is_pull, event.comment)
    if event.pull_request and event.action in ("opened", "synchronize", "reopened"):
        number, sha = event.pull_request.number, event.pull_request.head.sha
        request = PushRequest(repo=repo, number=number, pushed=sha)
        return {job_id(repo.name, number, body): request}
    return {}


def requests_in_comment(
    repo: Repo, number: int, is_pull: bool, comment: IssueComment
) -> dict[str, Request]:
    if comment.user is None or comment.user.type == "Bot":
        return {}
    asked = read_comment(comment.body)
    return {
        job_id(repo.name, comment.id, index): CommentRequest(
            repo=repo,
            number=number,
            is_pull=is_pull,
            author=comment.user.login,
            comment=comment.id,
            asked_at=comment.created_at,
            line=line,
            blocks=asked.pasted.blocks,
            untagged=asked.pasted.untagged,
            ignored=asked.pasted.ignored,
        )
        for index, line in enumerate(asked.commands)
    }
