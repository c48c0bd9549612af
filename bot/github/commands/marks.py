"""`/passblame known` and `wrong`: a maintainer's word on what a sweep has raised."""

from bot.github.context import Context
from bot.store.requests import Answer, CommentRequest
from workers.fleet.jobs import Job


def known(context: Context, job: Job, request: CommentRequest) -> Answer:
    return _mark(context, request, "known")


def wrong(context: Context, job: Job, request: CommentRequest) -> Answer:
    return _mark(context, request, "wrong")


def _mark(context: Context, request: CommentRequest, mark: str) -> Answer:
    problems = context.records.sweeps(request.repo.name).problems_about(request.number)
    for record in problems:
        if mark == "wrong":
            record.mark_wrong(request.number)
        else:
            record.mark_known(request.author)
        context.jobs.ledger.submit("publish", "issue", record.subject)
    return Answer(f"marked-{mark}" if problems else "nothing-to-mark")
