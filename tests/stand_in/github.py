"""The stand-in as a whole: its address, its repositories, and the faults that it can show."""

import itertools
import threading
import time
from collections import defaultdict, namedtuple

from tests.stand_in.credentials import APP_LOGIN, TOKEN_LOGIN, Credentials, Refusal
from tests.stand_in.model import Repository
from tests.stand_in.server import Server
from tests.stand_in.webhooks import Webhooks

Request = namedtuple("Request", "operation time headers")


class GitHub:
    """Operations are named as in GitHub's description, such as `issues/create-comment`."""

    APP_ID = 4242
    BOTS = (APP_LOGIN, TOKEN_LOGIN)

    def __init__(self, folder, as_app=True, prefix=""):
        folder.mkdir(parents=True)
        self.folder, self.as_app, self.prefix = folder, as_app, prefix
        self.server = Server(self)
        self.origin = f"http://127.0.0.1:{self.server.server_port}"
        self.url = self.origin + prefix
        self.credentials, self.webhooks = Credentials(self.APP_ID), Webhooks(self)
        self.app_events = ["check_run", "check_suite", "issue_comment", "issues", "merge_group"]
        self.app_events += ["pull_request", "pull_request_review", "pull_request_review_comment"]
        self.app_permissions = {"metadata": "read", "contents": "read", "merge_queues": "read"}
        self.app_permissions |= dict.fromkeys(["issues", "pull_requests", "checks"], "write")
        # A permission that the App gains reaches an installation only once its owner accepts it.
        self.unaccepted_permissions = set()
        self.repositories, self.installations, self.manifests = {}, {}, {}
        self.former_names = {}  # Each leads to its repository, until another takes the name.
        self.write_limits = {}  # seconds: writes. GitHub's are {60: 80, 3600: 500}.
        self.writes, self.refused_writes = defaultdict(list), 0
        self.requests, self.violations, self.hooks = [], [], defaultdict(list)
        self.lock = threading.Lock()
        self.next_id = itertools.count(3_000_000_000).__next__  # Real ids have outgrown 31 bits.

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
        assert not self.violations, "\n".join(self.violations)

    def environment(self):
        """The variables that give a process this GitHub's credentials."""
        env = {"PASSBLAME_GITHUB_URL": self.url}
        if not self.as_app:
            return env | {"PASSBLAME_GITHUB_TOKEN": self.credentials.token}
        key = self.folder / "app.pem"
        if not key.exists():
            key.write_text(self.credentials.pem)
        return env | {"PASSBLAME_APP_ID": str(self.APP_ID), "PASSBLAME_APP_KEY_FILE": str(key)}

    def create_repository(self, source, main="main", name=None, private=False):
        """Publishes the revision `main` of the git repository in the folder `source`."""
        name = name or f"example/compiler-{len(self.repositories) + 1}"
        repository = Repository(self, name, source, private)
        repository.push(main)
        self.repositories[name] = repository
        self.former_names.pop(name, None)
        return repository

    def count_write(self, caller):
        times, now = self.writes[caller.owner], time.monotonic()
        for seconds, most in self.write_limits.items():
            if sum(at > now - seconds for at in times) >= most:
                self.refused_writes += 1
                self.refuse(403, "You have exceeded a secondary rate limit.", {"retry-after": "60"})
        times.append(now)

    def record(self, operation, headers):
        self.requests.append(Request(operation, time.monotonic(), headers))

    def times_of(self, operation):
        return [request.time for request in self.requests if request.operation == operation]

    def before(self, operation, action):
        """Calls `action` once: when the operation is next asked for, before it takes effect."""
        self.hooks["before", operation].append(action)

    def after(self, operation, action):
        """Calls `action` once: when the operation next takes effect, before it is answered."""
        self.hooks["after", operation].append(action)

    def fail(self, operation, status, when="before", times=1, message="Server Error", headers=None):
        """Answers with an error, `before` the operation takes effect or `after`."""
        self.hooks[when, operation] += [lambda: self.refuse(status, message, headers)] * times

    @staticmethod
    def refuse(status, message="Server Error", headers=None):
        """In a hook: answers the request with an error."""
        raise Refusal(status, message, headers)

    def limit_rate(self, operation, status, seconds, primary=False):
        if primary:
            reset = str(int(time.time()) + 1 + seconds)
            message = "API rate limit exceeded"
            headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": reset}
            headers["x-ratelimit-limit"] = "5000"
        else:
            message = "You have exceeded a secondary rate limit."
            headers = {"retry-after": str(seconds)}
        self.fail(operation, status, message=message, headers=headers)

    def run_hook(self, when, operation):
        with self.lock:
            pending = self.hooks[when, operation]
            action = pending.pop(0) if pending else None
        if action:
            action()
