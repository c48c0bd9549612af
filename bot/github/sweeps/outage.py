"""One issue for as long as the default branch cannot be swept."""

from bot.github.context import Context
from bot.github.events.comments import MARKER
from bot.github.replies.comment import find_comment
from bot.github.replies.links import link_to
from bot.github.sweeps.posting import open_once, post, unless_locked
from bot.report.render import render
from bot.report.styles import Markdown
from bot.report.truncate import truncate
from bot.store.outages import Outage, OutageIssue
from bot.store.requests import Repo, request_of
from workers.fleet.jobs import Job
from workers.fleet.ledger import Item
from workers.flows.sweep.model import SweepReport

OUTAGE = "outage"


def note_outcome(context: Context, job: Job, repo: Repo, report: SweepReport | None) -> None:
    """Record that the default branch cannot be swept, or can again, and queue the issue on that."""
    records = context.records.outages(repo.name)
    if report and report.state:
        records.end()
    elif outage := _outage(context, job, repo, report):
        records.begin(outage)
    if records.current() or records.issue():
        context.jobs.ledger.submit("publish", OUTAGE, repo.name)


def _outage(context: Context, job: Job, repo: Repo, report: SweepReport | None) -> Outage | None:
    if report:
        build, sha = report.head.build, report.head.sha or ""
        if build.error:
            log = build.first_error or build.log
            return Outage(job=job.id, kind="build", sha=sha, reason=build.error, log=log)
        return Outage(job=job.id, kind="runs-nothing", sha=sha)
    # A project that was never swept may only be waiting for its first reproducer.
    if (answer := request_of(job).answer) and context.records.sweeps(repo.name).state():
        return Outage(job=job.id, kind="configuration", reason=answer.detail)
    return None


def update_outage_issue(context: Context, item: Item) -> None:
    if repo := context.records.repo(item.subject):
        post(context, repo, item, lambda: _catch_up(context, repo))


def _catch_up(context: Context, repo: Repo) -> None:
    records = context.records.outages(repo.name)
    outage, shown = records.current(), records.issue()
    if shown and outage and shown.job == outage.job:
        return
    if shown:
        with unless_locked():
            _close(context, repo, shown)
        records.forget_issue()
    if outage:
        link, marker = link_to(context, repo, outage.job), _marker(outage.job)
        title, _, body = render(OUTAGE, Markdown(), outage=outage, link=link).partition("\n")
        number = open_once(context, repo, marker, title, f"{marker}\n{truncate(body.lstrip())}")
        records.set_issue(OutageIssue(outage.job, number))


def _close(context: Context, repo: Repo, shown: OutageIssue) -> None:
    issue, marker = context.github.repository(repo).get_issue(shown.number), _marker(shown.job)
    issue.edit(state="closed")
    if find_comment(context, issue, marker) is None:
        issue.create_comment(f"{marker}\n{render(OUTAGE, Markdown(), outage=None)}")


def _marker(job: str) -> str:
    return f"{MARKER}{OUTAGE}:{job} -->"
