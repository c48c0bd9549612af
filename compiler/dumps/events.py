"""The events of a watched run: a pass began or ended on an op, with its IR or without."""

import re
from abc import ABC, abstractmethod
from enum import Enum
from typing import NamedTuple

from compiler.commands.pipeline import PipelinePass

HEADER_START = b"// -----// IR Dump "

_HEADER = re.compile(r"// (?:-----//|\*\*\*) IR Dump (Before|After) (.*) (?://----- //|\*\*\*)")
_SCOPE = re.compile(r" \('([^']*+)' operation(?:: @(.*))?\)$")
# `Canonicalizer Failed (canonicalize)`, or the newer `CanonicalizerPass Failed: canonicalize{...}`.
# There a pass with no argument is `unknown<Class>`, and its class can hold spaces and braces.
_WITH_COLON = re.compile(r"(.*?): (?:unknown<.*?>|([^\s{]*+))(\{.*\})?(?:\{.*)? *+")
_WITH_PARENTHESES = re.compile(r"(.*?)(?: \(([^()\s]*+)\))?")
_LONGEST = 100_000


class Dump(NamedTuple):
    is_before: bool
    pass_name: str  # its command-line argument; for a pass that has none, its class
    failed: bool
    text: str = ""
    # For a dump in a tree of files: the folders below the top-level op's.
    folders: tuple[str, ...] | None = None
    # For a dump of the whole module: the name and symbol of the op that the pass ran on.
    scope: tuple[str, str | None] | None = None
    class_name: str = ""
    options: str = ""  # with their braces; only newer compilers print them


class Dumping(Enum):
    """Which dumps a run makes, and where they go. A value's first word is `way` in the JSON."""

    # With these, an `opt` tool also prints its pipeline.
    HEADERS = "headers"
    CHANGES = "changes"
    FILES = "files"
    STREAM = "stream"
    SHORT_STREAM = "stream while it is short"
    # With these, passes are counted as they run.
    FILES_AS_RUN = "files as run"
    STREAM_AS_RUN = "stream as run"
    DRIVER_FILES = "driver in files"
    DRIVER_STREAM = "driver"
    SCRIPT = "script"
    LOG = "log"
    NONE = "plain"

    @property
    def label(self) -> str:
        return self.value.partition(" ")[0]

    @property
    def has_pipeline(self) -> bool:
        return self.name in ("HEADERS", "CHANGES", "FILES", "STREAM", "SHORT_STREAM")

    @property
    def in_files(self) -> bool:
        """Whether dumps go to files, and not to standard error between the compiler's messages."""
        return self.name in ("CHANGES", "FILES", "FILES_AS_RUN", "DRIVER_FILES")

    @property
    def has_ir(self) -> bool:
        return self.name not in ("HEADERS", "NONE")

    @property
    def has_ir_before_passes(self) -> bool:
        return self.has_ir and self.name not in ("CHANGES", "FILES")

    @property
    def shows_every_pass(self) -> bool:
        return self.has_ir and self is not Dumping.CHANGES


class Listener(ABC):
    """Receives what a backend sees of a run."""

    @abstractmethod
    def on_dump(self, dump: Dump) -> None: ...
    @abstractmethod
    def on_text(self, data: bytes) -> None:
        """Receive whatever the compiler prints besides its dumps."""

    def on_pipeline(self, pipeline: list[PipelinePass] | None) -> None:  # noqa: B027
        """Receive the pipeline that an `opt` tool prints before its first dump."""

    def on_caught_up(self) -> None:  # noqa: B027
        """Called when every dump that the compiler has written so far has been delivered."""


class LostDumps(Exception):
    """The dumps don't add up to the pipeline, so counts from them could be a false clean."""


class UnexpectedDump(LostDumps):
    """A pass ran that the pipeline, as we know it, has no place for."""


class Outgrown(Exception):
    """A stream of dumps has grown so long that files would be cheaper."""


def parse_header(line: str) -> Dump | None:
    header = _HEADER.fullmatch(line.rstrip()) if len(line) < _LONGEST else None
    if header is None:
        return None
    title, scope = header.group(2), None
    if found := _SCOPE.match(title, max(title.find(" ('"), 0)):
        title, scope = title[: found.start()], (found.group(1), found.group(2))
    match = _WITH_COLON.fullmatch(title) or _WITH_PARENTHESES.fullmatch(title)
    assert match is not None
    class_name = match.group(1).removesuffix(" Failed")
    return Dump(
        is_before=header.group(1) == "Before",
        pass_name=match.group(2) or class_name,
        failed=class_name != match.group(1),
        scope=scope,
        class_name=class_name,
        options=match.group(3) or "" if match.re is _WITH_COLON else "",
    )
