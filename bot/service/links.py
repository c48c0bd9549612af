"""The addresses of pages. A private repository's carry a key, which only GitHub shows."""

import hashlib
import hmac
import secrets
from functools import cached_property
from typing import cast

import redis

from bot.service.settings import Settings
from bot.service.tickets import Repo


class Links:
    def __init__(self, settings: Settings, client: redis.Redis) -> None:
        self._settings = settings
        self._client = client

    @staticmethod
    def job_path(job: str) -> str:
        return f"/jobs/{job}"

    @staticmethod
    def repo_path(name: str) -> str:
        return f"/repos/{name}"

    def address(self, repo: Repo, path: str) -> str:
        key = f"?key={self._key(path)}" if repo.private else ""
        return f"{self._settings.public_url}{path}{key}"

    def absolute(self, repo: Repo, path: str) -> str | None:
        """For a comment: None unless the operator has said where the pages are."""
        return self.address(repo, path) if self._settings.public_url else None

    def opens(self, repo: Repo, path: str, given: str) -> bool:
        keys = filter(None, [self._key(path), self._settings.operator_token])
        return not repo.private or any(
            hmac.compare_digest(given.encode(), k.encode()) for k in keys
        )

    def _key(self, path: str) -> str:
        return hmac.new(self._secret, path.encode(), hashlib.sha256).hexdigest()[:32]

    @cached_property
    def _secret(self) -> bytes:
        """Made once, and shared through Redis, so that nobody has to configure it."""
        if not self._client.exists("pb:page-secret"):
            self._client.set("pb:page-secret", secrets.token_hex(32), nx=True)
        return cast(bytes, self._client.get("pb:page-secret"))
