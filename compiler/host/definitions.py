"""Where a repository defines a pass or a pattern."""

import re
from collections.abc import Sequence

from compiler.host.git import Repository

_SOURCES = ("*.cpp", "*.cc", "*.cxx", "*.h", "*.hpp", "*.td")


def find_definitions(
    repository: Repository, sha: str, passes: Sequence[str], patterns: Sequence[str]
) -> dict[str, str]:
    """Find the `path:line` that defines each pass and pattern, where only one file matches."""
    searches = {name: f'"{name}"' for name in passes if re.fullmatch(r"[\w-]+", name)}
    for name in patterns:
        if bare := re.search(r"\w+$", name.partition("<")[0]):
            searches[name] = rf"(struct|class) +{bare.group()}\b[^;]*$"
    found = {}
    for name, expression in searches.items():
        flags = ("-n", "-z", "-I", "-E", "-e", expression)
        if not (listing := repository.try_text("grep", *flags, sha, "--", *_SOURCES)):
            continue
        rows = [row.removeprefix(f"{sha}:").split("\0") for row in listing.split("\n")]
        if len({row[0] for row in rows}) == 1:
            found[name] = f"{rows[0][0]}:{rows[0][1]}"
    return found
