"""The little that is read of LLVM's own IR: how its functions are called."""

import re
from pathlib import Path
from typing import NamedTuple

_LARGEST = 64 << 20
_FUNCTION = r"(?m)^(?:define|declare) (?:.* )?(\S+) @([\w.$]+)\((.*)\)"
_TYPE = r"(?<![%\w.])(?:ptr|i\d+|half|bfloat|float|double)\b"


class Signature(NamedTuple):
    result: str
    arguments: tuple[str, ...]


def signatures_in(file: Path) -> dict[str, Signature]:
    """Map the name of each function to its types. The map is empty for any other kind of file."""
    with file.open("rb") as stream:
        found = re.findall(_FUNCTION, stream.read(_LARGEST).decode("latin-1"))
    return {name: Signature(result, (*re.findall(_TYPE, args),)) for result, name, args in found}
