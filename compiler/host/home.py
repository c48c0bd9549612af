"""Where caches and local state live."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from pathlib import Path

from platformdirs import user_cache_path, user_state_path

from compiler.host.scratch import remove_tree
from compiler.support.errors import PassblameError

UNUSED_SECONDS = 14 * 86400  # after which anything in a cache is deleted


def cache_folder(name: str) -> Path:
    """Create and return the folder `name` inside passblame's cache."""
    return _folder("cache", name)


def cache_root() -> Path:
    return _root("cache")


def state_folder(name: str) -> Path:
    return _folder("state", name)


def _root(kind: str) -> Path:
    if home := os.environ.get("PASSBLAME_HOME"):
        return Path(home).expanduser().absolute() / kind
    return (user_cache_path if kind == "cache" else user_state_path)("passblame")


def _folder(kind: str, name: str) -> Path:
    root = _root(kind)
    try:
        (root / name).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PassblameError(
            f"cannot create '{root / name}': {error.strerror}. "
            "Set PASSBLAME_HOME to a folder that you can write."
        ) from None
    return root / name


def remove_unused(folder: Path, seconds: float = UNUSED_SECONDS) -> None:
    """Delete the entries of a folder that have not been touched for so long."""
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):  # another process may be doing the same
            if entry.stat().st_mtime < time.time() - seconds:
                remove_tree(entry) if entry.is_dir() else entry.unlink()


def folder_in_use(cache: str, name: str) -> Path:
    """Create or touch one folder of a cache, and delete those that nobody uses any more."""
    folder = cache_folder(f"{cache}/{name}")
    folder.touch()
    remove_unused(folder.parent)
    return folder


def save_evidence(file: Path, name: str) -> Path:
    """Copy a file that a report will name into the cache, and delete two-week-old ones."""
    root = cache_folder("evidence")
    stamp = root / ".pruned"
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > 86400:
        stamp.touch()
        remove_unused(root)
    with file.open("rb") as stream:
        folder = root / hashlib.file_digest(stream, "sha256").hexdigest()[:12]
    folder.mkdir(exist_ok=True)
    folder.touch()
    kept = folder / name
    if not kept.exists() or kept.stat().st_size != file.stat().st_size:
        try:
            shutil.copyfile(file, kept)
        except OSError:
            kept.unlink(missing_ok=True)
            raise
    return kept


def fullest_place() -> str:
    """Return the message for a full disk, naming the cache or TMPDIR, whichever has less room."""
    places = {"PASSBLAME_HOME": cache_root(), "TMPDIR": Path(tempfile.gettempdir())}

    def free(folder: Path) -> int:
        return shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free

    variable = min(places, key=lambda name: free(places[name]))
    return f"the disk that holds {places[variable]} is full. Make room, or move {variable}."
