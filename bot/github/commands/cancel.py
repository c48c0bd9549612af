"""`/passblame cancel`: end the jobs that were asked for on this pull request before it."""

from bot.github.context import Context
from bot.store.requests import Answer, CommentRequest, SweepRequest, request_of
from workers.fleet.jobs import Job


def reply(context: Context, job: Job, request: CommentRequest) -> Answer:
    count = 0
    for other in context.jobs.active_jobs():
        its = request_of(other)
        if isinstance(its, SweepRequest):
            continue
        is_here = (its.repo.name, its.number) == (request.repo.name, request.number)
        is_reply = its.line.lower().split()[:1] in ([], ["help"], ["cancel"])
        if is_here and not is_reply and other.created < job.created:
            # Every push starts a job, which nobody sees unless the repository asks for it.
            is_seen = isinstance(its, CommentRequest) or its.reply is not None
            count += context.jobs.cancel(other.id, "command") and is_seen
    return Answer("cancelled", str(count))
