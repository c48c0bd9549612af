"""What a trace is asked to do."""

from typing import Literal

import msgspec

from compiler.config import CheckSettings, Driver, Limits

DEFAULT_TIMEOUT = 120.0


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
