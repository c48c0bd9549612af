"""When each repository is swept."""

import time
from datetime import UTC, datetime
from typing import cast

import redis
import structlog
from croniter import croniter

from bot.service.context import Context
from bot.service.github import as_repo
from bot.service.sources import fetch_default_branch
from bot.service.tickets import Repo, Ticket, encode, job_id, load, save
from compiler.project.files import config_at
from compiler.support.errors import PassblameError
from workers.fleet.ledger import Item, Ledger
from workers.fleet.worker import Later


def discover(context: Context) -> None:
    """Have every repository's schedule read again."""
    github = context.github
    repos = [github.describe(name) for name in context.settings.repositories]
    for installation in github.as_app().get_installations() if github.is_app else ():
        repos += [as_repo(found, installation.id) for found in installation.get_repos()]
    for repo in repos:
        save(context.redis, f"repo:{repo.name}", repo)
        context.redis.hsetnx("pb:repos", repo.name, str(time.time()))
    names = {name.decode() for name in cast(list[bytes], context.redis.hkeys("pb:repos"))}
    # An App knows all of its repositories, so any other has been taken from it.
    for name in names - {repo.name for repo in repos} if github.is_app else ():
        context.redis.hdel("pb:schedules", name)
        names.remove(name)
    for name in names:
        context.jobs.ledger.submit("source", "read-schedule", name)


def read_schedule(context: Context, item: Item) -> None:
    repo = load(context.redis, f"repo:{item.subject}", Repo)
    if repo is None:
        return
    try:
        config = config_at(*fetch_default_branch(context, repo))
    except PassblameError as error:
        # The last good schedule stays, so that a sweep reports the fault on the repository's page.
        structlog.get_logger().warning("bad configuration", repository=repo.name, error=str(error))
        return
    if config is None or config.sweep.schedule is None:
        context.redis.hdel("pb:schedules", repo.name)
    else:
        context.redis.hset("pb:schedules", repo.name, config.sweep.schedule)


def submit_due(ledger: Ledger) -> None:
    for name in cast(list[bytes], ledger.redis.hkeys("pb:schedules")):
        if _due_slot(ledger.redis, name.decode()) and not ledger.has("start-sweep", name.decode()):
            ledger.submit("publish", "start-sweep", name.decode())


def start_sweep(context: Context, item: Item) -> None:
    """The item's lease, and the job's id, keep two schedulers from running one slot twice."""
    name, client = item.subject, context.redis
    repo, slot = load(client, f"repo:{name}", Repo), _due_slot(client, name)
    if repo is None or slot is None:
        return
    last = latest_job(client, name)
    if last and context.jobs.get(last) and not context.jobs.field(last, "concluded"):
        raise Later(delay=1)  # each sweep starts from what the last one found
    job = job_id(name, "sweep", slot)
    ticket = Ticket(repo=repo, number=0, trigger="sweep", line="sweep")
    client.hset("pb:latest-sweeps", name, job)
    context.jobs.create(job, encode(ticket), "source", "prepare-sweep")
    client.hset("pb:slots", name, str(slot))


def latest_job(client: redis.Redis, name: str) -> str | None:
    job = cast(bytes | None, client.hget("pb:latest-sweeps", name))
    return job.decode() if job else None


def _due_slot(client: redis.Redis, name: str) -> float | None:
    """The latest slot, unless it has been run. However many were missed, that is one."""
    schedule = cast(bytes | None, client.hget("pb:schedules", name))
    if schedule is None:
        return None
    now = datetime.fromtimestamp(client.time()[0] + 0.5, UTC)
    try:
        slot = float(croniter(schedule.decode(), now).get_prev(float))
    except ValueError:  # such as the 30th of February
        return None
    return slot if slot > float(client.hget("pb:slots", name) or 0) else None
