"""A sweep's job: its spec, and what is done with its report."""

from msgspec.structs import replace

from bot.github.context import Context
from bot.github.sources import fetch_default_branch
from bot.github.sweeps.outage import note_outcome
from bot.github.sweeps.posting import post_again
from bot.store.requests import Repo, SweepRequest
from bot.store.sweeps import Evidence, Update
from compiler.config import CONFIG_NAME
from compiler.project.files import config_at
from compiler.project.options import options_of
from compiler.support.errors import PassblameError
from workers import plan
from workers.fleet.jobs import Job
from workers.flows.sweep.flow import without_unchanged
from workers.flows.sweep.model import SweepReport


def prepare_sweep(context: Context, job: Job, request: SweepRequest) -> None:
    if job.state != "accepted":
        return
    repo = request.repo
    repository, tip = fetch_default_branch(context, repo)
    config = config_at(repository, tip)
    if config is None:
        raise PassblameError(f"the default branch has no {CONFIG_NAME}.")
    records = context.records.sweeps(repo.name)
    previous = records.state()
    ids = [bug.id for bug in previous.problems] if previous else []
    project = plan.Project(repository, repo.name, config, tip)
    spec = plan.sweep(
        project,
        previous,
        project.with_runner(options_of(config, None, diffs=bool(context.settings.public_url))),
        watched=records.watched(),
        known=[id_ for id_ in ids if records.problem(id_).is_known()],
        most_new=config.sweep.max_new_issues,
        workers=context.jobs.ledger.slots("build"),
    )
    if spec.options.diffs:
        still_open = (
            (bug.id for bug in previous.problems if bug.state != "gone") if previous else ()
        )
        kept = [id_ for id_ in still_open if context.records.has_evidence(repo.name, id_)]
        spec = replace(spec, with_evidence=kept)
    context.jobs.start(job.id, spec)


def conclude_sweep(context: Context, job: Job, repo: Repo) -> None:
    """Store a finished sweep's results, and queue its updates to issues. Safe to repeat."""
    if job.is_active or context.jobs.field(job.id, "concluded"):
        return
    report = context.jobs.report(job.id)
    fields: dict[str, bytes] = {"concluded": b"1"}
    note_outcome(context, job, repo, report if isinstance(report, SweepReport) else None)
    post_again(context, repo)
    if isinstance(report, SweepReport) and report.state is not None:
        records = context.records.sweeps(repo.name)
        for event in report.events:
            record = records.problem(event.id)
            update = Update(job.id, report.state.sha, event, began=job.created)
            record.add_update(job.created, update)
            if event.kind in ("new", "returned"):
                record.set_cause(update)
            elif event.kind == "gone":
                record.set_fix(update)
            context.jobs.ledger.submit("publish", "issue", record.subject)
        for bug in report.state.problems:
            if bug.bad == report.state.sha:
                records.problem(bug.id).note_seen(bug.bad, job.created)
        for id_, trace in report.evidence.items():
            context.records.save_evidence(repo.name, id_, Evidence(report.state.sha, trace))
        records.note_job(job.id, report.state)
        records.save_state(report.state)
        fields |= context.jobs.report_field(without_unchanged(report))
    elif report is not None:
        fields["reason"] = b"the default branch does not build, or runs no reproducer"
    context.jobs.set_fields(job.id, fields)
