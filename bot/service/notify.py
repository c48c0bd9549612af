"""A job has news: update its comment and its check run, and remember what it concluded."""

from msgspec.structs import replace

from bot.service.context import Context
from bot.service.follow_ups import follow_ups
from bot.service.sweeps.job import conclude_sweep
from bot.service.tickets import Ticket, Verdicts, encode, job_id, save
from compiler.model.problem import by_importance
from workers.fleet.jobs import Job
from workers.flows.compare import CompareReport


def notify(context: Context, job: Job, ticket: Ticket) -> None:
    if ticket.trigger == "sweep":
        return conclude_sweep(context, job, ticket.repo)
    report = context.jobs.report(job.id)
    if isinstance(report, CompareReport) and any(result.base for result in report.results):
        key = f"verdicts:{ticket.repo.name}:{ticket.number}"
        save(context.redis, key, _verdicts(job, report), context.jobs.retention)
        for asked in follow_ups(ticket, report):
            own = replace(ticket, trigger="follow-up", follow_up=asked, thread=None, asked_at="")
            context.jobs.create(job_id(job.id, asked.why), encode(own), "source", "prepare")
    if ticket.thread is None:
        return None
    context.jobs.ledger.submit("publish", "thread", ticket.thread)
    if context.github.is_app and ticket.pull is not None and ticket.follow_up is None:
        context.jobs.ledger.submit("publish", "check", job.id)
    return None


def _verdicts(job: Job, report: CompareReport) -> Verdicts:
    settled = [result for result in report.results if result.verdict != "inconclusive"]
    return Verdicts(
        job=job.id,
        base=report.base.sha or "",
        verdicts={result.reproducer: result.verdict for result in settled},
        base_problems={r.reproducer: by_importance(r.base) for r in settled if r.base},
    )
