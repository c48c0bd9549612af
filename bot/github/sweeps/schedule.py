"""When each repository is swept."""

import time

import structlog
from github import GithubException, UnknownObjectException

from bot.github.api import as_repo, rate_limit_wait
from bot.github.context import Context
from bot.store.records import Records
from bot.store.requests import Repo, SweepRequest, job_id, open_job
from bot.store.schedule import slot_before, slots_between
from compiler.config import CONFIG_NAME, parse_config
from compiler.support.errors import PassblameError
from workers.fleet.ledger import Item, Ledger
from workers.fleet.worker import Later


def discover(context: Context) -> None:
    """Refresh the list of repositories from GitHub, and queue a read of each sweep schedule."""
    github, records = context.github, context.records
    # Records with no id come first, or one that was renamed would be taken for a new repository.
    for repo in filter(None, map(records.repo, records.repos())):
        if repo.id is None:
            _refresh(context, repo)
    live = set()
    for seen in map(github.describe, context.settings.repository_names):
        records.save_repo(records.identities.meet(seen), time.time())
    for installation in github.as_app().get_installations() if github.is_app else ():
        for found in installation.get_repos():
            repo = records.identities.meet(as_repo(found, installation.id))
            records.save_repo(repo, time.time())
            if not found.archived:
                live.add(repo.name)
    for repo in filter(None, map(records.repo, records.repos())):
        # An App knows all of its repositories, so any other has been taken from it.
        if repo.name in live if github.is_app else _refresh(context, repo):
            context.jobs.ledger.submit("source", "read-schedule", repo.name)
        else:
            records.sweeps(repo.name).set_schedule(None)


def _refresh(context: Context, repo: Repo) -> bool:
    """Update a repository's record from GitHub. False if it is now archived or out of reach."""
    try:
        now, is_archived = context.github.refresh(repo)
    except GithubException as error:
        if error.status not in (403, 404, 451) or rate_limit_wait(error) is not None:
            raise
        return False
    return not is_archived and context.records.identities.handle_of(now) == repo.name


def read_schedule(context: Context, item: Item) -> None:
    if repo := context.records.repo(item.subject):
        context.for_repo(repo, lambda: _read_schedule(context, repo))


def _read_schedule(context: Context, repo: Repo) -> None:
    """Store the sweep schedule from a repository's `.passblame.toml`, without cloning it."""
    try:
        file = context.github.repository(repo).get_contents(CONFIG_NAME)
        if isinstance(file, list) or file.encoding != "base64":
            raise PassblameError(f"{CONFIG_NAME} is not a file of under 1 MB.")
        schedule = parse_config(file.decoded_content, CONFIG_NAME).sweep.schedule
    except UnknownObjectException:
        schedule = None
    except PassblameError as error:
        # The last good schedule stays, so that a sweep opens an issue about the fault.
        structlog.get_logger().warning("bad configuration", repository=repo.name, error=str(error))
        return
    context.records.sweeps(repo.name).set_schedule(schedule)


def submit_due(records: Records, ledger: Ledger) -> None:
    for name in records.scheduled_repos():
        if _due_slot(records, name) and not ledger.has("start-sweep", name):
            ledger.submit("publish", "start-sweep", name)


def start_sweep(context: Context, item: Item) -> None:
    """Create the job for a repository's due sweep. Several calls for one time make one job."""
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
    missed = slots_between(sweeps.schedule(), sweeps.last_slot(), slot)
    open_job(context.jobs, job, SweepRequest(repo=repo, missed=len(missed)))
    sweeps.set_last_slot(slot)


def _due_slot(records: Records, name: str) -> float | None:
    """Return the last time at which the cron schedule fired, or None if that sweep has run."""
    schedule = records.sweeps(name).schedule()
    if schedule is None:
        return None
    slot = slot_before(schedule, records.now() + 0.5)
    return slot if slot and slot > records.sweeps(name).last_slot() else None
