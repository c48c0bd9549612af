"""`/passblame cancel`: end the jobs that were asked for on this pull request before it."""

from bot.service.context import Context
from bot.service.tickets import Answer, Ticket, ticket_of
from workers.fleet.jobs import Job


def reply(context: Context, job: Job, ticket: Ticket) -> Answer:
    count = 0
    for other in filter(None, map(context.jobs.get, context.jobs.active())):
        its = ticket_of(other)
        is_here = (its.repo.name, its.number) == (ticket.repo.name, ticket.number)
        if is_here and other.created < job.created:
            count += context.jobs.cancel(other.id, "command")
    return Answer("cancelled", str(count))
