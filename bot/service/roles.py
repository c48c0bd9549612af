"""What each role of a worker runs: one process for each queue, so that none holds up another."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from bot.github.api import GitHub
from bot.github.context import Context
from bot.github.events.catch_up import catch_up
from bot.github.jobs.intake import intake
from bot.github.jobs.notify import notify
from bot.github.jobs.prepare import prepare
from bot.github.replies.check_run import publish_check_again, update_check
from bot.github.replies.comment import REPLY, publish, publish_again
from bot.github.sources import export, open_repository, pull_requests_of
from bot.github.sweeps.issues import update_issue
from bot.github.sweeps.job import prepare_sweep
from bot.github.sweeps.outage import OUTAGE, update_outage_issue
from bot.github.sweeps.schedule import discover, read_schedule, start_sweep
from bot.service.scheduler import tick_forever
from bot.settings import Settings
from bot.store.records import Records
from compiler.build.artifacts import BuildCache
from compiler.build.builder import Builder
from compiler.host.home import cache_folder
from compiler.host.sandbox import Sandbox, SandboxError
from compiler.support.errors import PassblameError
from workers.fleet.broker import Waker, connect, make_celery
from workers.fleet.driver import FlowDriver
from workers.fleet.jobs import NOTIFY, Jobs
from workers.fleet.ledger import Item, Ledger, Queue
from workers.fleet.machine import EXPORT, FleetMachine
from workers.fleet.status import ROLES
from workers.fleet.store import open_store
from workers.fleet.worker import Handler, Worker

# The scheduler has a process, but no queue.
QUEUES_OF_ROLE: dict[str, tuple[Queue | None, ...]] = {
    role: queues or (None,) for role, queues in ROLES.items()
}
# With backoff, some eight hours: a report should outlast an outage of GitHub.
_ATTEMPTS_TO_PUBLISH = 100


def working_sandbox(settings: Settings) -> Sandbox | None:
    if settings.sandbox == "off":
        return None
    sandbox = Sandbox(memory=int(settings.sandbox_memory_gb * (1 << 30)))
    try:
        sandbox.probe()
    except SandboxError as error:
        raise PassblameError(
            f"the sandbox does not work: {error}. See docs/service.md; "
            "or set PASSBLAME_SANDBOX=off to run pull requests' code unconfined."
        ) from None
    return sandbox


def open_jobs(settings: Settings, celery: Any, patient: bool) -> Jobs:
    client = connect(settings.redis_url, patient)
    store = open_store(settings.artifacts_url, settings.artifacts_capacity)
    return Jobs(Ledger(client, Waker(celery, client)), settings.retention, store)


def serve_queue(
    settings: Settings, sandbox: Sandbox | None, queue: Queue | None, slots: int
) -> None:
    celery = make_celery(settings.redis_url)
    jobs = open_jobs(settings, celery, patient=True)
    if queue is None:
        return tick_forever(settings, jobs)
    store = jobs.large.store
    builder = Builder(BuildCache(cache_folder("builds")), sandbox, store=store)
    is_publisher = queue in QUEUES_OF_ROLE["publish"]
    github = GitHub(settings, Records(jobs)) if is_publisher else None
    context = Context(settings, jobs, github) if github else None
    opener = partial(open_repository, context) if context else None
    pulls = partial(pull_requests_of, context) if context else None
    machine = FleetMachine(builder, store, jobs.ledger, settings.mounts, opener, pulls)
    handlers = FlowDriver(jobs, machine).handlers()
    handlers |= _publisher(context, machine) if context else {}
    return Worker(jobs.ledger, handlers, queue, slots, settings.lease_seconds).serve(celery)


def _publisher(context: Context, machine: FleetMachine) -> dict[str, Handler]:
    def export_or_refuse(item: Item) -> None:
        try:
            export(context, item)
        except PassblameError as error:
            machine.refuse(item, str(error))

    def posting(write: Callable[[Context, Item], None]) -> Handler:
        return Handler(partial(write, context), attempts=_ATTEMPTS_TO_PUBLISH)

    return {
        "intake": context.job_handler(intake, attempts=12),
        "prepare": context.job_handler(prepare),
        EXPORT: Handler(export_or_refuse, machine.refuse),
        NOTIFY: Handler(context.job_handler(notify).run, attempts=_ATTEMPTS_TO_PUBLISH),
        REPLY: replace(posting(publish), overtaken=partial(publish_again, context)),
        # A check run that cannot be written is no reason to fail the job.
        "check": replace(posting(update_check), overtaken=partial(publish_check_again, context)),
        "discover": Handler(lambda _: context.within_rate_limit(None, lambda: discover(context))),
        "read-schedule": Handler(partial(read_schedule, context), attempts=1),
        "start-sweep": Handler(partial(start_sweep, context)),
        "prepare-sweep": context.job_handler(prepare_sweep),
        "issue": posting(update_issue),
        OUTAGE: posting(update_outage_issue),
        "catch-up": Handler(lambda _: context.within_rate_limit(None, lambda: catch_up(context))),
    }
