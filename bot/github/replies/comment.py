"""Post the comment that shows a job, once, and keep it up to date."""

import hashlib
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar, cast

import structlog
from github import UnknownObjectException
from github.Issue import Issue
from msgspec.structs import replace

from bot.github.context import Context
from bot.github.events.comments import MARKER
from bot.github.replies.priority import is_turned_away, priority_of
from bot.github.replies.wording import comment_body
from bot.github.transport import OverBudget, writing_as
from bot.store.requests import CommentRequest, IssueRequest, is_on_issue, request_of, save_request
from compiler.host.process import raise_if_cancelled
from workers.fleet.jobs import Job
from workers.fleet.ledger import Item

# The ledger's name for the item that writes a reply.
REPLY = "thread"

Asked = TypeVar("Asked", bound=IssueRequest)


def attach(context: Context, job: Job, request: Asked, reply: str) -> Asked:
    """Make the bot comment named `reply` show this job, and cancel the job that it showed.

    Returns the request with `reply` set.
    """
    request = replace(request, reply=reply)
    save_request(context.jobs, job.id, request)
    if older := context.records.reply(reply).assign(job):
        context.jobs.cancel(older, "push")
    return request


def publish(context: Context, item: Item) -> None:
    """Post or edit a bot comment, so that it shows its job's present status or report."""
    record = context.records.reply(item.subject)
    reply = record.read()
    job = context.jobs.get(reply.job) if reply.job else None
    if job is None:
        return None
    structlog.contextvars.bind_contextvars(job=job.id)
    request, marker = cast(IssueRequest, request_of(job)), f"{MARKER}{item.subject} -->"
    asked_at = request.asked_at if isinstance(request, CommentRequest) else ""
    priority = priority_of(job, request)
    if priority == "progress" and reply.comment is None:
        priority = "first-reply"
    if (
        isinstance(request, CommentRequest)
        and is_turned_away(request)
        and not context.records.is_first_to_turn_away(request.comment, job.id)
    ):
        return None

    def put_off(seconds: float) -> None:
        """Queue this write again after a delay. A finished report can still go out sooner."""
        context.jobs.ledger.submit("publish", REPLY, item.subject, delay=seconds)

    if priority == "progress" and (seconds := context.budget.seconds_paced(item.subject)):
        return put_off(seconds)

    def write() -> None:
        body = f"{marker}\n{comment_body(context, job, request, _moved_to(context, job, request))}"
        shown = hashlib.sha256(body.encode()).hexdigest()
        if reply.shown == shown:
            return
        issue = context.github.repository(request.repo).get_issue(request.number)
        comment = reply.comment
        if comment is None or reply.posts > 1:  # a post that was given up on may have landed late
            comment = find_comment(context, issue, marker, asked_at) or comment
        record.begin_writing()
        raise_if_cancelled()
        if comment is None or not _edit(issue, comment, body):
            record.begin_posting()
            comment = issue.create_comment(body).id
        record.set_written(comment, shown)
        if priority == "progress":
            context.budget.pace(item.subject)

    def write_if_there_is_room() -> None:
        try:
            with writing_as(priority):
                write()
        except OverBudget as over:
            if priority == "report":
                raise
            context.jobs.ledger.count("writes_put_off", priority)
            if not is_turned_away(request):  # or strangers could pile up work without end
                put_off(over.seconds)

    return context.for_job(job, request.repo, write_if_there_is_room)


def _moved_to(context: Context, job: Job, request: IssueRequest) -> str | None:
    """Return the pull request's new head if it has moved since the job began, or else None."""
    if request.pull is None or job.state != "done" or request.answer is not None:
        return None
    if is_on_issue(request):
        return None
    head = context.github.repository(request.repo).get_pull(request.number).head.sha
    context.records.note_head(request.repo.name, request.number, head)
    return None if head == request.pull.head else head


def publish_again(context: Context, item: Item) -> None:
    """Queue a comment to be written again, as a worker that timed out may have overwritten it."""
    context.records.reply(item.subject).doubt()
    context.jobs.ledger.submit("publish", item.kind, item.subject)


def find_comment(context: Context, issue: Issue, marker: str, after: str = "") -> int | None:
    """Return the id of the bot's comment that starts with `marker`, deleting duplicates."""
    since = datetime.fromisoformat(after) - timedelta(seconds=1) if after else None
    comments = issue.get_comments(since) if since else issue.get_comments()
    marked = (each for each in comments if each.body.startswith(marker))
    own = [each for each in marked if each.user.login == context.github.login]
    # By id, since pages that shift while they are read can list one comment twice.
    for double in {each.id: each for each in own if each.id != own[0].id}.values():
        structlog.get_logger().warning("deleting a doubled comment", comment=double.id)
        with suppress(UnknownObjectException):
            double.delete()
    return own[0].id if own else None


def _edit(issue: Issue, comment: int, body: str) -> bool:
    try:
        issue.get_comment(comment).edit(body)
    except UnknownObjectException:
        return False  # somebody deleted it
    return True
