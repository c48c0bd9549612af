"""Note a job that has ended, for the list on its repository's page."""

from bot.github.context import Context
from bot.report.render import render, render_report
from bot.report.styles import PageMarkdown
from bot.store.requests import Request, SweepRequest
from workers.fleet.jobs import Job
from workers.flows.catalog import Report
from workers.flows.sweep.model import SweepReport

HEADLINE = "headline"  # the field of a job with its report's first line, in Markdown
# A stranger's commands are left out, or anyone could push the others off the list.
_LISTED_ANSWERS = ("refused", "fork", "fork-moved")


def note_finished(context: Context, job: Job, request: Request) -> None:
    if job.is_active:
        return
    report = context.jobs.report(job.id)
    if not _is_worth_listing(job, request, report):
        return
    if report:
        context.jobs.set_field(job.id, HEADLINE, _headline(request, report))
    context.records.note_finished(request.repo.name, job)


def _headline(request: Request, report: Report) -> str:
    style = PageMarkdown({})
    if isinstance(request, SweepRequest):
        return render("sweep_line", style, report=report)
    return render_report(report, style, remote=True, previous=request.previous).partition("\n")[0]


def _is_worth_listing(job: Job, request: Request, report: Report | None) -> bool:
    if isinstance(report, SweepReport):  # one that finds nothing would crowd out the rest
        return report.state is not None and (bool(report.events) or report.base is None)
    is_refused = request.answer is not None and request.answer.code in _LISTED_ANSWERS
    return report is not None or job.state != "done" or is_refused
