"""From an accepted job to its spec: fetch the commits, and read the project from them."""

from msgspec.structs import replace

from bot.service import threads
from bot.service.commands import COMMANDS, bisect
from bot.service.comments import parse_command
from bot.service.context import Context
from bot.service.pull_request import PullRequest, with_runnable_blocks
from bot.service.sources import fetch_pull
from bot.service.tickets import Answer, FollowUp, Ticket, Verdicts, job_id, load, save_ticket
from compiler.config import CONFIG_NAME
from compiler.project.files import config_at
from compiler.support.errors import PassblameError
from workers.fleet.jobs import NOTIFY, Job


def prepare(context: Context, job: Job, ticket: Ticket) -> None:
    if job.state != "accepted":
        return None
    pull = ticket.pull
    assert pull is not None
    repository, tip, head = fetch_pull(context, ticket)
    config = config_at(repository, tip)
    if ticket.trigger == "push":
        if config is None or not config.bot.compare_on_push:
            return context.answer(job.id, ticket, None)
        ticket = threads.attach(context, job, ticket, job_id(ticket.repo.name, ticket.number))
        if pull.is_fork:
            return context.answer(job.id, ticket, Answer("fork", head))
        context.jobs.ledger.submit("publish", NOTIFY, job.id)
    if config is None:
        raise PassblameError(
            f"the base branch has no {CONFIG_NAME}. A pull request's own is never read."
        )
    # A merged pull request is an ancestor of the branch, and is compared with where it left it.
    base = repository.merge_base(tip, head)
    if base == head:
        base = repository.merge_base(pull.base, head)
    if base is None:
        raise PassblameError("the pull request shares no history with its base branch.")

    previous = load(context.redis, f"verdicts:{ticket.repo.name}:{ticket.number}", Verdicts)
    ticket = replace(ticket, pull=replace(pull, head=head), previous=previous)
    command = parse_command(ticket.line)
    ticket = with_runnable_blocks(ticket, command, config)
    save_ticket(context.jobs, job.id, ticket)
    builders, has_pages = context.jobs.ledger.slots("build"), bool(context.settings.public_url)
    request = PullRequest(repository, ticket, command, config, tip, base, head, builders, has_pages)
    entry = COMMANDS[command.name]
    if ticket.follow_up is not None:
        return _start_follow_up(context, job, request, ticket.follow_up)
    if entry.read is not None:
        return context.answer(job.id, ticket, entry.read(context, request))
    assert entry.plan is not None
    return context.jobs.start(job.id, entry.plan(request))


def _start_follow_up(context: Context, job: Job, request: PullRequest, asked: FollowUp) -> None:
    ticket, spec = request.ticket, bisect.follow_up(request, asked)
    if spec is None or not spec.reproducers:
        return context.answer(job.id, ticket, None)
    # One comment for each reason, however often the comparison is repeated.
    threads.attach(context, job, ticket, job_id(ticket.repo.name, ticket.number, asked.why))
    context.jobs.ledger.submit("publish", NOTIFY, job.id)
    return context.jobs.start(job.id, spec)
