"""Short names, which a shell understands, for the cache's long paths in a terminal report."""

import contextlib
import re
from pathlib import Path

from compiler.host.home import cache_root

_DIGITS = 6


def with_short_paths(text: str) -> str:
    root = cache_root()
    folders = re.escape(f"{root}/") + r"(?:builds/(\w+)(?:-clean)?/files|evidence/(\w+))(?=/)"
    text = re.sub(folders, lambda it: _link(root, it[1] or it[2], it[0]), text)
    if not root.is_relative_to(Path.home()) or Path.home() == Path("/"):
        return text
    # A shell expands `~` only at the start of a word, outside quotes.
    short = f"~/{root.relative_to(Path.home())}/"
    return re.sub(r"(?<!\S)" + re.escape(f"{root}/"), lambda _: short, text)


def _link(root: Path, digest: str, folder: str) -> str:
    """Return a short symbolic link to a cache folder, or the folder itself if none can be made."""
    with contextlib.suppress(OSError):  # the long path works too
        for old in root.iterdir():
            if old.is_symlink() and not old.exists():
                old.unlink()
        for link in (root / digest[:digits] for digits in range(_DIGITS, len(digest))):
            if not link.is_symlink():
                link.symlink_to(folder)
            if link.readlink() == Path(folder):
                return str(link)
    return folder
