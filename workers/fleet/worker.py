"""One Celery worker for one queue: claim an item, keep its lease, call its handler."""

import contextlib
import itertools
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import redis
import structlog

from compiler.host.process import cancellation
from compiler.support.errors import Cancelled
from workers.fleet.broker import WAKE_TASK, broker_queue
from workers.fleet.ledger import Item, Ledger, Queue

_RECONCILE_SECONDS = 0.5
_LOOK_FOR_FREE_SLOTS = 0.025
_LONGEST_BACKOFF = 300
# A restart, a neighbour's crash or an outage of Redis is seldom the item's fault, so this is
# generous. It is there for the item that kills every worker that takes it.
MOST_LAPSES = 12

_renew_lease = ContextVar[Callable[[], bool]]("renew_lease", default=lambda: True)

log = structlog.get_logger()


class Later(Exception):
    """Nothing is wrong, but the item must wait, or belongs on another queue."""

    def __init__(self, delay: float = 0, queue: Queue | None = None) -> None:
        self.delay = delay
        self.queue = queue


def confirm_lease() -> None:
    """Renew this worker's claim on its task, or raise `Cancelled` if another has taken it."""
    if not _renew_lease.get()():
        raise Cancelled


@dataclass(frozen=True)
class Handler:
    run: Callable[[Item], None]
    give_up: Callable[[Item, str], None] = lambda item, reason: None
    attempts: int = 4
    is_wanted: Callable[[Item], bool] = lambda item: True  # asked with every heartbeat
    patience: Callable[[Item], float] = lambda item: 0  # seconds that it goes on while unwanted
    # After a run that lost its lease, and so may have undone the work of the next one.
    overtaken: Callable[[Item], None] = lambda item: None


@dataclass(frozen=True)
class Worker:
    ledger: Ledger
    handlers: Mapping[str, Handler]
    queue: Queue
    slots: int
    lease: float

    def serve(self, celery: Any) -> None:
        free_slots = threading.Semaphore(self.slots)

        def wake(queue: Queue) -> None:
            with free_slots:
                self.drain()

        celery.task(name=WAKE_TASK)(wake)
        worker = celery.Worker(
            queues=[broker_queue(self.queue)],
            pool="threads",
            concurrency=self.slots,
            hostname=f"{self.queue}@passblame",
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        # Celery's loop is not told when a thread becomes free, and would sleep for up to a second.
        worker.timer.call_repeatedly(_LOOK_FOR_FREE_SLOTS, lambda: None)
        threading.Thread(target=self._reconcile_forever, args=[free_slots], daemon=True).start()
        worker.start()

    def drain(self) -> None:
        with contextlib.suppress(redis.RedisError):  # the lease runs out, and the item returns
            while item := self.ledger.claim(self.queue, self.lease):
                structlog.contextvars.clear_contextvars()
                structlog.contextvars.bind_contextvars(work=item.id, attempt=item.attempts)
                self._handle(item)

    def _handle(self, item: Item) -> None:
        handler, started = self.handlers[item.kind], time.monotonic()
        if item.lapses:
            log.warning("taking over", lapses=item.lapses)
        try:
            if item.lapses >= max(MOST_LAPSES, handler.attempts):
                handler.give_up(item, "its worker died each time")
            else:
                with self._heartbeat(item, handler):
                    handler.run(item)
        except Later as later:
            self.ledger.release(item, later.delay, later.queue or item.queue, counts=False)
            if 0 < later.delay < _RECONCILE_SECONDS:  # or it would wait for the reconciler
                threading.Timer(later.delay, self.ledger.wake, [later.queue or item.queue]).start()
            return
        except Cancelled:
            log.info("cancelled")
        except Exception as error:
            log.exception("failed")
            self.ledger.count("errors", item.kind)
            if item.attempts < handler.attempts:
                backoff = min(2 ** (item.attempts - 1), _LONGEST_BACKOFF)
                self.ledger.release(item, backoff, item.queue, counts=True)
                return
            handler.give_up(item, f"{type(error).__name__}: {error}")
        log.info("done", seconds=round(time.monotonic() - started, 3))
        self.ledger.complete(item)

    @contextlib.contextmanager
    def _heartbeat(self, item: Item, handler: Handler) -> Iterator[None]:
        done, cancelled = threading.Event(), threading.Event()

        def beat() -> None:
            last_wanted = time.monotonic()
            while not done.wait(min(self.lease / 4, 1)):
                with contextlib.suppress(redis.RedisError):
                    if not self.ledger.renew(item, self.lease):
                        cancelled.set()
                    elif handler.is_wanted(item):
                        last_wanted = time.monotonic()
                    elif time.monotonic() - last_wanted >= handler.patience(item):
                        cancelled.set()

        cancellation.set(cancelled)
        _renew_lease.set(lambda: self.ledger.renew(item, self.lease))
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            if not self.ledger.renew(item, self.lease):
                handler.overtaken(item)

    def _reconcile_forever(self, free_slots: threading.Semaphore) -> None:
        """Poll the queue for due tasks that no Celery message announced, such as retries.

        This bypasses the broker, whose consumer can lose a slot for good when Redis stalls.
        """

        def drain_and_free() -> None:
            try:
                self.drain()
            finally:
                free_slots.release()

        name = secrets.token_hex(8)
        for turn in itertools.count():
            try:
                if turn % 20 == 0:
                    self.ledger.announce(self.queue, name, self.slots)
                for _ in range(min(self.ledger.ready(self.queue), self.slots)):
                    if free_slots.acquire(blocking=False):
                        threading.Thread(target=drain_and_free, daemon=True).start()
            except redis.RedisError:
                pass
            except Exception:
                log.exception("the reconciler failed")
            time.sleep(_RECONCILE_SECONDS)
