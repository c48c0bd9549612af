"""What a trace is asked to do."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from compiler.commands.stages import Stage
from compiler.config import CheckSettings, Driver, Limits

DEFAULT_TIMEOUT = 120.0


class RunSettings(msgspec.Struct, frozen=True, kw_only=True):
    """How to finish and run a module."""

    command: tuple[str, ...]
    scripts: dict[str, bytes] = {}  # the repository's files that it names
    steps: tuple[Stage, ...] = ()  # for `upstream`: those with which a command runs its program
    is_asked_for: bool = False  # for this very input, so a run that cannot be had is a failure


class TraceOptions(msgspec.Struct, frozen=True, kw_only=True):
    checks: tuple[str, ...] | None = None
    settings: dict[str, CheckSettings] = {}
    timeout: float = DEFAULT_TIMEOUT
    driver: Driver | None = None
    opt_tool: str | None = None
    limits: Limits = Limits()
    first: bool = False
    dumps: Literal["auto", "files", "stream"] = "auto"
    plain_runs: int = 1  # to confirm with; more find a flaky failure
    evidence: bool = True  # replay the guilty pass, and keep the IR from before it
    patterns: bool = False  # also name the pattern, and the earlier passes that the problem needs
    diffs: bool = False  # keep what each pass changed, for a page
    # Digest the final IR: from the runs that are made anyway, or also as a plain run prints it.
    output: Literal["as-seen", "as-printed"] | None = None
    output_runs: int = 1  # with more, an output counts only if that many runs agree on it
    run: RunSettings | None = None
    tolerance: float | None = None
    is_timed: bool = False

    def quick(self) -> "TraceOptions":
        """Return these options without the slow extras: saved IR, diffs and patterns."""
        return replace(self, evidence=False, diffs=False, patterns=False)
