"""A job has changed: update its comment and its check run, and remember what it concluded."""

import msgspec
from msgspec.structs import replace

from bot.github.context import Context
from bot.github.jobs.finished import note_finished
from bot.github.jobs.follow_ups import follow_ups
from bot.github.jobs.same_signature import earlier_issue
from bot.github.replies.comment import REPLY
from bot.github.sweeps.job import conclude_sweep
from bot.store.requests import (
    FollowUp,
    FollowUpRequest,
    IssueRequest,
    MergeGroupRequest,
    Request,
    SweepRequest,
    Verdicts,
    is_on_issue,
    job_id,
    open_job,
)
from compiler.model.problem import by_importance
from workers.fleet.jobs import Job
from workers.flows.compare import CompareReport
from workers.flows.triage import TriageReport


def notify(context: Context, job: Job, request: Request) -> None:
    _pass_on(context, job, request)
    note_finished(context, job, request)


def _pass_on(context: Context, job: Job, request: Request) -> None:
    if isinstance(request, SweepRequest):
        return conclude_sweep(context, job, request.repo)
    if isinstance(request, MergeGroupRequest):
        # It has only a check run, which begins once the repository is known to use passblame.
        if request.pull is not None and job.state != "accepted":
            context.jobs.ledger.submit("publish", "check", job.id)
        return None
    report = context.jobs.report(job.id)
    verdicts = None
    if isinstance(report, CompareReport) and any(result.base for result in report.results):
        verdicts = _verdicts(job, report)
        context.records.save_verdicts(request.repo.name, request.number, verdicts)
        for asked in follow_ups(request, report):
            open_job(context.jobs, job_id(job.id, asked.why), _following(request, asked))
    if request.previous and not job.is_active:  # it names every test, and would stay in Redis
        previous = verdicts and request.previous.differing_from(verdicts)
        context.jobs.shrink_request(
            job.id, msgspec.json.encode(replace(request, previous=previous))
        )
    if isinstance(report, TriageReport) and report.problem and is_on_issue(request):
        same = replace(report, same_as=earlier_issue(context, request, report.problem))
        context.jobs.set_fields(job.id, context.jobs.report_field(same))
    if request.reply is None:
        return None
    context.jobs.ledger.submit("publish", REPLY, request.reply)
    has_check_run = not isinstance(request, FollowUpRequest) and not is_on_issue(request)
    if context.github.is_app and request.pull is not None and has_check_run:
        context.jobs.ledger.submit("publish", "check", job.id)
    return None


def _following(request: IssueRequest, asked: FollowUp) -> FollowUpRequest:
    return FollowUpRequest(
        repo=request.repo,
        number=request.number,
        pull=request.pull,
        follow_up=asked,
        line=request.line,
        blocks=request.blocks,
        ignored=request.ignored,
        pasted_command=request.pasted_command,
    )


def _verdicts(job: Job, report: CompareReport) -> Verdicts:
    settled = [result for result in report.results if result.verdict != "inconclusive"]
    return Verdicts(
        job=job.id,
        base=report.base.sha or "",
        verdicts={result.reproducer: result.verdict for result in settled},
        base_problems={r.reproducer: by_importance(r.base) for r in settled if r.base},
    )
