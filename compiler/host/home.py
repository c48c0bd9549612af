"""Where caches and local state live."""

import hashlib
import os
import shutil
import tempfile
import time
from pathlib import Path

from platformdirs import user_cache_path, user_state_path

from compiler.support.errors import PassblameError

_EVIDENCE_DAYS = 14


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


def save_evidence(file: Path, name: str) -> Path:
    """Copy a file that a report will name into the cache, and delete two-week-old ones."""
    root = cache_folder("evidence")
    stamp = root / ".pruned"
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > 86400:
        stamp.touch()
        for old in root.iterdir():
            if time.time() - old.stat().st_mtime > _EVIDENCE_DAYS * 86400:
                shutil.rmtree(old, ignore_errors=True)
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
