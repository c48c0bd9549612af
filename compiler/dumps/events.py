"""What every way of watching yields: this pass began or ended on this op, with this IR or none."""

import math
import re
from typing import NamedTuple, Protocol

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


class Dumping(NamedTuple):
    """Which dumps a run makes, and where they go."""

    name: str  # `way` in the JSON
    has_pipeline: bool = False  # the compiler also tells its pipeline
    in_files: bool = False  # then nothing tells between which dumps a message came
    has_befores: bool = True
    has_ir: bool = True
    only_changes: bool = False
    most_bytes: float = math.inf  # of a stream that is only worth it while the IR is small

    @property
    def shows_every_pass(self) -> bool:
        return self.has_ir and not self.only_changes


class Listener(Protocol):
    def on_pipeline(self, pipeline: list[PipelinePass] | None) -> None:
        """Comes before the first dump, from a compiler that is to tell its pipeline."""

    def on_dump(self, dump: Dump) -> None: ...

    def on_text(self, data: bytes) -> None:
        """Anything that the compiler says besides its dumps."""

    def on_caught_up(self) -> None:
        """Every dump that is older than a delivered one has been delivered too."""


class LostDumps(Exception):
    """The dumps don't add up to the pipeline, so counts from them could be a false clean."""


class UnexpectedDump(LostDumps):
    """A pass ran that the pipeline, as we know it, has no place for."""


class Outgrown(Exception):
    """The stream has passed its `most_bytes`."""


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
