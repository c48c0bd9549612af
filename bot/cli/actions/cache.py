"""What goes into GitHub's cache, of which a repository has little."""

import os
import shutil
from collections.abc import Sequence

from compiler.build.artifacts import warm_key
from compiler.build.revision import Build
from compiler.host.home import cache_folder
from compiler.host.scratch import remove_tree


def use_ccache() -> None:
    """Every job builds in a new folder, so only ccache carries objects from one to the next."""
    if shutil.which("ccache"):
        for language in ("C", "CXX"):
            os.environ.setdefault(f"CMAKE_{language}_COMPILER_LAUNCHER", "ccache")


def keep_only(builds: Sequence[Build]) -> None:
    """Each cache starts as a copy of the last, and would otherwise grow by a build a run."""
    wanted = {warm_key(build.key) for build in builds}
    for entry in cache_folder("builds").iterdir():
        if not entry.is_dir():
            entry.unlink()
        elif warm_key(entry.name) not in wanted:
            remove_tree(entry)
