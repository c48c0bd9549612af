"""The bot's comments. A thread is one comment, which shows its latest job and is posted once."""

import hashlib
from datetime import datetime, timedelta
from typing import cast

import structlog
from github import UnknownObjectException
from github.Issue import Issue
from msgspec.structs import replace

from bot.service.comments import MARKER
from bot.service.context import Context
from bot.service.tickets import Ticket, save_ticket, ticket_of
from bot.service.wording import comment_body
from compiler.host.process import raise_if_cancelled
from workers.fleet.jobs import Job
from workers.fleet.ledger import Item

_ATTACH = """
local old, since = unpack(redis.call('HMGET', KEYS[1], 'job', 'since'))
if since and tonumber(since) > tonumber(ARGV[2]) then return ARGV[1] end
redis.call('HSET', KEYS[1], 'format', 1, 'job', ARGV[1], 'since', ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[3])
return old ~= ARGV[1] and old
"""


def attach(context: Context, job: Job, ticket: Ticket, thread: str) -> Ticket:
    """Show the job in the thread. Of two jobs for one thread, the older is cancelled."""
    ticket = replace(ticket, thread=thread)
    save_ticket(context.jobs, job.id, ticket)
    args = [job.id, str(job.created), str(context.jobs.retention)]
    if older := context.redis.register_script(_ATTACH)(keys=[f"pb:thread:{thread}"], args=args):
        context.jobs.cancel(older.decode(), "push")
    return ticket


def publish(context: Context, item: Item) -> None:
    """Bring the comment up to date. The lease makes this the only writer of the thread."""
    key = f"pb:thread:{item.subject}"
    names = ["job", "comment", "shown", "in-doubt"]
    row = cast(list[bytes | None], context.redis.hmget(key, names))
    job = context.jobs.get(row[0].decode()) if row[0] else None
    if job is None:
        return
    structlog.contextvars.bind_contextvars(job=job.id)
    ticket, marker = ticket_of(job), f"{MARKER}{item.subject} -->"

    def write() -> None:
        body = f"{marker}\n{comment_body(context, job, ticket, _moved_to(context, job, ticket))}"
        shown = hashlib.sha256(body.encode()).hexdigest()
        if row[2] == shown.encode() and not row[3]:
            return
        issue = context.github.repository(ticket.repo).get_issue(ticket.number)
        comment = int(row[1]) if row[1] else find_comment(context, issue, marker, ticket.asked_at)
        context.redis.hdel(key, "shown", "in-doubt")  # from here on, either text may be showing
        raise_if_cancelled()
        if comment is None or not _edit(issue, comment, body):
            context.redis.hdel(key, "comment")
            comment = issue.create_comment(body).id
        context.redis.hset(key, mapping={"comment": comment, "shown": shown})
        context.redis.expire(key, context.jobs.retention)

    context.within_rate_limit(ticket.repo.installation, write)


def _moved_to(context: Context, job: Job, ticket: Ticket) -> str | None:
    """The pull request's head, if a report is about to land for another commit."""
    if ticket.pull is None or job.state != "done" or ticket.answer is not None:
        return None
    head = context.github.repository(ticket.repo).get_pull(ticket.number).head.sha
    return None if head == ticket.pull.head else head


def publish_again(context: Context, item: Item) -> None:
    """A writer that lost its lease may have put an old text over the newest."""
    context.redis.hset(f"pb:thread:{item.subject}", "in-doubt", 1)
    context.jobs.ledger.submit("publish", item.kind, item.subject)


def find_comment(context: Context, issue: Issue, marker: str, after: str = "") -> int | None:
    """A failed attempt may have posted. Anyone can copy a marker, so the author counts too."""
    since = datetime.fromisoformat(after) - timedelta(seconds=1) if after else None
    for comment in issue.get_comments(since) if since else issue.get_comments():
        if comment.body.startswith(marker) and comment.user.login == context.github.login:
            return comment.id
    return None


def _edit(issue: Issue, comment: int, body: str) -> bool:
    try:
        issue.get_comment(comment).edit(body)
    except UnknownObjectException:
        return False  # somebody deleted it
    return True
