"""Give a webhook's repository the name that the bot knows it by, before anything reads it."""

import msgspec

from bot.store.repos import Repos
from bot.store.requests import Repo


class _Repository(msgspec.Struct):
    id: int
    full_name: str
    clone_url: str
    default_branch: str = "main"
    private: bool = True


class _Installation(msgspec.Struct):
    id: int


class _Event(msgspec.Struct):
    repository: _Repository
    installation: _Installation | None = None


def under_handle(repos: Repos, body: bytes) -> bytes:
    try:
        event = msgspec.json.decode(body, type=_Event)
    except msgspec.DecodeError:
        return body  # whether that is a fault depends on the event
    seen = event.repository
    repo = repos.meet(
        Repo(
            id=seen.id,
            name=seen.full_name,
            clone_url=seen.clone_url,
            default_branch=seen.default_branch,
            private=seen.private,
            installation=event.installation.id if event.installation else None,
        )
    )
    if repo.name == seen.full_name:
        return body
    payload = msgspec.json.decode(body)
    payload["repository"]["full_name"] = repo.name
    return msgspec.json.encode(payload)
