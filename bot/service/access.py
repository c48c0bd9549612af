"""Which pages of a repository a reader may see, and the links that lead them on."""

import hmac
import time
from dataclasses import dataclass

from bot.github.replies.links import address, job_path, repo_path
from bot.settings import Settings
from bot.store.grants import Grant, Grants
from bot.store.requests import Repo

_DAY = 86400


@dataclass(frozen=True)
class Access:
    settings: Settings
    grants: Grants
    repo: Repo
    key: str | None = None  # None where the repository is public
    grant: Grant | None = None

    @property
    def is_for_one_job(self) -> bool:
        return self.grant is not None and self.grant.path != repo_path(self.repo)

    def repo_link(self, below: str = "", **query: str | int) -> str:
        return address(self.settings, repo_path(self.repo) + below, self.key, **query)

    def job_link(self, job: str) -> str:
        """Return the URL of a job's page. In a private repository, its key opens only that."""
        key, path = self.key, job_path(job)
        if key and self.grant and not self.is_for_one_job:
            key = self.grants.issue(key, Grant(path, self.grant.expires))
        return address(self.settings, path, key)


def is_operator(settings: Settings, key: str) -> bool:
    token = settings.operator_token
    return bool(token) and hmac.compare_digest(key.encode(), token.encode())


def admit(
    settings: Settings, grants: Grants, repo: Repo, key: str, job: str | None = None
) -> Access | None:
    """Check a URL's key for a job's page, or for the repository's. None means no access."""
    if not repo.private:
        return Access(settings, grants, repo)
    if is_operator(settings, key):
        # The token must not get into a page, so the links have a key that lasts until tomorrow.
        today = time.time() // _DAY
        key = grants.issue(f"{key} {today}", Grant(repo_path(repo), (today + 2) * _DAY))
    grant = grants.find(key)
    if grant is None or grant.path not in (repo_path(repo), job and job_path(job)):
        return None
    return Access(settings, grants, repo, key, grant)
