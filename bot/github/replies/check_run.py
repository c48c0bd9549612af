"""The check run that mirrors a job, where the bot is an App."""

from typing import Any

import structlog
from github import GithubException

from bot.github.context import Context
from bot.github.events.bot_command import BotCommand, parse_command
from bot.github.replies.links import link_to
from bot.github.replies.priority import priority_of
from bot.github.replies.wording import comment_body, title
from bot.github.transport import OverBudget, writing_as
from bot.store.requests import IssueRequest, is_on_issue
from workers.fleet.jobs import Job
from workers.fleet.ledger import Item
from workers.flows.compare import CompareReport

NAME = "passblame"
_MOST_REFUSALS = 12


def update_check(context: Context, item: Item) -> None:
    """Write a job's GitHub check run. Server errors are retried, but refusals only a few times."""
    try:
        context.job_handler(_publish).run(item)
    except GithubException as error:
        if error.status >= 500 or item.attempts < _MOST_REFUSALS:
            raise
        structlog.get_logger().warning("a check run is refused", status=error.status)


def _publish(context: Context, job: Job, request: IssueRequest) -> None:
    if request.pull is None or is_on_issue(request):
        return
    priority = priority_of(job, request)
    try:
        with writing_as("conclusion" if priority == "report" else priority):
            _write(context, job, request)
    except OverBudget as over:
        # Unlike `Later`, this does not hold back the conclusion, should it come sooner.
        context.jobs.ledger.submit("publish", "check", job.id, delay=over.seconds)


def _write(context: Context, job: Job, request: IssueRequest) -> None:
    assert request.pull is not None
    shown = b"running" if job.is_active else b"ended"
    is_shown = context.jobs.field(job.id, "check-shows") == shown
    is_current = is_shown and not context.jobs.field(job.id, "check-in-doubt")
    if len(request.pull.head) < 40 or is_current:
        return
    context.jobs.set_fields(job.id, {"check-shows": b"", "check-in-doubt": b""})
    command = parse_command(request.line)
    body = comment_body(context, job, request)
    fields: dict[str, Any] = {"output": {"title": title(body), "summary": body}}
    fields["status"] = "in_progress" if job.is_active else "completed"
    if link := link_to(context, request.repo, job.id):
        fields["details_url"] = link
    if not job.is_active:
        fields["conclusion"] = _conclusion(context, job, command)
    repository = context.github.repository(request.repo)
    name = _name(command)
    known = context.jobs.field(job.id, "check")
    check = int(known) if known else None
    if check is None:
        runs = repository.get_commit(request.pull.head).get_check_runs(name, filter="all")
        check = next((run.id for run in runs if run.external_id == job.id), None)
    if check is None:
        created = repository.create_check_run(name, request.pull.head, external_id=job.id, **fields)
        check = created.id
    else:
        repository.get_check_run(check).edit(**fields)
    context.jobs.set_field(job.id, "check", check)
    context.jobs.set_field(job.id, "check-shows", shown)


def publish_check_again(context: Context, item: Item) -> None:
    """Queue a check run to be written again, as a worker that timed out may have overwritten it."""
    context.jobs.set_field(item.subject, "check-in-doubt", 1)
    context.jobs.ledger.submit("publish", item.kind, item.subject)


def _name(command: BotCommand) -> str:
    """Name a command's check run. Only a plain `compare` gets the name that branches require."""
    if command.is_full_comparison:
        return NAME
    return f"{NAME} compare (custom)" if command.name == "compare" else f"{NAME} {command.name}"


def _conclusion(context: Context, job: Job, command: BotCommand) -> str:
    """Choose a check run's conclusion. A comparison never gets `neutral`, which allows a merge."""
    if job.state == "cancelled":
        return "cancelled"
    if command.name != "compare":
        return "neutral"  # its report may be about an old bug
    report = context.jobs.report(job.id)
    if not isinstance(report, CompareReport):
        return "action_required"
    return "failure" if report.exit_status else "success"
