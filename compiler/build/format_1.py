"""Take over the builds that releases before 0.3 stored.

Their keys ignore the user's variables, and their checkouts were used for one commit after another.
So only a build from an empty folder in the sandbox is known to be what its commit says. Any other
becomes a stale build, which a bisection probes with and no answer rests on.
"""

from msgspec.structs import replace

from compiler.build.artifacts import (
    FORMAT,
    BuildCache,
    clean_key,
    read_manifest,
    stale_key,
    write_manifest,
)
from compiler.build.relocation import blocks_of
from compiler.host.home import cache_folder
from compiler.host.locks import try_lock


def take_over(cache: BuildCache, old_key: str, key: str, is_sandboxed: bool) -> None:
    """Move a build that an old release cached under `old_key` to today's key for it."""
    clean = clean_key(key) if is_sandboxed else stale_key(key)
    for old, new in ((clean_key(old_key), clean), (old_key, stale_key(key))):
        manifest = read_manifest(cache.root / old)
        if manifest is None or (cache.root / new).exists() or _needs_its_checkout(cache, old):
            continue
        with try_lock(cache.root / f"{old}.use") as is_unused:
            if is_unused:
                (cache.root / old).rename(cache.root / new)
                write_manifest(cache.root / new, replace(manifest, format=FORMAT))


def _needs_its_checkout(cache: BuildCache, key: str) -> bool:
    checkouts = bytes(cache_folder("checkouts"))
    files = (each for each in cache.files(key).rglob("*") if each.is_file())
    return any(checkouts in block for file in files for block in blocks_of(file))
