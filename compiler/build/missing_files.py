"""A stored build that lacks a file has shown nothing about its commit, so its run is refused."""

import os
import posixpath
import re
from pathlib import Path

from compiler.build import roles
from compiler.host.process import Command, Finished, Launcher
from compiler.support.errors import PassblameError

_LIBRARY = re.compile(r"error while loading shared libraries: (\S{1,300}): cannot open")
_COMPLAINT = re.compile(
    r"(?i)no such file|not found|not exist|(?:cannot|can't|could not|couldn't|unable to|failed to)"
    r" (?:open|load|read|find)"
)


def refusing_missing_files(launch: Launcher, files: Path, seen_as: Path, label: str) -> Launcher:
    """Wrap `launch` to raise a clear error if a cached compiler cannot find one of its files."""
    tops = str(files), str(seen_as)
    inside = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, tops))})/([\w.+@/-]{{1,300}})")

    def missing(output: str) -> str | None:
        if library := _LIBRARY.search(output):
            return posixpath.basename(library[1])
        output = re.sub("//+", "/", output)
        naming = (line for line in output.splitlines() if any(top in line for top in tops))
        for line in filter(_COMPLAINT.search, naming):
            for found in inside.findall(line):
                name: str = posixpath.normpath(found.rstrip("."))
                is_lost = not name.startswith("..") and not os.path.lexists(files / name)
                if is_lost and not roles.is_source(name):  # an assertion names its source
                    return name
        return None

    def run(command: Command) -> Finished:
        finished = launch(command)
        if name := missing(finished.output):
            raise PassblameError(
                f"{label} cannot run: its stored build lacks '{name}'. "
                "Add that file to [build] artifacts, or its folder to mounts if it is prebuilt."
            )
        return finished

    return run
