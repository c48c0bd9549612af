"""Write to a repository's issues, which may be locked or turned off."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog
from github import GithubException

from bot.github.api import why_closed
from bot.github.context import Context
from bot.store.requests import Repo
from workers.fleet.ledger import Item

log = structlog.get_logger()


def post(context: Context, repo: Repo, item: Item, write: Callable[[], None]) -> None:
    """Call `write`. If the repository takes no issues, keep `item` to retry at the next sweep."""
    outages = context.records.outages(repo.name)
    try:
        context.for_repo(repo, write)
    except GithubException as error:
        if (why := why_closed(error)) is None:
            raise
        log.warning("a sweep cannot post", repository=repo.name, why=why)
        outages.set_unposted(item.id)
    else:
        outages.set_posted(item.id)


def post_again(context: Context, repo: Repo) -> None:
    for item in context.records.outages(repo.name).unposted():
        kind, _, subject = item.partition(":")
        context.jobs.ledger.submit("publish", kind, subject)


@contextmanager
def unless_locked() -> Iterator[None]:
    """Ignore GitHub's refusal to write to an issue that is locked or deleted."""
    try:
        yield
    except GithubException as error:
        if (why := why_closed(error)) not in ("locked", "deleted"):
            raise
        log.info("left out a comment", why=why)


def open_once(context: Context, repo: Repo, marker: str, title: str, body: str) -> int:
    """Open an issue, unless an earlier attempt has opened one that starts with the marker."""
    repository = context.github.repository(repo)
    for issue in repository.get_issues(state="all", creator=context.github.login):
        if (issue.body or "").startswith(marker):
            return issue.number
    return repository.create_issue(title, body).number
