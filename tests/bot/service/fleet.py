"""The whole service as processes: Redis, the web service, workers, and the GitHub stand-in."""

import os
from contextlib import suppress

import redis
import requests

from tests.bot.service.processes import ForkedPassblame, Process, free_port, listens
from tests.helpers import PASSBLAME, share_templates, wait_until
from tests.stand_in import GitHub
from workers.fleet import redis_keys as keys
from workers.fleet.jobs import Jobs
from workers.fleet.ledger import QUEUES, Ledger
from workers.fleet.store import FolderStore

# No setting, proxy or credential of the user's reaches a process under test.
INHERITED = ("PATH", "LANG", "TMPDIR")
# In place of a program: passblame, with no time spent on loading it.
FORKED = "forked-passblame"

_HURRY = """
for index = 2, #ARGV do
    for _, id in ipairs(redis.call('ZRANGE', ARGV[index], 0, -1)) do
        if redis.call('HEXISTS', ARGV[1] .. id, 'owner') == 0 then
            redis.call('ZADD', ARGV[index], 0, id)
        end
    end
end
"""


class Fleet:
    """Workers share Redis and the artifact store, and no other disk."""

    def __init__(
        self, folder, as_app=True, prefix="", program=(PASSBLAME,), fsync="always", **settings
    ):
        self.fsync = fsync
        self.folder, self.program, self.processes = folder, program, []
        self.github = GitHub(folder / "github", as_app, prefix)
        self.redis_port, self.port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.artifacts, self.mounts = folder / "artifacts", folder / "mounts"
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env["PASSBLAME_REDIS_URL"] = f"redis://127.0.0.1:{self.redis_port}/0"
        self.env["PASSBLAME_ARTIFACTS_URL"] = str(self.artifacts)
        self.env["PASSBLAME_ALLOWED_MOUNTS"] = str(self.mounts)
        # Many tests share one installation, and write faster than GitHub would let them.
        self.env["PASSBLAME_WRITES_PER_HOUR"] = "1000000"
        self.env |= {name: str(value) for name, value in settings.items()}

    def __enter__(self):
        self.github.__enter__()
        return self

    def __exit__(self, *error):
        for process in reversed(self.processes):
            process.kill()
        self.github.__exit__(*error)

    def start(self, *workers):
        """Starts Redis, the web service, and a worker for each string of roles."""
        self.start_redis()
        self.start_web(wait=False)
        self.workers = [self.start_worker(roles, wait=False) for roles in workers]
        self.wait_for_web()
        for worker in self.workers:
            worker.wait_ready()
        return self

    def launch(self, name, command, env=None):
        folder = self.folder / f"{name}-{len(self.processes)}"
        own = {"HOME": str(folder), "PASSBLAME_HOME": str(folder / "home")}
        share_templates(folder / "home")
        kind = ForkedPassblame if command[0] == FORKED else Process
        self.processes.append(kind(command, folder, self.env | own | (env or {})))
        return self.processes[-1]

    def start_redis(self):
        address = ["--bind", "127.0.0.1", "--port", self.redis_port]
        durable = ["--appendonly", "yes", "--appendfsync", self.fsync, "--save", ""]
        self.redis = self.launch("redis", ["redis-server", *address, *durable])
        self.redis.wait_until(self.redis_answers)

    def redis_client(self, **options):
        return redis.Redis("127.0.0.1", self.redis_port, **options)

    def jobs(self):
        store = FolderStore(self.artifacts, 1 << 30)
        return Jobs(Ledger(self.redis_client(), lambda _: None), 600, store)

    def redis_answers(self):
        with suppress(redis.ConnectionError), self.redis_client() as client:
            return listens(self.redis_port) and client.ping()

    def start_web(self, wait=True):
        secret = {"PASSBLAME_WEBHOOK_SECRET": self.github.webhooks.secret}
        self.web = self.launch("web", [*self.program, "serve", "--port", self.port], secret)
        if wait:
            self.wait_for_web()

    def wait_for_web(self):
        self.web.wait_until(lambda: listens(self.port))
        self.github.webhooks.url = f"{self.url}/webhook"

    def start_worker(self, roles="", wait=True, **env):
        """With no roles it has them all. Only a publisher gets credentials."""
        flags = [word for role in roles.split() for word in ("--role", role)]
        if not roles or "publish" in roles:
            env = self.github.environment() | env
        worker = self.launch("worker", [*self.program, "worker", *flags], env)
        return worker.wait_ready() if wait else worker

    def metrics(self):
        lines = requests.get(f"{self.url}/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line.startswith("passblame_"))
        return {name.removeprefix("passblame_"): float(value) for name, value in samples}

    def settle(self, seconds=60):
        """Returns once no work is left, so that what has not happened by now never will."""

        def is_idle():
            left = [n for name, n in self.metrics().items() if name.startswith(("queue", "active"))]
            return left and not any(left)

        # One scrape reads the queues in turn, and can miss an item that moves between them.
        wait_until(lambda: is_idle() and is_idle(), seconds)

    def hurry(self):
        """As if time had passed: each item that waits for a delay to end is due now."""
        with self.redis_client() as client:
            client.eval(_HURRY, 0, keys.WORK, *(keys.QUEUE + queue for queue in QUEUES))

    def events(self, name=None):
        return [event for process in self.processes for event in process.events(name)]

    def logs(self):
        """What went wrong in the processes, for a test that fails."""
        troubles = [event for event in self.events() if event.get("level") == "error"]
        return "\n".join(f"{e['event']} {e.get('exception', '')[-1500:]}" for e in troubles[-5:])
