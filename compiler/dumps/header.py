"""One dump, and the header that says what it shows."""

import re
from typing import NamedTuple

HEADER_START = b"// -----// IR Dump "

_HEADER = re.compile(
    r"// -----// IR Dump (Before|After) (.*?)(?: \('[^']*' operation(?:: @.*)?\))? //----- //\s*"
)
# `Canonicalizer Failed (canonicalize)`, or the newer `CanonicalizerPass Failed: canonicalize{...}`.
_WITH_COLON = re.compile(r"(.*?)( Failed)?: ([^\s{]*)(?:\{.*\})? *")
_WITH_PARENTHESES = re.compile(r"(.*?)( Failed)?(?: \(([^()\s]*)\))?")


class Dump(NamedTuple):
    is_before: bool
    pass_name: str  # its command-line argument; for a pass that has none, its class
    failed: bool
    text: str = ""
    # For a dump in a tree of files: the folders below the top-level op's.
    folders: tuple[str, ...] | None = None


class LostDumps(Exception):
    """The dumps don't add up to the pipeline, so counts from them could be a false clean."""


class UnexpectedDump(LostDumps):
    """A pass ran that the pipeline, as we know it, has no place for."""


def parse_header(line: str) -> Dump | None:
    header = _HEADER.fullmatch(line)
    if header is None:
        return None
    title = header.group(2)
    match = _WITH_COLON.fullmatch(title) or _WITH_PARENTHESES.fullmatch(title)
    assert match is not None
    class_name, failed, argument = match.groups()
    return Dump(header.group(1) == "Before", argument or class_name, failed is not None)
