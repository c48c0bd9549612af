"""What goes into GitHub's cache, of which a repository has little."""

import os
import shutil
from collections.abc import Sequence

from compiler.build.artifacts import warm_key
from compiler.build.revision import Build
from compiler.host.home import cache_folder
from compiler.host.scratch import remove_tree


def use_ccache() -> None:
    """Have CMake compile through ccache, so that one CI job reuses the last one's objects."""
    if shutil.which("ccache"):
        for language in ("C", "CXX"):
            os.environ.setdefault(f"CMAKE_{language}_COMPILER_LAUNCHER", "ccache")


def keep_only(builds: Sequence[Build]) -> None:
    """Delete every cached build but these, or the cache would grow with every run."""
    wanted = {warm_key(build.key) for build in builds}
    for entry in cache_folder("builds").iterdir():
        if not entry.is_dir():
            entry.unlink()
        elif warm_key(entry.name) not in wanted:
            remove_tree(entry)
