"""`/passblame known` and `wrong`: a maintainer's word on what a sweep has raised."""

from bot.service.context import Context
from bot.service.sweeps.records import ProblemRecord, problems_about
from bot.service.tickets import Answer, Ticket
from workers.fleet.jobs import Job


def known(context: Context, job: Job, ticket: Ticket) -> Answer:
    return _mark(context, ticket, "known")


def wrong(context: Context, job: Job, ticket: Ticket) -> Answer:
    return _mark(context, ticket, "wrong")


def _mark(context: Context, ticket: Ticket, mark: str) -> Answer:
    problems = problems_about(context.redis, ticket.repo.name, ticket.number)
    for problem in problems:
        record = ProblemRecord(context.redis, ticket.repo.name, problem)
        if mark == "wrong":
            record.mark_wrong(ticket.number)
        else:
            record.set(mark, ticket.author)
        context.jobs.ledger.submit("publish", "issue", record.subject)
    return Answer(f"marked-{mark}" if problems else "nothing-to-mark")
