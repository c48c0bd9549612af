"""What every request for a repository needs, and PyGithub does not do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from github import GithubException
from github.Requester import Requester

from bot.store.budget import Priority
from workers.fleet.worker import confirm_lease

_priority = ContextVar[Priority]("priority", default="report")


class OverBudget(GithubException):
    """A write was not sent, because the budget for writes is used up."""

    def __init__(self, seconds: float) -> None:
        super().__init__(0, message="over the budget for writes")
        self.seconds = seconds


@contextmanager
def writing_as(priority: Priority) -> Iterator[None]:
    token = _priority.set(priority)
    try:
        yield
    finally:
        _priority.reset(token)


def guard(
    requester: Requester, spend: Callable[[Priority], int], on_bad_token: Callable[[], object]
) -> None:
    """Patch PyGithub's requester to count writes with `spend`, and to follow 307 redirects."""
    send = requester.requestJson

    def request(verb: str, url: str, *args: Any, **more: Any) -> tuple[int, dict[str, Any], str]:
        priority = "reaction" if url.endswith("/reactions") else _priority.get()
        if verb != "GET":
            if seconds := spend(priority):
                raise OverBudget(seconds)
            confirm_lease()  # or whoever has the item now may have made this write already
        status, headers, body = send(verb, url, *args, **more)
        location = headers.get("location", "")
        if status == 307 and urlsplit(location)[:2] == urlsplit(requester.base_url)[:2]:
            status, headers, body = send(verb, location, *args, **more)
        if status == 401:
            on_bad_token()
        if 300 <= status < 400:
            raise GithubException(status, headers=headers, message="an unexpected redirect")
        return status, headers, body

    requester.requestJson = request  # type: ignore[method-assign]
