"""Find the requests whose webhook never arrived. GitHub does not send one again by itself."""

import time
from datetime import UTC, datetime
from functools import partial

import msgspec
import structlog
from github import GithubException

from bot.github.api import rate_limit_wait
from bot.github.context import Context
from bot.github.events.webhooks import IssueComment, requests_in_comment
from bot.store.requests import Repo, open_job

_KEPT_BY_GITHUB = 3 * 86400
_OVERLAP = 120

log = structlog.get_logger()


def catch_up(context: Context) -> None:
    if context.github.is_app:
        return _redeliver(context)
    for name, checked in context.records.repos().items():
        try:
            if repo := context.records.repo(name):
                _read_comments(context, repo, checked)
        except GithubException as error:
            if rate_limit_wait(error) is not None:
                raise
            log.warning("cannot read comments", repository=name, status=error.status)
    return None


def _redeliver(context: Context) -> None:
    started = time.time()
    checked = context.records.deliveries_checked()
    horizon = max(checked - _OVERLAP, started - _KEPT_BY_GITHUB)
    arrived, missed = set(), {}
    for delivery in context.github.deliveries():
        if datetime.fromisoformat(delivery["delivered_at"]).timestamp() < horizon:
            break
        if 200 <= delivery["status_code"] < 300:
            arrived.add(delivery["guid"])
        else:
            missed[delivery["guid"]] = delivery["id"]
    # A redelivery that fails is a new delivery, which the next look finds.
    for guid in reversed([guid for guid in missed if guid not in arrived]):
        log.info("asking for a delivery again", guid=guid)
        context.github.redeliver(missed[guid])
    context.records.set_deliveries_checked(started)


def _read_comments(context: Context, repo: Repo, checked: float) -> None:
    """Start the commands in comments that came since `checked` and whose webhook was lost."""
    started = time.time()
    # Beyond the retention of jobs, an answered command would look new.
    oldest = started - min(_KEPT_BY_GITHUB, context.jobs.retention)
    since = datetime.fromtimestamp(max(checked - _OVERLAP, oldest), UTC)
    for comment in context.github.repository(repo).get_issues_comments(since=since):
        number, is_pull = int(comment.issue_url.rpartition("/")[2]), "/pull/" in comment.html_url
        if comment.updated_at != comment.created_at:  # its editor is not known
            continue
        user = {"login": comment.user.login, "type": comment.user.type} if comment.user else None
        fields = {"id": comment.id, "user": user, "body": comment.body}
        fields["created_at"] = comment.created_at.isoformat()
        parsed = msgspec.convert(fields, IssueComment)
        text = None if is_pull else partial(_issue_text, context, repo, number)
        for job, request in requests_in_comment(repo, number, parsed, text).items():
            if open_job(context.jobs, job, request):
                log.info("found a missed comment", job=job, repository=repo.name, number=number)
    context.records.set_comments_checked(repo.name, started)


def _issue_text(context: Context, repo: Repo, number: int) -> str:
    return context.github.repository(repo).get_issue(number).body or ""
