"""When each repository is swept."""

import time
from datetime import UTC, datetime

import structlog
from croniter import croniter

from bot.github.api import as_repo
from bot.github.context import Context
from bot.github.sources import fetch_default_branch
from bot.store.records import Records
from bot.store.requests import (
    SweepRequest,
    job_id,
    open_job,
)
from compiler.project.files import config_at
from compiler.support.errors import PassblameError
from workers.fleet.ledger import Item, Ledger
from workers.fleet.worker import Later


def discover(context: Context) -> None:
    """Have every repository's schedule read again."""
    github = context.github
    repos = [github.describe(name) for name in context.settings.repository_names]
    for installation in github.as_app().get_installations() if github.is_app else ():
        repos += [as_repo(found, installation.id) for found in installation.get_repos()]
    for repo in repos:
        context.records.save_repo(repo, time.time())
    names = set(context.records.repos())
    # An App knows all of its repositories, so any other has been taken from it.
    for name in names - {repo.name for repo in repos} if github.is_app else ():
        context.records.sweeps(name).set_schedule(None)
        names.remove(name)
    for name in names:
        context.jobs.ledger.submit("source", "read-schedule", name)


def read_schedule(context: Context, item: Item) -> None:
    repo = context.records.repo(item.subject)
    if repo is None:
        return
    try:
        config = config_at(*fetch_default_branch(context, repo))
    except PassblameError as error:
        # The last good schedule stays, so that a sweep reports the fault on the repository's page.
        structlog.get_logger().warning("bad configuration", repository=repo.name, error=str(error))
        return
    context.records.sweeps(repo.name).set_schedule(config.sweep.schedule if config else None)


def submit_due(records: Records, ledger: Ledger) -> None:
    for name in records.scheduled_repos():
        if _due_slot(records, name) and not ledger.has("start-sweep", name):
            ledger.submit("publish", "start-sweep", name)


def start_sweep(context: Context, item: Item) -> None:
    """The item's lease, and the job's id, keep two schedulers from running one slot twice."""
    name = item.subject
    repo, slot = context.records.repo(name), _due_slot(context.records, name)
    if repo is None or slot is None:
        return
    sweeps = context.records.sweeps(name)
    last = sweeps.latest_job()
    if last and context.jobs.get(last) and not context.jobs.field(last, "concluded"):
        raise Later(delay=1)  # each sweep starts from what the last one found
    job = job_id(name, "sweep", slot)
    sweeps.set_latest_job(job)
    open_job(context.jobs, job, SweepRequest(repo=repo))
    sweeps.set_last_slot(slot)


def _due_slot(records: Records, name: str) -> float | None:
    """The latest slot, unless it has been run. However many were missed, that is one."""
    schedule = records.sweeps(name).schedule()
    if schedule is None:
        return None
    now = datetime.fromtimestamp(records.now() + 0.5, UTC)
    try:
        slot = float(croniter(schedule, now).get_prev(float))
    except ValueError:  # such as the 30th of February
        return None
    return slot if slot > records.sweeps(name).last_slot() else None
