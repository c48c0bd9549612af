"""Make the paths that a build wrote into its files lead to the stored build, not to a checkout.

A run path, a wrapper script or a compiled-in data folder may name the checkout, where another
commit is built next. The new path is padded with slashes to the old one's length, so every offset
in a binary holds. The sandbox needs none of this: it shows the stored files at the checkout's path.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from compiler.support.errors import PassblameError

_BLOCK = 1 << 20


def blocks_of(file: Path) -> Iterator[bytes]:
    """Yield a file in blocks that end at a newline or a NUL, so that no path is split."""
    rest = b""
    with file.open("rb") as stream:
        while data := stream.read(_BLOCK):
            cut = max(data.rfind(b"\0"), data.rfind(b"\n")) + 1 or len(data)
            yield rest + data[:cut]
            rest = data[cut:]
    yield rest


def padded(folder: Path, like: str) -> str:
    """Lengthen a path to the length of `like` with extra slashes, keeping its last two parts."""
    spare = len(os.fsencode(like)) - len(os.fsencode(folder))
    if spare < 0:
        raise PassblameError(
            f"the build's files name the folder {like}, and {folder} is too long to replace it. "
            "Give all workers the same PASSBLAME_HOME."
        )
    return f"{folder.parent.parent}{'/' * spare}/{folder.parent.name}/{folder.name}"


def replace_path(file: Path, old: str, new: str) -> None:
    with file.open("r+b") as stream:
        for block in blocks_of(file):
            stream.write(block.replace(os.fsencode(old), os.fsencode(new)))
