"""`passblame worker`"""

import multiprocessing
import os
import signal
import threading
from argparse import Namespace
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path

import structlog
from celery.signals import setup_logging, worker_ready

from bot.github.api import GitHub
from bot.service.logs import configure_logging
from bot.service.roles import QUEUES_OF_ROLE, serve_queue, working_sandbox
from bot.settings import Settings
from compiler.host.home import cache_folder
from compiler.host.sandbox import Sandbox
from workers.fleet.ledger import Queue
from workers.fleet.store import open_store


def run(options: Namespace) -> int:
    roles = list(dict.fromkeys(options.role or QUEUES_OF_ROLE))
    settings = Settings.read()
    sandbox = working_sandbox(settings) if {"build", "run"} & set(roles) else None
    if "publish" in roles:
        GitHub(settings)
    open_store(settings.artifacts_url, settings.artifacts_capacity)
    if home := os.environ.get("PASSBLAME_HOME"):
        os.environ["PASSBLAME_HOME"] = str(Path(home).expanduser().absolute())
    # Celery imports from the current folder first, whose modules must not replace our libraries.
    os.chdir(cache_folder("empty"))
    configure_logging()
    setup_logging.connect(lambda **_: None, weak=False)

    slots = {"build": options.builds, "run": options.jobs, "publish": 4}
    lifeline, ready = os.pipe(), os.pipe()
    worker_ready.connect(lambda **_: os.write(ready[1], b"."), weak=False)
    queues = [queue for role in roles for queue in QUEUES_OF_ROLE[role]]
    context = multiprocessing.get_context("fork")
    serve = partial(_serve, lifeline, settings, sandbox)
    processes = [context.Process(target=serve, args=(it, slots.get(it or "", 2))) for it in queues]
    log = structlog.get_logger()
    try:
        for process in processes:
            process.start()
        deaths = [process.sentinel for process in processes]
        starting = len(list(filter(None, queues)))
        while starting and wait([ready[0], *deaths]) == [ready[0]]:
            starting -= len(os.read(ready[0], starting))
        if not starting:
            log.info("ready", roles=roles, sandbox=sandbox is not None)
        wait(deaths)
        log.error("a queue's process has died, so the worker ends, to be restarted")
        return 1
    except KeyboardInterrupt:
        return 0
    finally:
        # There is no state to save: what was running returns to its queue with its lease.
        for process in filter(lambda each: each.pid, processes):
            process.kill()
            process.join()


def _serve(
    lifeline: tuple[int, int],
    settings: Settings,
    sandbox: Sandbox | None,
    queue: Queue | None,
    slots: int,
) -> None:
    def die_with_parent() -> None:
        os.read(lifeline[0], 1)
        os.kill(os.getpid(), signal.SIGKILL)

    os.close(lifeline[1])
    threading.Thread(target=die_with_parent, daemon=True).start()
    serve_queue(settings, sandbox, queue, slots)
