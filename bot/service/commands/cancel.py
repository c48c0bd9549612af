"""`/passblame cancel`: end the jobs that were asked for on this pull request before it."""

from bot.service.context import Context
from bot.service.tickets import Answer, Ticket, ticket_of
from workers.fleet.jobs import Job


def reply(context: Context, job: Job, ticket: Ticket) -> Answer:
    count = 0
    for other in filter(None, map(context.jobs.get, context.jobs.active())):
        its = ticket_of(other)
        is_here = (its.repo.name, its.number) == (ticket.repo.name, ticket.number)
        is_reply = its.line.lower().split()[:1] in ([], ["help"], ["cancel"])
        if is_here and not is_reply and other.created < job.created:
            # Every push starts a job, which nobody sees unless the repository asks for it.
            is_seen = its.trigger == "comment" or its.thread is not None
            count += context.jobs.cancel(other.id, "command") and is_seen
    return Answer("cancelled", str(count))
