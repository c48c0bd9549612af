"""A job has news: update its comment and its check run, and remember what it concluded."""

from bot.service.context import Context
from bot.service.tickets import Ticket, Verdicts, save
from compiler.problem import problems_in
from workers.fleet.jobs import Job
from workers.flows.compare import CompareReport


def notify(context: Context, job: Job, ticket: Ticket) -> None:
    report = context.jobs.report(job.id)
    if isinstance(report, CompareReport) and any(result.base for result in report.results):
        key = f"verdicts:{ticket.repo.name}:{ticket.number}"
        save(context.redis, key, _verdicts(job, report), context.jobs.retention)
    if ticket.thread is None:
        return
    context.jobs.ledger.submit("publish", "thread", ticket.thread)
    if context.github.is_app and ticket.pull is not None:
        context.jobs.ledger.submit("publish", "check", job.id)


def _verdicts(job: Job, report: CompareReport) -> Verdicts:
    settled = [result for result in report.results if result.verdict != "inconclusive"]
    return Verdicts(
        job=job.id,
        base=report.base.sha or "",
        verdicts={result.reproducer: result.verdict for result in settled},
        base_problems={r.reproducer: problems_in(r.base) for r in settled if r.base},
    )
