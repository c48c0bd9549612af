"""What goes into GitHub's cache, of which a repository has little."""

from collections.abc import Sequence

from compiler.build.artifacts import warm_key
from compiler.build.revision import Build
from compiler.host.home import cache_folder
from compiler.host.scratch import remove_tree


def keep_only(builds: Sequence[Build]) -> None:
    """Delete every cached build but these, or the cache would grow with every run."""
    wanted = {warm_key(build.key) for build in builds}
    for entry in cache_folder("builds").iterdir():
        if not entry.is_dir():
            entry.unlink()
        elif warm_key(entry.name) not in wanted:
            remove_tree(entry)
