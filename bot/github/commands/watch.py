"""`/passblame watch` and `unwatch`: keep a pull request's reproducers in every sweep."""

from bot.github.commands.pull_request import PullRequest
from bot.github.context import Context
from bot.store.requests import Answer, CommentRequest
from compiler.support.errors import PassblameError
from workers.fleet.jobs import Job

_MOST_WATCHED = 1000
_LARGEST = 1 << 20


def watch(context: Context, pull: PullRequest) -> Answer:
    request = pull.request
    assert isinstance(request, CommentRequest)
    sweeps, pasted = context.records.sweeps(request.repo.name), pull.pasted()
    prefix = f"pr-{request.number}/" + (f"{request.comment}-" if pasted else "")
    reproducers = [each.renamed("", prefix) for each in pasted or pull.own_tests()]
    if not reproducers:
        raise PassblameError(
            "there is nothing to watch. Paste a reproducer in an mlir block, or add a .mlir test."
        )
    total = len(sweeps.watched()) + len(reproducers)
    if total > _MOST_WATCHED or any(len(each.content) > _LARGEST for each in reproducers):
        raise PassblameError(
            f"a repository can watch {_MOST_WATCHED:,} reproducers of up to 1 MiB. "
            "Commit more, or larger ones, under [reproducers] paths."
        )
    sweeps.watch(reproducers)
    code = "watching" if pull.config.sweep.schedule else "watching-unscheduled"
    return Answer(code, str(len(reproducers)))


def unwatch(context: Context, job: Job, request: CommentRequest) -> Answer:
    count = context.records.sweeps(request.repo.name).unwatch(f"pr-{request.number}/")
    return Answer("unwatched", str(count))
