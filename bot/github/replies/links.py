"""The addresses of pages. A private repository's carry a key, which only GitHub shows."""

import hashlib
import hmac
from functools import cached_property
from urllib.parse import urlencode

from bot.settings import Settings
from bot.store.records import Records
from bot.store.requests import (
    Repo,
)


class Links:
    def __init__(self, settings: Settings, records: Records) -> None:
        self._settings = settings
        self._records = records

    @staticmethod
    def job_path(job: str) -> str:
        return f"/jobs/{job}"

    @staticmethod
    def repo_path(name: str) -> str:
        return f"/repos/{name}"

    def address(self, repo: Repo, path: str, **query: str | int) -> str:
        query = {"key": self._key(path), **query} if repo.private else query
        return f"{self._settings.public_url}{path}{'?' * bool(query)}{urlencode(query)}"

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
        return self._records.page_secret()
