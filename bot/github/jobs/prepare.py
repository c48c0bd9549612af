"""From an accepted job to its spec: fetch the commits, and read the project from them."""

from msgspec.structs import replace

from bot.github.commands import COMMANDS, bisect
from bot.github.commands.pull_request import PullRequest, with_runnable_blocks
from bot.github.context import Context
from bot.github.events.bot_command import parse_command
from bot.github.replies.comment import attach
from bot.github.sources import fetch, fetch_default_branch, fetch_pull
from bot.store.requests import (
    Answer,
    CommentRequest,
    FollowUp,
    FollowUpRequest,
    IssueRequest,
    MergeGroupRequest,
    PushRequest,
    is_on_issue,
    job_id,
    save_request,
)
from compiler.config import CONFIG_NAME
from compiler.host.git import Repository
from compiler.project.files import config_at
from compiler.support.errors import PassblameError
from workers.fleet.jobs import NOTIFY, Job


def prepare(context: Context, job: Job, request: IssueRequest) -> None:
    if job.state != "accepted":
        return None
    pull = request.pull
    assert pull is not None
    fetch_commits = _fetch_for_issue if is_on_issue(request) else fetch_pull
    repository, tip, head = fetch_commits(context, request)
    config = config_at(repository, tip)
    if isinstance(request, CommentRequest) and request.label is not None:
        if config is None or request.label.lower() != (config.bot.triage_label or "").lower():
            return context.answer(job.id, request, None)
        request = attach(context, job, request, job_id(request.repo.name, request.number, "triage"))
        context.jobs.ledger.submit("publish", NOTIFY, job.id)
    if isinstance(request, PushRequest):
        if config is None or not config.bot.compare_on_push:
            return context.answer(job.id, request, None)
        request = attach(context, job, request, job_id(request.repo.name, request.number))
        if pull.is_fork:
            return context.answer(job.id, request, Answer("fork", head))
        context.jobs.ledger.submit("publish", NOTIFY, job.id)
    is_queued = isinstance(request, MergeGroupRequest)
    if config is None and is_queued:  # the App may be installed on repositories that do not use it
        return context.answer(job.id, replace(request, pull=None), None)
    if config is None:
        raise PassblameError(
            f"the base branch has no {CONFIG_NAME}. A pull request's own is never read."
        )
    # A merged pull request is an ancestor of the branch, and is compared with where it left it.
    base = repository.merge_base(pull.base if is_queued else tip, head)
    if base == head and not is_on_issue(request):
        base = repository.merge_base(pull.base, head)
    if base is None:
        raise PassblameError("the pull request shares no history with its base branch.")

    previous = None if is_queued else context.records.verdicts(request.repo.name, request.number)
    request = replace(request, pull=replace(pull, head=head), previous=previous)
    command = parse_command(request.line)
    if isinstance(request, CommentRequest):
        request = with_runnable_blocks(request, command, config)
    save_request(context.jobs, job.id, request)
    builders, has_pages = context.jobs.ledger.slots("build"), bool(context.settings.public_url)
    pull_request = PullRequest(
        repository, request, command, config, tip, base, head, builders, has_pages
    )
    entry = COMMANDS[command.name]
    if isinstance(request, FollowUpRequest):
        return _start_follow_up(context, job, pull_request, request.follow_up)
    if entry.read is not None:
        return context.answer(job.id, request, entry.read(context, pull_request))
    assert entry.plan is not None
    return context.jobs.start(job.id, entry.plan(pull_request))


def _fetch_for_issue(context: Context, request: IssueRequest) -> tuple[Repository, str, str]:
    """Fetch the default branch. Returns the mirror, its tip and the commit asked about."""
    assert request.pull is not None
    if ".." in request.line:
        fetch(context, request.repo, "refs/tags/*")
    repository, tip = fetch_default_branch(context, request.repo)
    head = repository.try_resolve(request.pull.head or tip)
    if head is None or not repository.is_ancestor(head, tip):
        raise PassblameError(f"the default branch has no commit {request.pull.head}.")
    return repository, tip, head


def _start_follow_up(
    context: Context, job: Job, pull_request: PullRequest, asked: FollowUp
) -> None:
    request, spec = pull_request.request, bisect.follow_up(pull_request, asked)
    if spec is None or not spec.reproducers:
        return context.answer(job.id, request, None)
    # One comment for each reason, however often the comparison is repeated.
    attach(context, job, request, job_id(request.repo.name, request.number, asked.why))
    context.jobs.ledger.submit("publish", NOTIFY, job.id)
    return context.jobs.start(job.id, spec)
