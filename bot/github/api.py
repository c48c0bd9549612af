"""GitHub's API, through PyGithub. Only the publisher has this."""

import base64
import threading
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from github import Auth, Github, GithubException, GithubIntegration
from github.Repository import Repository

from bot.settings import Settings
from bot.store.requests import (
    Repo,
)
from compiler.support.errors import PassblameError


class GitHub:
    def __init__(self, settings: Settings) -> None:
        self._token = settings.github_token
        self._app = _app_auth(settings)
        if self._app is None and not self._token:
            raise PassblameError(
                "the publisher has no GitHub credentials. Set PASSBLAME_GITHUB_TOKEN, or "
                "PASSBLAME_APP_ID and PASSBLAME_APP_KEY_FILE."
            )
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
        """The author of our own comments."""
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
            clients[installation] = Github(auth=auth, lazy=True, **self._options)
        return clients[installation]

    def repository(self, repo: Repo) -> Repository:
        return self.client(self._installation(repo)).get_repo(repo.name)

    def describe(self, name: str) -> Repo:
        bare = Repo(name=name, clone_url="", default_branch="", private=True)
        installation = self._installation(bare)
        return as_repo(self.client(installation).get_repo(name), installation)

    def git_environment(self, repo: Repo) -> dict[str, str]:
        """Lets git read from the repository's host. The token is in no argument and no file."""
        token = self._token
        if (installation := self._installation(repo)) is not None:
            token = self.as_app().get_access_token(installation, {"contents": "read"}).token
        secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        url = urlsplit(repo.clone_url)
        if url.scheme not in ("http", "https"):
            return {}
        return {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{url.scheme}://{url.netloc}/.extraheader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}",
        }

    def deliveries(self) -> Iterator[dict[str, Any]]:
        """The App's webhook deliveries, newest first. PyGithub does not wrap these."""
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

    def _installation(self, repo: Repo) -> int | None:
        if self._app is None:
            return None
        return repo.installation or self.as_app().get_repo_installation(*repo.name.split("/")).id


def as_repo(found: Repository, installation: int | None) -> Repo:
    return Repo(
        clone_url=found.clone_url,
        name=found.full_name,
        default_branch=found.default_branch,
        private=found.private,
        installation=installation,
    )


def rate_limit_wait(error: GithubException) -> float | None:
    """How long GitHub wants us to wait, if this error is a rate limit."""
    headers = {name.lower(): str(value) for name, value in (error.headers or {}).items()}
    if error.status not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return max(int(headers["retry-after"]), 1)
    if headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in headers:
        return max(float(headers["x-ratelimit-reset"]) - time.time(), 1)
    return 60 if error.status == 429 or "rate limit" in str(error.data).lower() else None


class _AppAuth(Auth.AppAuth):
    """Signing reads and checks the key anew, which is slow. One JWT is good for five minutes."""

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
