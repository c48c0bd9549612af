"""Where a repository defines a pass or a pattern, or spells the name of a location."""

import re
from collections.abc import Sequence

from compiler.host.git import Repository

_SOURCES = ("*.cpp", "*.cc", "*.cxx", "*.h", "*.hpp", "*.td")


def files_with_names(repository: Repository, names: Sequence[str]) -> dict[str, list[str]]:
    """List the source files that have each name as a string. Its numbers may be filled in later."""
    found = {}
    for name in (each for each in names if re.fullmatch(r"[\w-]+", each, re.ASCII)):
        pattern = re.sub(r"(?<=_)\d+", lambda it: f"({it[0]}|[{{][0-9]*[}}]|%[a-z]+)?", name)
        listing = repository.try_text("grep", "-lzIE", "-e", f'"{pattern}"', "--", *_SOURCES)
        if files := [each for each in (listing or "").split("\0") if each]:
            found[name] = files
    return found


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
