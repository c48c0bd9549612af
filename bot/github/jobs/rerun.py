"""The "Re-run" buttons stand for the commands that made the check runs."""

from github.Repository import Repository
from msgspec.structs import replace

from bot.github.context import Context
from bot.github.replies.check_run import NAME
from bot.store.requests import CommentRequest, SweepRequest, request_of


def as_first_asked(context: Context, request: CommentRequest) -> CommentRequest | None:
    """For a click on "Re-run", restore the original command. None if it is no longer known."""
    job = context.jobs.get(request.rerun_of or "")
    first = job and request_of(job)
    if not first or isinstance(first, SweepRequest) or first.repo.name != request.repo.name:
        return request if request.number and request.line else None
    request = replace(request, number=first.number, line=first.line)
    return replace(request, blocks=first.blocks, pasted_command=first.pasted_command)


def reruns_of_suite(repository: Repository, request: CommentRequest) -> dict[str, CommentRequest]:
    """Turn "Re-run all checks" into a click on each of the suite's latest runs, by its name."""
    assert request.rerun_of_suite is not None
    (suite, sha), click = request.rerun_of_suite, replace(request, rerun_of_suite=None)
    runs = (it for it in repository.get_commit(sha).get_check_runs() if it.check_suite_id == suite)
    return {
        it.name: replace(click, rerun_of=it.external_id or "", line=click.line * (it.name == NAME))
        for it in runs
    } or {NAME: replace(click, rerun_of="")}
