"""A new job: who may ask for it, and which commits it is about."""

import re

from github import GithubException, UnknownObjectException
from github.Repository import Repository
from msgspec.structs import replace

from bot.github.api import rate_limit_wait
from bot.github.commands import COMMANDS
from bot.github.context import Context
from bot.github.events.bot_command import BotCommand, parse_command
from bot.github.jobs.rerun import as_first_asked, reruns_of_suite
from bot.github.replies.comment import attach
from bot.store.requests import (
    Answer,
    CommentRequest,
    IssueRequest,
    MergeGroupRequest,
    Pull,
    PushRequest,
    job_id,
    merge_group_job,
    open_job,
    save_request,
)
from compiler.config import nearest
from workers.fleet.jobs import NOTIFY, Job


def intake(
    context: Context, job: Job, request: CommentRequest | PushRequest | MergeGroupRequest
) -> None:
    if not job.is_active:
        return None
    # An earlier attempt accepted it, and `prepare` owns the request now.
    if request.pull is not None:
        return _hand_on(context, job)
    context.records.save_repo(request.repo, job.created)
    if isinstance(request, MergeGroupRequest):
        if not request.is_destroyed:
            return _accept(context, job, replace(request, pull=request.group))
        context.jobs.cancel(merge_group_job(request), "merge-queue")
        return context.answer(job.id, request, None)
    repository = context.github.repository(request.repo)
    if isinstance(request, PushRequest):
        pull = _read_pull(repository, request)
        if pull.head == request.before:  # the API lags behind its webhook
            pull = replace(pull, head=request.pushed)
        context.records.note_head(request.repo.name, request.number, pull.head)
        if pull.head != request.pushed:  # a later push has its own job
            return context.answer(job.id, request, None)
        return _accept(context, job, replace(request, pull=pull))

    may_write = _may_write(repository, request.author)
    if request.rerun_of_suite:
        for name, each in reruns_of_suite(repository, request).items() if may_write else ():
            open_job(context.jobs, job_id(job.id, name), each)
        return context.answer(job.id, request, None)
    asked = request if request.rerun_of is None else as_first_asked(context, request)
    # An issue template applies labels in its author's name.
    if asked is None or not (may_write or request.comment):
        return context.answer(job.id, request, None)
    if request.label is not None:  # silent, until the configuration has been read
        return _accept(context, job, replace(request, pull=_default_branch(request)))
    request = attach(context, job, asked, job.id)
    if not may_write:
        return context.answer(job.id, request, Answer("no-permission"))
    return _obey(context, job, request, repository)


def _obey(context: Context, job: Job, request: CommentRequest, repository: Repository) -> None:
    command = parse_command(request.line)
    entry = COMMANDS.get(command.name)
    if request.comment:
        _react(repository, request, "eyes" if entry else "confused")
    if entry is None:
        return context.answer(job.id, request, Answer("unknown", nearest(command.name, COMMANDS)))
    if entry.reply is not None:
        return context.answer(job.id, request, entry.reply(context, job, request))
    if not request.is_pull and not entry.works_on_issues:
        return context.answer(job.id, request, Answer("needs-pull"))
    pull = _read_pull(repository, request) if request.is_pull else _default_branch(request)
    if request.is_pull:
        context.records.note_head(request.repo.name, request.number, pull.head)
    pinned = _pin(pull, command) if entry.plan else pull
    if isinstance(pinned, Answer):
        return context.answer(job.id, request, pinned)
    return _accept(context, job, replace(request, pull=pinned))


def _accept(context: Context, job: Job, request: IssueRequest) -> None:
    save_request(context.jobs, job.id, request)
    _hand_on(context, job)


def _hand_on(context: Context, job: Job) -> None:
    context.jobs.ledger.submit("source", "prepare", job.id)
    context.jobs.ledger.submit("publish", NOTIFY, job.id)


def _may_write(repository: Repository, login: str) -> bool:
    try:
        return repository.get_collaborator_permission(login) in ("write", "maintain", "admin")
    except UnknownObjectException:
        repository.complete()  # fails too if it is the repository that we no longer see
        return False


def _react(repository: Repository, request: CommentRequest, reaction: str) -> None:
    try:
        # GitHub's REST API has no reactions for a review's summary.
        if request.place == "conversation":
            repository.get_issue(request.number).get_comment(request.comment).create_reaction(
                reaction
            )
        elif request.place == "diff":
            pull = repository.get_pull(request.number)
            pull.get_review_comment(request.comment).create_reaction(reaction)
    except GithubException as error:
        # A reaction is a courtesy, and the report must not wait for it.
        if rate_limit_wait(error) is not None:
            raise


def _default_branch(request: IssueRequest) -> Pull:
    """Make a placeholder `Pull` for a command on an issue, which runs on the default branch."""
    return Pull(head="", base="", base_branch=request.repo.default_branch, is_fork=False)


def _read_pull(repository: Repository, request: IssueRequest) -> Pull:
    pull = repository.get_pull(request.number).complete().raw_data
    head_repository = (pull["head"].get("repo") or {}).get("id")
    return Pull(
        head=pull["head"]["sha"],
        base=pull["base"]["sha"],
        base_branch=pull["base"]["ref"],
        head_branch=pull["head"]["ref"],
        title=pull["title"],
        is_fork=head_repository != pull["base"]["repo"]["id"],  # a fork may have our old name
    )


def _pin(pull: Pull, command: BotCommand) -> Pull | Answer:
    """Choose the commit to run, or return a refusal. On a fork, the command must name the head."""
    takes_range = command.name in ("bisect", "triage")
    others = (word for word in command.operands if word not in command.files)
    named = [word.lower() for word in others if not (takes_range and ".." in word)]
    if named[1:] or not all(re.fullmatch(r"[0-9a-f]{7,64}", word) for word in named):
        return Answer("bad-operand", " ".join(command.operands))
    if pull.is_fork and named != [pull.head]:
        is_stale = bool(named) and not pull.head.startswith(named[0])
        return Answer("fork-moved" if is_stale else "fork", pull.head)
    return replace(pull, head=named[0]) if named and not pull.head.startswith(named[0]) else pull
