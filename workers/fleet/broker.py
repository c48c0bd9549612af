"""Connections to Redis, and the Celery app that carries wake-ups over it."""

import contextlib
import threading
from typing import Any
from urllib.parse import quote, urlsplit

import redis
from celery import Celery
from redis.backoff import ExponentialBackoff, NoBackoff
from redis.retry import Retry

from compiler.support.errors import PassblameError
from workers.fleet import redis_keys as keys
from workers.fleet.ledger import Queue

WAKE_TASK = "passblame.wake"
# A woken worker drains its queue, so more of them would only fill Redis while workers are busy.
MOST_WAITING = 16
_VERIFIED = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
_LOGIN_OPTIONS = ("username=", "password=")


def checked_url(url: str, password: str = "") -> str:
    """Validate a Redis URL, and return it with the password in it. Errors never quote it."""
    try:
        parts, options = urlsplit(url), redis.ConnectionPool.from_url(url).connection_kwargs
    except ValueError:
        parts = None
    # After a password with a bare `/`, `?` or `#`, the rest would show up as a host or a path.
    if parts is None or (parts.netloc and "@" in parts.path + parts.query + parts.fragment):
        raise PassblameError(
            "PASSBLAME_REDIS_URL must look like redis://HOST:PORT/0. "
            "Give a password in PASSBLAME_REDIS_PASSWORD."
        )
    if any(options.get(name, value) != value for name, value in _VERIFIED.items()):
        raise PassblameError(
            "PASSBLAME_REDIS_URL turns off the check of the server's certificate. "
            "To trust your own authority, end it with ?ssl_ca_certs=/PATH/TO/ca.pem."
        )
    given = (options.get("username", ""), password or options.get("password", ""))
    login = ":".join(quote(each, safe="") for each in given) + "@" if any(given) else ""
    query = "&".join(it for it in parts.query.split("&") if not it.startswith(_LOGIN_OPTIONS))
    host = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{login}{host}{parts.path}{'?' * bool(query)}{query}"


def connect(url: str, patient: bool) -> redis.Redis:
    """Connect to Redis. A patient client waits out a restart; the other kind fails fast."""
    timeout = 10 if patient else 0.4
    retry = Retry(ExponentialBackoff(cap=2, base=0.1), 15) if patient else Retry(NoBackoff(), 1)
    return redis.Redis.from_url(
        url,
        socket_timeout=timeout,
        socket_connect_timeout=timeout,
        **({} if url.startswith("unix://") else {"socket_keepalive": True}),
        retry=retry,
        retry_on_error=[redis.ConnectionError, redis.TimeoutError],
        max_connections=1000,
    )


def broker_queue(queue: Queue) -> str:
    return keys.WAKE_UPS + queue


def make_celery(url: str) -> Any:
    app = Celery("passblame", broker=url.replace("unix://", "redis+socket://"))
    app.conf.update(
        # Without options of TLS, Celery takes any certificate.
        broker_use_ssl=_VERIFIED if url.startswith("rediss://") else False,
        task_ignore_result=True,
        task_acks_late=False,
        task_publish_retry=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "socket_keepalive": True,
            "max_retries": 0,
            # Or each killed worker leaves copies of its wake-ups, to be sent again in an hour.
            "ack_emulation": False,
        },
    )
    return app


class Waker:
    """Sends wake-ups from a thread of its own, so that nobody waits for the broker.

    One that is lost costs a moment: a worker's reconciler finds the item.
    """

    _MOST_AT_ONCE = 4

    def __init__(self, celery: Any, client: redis.Redis) -> None:
        self._celery = celery
        self._redis = client
        self._wanted: dict[Queue, int] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._send_forever, daemon=True).start()

    def __call__(self, queue: Queue) -> None:
        with self._changed:
            self._wanted[queue] = min(self._wanted.get(queue, 0) + 1, self._MOST_AT_ONCE)
            self._changed.notify()

    def _send_forever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted)
                wanted, self._wanted = self._wanted, {}
            with contextlib.suppress(Exception):
                for queue, count in wanted.items():
                    room = MOST_WAITING - self._redis.llen(broker_queue(queue))
                    for _ in range(min(count, room)):
                        self._celery.send_task(WAKE_TASK, [queue], queue=broker_queue(queue))
