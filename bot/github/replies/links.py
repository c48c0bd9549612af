"""The addresses of pages. A private repository's carry a key, which only GitHub shows."""

import time
from urllib.parse import urlencode

from bot.github.context import Context
from bot.settings import Settings
from bot.store.grants import Grant
from bot.store.requests import Repo

_LONGEST_LIFE = 30 * 86400


def job_path(job: str) -> str:
    return f"/jobs/{job}"


def repo_path(repo: Repo) -> str:
    return f"/repos/{repo.name}"


def address(settings: Settings, path: str, key: str | None, **query: str | int) -> str:
    query = {"key": key, **query} if key else query
    return f"{settings.public_url}{path}{'?' * bool(query)}{urlencode(query)}"


def link_to(context: Context, repo: Repo, job: str, path: str | None = None) -> str | None:
    """Return the URL of a job's page, or of `path`. None if the service has no public URL."""
    settings, path, key = context.settings, path or job_path(job), None
    if not settings.public_url:
        return None
    if repo.private:
        grant = Grant(path, time.time() + min(settings.retention, _LONGEST_LIFE))
        # Only the publisher has this secret, so no other process can work the key out.
        key = context.records.grants.issue(f"{context.github.secret} {job}", grant)
    return address(settings, path, key)
