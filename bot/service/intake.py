"""A new job: who may ask for it, and which commits it is about."""

import re

from github import GithubException, UnknownObjectException
from github.Repository import Repository
from msgspec.structs import replace

from bot.service import threads
from bot.service.commands import COMMANDS
from bot.service.comments import Command, parse_command
from bot.service.context import Context
from bot.service.github import rate_limit_wait
from bot.service.tickets import Answer, Pull, Ticket, save, save_ticket
from compiler.config import nearest
from workers.fleet.jobs import NOTIFY, Job


def intake(context: Context, job: Job, ticket: Ticket) -> None:
    if not job.is_active:
        return None
    if ticket.pull is not None:  # an earlier attempt accepted it, and `prepare` owns the ticket now
        return _hand_on(context, job)
    save(context.redis, f"repo:{ticket.repo.name}", ticket.repo)
    context.redis.hsetnx("pb:repos", ticket.repo.name, str(job.created))
    repository = context.github.repository(ticket.repo)
    if ticket.trigger == "push":
        pull = _read_pull(repository, ticket)
        if pull.head != ticket.pushed:  # a later push has its own job
            return context.answer(job.id, ticket, None)
        return _accept(context, job, replace(ticket, pull=pull))

    ticket = threads.attach(context, job, ticket, job.id)
    if not _may_write(repository, ticket.author):
        return context.answer(job.id, ticket, Answer("no-permission"))
    command = parse_command(ticket.line)
    entry = COMMANDS.get(command.name)
    _react(repository, ticket, "eyes" if entry else "confused")
    if entry is None:
        return context.answer(job.id, ticket, Answer("unknown", nearest(command.name, COMMANDS)))
    if entry.reply is not None:
        return context.answer(job.id, ticket, entry.reply(context, job, ticket))
    if not ticket.is_pull:
        return context.answer(job.id, ticket, Answer("needs-pull"))
    pull = _read_pull(repository, ticket)
    pinned = _pin(pull, command) if entry.plan else pull
    if isinstance(pinned, Answer):
        return context.answer(job.id, ticket, pinned)
    return _accept(context, job, replace(ticket, pull=pinned))


def _accept(context: Context, job: Job, ticket: Ticket) -> None:
    save_ticket(context.jobs, job.id, ticket)
    _hand_on(context, job)


def _hand_on(context: Context, job: Job) -> None:
    context.jobs.ledger.submit("source", "prepare", job.id)
    context.jobs.ledger.submit("publish", NOTIFY, job.id)


def _may_write(repository: Repository, login: str) -> bool:
    try:
        return repository.get_collaborator_permission(login) in ("write", "maintain", "admin")
    except UnknownObjectException:
        return False


def _react(repository: Repository, ticket: Ticket, reaction: str) -> None:
    assert ticket.comment is not None
    try:
        repository.get_issue(ticket.number).get_comment(ticket.comment).create_reaction(reaction)
    except GithubException as error:
        # A reaction is a courtesy, and the report must not wait for it.
        if rate_limit_wait(error) is not None:
            raise


def _read_pull(repository: Repository, ticket: Ticket) -> Pull:
    pull = repository.get_pull(ticket.number).complete().raw_data
    head_repository = (pull["head"].get("repo") or {}).get("full_name", "")
    return Pull(
        head=pull["head"]["sha"],
        base=pull["base"]["sha"],
        base_branch=pull["base"]["ref"],
        is_fork=head_repository.lower() != ticket.repo.name.lower(),
    )


def _pin(pull: Pull, command: Command) -> Pull | Answer:
    """A head can move after it was read, so a fork's commit must be named in full."""
    takes_range = command.name == "bisect"
    named = [word.lower() for word in command.operands if not (takes_range and ".." in word)]
    if named[1:] or not all(re.fullmatch(r"[0-9a-f]{7,64}", word) for word in named):
        return Answer("bad-operand", " ".join(command.operands))
    if pull.is_fork and named != [pull.head]:
        is_stale = bool(named) and not pull.head.startswith(named[0])
        return Answer("fork-moved" if is_stale else "fork", pull.head)
    return replace(pull, head=named[0]) if named and not pull.head.startswith(named[0]) else pull
