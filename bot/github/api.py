"""GitHub's API, through PyGithub. Only the publisher has this."""

import threading
import time
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from github import Auth, Github, GithubException, GithubIntegration
from github.Repository import Repository
from msgspec.structs import replace

from bot.github.transport import guard
from bot.settings import Settings
from bot.store.budget import Priority
from bot.store.records import Records
from bot.store.requests import Repo
from compiler.host.git_settings import settings_as_environment, token_setting
from compiler.support.errors import PassblameError

Closed = Literal["locked", "archived", "issues-off", "deleted"]


class GitHub:
    def __init__(self, settings: Settings, records: Records | None = None) -> None:
        self._records, self._writes_per_hour = records, settings.writes_per_hour
        self._token = settings.github_token
        self._app = _app_auth(settings)
        if self._app is None and not self._token:
            raise PassblameError(
                "the publisher has no GitHub credentials. Set PASSBLAME_GITHUB_TOKEN, or "
                "PASSBLAME_APP_ID and PASSBLAME_APP_KEY_FILE."
            )
        # The keys in links are derived from this.
        self.secret = Path(settings.app_key_file).read_text() if self._app else self._token
        self._options: dict[str, Any] = {
            "base_url": settings.github_url,
            "api_version": "2022-11-28",
            "per_page": 100,
            # PyGithub's retry posts a comment twice, and its pauses would hold a worker's slot.
            "retry": None,
            "seconds_between_requests": None,
            "seconds_between_writes": None,
        }
        self._local = threading.local()  # PyGithub's connections are not for sharing

    @property
    def is_app(self) -> bool:
        return self._app is not None

    @cached_property
    def login(self) -> str:
        """Return the name under which our own comments appear."""
        if self._app is not None:
            return f"{self.as_app().get_app().slug}[bot]"
        return self.client(None).get_user().login

    def as_app(self) -> GithubIntegration:
        assert self._app is not None
        return GithubIntegration(auth=self._app, **self._options)

    def client(self, installation: int | None) -> Github:
        clients: dict[int | None, Github] = self._local.__dict__.setdefault("clients", {})
        if installation not in clients:
            auth: Auth.Auth = Auth.Token(self._token or "none")
            if self._app is not None and installation is not None:
                auth = self._app.get_installation_auth(installation)
            clients[installation] = client = Github(auth=auth, lazy=True, **self._options)
            # PyGithub renews a token by our clock. If GitHub disagrees, the next try has a new one.
            forget = partial(clients.pop, installation, None)
            guard(client.requester, partial(self._spend, installation), forget)
        return clients[installation]

    def repository(self, repo: Repo) -> Repository:
        """Return GitHub's API object for a repository, found by id so that renames do no harm."""
        repo = self.latest(repo)
        installation = repo.installation or self._installation(_path(repo))
        return Repository(self.client(installation).requester, url=_path(repo))

    def latest(self, repo: Repo) -> Repo:
        """Return our stored record of a repository, which may be newer than the copy given."""
        return (self._records and self._records.repo(repo.name)) or repo

    def describe(self, name: str) -> Repo:
        return self._describe(f"/repos/{name}")[0]

    def refresh(self, repo: Repo) -> tuple[Repo, bool]:
        """Update the stored repository from GitHub. Return it, and whether it is archived."""
        assert self._records is not None
        known = self.latest(repo)
        seen, is_archived = self._describe(_path(known))
        if replace(seen, name=known.name) != known or not self._records.identities.handle_of(seen):
            self._records.identities.identify(known.name, seen)
            self._records.identities.meet(seen)
        return replace(seen, name=known.name), is_archived

    def git_environment(self, repo: Repo) -> dict[str, str]:
        """Return environment variables that give git our GitHub token for this repository."""
        url = urlsplit(repo.clone_url)
        if url.scheme not in ("http", "https"):
            return {}
        now, token = self.refresh(repo)[0], self._token
        if now.installation is not None:
            token = self.as_app().get_access_token(now.installation, {"contents": "read"}).token
        settings = [token_setting(repo.clone_url, token or "")]
        if now.clone_url != repo.clone_url:  # GitHub redirects only until the name is taken again
            settings.append((f"url.{now.clone_url}.insteadOf", repo.clone_url))
        return settings_as_environment(settings)

    def deliveries(self) -> Iterator[dict[str, Any]]:
        """Yield the App's webhook deliveries, newest first. PyGithub does not wrap these."""
        requester = self.as_app().requester
        url: str | None = "/app/hook/deliveries?per_page=100"
        while url:
            headers, page = requester.requestJsonAndCheck("GET", url)
            yield from page
            links = (link for link in headers.get("link", "").split(",") if 'rel="next"' in link)
            url = next((link.partition("<")[2].partition(">")[0] for link in links), None)

    def redeliver(self, delivery: int) -> None:
        path = f"/app/hook/deliveries/{delivery}/attempts"
        self.as_app().requester.requestJsonAndCheck("POST", path)

    def _describe(self, path: str) -> tuple[Repo, bool]:
        installation = self._installation(path)
        found = Repository(self.client(installation).requester, url=path).complete()
        return as_repo(found, installation), found.archived

    def _installation(self, path: str) -> int | None:
        if self._app is None:
            return None
        _, found = self.as_app().requester.requestJsonAndCheck("GET", f"{path}/installation")
        return int(found["id"])

    def _spend(self, installation: int | None, priority: Priority) -> int:
        if self._records is None:
            return 0
        account = installation if self.is_app else None
        return self._records.budget(self._writes_per_hour).spend(account, priority)


def _path(repo: Repo) -> str:
    return f"/repos/{repo.name}" if repo.id is None else f"/repositories/{repo.id}"


def as_repo(found: Repository, installation: int | None) -> Repo:
    return Repo(
        clone_url=found.clone_url,
        name=found.full_name,
        default_branch=found.default_branch,
        private=found.private,
        installation=installation,
        id=found.id,
    )


def rate_limit_wait(error: GithubException) -> float | None:
    """Return how long GitHub wants us to wait, if this error is a rate limit."""
    headers = {name.lower(): str(value) for name, value in (error.headers or {}).items()}
    if error.status not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return max(int(headers["retry-after"]), 1)
    if headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in headers:
        return max(float(headers["x-ratelimit-reset"]) - time.time(), 1)
    return 60 if error.status == 429 or "rate limit" in str(error.data).lower() else None


def may_pass(error: GithubException) -> bool:
    """Whether an error is a rate limit or GitHub's own fault, so that a later try may succeed."""
    return error.status >= 500 or rate_limit_wait(error) is not None


def why_closed(error: GithubException) -> Closed | None:
    """Return the reason, such as a locked issue, if GitHub will refuse this write for good."""
    message = str(error.data).lower()
    if error.status == 410:
        return "issues-off" if "disabled" in message else "deleted"
    if error.status == 403 and "archived" in message:
        return "archived"
    return "locked" if error.status == 403 and "is locked" in message else None


class _AppAuth(Auth.AppAuth):
    """Reuses a signed JWT for a minute, since signing is slow."""

    _signed = (0.0, "")

    @property
    def token(self) -> str:
        if not 0 <= time.time() - self._signed[0] < 60:
            self._signed = time.time(), self.create_jwt()
        return self._signed[1]


def _app_auth(settings: Settings) -> Auth.AppAuth | None:
    if not settings.app_id and not settings.app_key_file:
        return None
    if not settings.app_id or not settings.app_key_file:
        if settings.github_token:
            return None
        raise PassblameError("an App needs both PASSBLAME_APP_ID and PASSBLAME_APP_KEY_FILE.")
    try:
        auth = _AppAuth(settings.app_id, Path(settings.app_key_file).read_text())
        auth.create_jwt()
    except Exception as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not a private key"
        raise PassblameError(
            f"cannot use the App's key {settings.app_key_file}: {reason}."
        ) from None
    return auth
