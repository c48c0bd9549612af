"""Which repository is which, through renames and transfers.

Inside the bot, `Repo.name` is a *handle*: the name that the repository had when the bot first met
its id. Keys, job ids, builds and links are all made from it, so a rename moves nothing. A
repository whose name is already another's handle gets `name~id`, which no name on GitHub can be.
"""

from urllib.parse import urlsplit

import msgspec
import redis
from msgspec.structs import replace

from bot.store.requests import Repo
from bot.store.values import record, table, text, texts
from workers.fleet import redis_keys as keys


def current_name(repo: Repo) -> str:
    return "/".join(urlsplit(repo.site or repo.name).path.split("/")[-2:])


class Repos:
    def __init__(self, client: redis.Redis) -> None:
        self._redis = client

    def get(self, handle: str) -> Repo | None:
        return record(self._redis.get(keys.REPO + handle), Repo)

    def find(self, name: str) -> Repo | None:
        """Find a repository by any name that it has ever had, in any letter case."""
        if found := self.get(name):
            return found
        names = {each: each for each in texts(self._redis.hkeys(keys.REPOS))}
        handles = table(self._redis.hgetall(keys.HANDLES))
        names |= {each: handle.decode() for each, handle in handles.items()}
        alike = sorted((it for it in names if it.lower() == name.lower()), key=name.__ne__)
        return self.get(names[alike[0]]) if alike else None

    def handle_of(self, repo: Repo) -> str | None:
        return text(self._redis.hget(keys.HANDLES, str(repo.id)))

    def meet(self, seen: Repo) -> Repo:
        """Store GitHub's present data on a repository. Return it under its first-seen name."""
        repo = seen

        def note(pipe: redis.client.Pipeline) -> None:
            nonlocal repo
            known = self.handle_of(seen)
            repo = replace(seen, name=known or self._new_handle(seen))
            # Most webhooks bring no news, and a write waits for the disk.
            is_listed = text(self._redis.hget(keys.HANDLES, seen.name)) == repo.name
            if known is None or not is_listed or self.get(known) != repo:
                pipe.multi()
                pipe.set(keys.REPO + repo.name, msgspec.json.encode(repo))
                pipe.hset(keys.HANDLES, mapping={str(seen.id): repo.name, seen.name: repo.name})

        self._redis.transaction(note, keys.HANDLES)
        return repo

    def identify(self, handle: str, seen: Repo) -> None:
        """Add GitHub's id to a repository's record, which an old release stored without one."""
        self._redis.set(keys.REPO + handle, msgspec.json.encode(replace(seen, name=handle)))
        # After a rename it may have records under both names. Those of its sweeps count.
        other = self.handle_of(seen)
        if other is None or self._rank(handle, seen) > self._rank(other, seen):
            self._redis.hset(keys.HANDLES, mapping={str(seen.id): handle, seen.name: handle})

    def _new_handle(self, seen: Repo) -> str:
        holder = self.get(seen.name)
        is_taken = holder is not None and holder.id not in (None, seen.id)
        return f"{seen.name}~{seen.id}" if is_taken else seen.name

    def _rank(self, handle: str, seen: Repo) -> tuple[bool, bool]:
        has_sweeps = self._redis.exists(keys.SWEEP + handle, keys.WATCHED + handle)
        return bool(has_sweeps), handle == seen.name
