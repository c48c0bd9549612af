"""Note a job that has ended, for the list on its repository's page."""

from bot.github.context import Context
from bot.report.render import render_report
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
    # A sweep's first line may name a commit, and that blame can be withdrawn later.
    if report and not isinstance(request, SweepRequest):
        text = render_report(report, PageMarkdown({}), remote=True, previous=request.previous)
        context.jobs.set_field(job.id, HEADLINE, text.partition("\n")[0])
    if _is_worth_listing(job, request, report):
        context.records.note_finished(request.repo.name, job)


def _is_worth_listing(job: Job, request: Request, report: Report | None) -> bool:
    if isinstance(report, SweepReport):  # one that finds nothing would crowd out the rest
        return bool(report.events) or report.base is None
    is_refused = request.answer is not None and request.answer.code in _LISTED_ANSWERS
    return report is not None or job.state != "done" or is_refused
